// Builds elements from values. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly (Leaf | readonly Leaf[])[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** Characters that would hide or reorder the text around them. */
const deceptive = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** @param {string} text */
const visible = (text) => text.replace(deceptive, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

/**
 * @param {Element} parent
 * @param {Child} child
 */
function append(parent, child) {
  if (child instanceof Node) parent.append(child);
  else if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (typeof child === "number" || child) parent.append(visible(String(child)));
}

/**
 * Makes an element. An attribute that starts with -- is a CSS variable, since the content policy forbids style attributes.
 * @param {string} selector a tag and its classes, such as "p.note"
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, name === "title" ? visible(String(value)) : String(value));
  }
  append(element, children);
  return element;
}

/** Each state has a shape of its own, so that none is told by colour alone. */
const shapes = {
  ready: "M3.2 8.4l3.2 3.2 6.4-7.2",
  failed: "M4 4l8 8M12 4l-8 8",
  unreachable: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11M4.2 11.8l7.6-7.6",
  progressing: "M13.3 8A5.3 5.3 0 1111.5 4M12.2 1.7v2.9H9.3",
  waiting: "M5.7 3.7v8.6M10.3 3.7v8.6",
  pending: "M8 2.8L13.2 8 8 13.2 2.8 8z",
  behind: "M8 3v10M4 9l4 4 4-4",
  idle: "M8 4a4 4 0 100 8 4 4 0 000-8",
  warning: "M8 2.4l6.2 11H1.8zM8 6.8v2.6M8 11.4v.1",
  info: "M8 2a6 6 0 100 12A6 6 0 008 2M8 7.6v3.2M8 5.2v.1",
  copy: "M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1",
  theme: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11v11M8 5.5l3.3-1.6M8 8.5l5-2.4M8 11.5l5.4-2.6",
  keys: "M1.7 4h12.6v8H1.7zM5 9.5h6M4.5 6.6h.1M8 6.6h.1M11.4 6.6h.1",
};

/** @typedef {keyof typeof shapes} Shape */

/** @param {Shape} shape */
export function icon(shape) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", shapes[shape]);
  svg.append(path);
  return svg;
}

/**
 * Makes an element like another in place, so that an update keeps the focus, the selection and what is scrolled or unfolded.
 * @param {Element} current
 * @param {Element} wanted
 */
export function morph(current, wanted) {
  for (const name of current.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") current.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (current.getAttribute(name) === value) continue;
    if (name === "style" && current instanceof HTMLElement) current.style.cssText = value;
    else current.setAttribute(name, value);
  }
  if (current instanceof HTMLInputElement && current !== document.activeElement) current.value = current.defaultValue;

  const had = [...current.childNodes];
  const children = [...wanted.childNodes];
  children.forEach((child, i) => {
    const old = had[i];
    if (!old) current.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (old instanceof Element && child instanceof Element) morph(old, child);
    else if (old.nodeValue !== child.nodeValue) old.nodeValue = child.nodeValue;
  });
  for (const old of had.slice(children.length)) old.remove();
}

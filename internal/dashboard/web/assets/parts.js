// What several views are made of.

import { h, icon } from "./dom.js";
import { age, number, sentence, words } from "./format.js";
import { here, parameter } from "./links.js";

/** @import { Child, Shape } from "./dom.js" */
/** @import { Answer } from "./live.js" */
/** @import { Cell, ClusterHead, Command, Counts, Health, Page } from "./types.js" */

/** @typedef {{crumbs: [label: string, link: string][], body: Child}} View */

/** @type {Health[]} */
export const healths = ["failed", "unreachable", "progressing", "waiting", "ready"];

/**
 * @param {Shape} shape
 * @param {string} reason
 */
export const state = (shape, reason) => h("span.state", { "data-tone": shape }, icon(shape), words(reason));

/**
 * @param {Shape} shape
 * @param {string} reason
 */
export const pill = (shape, reason) => h("span.state.pill", { "data-tone": shape }, icon(shape), words(reason));

/** @param {ClusterHead} cluster */
export const clusterShape = (cluster) => (cluster.problem ? "unreachable" : cluster.status === "Ready" ? "ready" : "idle");

/** @param {Child} text */
export const tag = (text) => h("span.tag", {}, text);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() }, age(time));

/**
 * @param {number | undefined} own
 * @param {number} newest
 */
export function revision(own, newest) {
  if (!own) return null;
  if (own >= newest) return h("span.revision", { title: `Revision ${own}, the newest` }, `r${own}`);
  return h("span.revision.behind", { title: `Revision ${own}; the newest is ${newest}` }, icon("behind"), `r${own}`);
}

/** @param {Cell} cell */
export const replicas = (cell) => (cell.replicas || cell.readyReplicas ? `${cell.readyReplicas ?? 0}/${cell.replicas ?? 0}` : "");

/** @param {Cell} cell */
export const remarks = (cell) =>
  [cell.held && cell.state !== "Held" && "held by a rollback", cell.message, cell.pending && `pending overrides: ${cell.pending.join(", ")}`].filter(Boolean).join("; ");

/** @param {Counts} counts */
export const total = (counts) => healths.reduce((sum, health) => sum + counts[health], 0);

/** @param {Counts} counts */
export function spread(counts) {
  const present = healths.filter((health) => counts[health] > 0).reverse();
  const label = present.map((health) => `${number(counts[health])} ${health}`).join(", ") || "no clusters";
  return h("span.spread", { role: "img", "aria-label": label, title: label }, present.map((health) => h("i", { "data-tone": health, "--part": counts[health] })));
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...Child} body
 */
export const card = (title, aside, ...body) => h("section.card", { "aria-label": title }, h("header", {}, h("h2", {}, title), h("div.aside", {}, aside)), ...body);

/** @param {...Child} text */
export const empty = (...text) => h("p.empty", {}, ...text);

/**
 * @param {"failed" | "warning" | "info"} tone
 * @param {...Child} text
 */
export const notice = (tone, ...text) =>
  h("p.notice", { "data-tone": tone, role: tone === "info" ? null : "alert" }, icon(tone === "info" ? "info" : "warning"), h("span", {}, ...text));

/** @param {string[] | null} texts */
export const notices = (texts) => h("div", {}, texts?.map((text) => notice("warning", sentence(text))));

/**
 * Draws an answer, or says why there is none.
 * @template T
 * @param {Answer<T>} answer
 * @param {(data: T) => Child} draw
 */
export function answered(answer, draw) {
  const failure = answer.error && notice("failed", answer.status === 403 && h("strong", {}, "Your credentials may not read this. "), sentence(answer.error));
  return h("div", { "aria-busy": String(answer.busy) }, answer.data ? draw(answer.data) : failure || empty("Reading…"));
}

/**
 * @param {string[]} headers
 * @param {Child[][]} rows
 */
export const table = (headers, rows) =>
  h("div.scroll", {}, h("table.list", {},
    h("thead", {}, h("tr", {}, headers.map((header) => h("th", { scope: "col" }, header)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));

/** @param {Command} c */
const fullLine = (c) => [c.line, c.flags].filter(Boolean).join(" ");

/** @param {Command} c */
export const copyButton = (c) =>
  h("button.plain", { type: "button", "data-do": "copy", "data-text": fullLine(c), "aria-label": `Copy the command: ${c.purpose}`, title: `Copy: ${fullLine(c)}` }, icon("copy"));

/** @param {Command} c */
export const command = (c) =>
  h("div.command", {},
    h("div.purpose", {}, c.purpose, c.changes && h("span.tag.changes", {}, "changes the fleet")),
    h("div.line", {}, h("code", { title: fullLine(c) }, c.line, c.flags && h("span.flags", {}, ` ${c.flags}`)), copyButton(c)));

/** @param {Command[]} list */
export const commands = (list) => h("div.commands", {}, list.map(command));

/**
 * @param {Page} page
 * @param {string} name the parameter that holds the page's number
 * @param {string} noun
 */
export function pager(page, name, noun) {
  if (page.count === 1) return null;
  /** @type {(to: number, rel: string, label: string, text: string) => Child} */
  const turn = (to, rel, label, text) => {
    const exists = to >= 1 && to <= page.count;
    return h("a.button", { href: exists && here({ [name]: to === 1 ? "" : to }), rel, "aria-label": `${label} ${noun}`, "aria-disabled": !exists, role: "link" }, text);
  };
  return h("nav.pager", { "aria-label": `Pages of ${noun}`, "data-pages": name },
    `${number(page.first + 1)}–${number(page.first + page.length)} of ${number(page.total)} ${noun}`,
    turn(page.number - 1, "prev", "Previous", "‹"), turn(page.number + 1, "next", "Next", "›"));
}

/**
 * A field that writes a parameter of the URL as it is typed in.
 * @param {string} name
 * @param {string} label
 * @param {string} placeholder
 */
export const field = (name, label, placeholder) =>
  h("input", { type: "search", name, value: parameter(name), "aria-label": label, placeholder, autocomplete: "off", spellcheck: "false" });

/**
 * Links that set one parameter. The first value is the default.
 * @param {string} name
 * @param {string} label
 * @param {[value: string, text: string][]} options
 */
export const choice = (name, label, options) =>
  h("div.choice", { role: "group", "aria-label": label }, h("span", {}, label), h("div", {}, options.map(([value, text]) =>
    h("a", { href: here({ [name]: value }), "aria-current": parameter(name) === value }, text))));

// The keyboard, and the few buttons.

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

const gridStop = "table.matrix [tabindex]";

/** Makes the grid one stop for the Tab key. */
export function keepGridStop() {
  const stops = [...document.querySelectorAll(gridStop)];
  const current = stops.find((stop) => stop === document.activeElement) ?? find("table.matrix tbody [tabindex]");
  for (const stop of stops) stop.setAttribute("tabindex", stop === current ? "0" : "-1");
}

/**
 * @param {HTMLTableCellElement} from
 * @param {number} down
 * @param {number} right
 */
function moveInGrid(from, down, right) {
  const row = /** @type {HTMLTableRowElement} */ (from.parentElement);
  const rows = /** @type {HTMLTableElement} */ (row.closest("table")).rows;
  /** @type {(n: number, most: number) => number} */
  const clamp = (n, most) => Math.max(0, Math.min(most, n));
  const cells = rows[clamp(row.rowIndex + down, rows.length - 1)].cells;
  const to = cells[clamp(from.cellIndex + right, cells.length - 2)].querySelector("[tabindex]");
  if (to instanceof HTMLElement) to.focus();
  keepGridStop();
}

/** @type {Record<string, [down: number, right: number] | undefined>} */
const gridMoves = {
  ArrowDown: [1, 0], ArrowUp: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], j: [1, 0], k: [-1, 0], h: [0, -1], l: [0, 1],
  Home: [0, -Infinity], End: [0, Infinity], PageDown: [10, 0], PageUp: [-10, 0],
};

/** @param {number} by */
function moveInList(by) {
  const items = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-item], table.matrix tbody th a")]);
  const focused = items.findIndex((item) => item === document.activeElement);
  const next = items[Math.max(0, (focused >= 0 ? focused : items.findIndex((item) => item.hasAttribute("aria-current"))) + by)];
  next?.focus();
  if (next?.closest(".objects")) next.click();
}

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const { dataset } = document.documentElement;
  const next = (dataset.theme === "system" ? system : dataset.theme) === "dark" ? "light" : "dark";
  dataset.theme = next === system ? "system" : next;
  localStorage.setItem("atoll.theme", dataset.theme);
}

function toggleHelp() {
  const help = /** @type {HTMLDialogElement} */ (find("#help"));
  if (help.open) help.close();
  else help.showModal();
}

let toastTimer = 0;

/** @param {string} text */
async function copy(text) {
  const toast = /** @type {HTMLElement} */ (find("#toast"));
  toast.textContent = await navigator.clipboard.writeText(text).then(() => "Copied", () => "The browser refused to copy. Select the command instead.");
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), 2500);
}

/** @type {Record<string, (() => void) | undefined>} */
const shortcuts = {
  "/": () => find("input[name=q]")?.focus(),
  "?": toggleHelp,
  "[": () => find("[rel=prev][href]")?.click(),
  "]": () => find("[rel=next][href]")?.click(),
  g: () => find(".brand")?.click(),
  u: () => find(".crumbs a:nth-last-of-type(2)")?.click(),
  j: () => moveInList(1),
  k: () => moveInList(-1),
  t: toggleTheme,
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { target, key } = event;
  // Some layouts type [ and ] with AltGr, which arrives as Ctrl and Alt.
  if (!(target instanceof HTMLElement) || event.metaKey || event.ctrlKey !== event.altKey) return;
  const cell = target.matches(gridStop) ? /** @type {HTMLTableCellElement} */ (target.closest("td, th")) : null;
  const move = gridMoves[key];
  const shortcut = shortcuts[key];
  if (target instanceof HTMLInputElement) {
    const leaves = key === "ArrowDown" || key === "Enter" || (key === "Escape" && target.value === "");
    if (!leaves) return;
    const first = find("table.matrix tbody th a");
    if (first) first.focus();
    else if (key === "Escape") target.blur();
  } else if (cell && move) moveInGrid(cell, ...move);
  else if (shortcut) shortcut();
  else return;
  event.preventDefault();
}

/** @param {HTMLButtonElement} button */
export function press(button) {
  if (button.dataset.do === "copy") copy(button.dataset.text ?? "");
  else if (button.dataset.do === "theme") toggleTheme();
  else if (button.dataset.do === "help") toggleHelp();
}

// Chooses the view for the URL, and draws it again whenever anything changes.

import { clusterView } from "./cluster.js";
import { h, icon, morph } from "./dom.js";
import { fleetView } from "./fleet.js";
import { count, number, sentence } from "./format.js";
import { keepGridStop, onKey, press } from "./keys.js";
import { here } from "./links.js";
import { connection, dropUnused, follow, signIn } from "./live.js";
import { objectView } from "./object.js";
import { empty, notice, state } from "./parts.js";
import { subscriptionView } from "./subscription.js";

/** @import { View } from "./parts.js" */

/** Typing changes the URL after this pause, since browsers limit how often it may change. */
const typingMillis = 80;
const page = /** @type {HTMLElement} */ (document.getElementById("page"));

/** @returns {View} */
function chooseView() {
  if (connection.locked) {
    return { crumbs: [], body: h("section.card.locked", {}, h("h1", {}, "Open the link from your terminal"), h("p", {}, connection.locked),
      h("p.muted", {}, "Each link lets one browser in. The newest is the last that ", h("code", {}, "atoll dashboard"), " or ", h("code", {}, "atoll demo"), " printed.")) };
  }
  // No name in a path needs escaping: they are all DNS names.
  const [kind, ...names] = location.pathname.split("/").filter(Boolean);
  if (!kind) return fleetView();
  if (kind === "subscriptions" && names.length === 2) return subscriptionView(names.join("/"));
  if (kind === "clusters" && names.length === 1) return clusterView(names[0]);
  if (kind === "clusters" && names.length === 3) return objectView(names[0], names.slice(1).join("/"));
  return { crumbs: [], body: empty("There is no such page. ", h("a", { href: "/" }, "Go to the fleet.")) };
}

function liveness() {
  const { pulse, lost, locked } = connection;
  if (lost) return state("failed", "Disconnected");
  if (!pulse || locked) return null;
  if (pulse.failed) return state("failed", "Cannot read the hub");
  return pulse.doubt ? state("warning", "Out of date") : h("span.state.live", { "data-tone": "ready" }, h("i"), "Live");
}

function simulation() {
  const { pulse } = connection;
  if (!pulse?.simulated) return null;
  const which = pulse.simulated === pulse.clusters ? "Simulated clusters" : `${number(pulse.simulated)} of ${count(pulse.clusters, "cluster")} simulated`;
  return h("span.state.pill", { "data-tone": "info" }, icon("info"), `${which}: no container runs`);
}

/** @param {View} view */
const topBar = (view) =>
  h("header.top", {},
    h("a.brand", { href: "/" }, h("img", { src: "/assets/icon.svg", alt: "" }), "Atoll"),
    h("nav.crumbs.grow", { "aria-label": "Breadcrumbs" }, [["Fleet", "/"], ...view.crumbs].map(([label, link], i) =>
      h("a", { href: link, "aria-current": i === view.crumbs.length && "page" }, label))),
    h("div.standing", {}, simulation(), connection.pulse && h("span.faint", {}, "Context ", h("b", {}, connection.pulse.hub)), h("span", { role: "status" }, liveness())),
    h("button.plain", { type: "button", "data-do": "theme", "aria-label": "Light or dark", title: "Light or dark (t)" }, icon("theme")),
    h("button.plain", { type: "button", "data-do": "help", "aria-label": "Keyboard", title: "Keyboard (?)" }, icon("keys")));

function doubts() {
  if (connection.lost) return notice("failed", "The dashboard's process does not answer, so this is what was last seen. Start it again, and open the new link.");
  return connection.pulse?.doubt && !connection.locked && notice("warning", sentence(connection.pulse.doubt));
}

let drawnPath = location.pathname;

function draw() {
  const moved = drawnPath !== location.pathname;
  if (moved) {
    dropUnused(); // one view's answers must not stand in for another's
    page.querySelector("main")?.replaceChildren();
    drawnPath = location.pathname;
  }
  const view = chooseView();
  dropUnused();
  const followed = document.activeElement?.closest("table a")?.getAttribute("href");
  morph(page, h("div", { id: "page" }, topBar(view), h("main", { id: "main", tabindex: -1 }, h("div", {}, doubts()), view.body)));
  document.title = [...view.crumbs.map(([label]) => label).reverse(), "Atoll"].join(" · ");

  // The focus stays with its cluster when rows change places.
  if (followed && document.activeElement?.getAttribute("href") !== followed) {
    /** @type {HTMLElement | null} */ (page.querySelector(`table a[href="${CSS.escape(followed)}"]`))?.focus({ preventScroll: true });
  }
  if (moved) page.querySelector("main")?.focus({ preventScroll: true });
  keepGridStop();
}

/** @param {MouseEvent} event */
function onClick(event) {
  if (!(event.target instanceof Element)) return;
  const button = event.target.closest("button");
  if (button) return press(button);
  const link = event.target.closest("a[href^='/']");
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (link.pathname !== location.pathname) scrollTo(0, 0);
  if (link.rel) link.closest(".card")?.querySelector(".tall")?.scrollTo({ top: 0 });
  if (link.href !== location.href) history.pushState(null, "", link.href);
  draw();
}

let typingTimer = 0;

function onInput() {
  const path = location.pathname;
  const typed = Object.fromEntries([...page.querySelectorAll("input")].map((input) => [input.name, input.value]));
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => {
    if (path === location.pathname) history.replaceState(null, "", here({ ...typed, page: "", columns: "" }));
    draw();
  }, typingMillis);
}

addEventListener("click", onClick);
addEventListener("input", onInput);
addEventListener("keydown", onKey);
addEventListener("popstate", draw);
addEventListener("hashchange", signIn);
await signIn();
follow(draw);

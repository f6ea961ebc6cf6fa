// The grid of clusters by applications.

import { h, icon } from "./dom.js";
import { count, number, sentence, words } from "./format.js";
import { cellLink, clusterLink, here, parameter, subscriptionLink } from "./links.js";
import { read } from "./live.js";
import { answered, card, choice, clusterShape, command, commands, empty, field, healths, notices, pager, pill, remarks, replicas, revision, spread, state, tag, total } from "./parts.js";

/** @import { View } from "./parts.js" */
/** @import { ApplicationHead, Cell, Counts, GridView } from "./types.js" */

const filters = ["q", "l", "state", "subscription"];
const isFiltered = () => filters.some(parameter);
const firstPage = { page: "", columns: "" };

/** @type {Record<keyof Counts, [label: string, meaning: string]>} */
const traits = {
  failed: ["Failed", "Rendering or delivery failed, or an object reports failure"],
  unreachable: ["Unreachable", "The cluster is not ready"],
  progressing: ["Progressing", "A change or a removal is on its way, or objects are not healthy yet"],
  waiting: ["Waiting", "Waiting for a stage, held, suspended or deselected"],
  ready: ["Ready", "Current and healthy"],
  behind: ["Older revision", "Not on the Subscription's newest revision"],
  pending: ["Pending overrides", "An override waits for a sync or the next change"],
};

/** @returns {View} */
export function fleetView() {
  const answer = read("grid", Object.fromEntries([...filters, "sort", "page", "columns"].map((name) => [name, parameter(name)])));
  const grid = answer.data;
  return {
    crumbs: [],
    body: [
      h("div.title", {}, h("h1", {}, "Fleet"), h("p", {}, grid && summary(grid))),
      h("nav.tiles", { "aria-label": "Filter by state" }, [...healths, /** @type {const} */ ("behind"), /** @type {const} */ ("pending")].map((trait) => tile(trait, grid?.counts[trait]))),
      notices(grid?.notices ?? null),
      h("section.card", { "aria-label": "Clusters by applications" }, toolbar(), answered(answer, matrix)),
      grid && h("div.columns", {}, attention(grid), card("In a terminal", "This page changes nothing", commands(grid.commands))),
    ],
  };
}

/** @param {GridView} grid */
const summary = (grid) =>
  `${count(grid.clusters, "cluster")}${grid.notReady > 0 ? `, ${number(grid.notReady)} not ready` : ""} · ${count(grid.applications, "application")}`;

/**
 * @param {keyof Counts} trait
 * @param {number | undefined} n
 */
function tile(trait, n) {
  const chosen = parameter("state").split(",").filter(Boolean);
  const isChosen = chosen.includes(trait);
  const toggled = isChosen ? chosen.filter((other) => other !== trait) : [...chosen, trait];
  const [label, meaning] = traits[trait];
  return h("a.tile", { href: here({ state: toggled.join(","), ...firstPage }), "aria-current": isChosen, "data-tone": n ? trait : "idle", "data-trait": trait, title: meaning },
    h("span.state", {}, icon(trait), label), h("b", {}, n === undefined ? "–" : number(n)));
}

const toolbar = () =>
  h("div.toolbar", { role: "search" },
    field("q", "Search", "Search clusters and applications   /"),
    field("l", "Label selector", "Labels, such as region=eu,tier!=edge"),
    h("span.grow", {}, parameter("subscription") && tag(parameter("subscription")), " ",
      isFiltered() && h("a", { href: here({ ...Object.fromEntries(filters.map((name) => [name, ""])), ...firstPage }) }, "Clear filters")),
    choice("color", "Colour", [["", "Health"], ["revision", "Revision"]]),
    choice("sort", "Order", [["", "Worst first"], ["name", "Name"]]));

/** @param {GridView} grid */
function matrix(grid) {
  if (grid.rows.length === 0) {
    return isFiltered() ? empty("No cluster matches these filters.") : empty("The hub has no clusters yet. Add one with ", h("code", {}, "atoll join"), ".");
  }
  return [
    h("div.scroll.tall", {}, h("table.matrix", { role: "grid", "aria-label": "Clusters by applications" },
      h("thead", {}, h("tr", {}, h("th.corner", { scope: "col" }, "Cluster"), grid.columns.map(columnHead), h("td.filler", { "aria-hidden": "true" }))),
      h("tbody", {}, grid.rows.map((row) => h("tr", {},
        h("th", { scope: "row" }, h("a.cluster", { href: clusterLink(row.name), tabindex: -1, title: [row.problem, ...row.labels].filter(Boolean).join("\n") },
          h("span.name", {}, h("b", {}, row.name), clusterShape(row) !== "ready" && state(clusterShape(row), row.status), row.marks.map(tag)),
          h("span.labels", {}, row.labels.join("  ")))),
        row.cells.map((cell, i) => h("td", {}, cell ? cellOf(cell, grid.columns[i]) : absent(grid.columns[i]))),
        h("td.filler", { "aria-hidden": "true" })))))),
    grid.applications === 0 && empty("There are no Subscriptions yet. Make one with ", h("code", {}, "atoll subscribe"), " or ", h("code", {}, "atoll apply"), "."),
    (grid.rowPage.count > 1 || grid.columnPage.count > 1) && h("footer", {}, pager(grid.rowPage, "page", "clusters"), pager(grid.columnPage, "columns", "applications")),
  ];
}

/** @param {GridView["columns"][number]} column */
function columnHead(column) {
  const [namespace, name] = column.name.split("/");
  return h("th", { scope: "col" }, h("a.application", { href: subscriptionLink(column.name), tabindex: -1, title: `${column.name}: ${column.message}` },
    h("span.name", {}, h("b", {}, name), h("span.faint", {}, namespace), revision(column.revision, column.revision)),
    spread(column.counts),
    h("span.name", {}, state(column.health, column.reason), h("span.faint.end.whole", { title: "Clusters that are ready" }, `${number(column.counts.ready)} of ${number(total(column.counts) + (isFiltered() ? 0 : column.unlisted))}`))));
}

/**
 * @param {Cell} cell
 * @param {ApplicationHead} application
 */
function cellOf(cell, application) {
  const lag = cell.revision ? Math.max(0, Math.min(2, application.revision - cell.revision)) : "none";
  const label = [
    `${application.name} in ${cell.name}: ${words(cell.state)}`, cell.revision && `revision ${cell.revision}`, replicas(cell) && `${replicas(cell)} replicas ready`, remarks(cell),
  ].filter(Boolean).join(", ");
  return h("a.cell", { href: cellLink(cell.name, application.name), tabindex: -1, "data-tone": parameter("color") === "revision" ? `lag-${lag}` : cell.health, title: label, "aria-label": label },
    h("span.state", {}, icon(cell.health), words(cell.state)),
    h("span.faint.end", {}, replicas(cell)),
    cell.pending && h("span.state", { "data-tone": "pending" }, icon("pending")),
    revision(cell.revision, application.revision));
}

/** @param {ApplicationHead} application */
function absent(application) {
  const [text, label] = application.unlisted > 0 ? ["?", "Not known"] : ["–", "Not given to this cluster"];
  return h("span.cell.absent", { tabindex: -1, role: "img", "aria-label": label, title: label }, text);
}

/** @param {GridView} grid */
const attention = (grid) =>
  card("Needs attention", grid.unready > grid.attention.length && `The worst ${grid.attention.length} of ${number(grid.unready)}`,
    grid.attention.length === 0 ? empty(isFiltered() || grid.applications === 0 ? "Nothing here needs it." : "Every application is ready.") : h("ul.rows", {}, grid.attention.map((application) =>
      h("li", {},
        h("div.name", {}, pill(application.health, application.reason), h("a", { href: subscriptionLink(application.name) }, h("b", {}, application.name))),
        h("p.muted", {}, sentence(application.message)),
        application.next.changes && command(application.next)))));

// What one Subscription gave one cluster, with the origin of each line.

import { historyCard, pendingCard } from "./changes.js";
import { h, icon } from "./dom.js";
import { count, objectName, sentence } from "./format.js";
import { cellLink, clusterLink, here, parameter, subscriptionLink } from "./links.js";
import { read } from "./live.js";
import { answered, commands, empty, notice, notices, pill, remarks, replicas, revision, tag, when } from "./parts.js";

/** @import { View } from "./parts.js" */
/** @import { Mark, ObjectHead, ObjectView, Origin, ShownObject } from "./types.js" */

/**
 * @param {string} cluster
 * @param {string} subscription
 * @returns {View}
 */
export function objectView(cluster, subscription) {
  const member = read("cluster", { cluster }).data;
  const own = member?.applications.find((each) => each.application.name === subscription);
  const answer = read("object", { cluster, subscription, object: parameter("object") });
  const pending = pendingCard(subscription, cluster, own?.commands ?? []);
  const isKeptBack = Boolean(own?.cell.pending || own?.cell.held) || own?.cell.health === "waiting";
  return {
    crumbs: [[cluster, clusterLink(cluster)], [subscription, cellLink(cluster, subscription)]],
    body: [
      h("div.title", {},
        h("h1", {}, h("a", { href: subscriptionLink(subscription) }, subscription), h("span.faint", {}, " in "), h("a", { href: clusterLink(cluster) }, cluster)),
        own && [
          pill(own.cell.health, own.cell.state), revision(own.cell.revision, own.application.revision),
          replicas(own.cell) && tag(`${replicas(own.cell)} replicas ready`), own.cell.stage && tag(`stage ${own.cell.stage}`),
          remarks(own.cell) && h("p.wide", {}, sentence(remarks(own.cell))),
        ]),
      h("div", {}, isKeptBack && pending),
      h("section.card", { "aria-label": "Objects" }, answered(answer, objects)),
      answer.status !== 404 && h("div", {}, h("div", {}, !isKeptBack && pending), Boolean(own?.cell.revision) && historyCard(subscription, cluster)),
    ],
  };
}

/** @param {ObjectView} view */
const objects = (view) => [
  notices(view.notices),
  h("div", {}, view.drift && notice("info", `A change made in the cluster to ${objectName(view.drift)} was undone `, when(view.drift.time), ".")),
  view.shown ? h("div.explorer", {},
    h("nav.objects", { "aria-label": "Objects" }, view.objects.map((object) => entry(object, object.id === view.shown?.id))),
    listing(view.shown, view.revision)) : empty("The Subscription has given this cluster no objects."),
];

/**
 * @param {ObjectHead} object
 * @param {boolean} isShown
 */
const entry = (object, isShown) =>
  h("a", { href: here({ object: object.id }), "aria-current": isShown, "data-item": true, "data-inside": Boolean(object.chart), title: object.problem || objectName(object) },
    h("span.grow", {}, h("span.faint", {}, object.kind), h("b", {}, object.name)),
    object.problem && h("span.state", { "data-tone": "warning", role: "img", "aria-label": "not ready" }, icon("warning")),
    object.overridden > 0 && h("span.overridden", { title: count(object.overridden, "overridden field") }, object.overridden));

/**
 * @param {ShownObject} object
 * @param {number} number the Revision's
 */
const listing = (object, number) =>
  h("div.listing", {},
    h("header", {}, h("h2", {}, objectName(object)), h("div.aside", {},
      object.masked && tag("secret values masked"), object.chart && tag(`from chart ${object.chart}`),
      `Revision ${number} · ${object.overridden > 0 ? count(object.overridden, "overridden field") : "no override touches it"}`)),
    notices([...(object.problem ? [object.problem] : []), ...(object.notices ?? [])]),
    h("div.yaml", {},
      object.blocks.map((block) => h(block.marks.length > 0 ? "div.block.marked" : "div.block", {},
        h("pre", {}, block.lines.map((line, i) => h("span", { "data-line": block.first + i }, `${line}\n`))),
        block.marks.length > 0 && h("div.marks", {}, block.marks.map((mark) => origins(mark, block.marks.length > 1))))),
      object.removed?.map((mark) => h("div.block.marked.removed", {}, h("pre", {}, h("span", { "data-line": "−" }, h("del", {}, mark.path))), h("div.marks", {}, origins(mark, false))))),
    object.skipped?.map((skip) => notice("info", "Skipped, being optional: ", author(skip), `: ${skip.reason}`)),
    commands([object.command]));

/** @param {Origin} origin */
function author(origin) {
  if (origin.kind === "Template") return origin.name;
  if (origin.kind === "Share") return ["the cluster's share in ", h("b", {}, `${origin.namespace}/${origin.name}`)];
  return h("span", { title: objectName(origin) }, `${origin.kind} `, h("b", {}, origin.name),
    h("span.faint", {}, origin.entry && ` · ${origin.entry}`, ` · priority ${origin.priority}`));
}

/**
 * @param {Mark} mark
 * @param {boolean} named whether the line alone does not tell which field is meant
 */
const origins = (mark, named) =>
  h("dl", { "aria-label": `Origin of ${mark.path}` }, named && h("dt.path", {}, mark.path), mark.steps.map((step, i) => [
    h("dt", {}, step.verb),
    h("dd", {}, i > 0 && [step.value ? h("code", {}, step.value) : "its removal", step.value ? " from " : " by "], author(step)),
  ]));

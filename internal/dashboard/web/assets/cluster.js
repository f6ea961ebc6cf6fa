// One cluster: what it runs, its nodes, and who was preempted there.

import { h } from "./dom.js";
import { sentence } from "./format.js";
import { cellLink, clusterLink, fleetLink } from "./links.js";
import { read } from "./live.js";
import { nodesCard } from "./nodes.js";
import { answered, card, clusterShape, commands, empty, notices, pill, remarks, replicas, revision, state, table, tag, when } from "./parts.js";

/** @import { View } from "./parts.js" */
/** @import { ClusterView } from "./types.js" */

/**
 * @param {string} name
 * @returns {View}
 */
export function clusterView(name) {
  const answer = read("cluster", { cluster: name });
  const view = answer.data;
  return {
    crumbs: [[name, clusterLink(name)]],
    body: [
      h("div.title", {}, h("h1", {}, name), view && [
        pill(clusterShape(view), view.status), view.marks.map(tag),
        view.labels.map((label) => h("a.tag", { href: fleetLink({ l: label }), title: "Show the clusters with this label" }, label)),
        view.taints?.map((taint) => tag(`taint ${taint}`)),
        h("p", {}, [view.version && `Kubernetes ${view.version}`, view.mode && `${view.mode} mode`].filter(Boolean).join(" · ")),
        view.problem && h("p.wide", {}, sentence(view.problem)),
      ]),
      answered(answer, (view) => [
        h("div.columns.even", {}, applicationsCard(view), preemptionsCard(name)),
        h("div", {}, !view.marks.includes("hub") && nodesCard(name)),
        card("In a terminal", "This page changes nothing", commands(view.commands)),
      ]),
    ],
  };
}

/** @param {ClusterView} view */
const applicationsCard = (view) =>
  card("Applications", null, view.applications.length === 0 ? empty("No Subscription gives this cluster anything.") :
    table(["Subscription", "State", "Revision", "Replicas", "Message"], view.applications.map(({ application, cell }) => [
      h("a.whole", { href: cellLink(view.name, application.name), "data-item": true }, application.name),
      state(cell.health, cell.state), revision(cell.revision, application.revision), replicas(cell), h("span.muted", {}, remarks(cell)),
    ])));

/** @param {string} cluster */
const preemptionsCard = (cluster) =>
  card("Recent preemptions", null, answered(read("preemptions", { cluster }), (view) => [
    notices(view.notices),
    view.recent ? table(["When", "Victim", "What happened"], view.recent.map((p) => [when(p.time), p.victim, h("span.muted", {}, p.message)])) :
      !view.notices && empty("None is on record. A cluster usually keeps its Events for an hour."),
  ]));

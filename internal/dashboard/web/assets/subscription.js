// One application: its rollout, clusters, pending changes and history.

import { historyCard, pendingCard } from "./changes.js";
import { h, icon } from "./dom.js";
import { count, number, objectName, sentence, words } from "./format.js";
import { cellLink, clusterLink, fleetLink, parameter, subscriptionLink } from "./links.js";
import { read } from "./live.js";
import { answered, card, commands, empty, notices, pager, pill, remarks, replicas, revision, spread, state, table, tag, total, when } from "./parts.js";

/** @import { Shape } from "./dom.js" */
/** @import { View } from "./parts.js" */
/** @import { StageView, SubscriptionView } from "./types.js" */

/** @type {Record<string, Shape | undefined>} */
const shapes = {
  Completed: "ready", Passed: "ready", Progressing: "progressing", Soaking: "progressing", AwaitingApproval: "waiting",
  Failed: "failed", Paused: "failed", RolledBack: "failed",
};

/**
 * @param {string} name
 * @returns {View}
 */
export function subscriptionView(name) {
  const answer = read("subscription", { subscription: name, page: parameter("page") });
  const view = answer.data;
  return {
    crumbs: [[name, subscriptionLink(name)]],
    body: [
      h("div.title", {}, h("h1", {}, name), view && [
        pill(view.health, view.reason), view.revision > 0 && tag(`newest revision ${view.revision}`), view.priority !== null && tag(`priority ${view.priority}`),
        h("p.wide", {}, sentence(view.message)),
      ]),
      answered(answer, (view) => [
        notices(view.notices),
        h("div", {}, rolloutCard(view)),
        h("div.columns", {},
          h("div", {}, clustersCard(view), pendingCard(name, ""), h("div", {}, placementCard(view))),
          card("In a terminal", "This page changes nothing", commands(view.commands))),
        historyCard(name, ""),
      ]),
    ],
  };
}

/** @param {SubscriptionView} view */
const rolloutCard = ({ rollout, stages, name }) =>
  rollout && card(`Rollout of revision ${rollout.revision}`, pill(shapes[rollout.phase] ?? "idle", rollout.phase),
    notices(rollout.message ? [rollout.message] : null),
    h("ol.stages", {}, stages.map((stage) => stageOf(stage, name))));

/**
 * @param {StageView} stage
 * @param {string} subscription
 */
function stageOf(stage, subscription) {
  const shape = shapes[stage.state] ?? "idle";
  return h("li", { "data-tone": shape },
    h("div.step", {}, h("span.dot", {}, icon(shape)), h("h3", {}, stage.name), h("span.state", {}, words(stage.state)), stage.since && h("span.faint", {}, "began ", when(stage.since))),
    h("p.faint", {}, stage.rules.join(" · ")),
    h("span.spread", { "aria-hidden": "true" },
      stage.healthy > 0 && h("i", { "data-tone": "ready", "--part": stage.healthy }),
      stage.updated > stage.healthy && h("i", { "data-tone": "progressing", "--part": stage.updated - stage.healthy }),
      stage.clusters > stage.updated && h("i.rest", { "--part": stage.clusters - stage.updated })),
    h("p.muted", {}, stage.clusters === 0 ? "No cluster to change" : `${number(stage.updated)} of ${number(stage.clusters)} updated, ${number(stage.healthy)} healthy`,
      stage.unreachable ? `, ${number(stage.unreachable)} unreachable` : "", stage.message && `; ${stage.message}`),
    h("div.members", {}, stage.members.map((cell) =>
      h("a.state.pill", { href: cellLink(cell.name, subscription), "data-tone": cell.health, title: words(cell.state), "aria-label": `${cell.name}: ${words(cell.state)}` }, icon(cell.health), cell.name)),
    stage.more > 0 && h("span.faint", {}, `and ${number(stage.more)} more`)));
}

/** @param {SubscriptionView} view */
function clustersCard(view) {
  const cells = view.clusters ?? [];
  const divided = cells.some((cell) => cell.share !== undefined);
  return card("Clusters",
    [spread(view.counts), `${number(view.counts.ready)} of ${number(total(view.counts) + view.unlisted)} ready`, h("a", { href: fleetLink({ subscription: view.name }) }, "Show in the grid")],
    cells.length === 0 ? empty("No cluster gets it.") : table(["Cluster", "State", "Revision", ...(divided ? ["Share"] : []), "Replicas", "Message"], cells.map((cell) => [
      h("a.whole", { href: cellLink(cell.name, view.name), "data-item": true }, cell.name), state(cell.health, cell.state), revision(cell.revision, view.revision),
      ...(divided ? [cell.share] : []), replicas(cell), h("span.muted", {}, remarks(cell)),
    ])),
    view.unlisted > 0 && empty(`The state of ${count(view.unlisted, "more cluster")} needs permissions that you lack.`),
    view.page.count > 1 && h("footer", {}, pager(view.page, "page", "clusters")));
}

/** @param {SubscriptionView} view */
const placementCard = ({ workloads, notChosen }) =>
  (workloads || notChosen) && card("Placement", null,
    workloads && table(["Divided workload", "Replicas", "Unplaced", "Why"], workloads.map((w) => [objectName(w), w.replicas, w.unplaced ?? 0, h("span.muted", {}, w.shortfall)])),
    notChosen && table(["Not chosen", "Why"], notChosen.map((c) => [h("a.whole", { href: clusterLink(c.name) }, c.name), h("span.muted", {}, c.message)])));

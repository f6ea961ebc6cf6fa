// What is to come and what has been, for a Subscription in one cluster or in all.

import { h } from "./dom.js";
import { count, number, sentence, words } from "./format.js";
import { cellLink, parameter } from "./links.js";
import { read } from "./live.js";
import { answered, card, commands, copyButton, empty, notice, notices, pager, table, tag, when } from "./parts.js";

/** @import { ChangeView, Command, DifferenceView, Names } from "./types.js" */

/**
 * @param {Names} names
 * @param {string} subscription
 */
const clusterNames = (names, subscription) =>
  h("span", {}, names.first.map((name, i) => [i > 0 && ", ", h("a.whole", { href: cellLink(name, subscription) }, name)]),
    names.count > names.first.length && ` and ${number(names.count - names.first.length)} more`);

/** @param {DifferenceView} object */
const difference = (object) =>
  h("div.difference", {},
    h("p", {}, h("b", {}, object.name), ` ${object.action}`, object.reason && `: ${object.reason}`),
    object.diff && h("pre.diff", {}, object.diff.replace(/\n$/, "").split("\n").map((line) => h(line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span", {}, `${line}\n`))));

/**
 * @param {string} subscription
 * @param {string} cluster empty for all
 * @param {Command[]} actions
 */
export const pendingCard = (subscription, cluster, actions = []) =>
  card("Pending changes", null, answered(read("pending", { subscription, cluster }), (view) => [
    notices(view.notices),
    view.failures?.map((failure) => notice("failed", clusterNames(failure.clusters, subscription), ` cannot get what is written: ${failure.message}`)),
    view.groups.map((group) => h("div.group", {},
      h("h3", {}, sentence(`${group.when} `), !cluster && h("span.muted", {}, "· ", clusterNames(group.clusters, subscription))),
      group.objects.map(difference))),
    view.more > 0 && empty(`${count(view.more, "smaller group")} not shown. Each cluster's page has its own changes.`),
    view.groups.length === 0 && !view.failures && empty("Nothing is pending."),
    (view.groups.length > 0 || actions.length > 0) && commands([...actions, view.command]),
  ]));

/** @param {ChangeView} change */
function marksOf(change) {
  /** @type {[string, number][]} */
  const marks = [["current", change.current], ["held", change.held], ["rollback target", change.rollbackTarget]];
  return marks.filter(([, n]) => n > 0).map(([mark, n]) => tag(n < change.clusters.count ? `${mark} in ${number(n)}` : mark));
}

/**
 * @param {string} subscription
 * @param {string} cluster empty for all
 */
export const historyCard = (subscription, cluster) =>
  card(cluster ? `History in ${cluster}` : "History", "Newest first", answered(read("history", { subscription, cluster, changes: parameter("changes") }), (view) => [
    notices(view.notices),
    !view.revisions && !view.changes && empty("There is no history yet."),
    !cluster && view.revisions && table(["Revision", "Made", "Clusters", "What changed", "Return to it"], view.revisions.map((r) => [
      h("span.name", {}, h("span.revision", {}, `r${r.number}`), r.state && tag(words(r.state).toLowerCase()), r.rollbackTarget && tag("rollback target")),
      when(r.time), number(r.clusters), r.cause, r.return && h("span.name", {}, h("code.whole", {}, `rollback --to ${r.number}`), copyButton(r.return)),
    ])),
    view.changes && table(["Delivered", "Revision", ...(cluster ? [] : ["Clusters"]), "Cause"], view.changes.map((change) => [
      when(change.time), h("span.name", {}, h("span.revision", {}, `r${change.revision}`), marksOf(change)),
      ...(cluster ? [] : [clusterNames(change.clusters, subscription)]), change.cause,
    ])),
    view.page.count > 1 && h("footer", {}, pager(view.page, "changes", "changes")),
    commands(view.commands),
  ]));

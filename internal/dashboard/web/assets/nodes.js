// A cluster's nodes, drawn by the priority and QoS class of their pods.

import { h } from "./dom.js";
import { bytes, cores, count, number, sentence } from "./format.js";
import { parameter } from "./links.js";
import { read } from "./live.js";
import { answered, card, empty, field, notice, pager, pill, table } from "./parts.js";

/** @import { Commitment, MemberNode, Pod } from "./types.js" */

/** How many pods of the eviction order are listed before the rest are folded away. */
const unfolded = 5;
const classes = ["Guaranteed", "Burstable", "BestEffort"];

/** @param {string} qos */
const qosClass = (qos) => h("span.name", {}, h("i.swatch", { "data-qos": qos }), qos);

/** @param {string} cluster */
export const nodesCard = (cluster) =>
  card("Nodes", field("q", "Search nodes", "Search nodes and pods   /"), answered(read("nodes", { cluster, q: parameter("q"), page: parameter("page") }), (view) => {
    const nodes = view.nodes ?? [];
    const priorities = [...new Set(nodes.flatMap((node) => node.pods.map((pod) => pod.priority)))].sort((a, b) => a - b);
    return [
      h("div.legend", {}, classes.map(qosClass), h("span.faint", {}, "Each block is a pod: wider requests more, taller has higher priority. The fullest nodes come first.")),
      h("div", {}, view.notices?.map((text) => notice("info", sentence(text)))),
      nodes.length === 0 ? empty(`None of the ${count(view.total, "node")} matches.`) : h("div.nodes", {}, nodes.map((node) => nodeOf(node, priorities))),
      view.page.count > 1 && h("footer", {}, pager(view.page, "page", "nodes")),
    ];
  }));

/**
 * @param {MemberNode} node
 * @param {number[]} priorities all that are on the page, the lowest first
 */
function nodeOf(node, priorities) {
  const evicted = node.pods.filter((pod) => pod.evicted).length;
  const headers = ["#", "Pod", "QoS", "Priority", "Uses / requests"];
  const rows = node.pods.map((pod, i) => [
    pod.critical ? "never" : i + 1, h("span.pod-name", {}, pod.name, pod.evicted && [" ", pill("failed", "Evicted")]), qosClass(pod.qos), number(pod.priority),
    h("span.whole", {}, pod.memoryUsage > pod.memory ? h("b", { title: "Over its request" }, `▲ ${bytes(pod.memoryUsage)}`) : bytes(pod.memoryUsage), ` / ${bytes(pod.memory)}`),
  ]);
  return h("article.node", { "aria-label": `Node ${node.name}` },
    h("div.name", {}, h("h3", {}, node.name), h("span.faint.grow", {}, count(node.pods.length, "pod")),
      node.headroom < 0 && pill("failed", "Memory pressure"), Math.max(node.cpu.ratio, node.memory.ratio) > 1 && pill("warning", "Overcommitted")),
    resource("CPU", node.cpu, node.pods, (pod) => pod.cpu, cores, priorities),
    resource("Memory", node.memory, node.pods, (pod) => pod.memory, bytes, priorities),
    h("h4", {}, "Eviction order", h("span.faint", {}, node.headroom >= 0 ? `starts after ${bytes(node.headroom)} more memory is used` : `${bytes(-node.headroom)} past the threshold: ${count(evicted, "pod")} must go`)),
    rows.length === 0 ? h("p.faint", {}, "No pod runs here.") : table(headers, rows.slice(0, unfolded)),
    rows.length > unfolded && h("details", {}, h("summary", {}, count(rows.length - unfolded, "more pod")), table(headers, rows.slice(unfolded))));
}

/**
 * @param {string} name
 * @param {Commitment} c
 * @param {Pod[]} pods
 * @param {(pod: Pod) => number} requestOf
 * @param {(amount: number) => string} text
 * @param {number[]} priorities
 */
function resource(name, c, pods, requestOf, text, priorities) {
  /** @param {number} amount */
  const percent = (amount) => (c.allocatable > 0 ? (100 * amount) / c.allocatable : 0);
  /** @type {(label: string, amount: number, remark?: string) => HTMLElement} */
  const meter = (label, amount, remark) =>
    h("div.meter", { "data-over": amount > c.allocatable }, h("span.faint", {}, label), h("span.track", {}, h("i", { "--width": `${Math.min(100, percent(amount))}%` })),
      h("span", { title: text(amount) }, `${amount > c.allocatable ? "▲ " : ""}${Math.round(percent(amount))}%`, remark && h("span.faint", {}, remark)));
  const blocks = pods.toSorted((a, b) => b.priority - a.priority || a.name.localeCompare(b.name)).map((pod) =>
    h("i.pod", {
      "data-qos": pod.qos, "--width": `${percent(requestOf(pod))}%`, "--rank": priorities.length > 1 ? priorities.indexOf(pod.priority) / (priorities.length - 1) : 1,
      title: `${pod.name}\n${pod.qos}, priority ${pod.priority}\nrequests ${text(requestOf(pod))}`,
    }, percent(requestOf(pod)) > 18 && h("span", {}, pod.name.split("/")[1])));
  return h("div.resource", {},
    h("div.name", {}, h("b.grow", {}, name), h("span.muted", {}, `${text(c.requests)} of ${text(c.allocatable)} requested`)),
    h("div.pods", { role: "img", "aria-label": `${name} requests of ${count(pods.length, "pod")}` }, blocks),
    meter("Usage", c.usage), meter("Limits", c.limits, c.unlimitedPods > 0 ? ` + ${c.unlimitedPods} unlimited` : ""));
}

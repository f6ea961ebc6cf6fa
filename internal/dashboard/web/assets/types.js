// What /api gives. The Go types of the same names say what the fields mean.

/** @typedef {"failed" | "unreachable" | "progressing" | "waiting" | "ready"} Health */
/** @typedef {Record<Health | "pending" | "behind", number>} Counts */
/** @typedef {{number: number, count: number, first: number, length: number, total: number}} Page */
/** @typedef {{purpose: string, line: string, flags: string, changes: boolean}} Command */
/** @typedef {{first: string[], count: number}} Names */
/** @typedef {{kind: string, namespace?: string, name: string}} ObjectRef */
/** @typedef {{version: number, hub: string, doubt: string, clusters: number, simulated: number, failed: boolean}} Pulse */

/** @typedef {{name: string, labels: string[], status: string, problem: string, marks: string[]}} ClusterHead */
/** @typedef {{name: string, health: Health, reason: string, message: string, revision: number, unlisted: number}} ApplicationHead */
/**
 * @typedef {{name: string, state: string, health: Health, revision?: number, stage?: string, held?: boolean, share?: number,
 *   replicas?: number, readyReplicas?: number, pending?: string[], message?: string}} Cell
 */
/**
 * @typedef {{columns: (ApplicationHead & {counts: Counts})[], rows: (ClusterHead & {cells: (Cell | null)[]})[], rowPage: Page,
 *   columnPage: Page, counts: Counts, clusters: number, notReady: number, applications: number, unready: number,
 *   attention: (ApplicationHead & {next: Command})[], notices: string[] | null, commands: Command[]}} GridView
 */

/**
 * @typedef {{name: string, state: string, clusters: number, updated: number, healthy: number, unreachable?: number, since?: string,
 *   message?: string, rules: string[], members: Cell[], more: number}} StageView
 */
/** @typedef {{revision: number, phase: string, message?: string}} Rollout */
/**
 * @typedef {ApplicationHead & {counts: Counts, priority: number | null, rollout: Rollout | null, stages: StageView[], clusters: Cell[] | null,
 *   page: Page, workloads: (ObjectRef & {replicas: number, unplaced?: number, shortfall?: string})[] | null,
 *   notChosen: {name: string, message: string}[] | null, notices: string[] | null, commands: Command[]}} SubscriptionView
 */
/**
 * @typedef {ClusterHead & {version: string, mode: string, taints: string[] | null, commands: Command[],
 *   applications: {application: ApplicationHead, cell: Cell, commands: Command[] | null}[]}} ClusterView
 */

/** @typedef {{kind: string, namespace?: string, name?: string, entry?: string, priority?: number}} Origin */
/** @typedef {{path: string, steps: (Origin & {verb: string, value: string})[]}} Mark */
/** @typedef {ObjectRef & {id: string, chart: string, overridden: number, problem: string}} ObjectHead */
/**
 * @typedef {ObjectHead & {blocks: {first: number, lines: string[], marks: Mark[]}[], removed: Mark[] | null, masked: boolean,
 *   skipped: (Origin & {reason: string})[] | null, notices: string[] | null, command: Command}} ShownObject
 */
/**
 * @typedef {{revision: number, objects: ObjectHead[], shown: ShownObject | null, drift: (ObjectRef & {time: string}) | null,
 *   notices: string[] | null}} ObjectView
 */

/** @typedef {{id: string, name: string, action: string, reason: string, diff: string}} DifferenceView */
/**
 * @typedef {{groups: {when: string, clusters: Names, objects: DifferenceView[]}[], more: number,
 *   failures: {clusters: Names, message: string}[] | null, notices: string[] | null, command: Command}} PendingView
 */
/** @typedef {{number: number, time: string, clusters: number, state?: string, rollbackTarget?: boolean, cause: string, return: Command | null}} RevisionView */
/** @typedef {{time: string, revision: number, cause: string, clusters: Names, current: number, held: number, rollbackTarget: number}} ChangeView */
/** @typedef {{revisions: RevisionView[] | null, changes: ChangeView[] | null, page: Page, notices: string[] | null, commands: Command[]}} HistoryView */

/** @typedef {{allocatable: number, requests: number, usage: number, limits: number, ratio: number, unlimitedPods: number}} Commitment */
/** @typedef {{name: string, qos: string, priority: number, cpu: number, memory: number, memoryUsage: number, critical: boolean, evicted: boolean}} Pod */
/** @typedef {{name: string, cpu: Commitment, memory: Commitment, headroom: number, pods: Pod[]}} MemberNode */
/** @typedef {{nodes: MemberNode[] | null, page: Page, total: number, notices: string[] | null}} NodesView */
/** @typedef {{recent: {time: string, victim: string, message: string}[] | null, notices: string[] | null}} Preemptions */

/**
 * @typedef {{grid: GridView, subscription: SubscriptionView, cluster: ClusterView, object: ObjectView, pending: PendingView,
 *   history: HistoryView, nodes: NodesView, preemptions: Preemptions}} Views
 */

export {};

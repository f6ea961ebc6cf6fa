// Numbers and times as words.

/** @param {number} n */
export const number = (n) => n.toLocaleString("en");

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["", "Ki", "Mi", "Gi", "Ti", "Pi"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${Number((n / 1024 ** power).toFixed(1))}${units[power]}`;
}

/** @param {number} milli */
export const cores = (milli) => (milli > 0 && milli < 1000 ? `${milli}m` : String(Number((milli / 1000).toFixed(2))));

/** @param {string} time */
export function age(time) {
  const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(time)) / 1000));
  if (seconds < 120) return `${seconds}s ago`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m ago`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)}h ago` : `${Math.floor(seconds / 86400)}d ago`;
}

/**
 * Turns AwaitingApproval into "Awaiting approval".
 * @param {string} reason
 */
export const words = (reason) => reason.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/**
 * Starts with a capital, but leaves a name such as cluster-01 as it is.
 * @param {string} text
 */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());

/** @param {{kind: string, namespace?: string, name?: string}} ref */
export const objectName = (ref) => `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ""}${ref.name}`;

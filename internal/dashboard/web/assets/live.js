// Keeps what the view reads up to date.

/** @import { Pulse, Views } from "./types.js" */

/**
 * Data may be the answer to the question before, while busy is set.
 * @template T
 * @typedef {{data?: T, error?: string, status?: number, busy: boolean}} Answer
 */

/** @typedef {{url: string, answer: Answer<unknown>, used: boolean, stale: boolean, resting: boolean, request?: AbortController}} Slot */

const sessionKey = "atoll.session";
const retryMillis = 2000;

/** @type {{pulse?: Pulse, lost: boolean, locked: string}} */
export const connection = { lost: false, locked: "" };

/** @type {Map<string, Slot>} */
const slots = new Map();
let changed = () => {};

/** @param {number} millis */
const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/**
 * It has no status if the dashboard did not answer.
 * @param {string} url
 * @param {RequestInit} [options]
 * @returns {Promise<Answer<unknown>>}
 */
async function request(url, options) {
  try {
    const response = await fetch(url, { headers: { Authorization: `Bearer ${localStorage.getItem(sessionKey)}` }, ...options });
    const body = await response.json();
    return response.ok ? { data: body, status: response.status, busy: false } : { error: body.error, status: response.status, busy: false };
  } catch {
    return { error: "The dashboard does not answer.", busy: false };
  }
}

/** @param {Slot} slot */
async function load(slot) {
  slot.request?.abort();
  const own = (slot.request = new AbortController());
  const began = performance.now();
  Object.assign(slot, { stale: false, resting: false });
  const answer = await request(slot.url, { signal: own.signal });
  if (own.signal.aborted) return;
  if (answer.status || slot.answer.busy) slot.answer = answer;
  changed();
  await sleep(2 * (performance.now() - began)); // what is costly is read less often
  if (own.signal.aborted) return;
  if (slot.stale) load(slot);
  else slot.resting = true;
}

/**
 * Returns what is known now, and keeps reading it for as long as each drawing of the page asks.
 * @template {keyof Views} Name
 * @param {Name} name
 * @param {Record<string, string | null | undefined>} parameters
 * @returns {Answer<Views[Name]>}
 */
export function read(name, parameters) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(parameters)) if (value) query.set(key, value);
  const url = `/api/${name}?${query}`;
  const slot = slots.get(name) ?? { url: "", answer: { busy: true }, used: true, stale: false, resting: false };
  slots.set(name, slot);
  slot.used = true;
  if (slot.url !== url) {
    slot.url = url;
    slot.answer = { ...slot.answer, busy: true };
    load(slot);
  }
  return /** @type {Answer<Views[Name]>} */ (slot.answer);
}

/** Stops reading what was not asked for since the last call. */
export function dropUnused() {
  for (const [name, slot] of slots) {
    if (!slot.used) {
      slot.request?.abort();
      slots.delete(name);
    }
    slot.used = false;
  }
}

/** Exchanges the token of a link for a session, and takes it out of the address. */
export async function signIn() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const answer = await request("/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
  if (answer.data) localStorage.setItem(sessionKey, /** @type {{session: string}} */ (answer.data).session);
  connection.locked = answer.error ?? "";
}

/**
 * Never returns. A hidden tab asks for nothing.
 * @param {() => void} onChange
 */
export async function follow(onChange) {
  changed = onChange;
  for (;;) {
    const answer = await request(`/api/pulse?after=${connection.lost || !connection.pulse ? -1 : connection.pulse.version}`);
    connection.lost = !answer.status;
    if (answer.status === 401) connection.locked ||= answer.error ?? "";
    if (answer.data) {
      Object.assign(connection, { pulse: answer.data, locked: "" });
      for (const slot of slots.values()) {
        if (slot.resting) load(slot);
        else slot.stale = true;
      }
    }
    changed();
    if (!answer.data) await sleep(retryMillis);
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

// The server's answers.  Times are nanoseconds from State.origin, which is in seconds.
// State.ownOrigin is what an imported file's own clock read then, as seconds and nanoseconds.
import { view } from './view.js';

/**
 * @typedef {{live: boolean, origin: number, generation: number, held: number, missed: number,
 *   forgotten: number, source: string, spec: string, trouble: string, first: number, last: number,
 *   began: number, unrecorded: number, hasTables: boolean, open: number, undrawn: number,
 *   loaded?: number, ownOrigin?: number[],
 *   traces: {generation: number, spec: string, first: number}[]}} State
 * @typedef {[left: number, right: number, count: number, id: number, colour: number, busy: number,
 *   label?: string, span?: number, parent?: number]} Item
 * @typedef {{spans: boolean, items: Item[]}} Row
 * @typedef {[left: number, right: number, nsec: number, ...inEachState: number[]]} Mixture
 * @typedef {{key: number, number: number, host: string, name?: string, rows: Row[], events: number,
 *   open: Item[], opened: number, states?: Mixture[]}} Lane
 * @typedef {{name: string, points: ([x: number, least: number, most: number] | null)[]}} Line
 * @typedef {{metric: string, units: string, rate: boolean, instances: number, lines: Line[],
 *   error?: string, chosen?: boolean, ofTable?: boolean}} Chart
 * @typedef {[left: number, right: number, missed: number, host?: string]} Gap
 * @typedef {State & {from: number, to: number, lanes: Lane[], laneCount: number, charts: Chart[],
 *   gaps: Gap[], top: number, touching: number, places: number, lacksWakings: boolean}} Picture
 * @typedef {{id: number, time: number, duration?: number, probe: string, comm: string, pid: number,
 *   host: string, tid: number, cpu: number, fields: [name: string, value: string][],
 *   lanes: Record<string, number>, open?: boolean}} TraceEvent
 * @typedef {{total: number, earlier: number, offset: number, events: TraceEvent[]}} Listing
 * @typedef {Record<string, string | number | null>} Arguments
 */

/** Places in a picture are in this part of a pixel. */
export const UNITS = 4;

/** Whether it is the id of a span that is still open. @param {number} id */
export function isOpen(id) {
  return id >= 2 ** 32;
}

export class Refusal extends Error {
  /** @param {string} message @param {number} at the byte of the spec at fault, or -1 */
  constructor(message, at = -1) {
    super(message);
    this.at = at;
  }

  /** @param {unknown} error */
  static from(error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/**
 * @param {string} name
 * @param {Arguments} [args] those that are null are left out
 * @param {string} [body] makes it a POST
 * @returns {Promise<any>}
 */
export async function ask(name, args = {}, body = undefined) {
  const query = new URLSearchParams(Object.entries({ trace: view.trace, ...args }).filter(([, value]) => value !== null)
    .map(([key, value]) => [key, String(typeof value === 'number' ? Math.round(value) : value)]));
  let response, answer;
  try {
    response = await fetch(`api/${name}?${query}`, { method: body === undefined ? 'GET' : 'POST', body });
    answer = await response.json();
  } catch {
    throw new Refusal('pmktrace web does not answer; if it was stopped, run it again and open its new URL');
  }
  if (!response.ok) throw new Refusal(answer.error, answer.at);
  return answer;
}

/** Wraps a job so that one runs at a time, and any calls meanwhile make it run once more.
 * Each call's promise waits for that.
 * @param {() => Promise<void>} job */
export function coalesce(job) {
  /** @type {Promise<void> | undefined} */
  let running;
  let again = false;
  const run = async () => {
    try {
      await undefined; // the job may call its own wrapper, which must find it running
      while (again) {
        again = false;
        await job();
      }
    } finally {
      running = undefined;
    }
  };
  return () => {
    again = true;
    return running ??= run();
  };
}

/** @type {Promise<import('./complete.js').Probes> | undefined} */
let knownProbes;

async function fetchProbes() {
  const [{ list }, state] = await Promise.all([ask('probes'), ask('state')]);
  const found = /** @type {import('./complete.js').Probes} */ (new Map());
  for (const [name, fields, spec] of list) found.set(name, { fields: [...new Set([...found.get(name)?.fields ?? [], ...fields])], spec });
  if (!state.live) knownProbes = undefined; // an archive shows more of its probes as it is read
  return found;
}

/** Each probe's fields, and the spec that it stands for if it is a name for spans.
 * The list is slow to make, so those who ask meanwhile share it. */
export function probes() {
  knownProbes ??= fetchProbes().catch((error) => {
    knownProbes = undefined;
    throw error;
  });
  return knownProbes;
}

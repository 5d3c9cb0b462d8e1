// The selected event in full.
import { Refusal, ask, coalesce } from './api.js';
import { byId, element } from './dom.js';
import { visible } from './flame.js';
import { clock, count, duration, eventName, isStack, ownTime } from './format.js';
import { layout, reveal } from './timeline.js';
import { frame, onUpdate, update, view } from './view.js';

/** @typedef {import('./api.js').TraceEvent} TraceEvent */

/** @type {TraceEvent | undefined} */
export let selected;

/** Selects an event, and brings it into the picture. @param {TraceEvent} event */
export function select(event) {
  selected = event;
  update({ event: event.id, follow: false });
  reveal(event);
}

/** Selects the next of the open spans that are in the picture, which no list has. */
export function stepOpenSpan() {
  const ids = layout?.lanes.flatMap(({ lane }) => lane.open.map((item) => item[3])) ?? [];
  if (ids.length) update({ event: ids[(ids.indexOf(view.event ?? -1) + 1) % ids.length], follow: false });
}

export function frameSelection() {
  if (view.selection) return frame(view.selection, 0.05);
  if (!selected) return;
  frame({ from: selected.time, to: selected.time + (selected.duration ?? 1000) }, 1);
  reveal(selected);
}

/** @param {TraceEvent} parent */
function linkTo(parent) {
  const name = `${parent.comm} ${parent.tid}, ${eventName(parent.probe, true)}`;
  return element('button', { onclick: () => select(parent) }, visible(name));
}

/** @param {import('./api.js').State} state @param {{event: TraceEvent, parent?: TraceEvent}} answer
 * @returns {[string, string | Node][]} */
function pairsOf({ origin, ownOrigin }, { event, parent }) {
  const { host, probe, time, duration: nsec, comm, pid, tid, cpu, fields, open } = event;
  const hasTask = tid >= 0 || comm !== '';
  return /** @type {[string, string | Node][]} */ ([
    host && ['Host', host],
    ['Probe', probe],
    ['Time', clock(origin, time, 9)],
    ownOrigin !== undefined && ['In the file', ownTime(ownOrigin, time)],
    nsec !== undefined && [open ? 'Still open after' : 'Duration', `${duration(nsec)} (${count(nsec)} ns)`],
    hasTask && ['Task', visible(comm)],
    hasTask && ['PID / TID', `${pid < 0 ? 'unknown' : pid} / ${tid}`],
    cpu >= 0 && ['CPU', String(cpu)],
    parent && ['Parent', linkTo(parent)],
    ...fields.filter(([name]) => !open || name !== 'age_ns').map(([name, value]) => [name, isStack(name) ? value : visible(value)]),
  ].filter(Boolean));
}

/** @param {import('./api.js').State} state */
export function startDetails(state) {
  const show = coalesce(async () => {
    const id = view.event, answer = id === null ? undefined : await ask('event', { id }).catch(Refusal.from);
    if (id !== view.event) return;
    let pairs = /** @type {[string, string | Node][]} */ ([]);
    selected = answer?.event;
    if (answer) pairs = answer instanceof Refusal ? [['Event', answer.message]] : pairsOf(state, answer);
    byId('details').hidden = !answer;
    byId('explain').hidden = selected?.duration === undefined;
    byId('fields').replaceChildren(...pairs.flatMap(([name, value]) =>
      [element('dt', {}, name), element('dd', { className: isStack(name) ? 'stack' : '' }, value)]));
  });
  byId('explain').onclick = () => update({ panel: 'why' });
  byId('close-details').onclick = () => update({ event: null });
  onUpdate((changes) => { if ('event' in changes) show(); });
}

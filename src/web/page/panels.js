// Below the canvas: the range's events, their latency, and one event in full.
import { Refusal, ask, coalesce } from './api.js';
import { byId, element } from './dom.js';
import { clock, count, duration, eventName, laneName, onHost, plural, short } from './format.js';
import { layout } from './timeline.js';
import { chosenRange, frame, onUpdate, pan, update, view } from './view.js';

/** @typedef {import('./api.js').TraceEvent} TraceEvent */

const ROWS = 200, ROWS_WHILE_FOLLOWING = 20;
const BUSY_INTERVAL = 500;

let origin = 0;
/** @type {TraceEvent[]} */
let listed = [];
/** @type {TraceEvent | undefined} */
let selected;
let shownKey = '', shownAt = 0;

function markSelectedRow() {
  [...byId('rows').children].forEach((row, index) => { row.ariaCurrent = String(listed[index].id === view.event); });
}

/** @param {TraceEvent} event */
function rowOf(event) {
  const fields = event.fields.filter(([name]) => !name.startsWith('span_')).map((field) => field.join('=')).join('  ');
  return element('tr', { onclick: () => update({ event: event.id, follow: false }) },
    element('td', {}, clock(origin, event.time, 6)),
    element('td', { hidden: !event.host }, event.host),
    element('td', { className: 'number' }, event.duration === undefined ? '' : duration(event.duration)),
    element('td', { title: event.probe }, eventName(event.probe, event.duration !== undefined)),
    element('td', {}, event.comm, element('span', { className: 'note' }, event.tid < 0 ? '' : ` ${event.tid}`)),
    element('td', { className: 'number' }, event.cpu < 0 ? '' : String(event.cpu)),
    element('td', { title: fields }, fields));
}

/** A power of ten gets one bar and not three, if that is what it takes to fit.
 * @param {import('./api.js').Excerpt} excerpt */
function showHistogram({ histogram, estimated }) {
  const place = byId('histogram'), total = histogram.reduce((sum, each) => sum + each, 0);
  byId('spans').textContent = total ? `${estimated ? 'sample of ' : ''}${plural(total, 'span')}` : '';
  if (!total) return place.replaceChildren(element('p', { className: 'note' }, 'No spans in this range.'));
  const first = histogram.findIndex(Boolean), past = histogram.findLastIndex(Boolean) + 1;
  const step = past - first > (byId('latency').clientHeight - 48) / 15 ? 3 : 1;
  const bars = [];
  for (let bucket = first - first % step; bucket < past; bucket += step) {
    bars.push({
      under: [2, 5, 10][(bucket + step - 1) % 3] * 10 ** Math.floor(bucket / 3),
      spans: histogram.slice(bucket, bucket + step).reduce((sum, each) => sum + each),
    });
  }
  const most = Math.max(...bars.map((bar) => bar.spans));
  place.replaceChildren(...bars.flatMap(({ under, spans }) => {
    const bar = element('div', { className: 'bar' });
    bar.style.width = spans ? `max(${100 * spans / most}%, 2px)` : '0';
    return [element('span', { className: 'note number' }, `< ${duration(under)}`), bar,
      element('span', { className: 'number' }, spans ? short(spans) : '')];
  }));
}

function laneArguments() {
  return /** @type {Record<string, string | number>} */ (view.lane === null ? {} : { by: view.by, lane: view.lane });
}

const showExcerpt = coalesce(async () => {
  /** @type {import('./api.js').Excerpt | undefined} */
  const excerpt = await ask('events', { ...chosenRange(), ...laneArguments(), limit: view.follow ? ROWS_WHILE_FOLLOWING : ROWS })
    .catch((error) => { Refusal.from(error); }); // the timeline reports it
  if (!excerpt) return;
  const lane = layout?.picture.lanes.find(({ key }) => key === view.lane);
  const where = (view.selection ? 'in the selection' : 'in view') + (view.lane === null ? '' : `, in ${lane ? onHost(lane.host, laneName(lane, view.by)) : 'one lane'}`);
  listed = excerpt.events;
  byId('scope').textContent = `${listed.length < excerpt.total ? `first ${listed.length} of ` : ''}${count(excerpt.total)} ${where}`;
  byId('host-heading').hidden = !listed[0]?.host;
  byId('rows').replaceChildren(...listed.map(rowOf));
  markSelectedRow();
  showHistogram(excerpt);
});

/** @param {TraceEvent} event */
function detailsOf({ host, probe, time, duration: nsec, comm, pid, tid, cpu, fields }) {
  return [...(host ? [['Host', host]] : []), ['Probe', probe], ['Time', clock(origin, time, 9)],
    ...(nsec === undefined ? [] : [['Duration', `${duration(nsec)} (${count(nsec)} ns)`]]),
    ...(tid < 0 && !comm ? [] : [['Task', comm], ['PID / TID', `${pid < 0 ? 'unknown' : pid} / ${tid}`]]),
    ...(cpu < 0 ? [] : [['CPU', String(cpu)]]), ...fields];
}

const showDetails = coalesce(async () => {
  let pairs = /** @type {string[][]} */ ([]);
  selected = undefined;
  try {
    if (view.event !== null) pairs = detailsOf(selected = (await ask('event', { id: view.event })).event);
  } catch (error) {
    pairs = [['Event', Refusal.from(error).message]];
  }
  byId('fields').replaceChildren(...pairs.flatMap(([name, value]) => [element('dt', {}, name), element('dd', {}, value)]));
  markSelectedRow();
});

/** Selects the next or previous event of the table.  Past its end, the view moves on.
 * @param {number} step */
export function stepEvent(step) {
  const index = listed.findIndex(({ id }) => id === view.event), next = index < 0 ? 0 : index + step;
  if (!listed[next]) {
    if (selected && !view.selection) pan(selected.time - (step > 0 ? view.from : view.to - 1));
    return;
  }
  update({ event: listed[next].id, follow: false });
  byId('rows').children[next].scrollIntoView({ block: 'nearest' });
}

export function frameSelection() {
  if (view.selection) frame(view.selection, 0.05);
  else if (selected) frame({ from: selected.time, to: selected.time + (selected.duration ?? 1000) }, 1);
}

/** Brings the panels up to date with a new picture.
 * @param {import('./api.js').Picture} picture */
export function showPanels(picture) {
  const range = chosenRange(), growing = view.follow || picture.loaded !== undefined;
  const key = JSON.stringify([range, laneArguments(), view.follow, picture.generation, picture.forgotten,
    picture.live && range.to < picture.last - 1e9 ? 0 : picture.held]);
  byId('unselect').hidden = !view.selection && view.lane === null;
  if (key === shownKey || (growing && performance.now() - shownAt < BUSY_INTERVAL)) return;
  shownKey = key;
  shownAt = performance.now();
  showExcerpt();
}

/** @param {import('./api.js').State} state */
export function startPanels(state) {
  ({ origin } = state);
  byId('unselect').onclick = () => update({ selection: null, lane: null });
  onUpdate((changes) => {
    if ('event' in changes) showDetails();
    if (layout && ('lane' in changes || 'selection' in changes)) showPanels(layout.picture);
  });
}

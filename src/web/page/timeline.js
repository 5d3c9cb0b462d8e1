// Keeps the canvas showing the view: asks the server for pictures, and draws the latest.
import { Refusal, UNITS, ask, coalesce } from './api.js';
import { byId, element } from './dom.js';
import { draw } from './draw.js';
import { count, gapName, laneName, onHost, plural } from './format.js';
import { GUTTER, Layout, lanesFor, rowsFor } from './layout.js';
import { describeStates } from './states.js';
import { bounds, onUpdate, pan, update, view } from './view.js';

const BUSY_POLL = 100, QUIET_POLL = 700, LANE_SEEN = 44;

export const canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
/** @type {Layout | undefined} */
export let layout;
/** @type {{picture: import('./api.js').Picture, by: string, change: number} | undefined} */
let latest;
let frameAsked = false;
/** Counts the changes that need a new picture.  The canvas is busy until it shows the last. */
let changes = 0;
/** A lane that keeps its place on the canvas while others come and go.
 * @type {import('./layout.js').Anchor | undefined} */
let anchor;
/** @typedef {{name: string, units: string, instances: number,
 *   lines: {name: string, steps: {from: number, to: number, value: number}[]}[]}} Series */
/** @type {Series[]} */
let series = [];

/** A table's column over time, as a chart of that picture.
 * @param {import('./api.js').Picture} picture @param {Series} column @returns {import('./api.js').Chart} */
function chartOf({ from, to, places }, { name: metric, units, instances, lines }) {
  const pointAt = (/** @type {number} */ time, /** @type {number} */ value) =>
    /** @type {[number, number, number]} */ ([(time - from) * places / (to - from), value, value]);
  const pointsOf = (/** @type {Series['lines'][0]['steps']} */ steps) => steps.flatMap((step, index) => {
    if (Number.isNaN(step.value)) return [null];
    const isAfterBreak = step.from - steps[index - 1]?.to > (step.to - step.from) / 2;
    return [...(isAfterBreak ? [null] : []), pointAt(step.from, step.value), pointAt(step.to, step.value)];
  });
  return { metric, units, instances, rate: false, ofTable: true, lines: lines.map(({ name, steps }) => ({ name, points: pointsOf(steps) })) };
}

function redraw() {
  if (frameAsked) return;
  frameAsked = true;
  requestAnimationFrame(() => {
    frameAsked = false;
    if (!latest) return;
    const { picture, by } = latest, charts = [...picture.charts, ...series.map((column) => chartOf(picture, column))];
    layout = new Layout({ ...picture, charts }, by, canvas.clientWidth, canvas.clientHeight, anchor);
    summarise(layout.picture, by);
    draw(canvas, layout);
    canvas.ariaBusy = String(latest.change !== changes);
  });
}

/** The picture in words, for a screen reader.
 * @param {import('./api.js').Picture} picture @param {string} by */
function summarise({ charts, lanes, gaps, forgotten, from, first, lacksWakings }, by) {
  byId('summary').replaceChildren(...[
    ...charts.map(({ metric, lines, error }) => `Chart of ${metric}: ${plural(lines[0]?.points.length ?? 0, 'point')}${error ? `; ${error}` : ''}`),
    ...(forgotten && from < first ? ['Gap: let go'] : []),
    ...lanes.map((lane) => [`Lane ${onHost(lane.host, laneName(lane, by))}: ${plural(lane.events, 'event')}`,
      lane.opened && `${count(lane.opened)} still open`, describeStates(lane.states ?? [], lacksWakings)].filter(Boolean).join('; ')),
    ...gaps.slice(0, 10).map((gap) => `Gap: ${gapName(gap)}`),
  ].map((text) => element('li', {}, text)));
}

/** @param {Series[]} columns */
export function setSeries(columns) {
  series = columns;
  redraw();
}

/** Keeps a lane where it is, or brings it in, for the pictures that follow. @param {number} key */
export function holdLane(key) {
  const box = layout?.lanes.find(({ lane }) => lane.key === key);
  if (box && layout && box.y >= layout.lanesTop && box.y < layout.height - LANE_SEEN) anchor = { key, y: box.y };
  else if (layout) anchor = { key, y: layout.lanesTop };
}

/** Moves no more than it must to show an event. @param {import('./api.js').TraceEvent} event */
export function reveal({ time, duration = 0, lanes }) {
  const span = view.to - view.from;
  holdLane(lanes[view.by]);
  if (time >= view.to) pan(time - view.from - 0.2 * span);
  else if (time + duration < view.from) pan(time - view.to + 0.2 * span);
  else update({ follow: false });
}

/** @param {number} lanes how many to move down by */
export function scrollLanes(lanes) {
  if (!layout) return;
  const top = anchor ? layout.top : view.top, below = layout.picture.laneCount - top - Math.max(layout.lanesShown(), 1);
  update({ top: Math.max(top + Math.min(lanes, Math.max(below, 0)), 0) });
}

/** @param {(picture: import('./api.js').Picture) => void} onPicture @param {(message: string) => void} onFailure */
export function startTimeline(onPicture, onFailure) {
  let timer = 0;
  const fetchPicture = async () => {
    const { by, top, spec, trace, follow } = view, change = changes;
    const to = follow ? bounds.to : view.to, from = to - (view.to - view.from);
    const width = Math.min(Math.max(canvas.clientWidth - GUTTER, 1), 8192);
    const held = anchor && { anchor: anchor.key, top: lanesFor(anchor.y) };
    /** @type {import('./api.js').Picture} */
    const picture = await ask('view', { from, to, by, top, width, rows: rowsFor(canvas.clientHeight), ...held });
    if (spec !== view.spec || trace !== view.trace) return true;
    // The view moves only with its picture, or the time between them would look idle.
    if (follow && view.follow && view.to - view.from === to - from) update({ from, to });
    picture.places = width * UNITS;
    latest = { picture, by, change };
    Object.assign(bounds, { from: picture.first, to: picture.last });
    if (!anchor && view.top > 0 && view.top >= picture.laneCount) update({ top: Math.max(picture.laneCount - 1, 0) });
    redraw();
    onPicture(picture);
    return view.follow || picture.loaded !== undefined;
  };
  const refresh = coalesce(async () => {
    const busy = await fetchPicture().catch((error) => onFailure(Refusal.from(error).message));
    clearTimeout(timer);
    timer = window.setTimeout(refresh, busy && !document.hidden ? BUSY_POLL : QUIET_POLL);
  });
  const renew = () => {
    changes++;
    canvas.ariaBusy = 'true';
    refresh();
  };
  onUpdate((changed) => {
    if ('top' in changed || changed.follow) anchor = undefined;
    if (['follow', 'by', 'top', 'trace', 'spec', 'metrics'].some((key) => key in changed)) renew();
    redraw();
  });
  new ResizeObserver(() => {
    redraw();
    renew();
  }).observe(canvas);
}

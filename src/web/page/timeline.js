// Keeps the canvas showing the view: asks the server for pictures, and draws the latest.
import { Refusal, ask, coalesce } from './api.js';
import { byId, element } from './dom.js';
import { draw } from './draw.js';
import { gapName, laneName, onHost, plural } from './format.js';
import { GUTTER, Layout, rowsFor } from './layout.js';
import { bounds, onUpdate, update, view } from './view.js';

const BUSY_POLL = 100, QUIET_POLL = 700;

export const canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
/** @type {Layout | undefined} */
export let layout;
/** @type {{picture: import('./api.js').Picture, width: number, by: string} | undefined} */
let latest;
let frameAsked = false;

function redraw() {
  if (frameAsked) return;
  frameAsked = true;
  requestAnimationFrame(() => {
    frameAsked = false;
    if (!latest) return;
    layout = new Layout(latest.picture, latest.width, latest.by, canvas.clientWidth, canvas.clientHeight);
    draw(canvas, layout);
  });
}

/** The picture in words, for a screen reader.
 * @param {import('./api.js').Picture} picture @param {string} by */
function summarise({ charts, lanes, gaps }, by) {
  byId('summary').replaceChildren(...[
    ...charts.map(({ metric, lines }) => `Chart of ${metric}: ${plural(lines[0]?.points.length ?? 0, 'point')}`),
    ...lanes.map((lane) => `Lane ${onHost(lane.host, laneName(lane, by))}: ${plural(lane.events, 'event')}`),
    ...gaps.slice(0, 10).map((gap) => `Gap: ${gapName(gap)}`),
  ].map((text) => element('li', {}, text)));
}

/** @param {number} lanes how many to move down by */
export function scrollLanes(lanes) {
  if (!layout) return;
  const below = layout.picture.laneCount - view.top - Math.max(layout.lanesShown(), 1);
  update({ top: Math.max(view.top + Math.min(lanes, Math.max(below, 0)), 0) });
}

/** @param {(picture: import('./api.js').Picture) => void} onPicture @param {(message: string) => void} onFailure */
export function startTimeline(onPicture, onFailure) {
  let timer = 0;
  const fetchPicture = async () => {
    if (view.follow) update({ from: bounds.to - (view.to - view.from), to: bounds.to });
    const { from, to, by, top } = view, width = Math.min(Math.max(canvas.clientWidth - GUTTER, 1), 8192);
    /** @type {import('./api.js').Picture} */
    const picture = await ask('view', { from, to, by, top, width, rows: rowsFor(canvas.clientHeight) });
    latest = { picture, width, by };
    Object.assign(bounds, { from: picture.first, to: picture.last });
    if (view.top > 0 && view.top >= picture.laneCount) update({ top: Math.max(picture.laneCount - 1, 0) });
    summarise(picture, by);
    redraw();
    onPicture(picture);
    return view.follow || picture.loaded !== undefined;
  };
  const refresh = coalesce(async () => {
    const busy = await fetchPicture().catch((error) => onFailure(Refusal.from(error).message));
    clearTimeout(timer);
    timer = window.setTimeout(refresh, busy && !document.hidden ? BUSY_POLL : QUIET_POLL);
  });
  onUpdate((changes) => {
    if (['follow', 'by', 'top', 'spec', 'metrics'].some((key) => key in changes)) refresh();
    if (!('to' in changes) || 'follow' in changes) redraw(); // a step of following waits for its picture
  });
  new ResizeObserver(() => {
    redraw();
    refresh();
  }).observe(canvas);
}

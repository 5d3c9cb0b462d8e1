// The mouse on the canvas: zooming, dragging, selecting, and the tip.
import { Refusal, ask, coalesce } from './api.js';
import { browseInstances, setCharts } from './browser.js';
import { byId, say } from './dom.js';
import { valueAt } from './draw-charts.js';
import { duration, gapName, laneName, measure, onHost, plural } from './format.js';
import { GUTTER } from './layout.js';
import { describeStates } from './states.js';
import { canvas, holdLane, layout, scrollLanes } from './timeline.js';
import { pan, update, view, zoom } from './view.js';

const DRAG_MIN = 4, LANE_DRAG = 30;

/** @type {{x: number, y: number, time: number, selects: boolean, moved: boolean} | undefined} */
let drag;
/** @type {{x: number, y: number} | undefined} */
let hover;

/** @param {number} x @param {number} y */
async function describe(x, y) {
  const now = layout;
  if (!now) return '';
  const { lane, chart, item, gap, mixture, removed } = now.hit(x, y);
  canvas.style.cursor = item || removed || (lane && x < GUTTER) ? 'pointer' : y < now.lanesTop && x >= GUTTER ? 'col-resize' : '';
  if (item && item[2] > 1) return `${plural(item[2], 'event')}; zoom in to part them`;
  if (item) {
    const { event } = await ask('event', { id: item[3] });
    return `${event.probe}\n${onHost(event.host, event.comm)} ${event.tid}${event.duration === undefined ? '' : ` · ${event.open ? 'still open after ' : ''}${duration(event.duration)}`}`;
  }
  if (removed) return 'Remove this chart';
  if (mixture) return describeStates([mixture], now.picture.lacksWakings);
  if (gap) return gapName(gap);
  if (x < GUTTER) return (chart && `${chart.metric}${chart.instances > 1 && !chart.ofTable ? '\nClick to choose its instances' : ''}`) ?? (lane ? onHost(lane.host, lane.name || laneName(lane, now.by)) : '');
  return chart?.lines.flatMap((line) => {
    const value = valueAt(now, line, x);
    return value === undefined ? [] : `${line.name} ${measure(value, chart)}`;
  }).join('\n') ?? '';
}

const showTip = coalesce(async () => {
  const at = hover, tip = byId('tip');
  say('tip', at ? await describe(at.x, at.y).catch((error) => Refusal.from(error).message) : '');
  if (!at) return;
  tip.style.left = `${Math.min(at.x + 12, canvas.clientWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${Math.min(at.y + 16, canvas.clientHeight - tip.offsetHeight - 4)}px`;
});

/** @param {{x: number, y: number} | undefined} at */
function hoverAt(at) {
  hover = at;
  showTip();
}

/** @param {PointerEvent} event */
function move({ offsetX: x, offsetY: y }) {
  hoverAt(drag ? undefined : { x, y });
  if (!drag || !layout || !(drag.moved ||= Math.hypot(x - drag.x, y - drag.y) >= DRAG_MIN)) return;
  if (drag.selects) {
    const [from, to] = [drag.time, layout.timeAt(Math.max(x, GUTTER))].map(Math.round).sort((a, b) => a - b);
    update({ selection: { from, to: to + 1 }, follow: false });
    return;
  }
  const lanes = Math.trunc((drag.y - y) / LANE_DRAG);
  if (drag.x >= GUTTER) pan(drag.time - layout.timeAt(x));
  if (lanes) scrollLanes(lanes);
  drag.y -= lanes * LANE_DRAG;
}

/** @param {PointerEvent} event */
function click({ offsetX: x, offsetY: y }) {
  const { lane, chart, item, removed } = layout?.hit(x, y) ?? {};
  if (item) update({ event: item[3], follow: false });
  else if (removed) setCharts(view.metrics.filter((metric) => metric !== removed));
  else if (x < GUTTER && chart && !chart.ofTable && chart.instances > 1) browseInstances(chart.metric);
  else if (x < GUTTER) update({ lane: lane && lane.key !== view.lane ? lane.key : null });
  else update({ event: null, selection: null });
}

/** @param {WheelEvent} event */
function wheel(event) {
  if (!layout) return;
  const unit = event.deltaMode ? 30 : 1;
  event.preventDefault();
  hoverAt(undefined);
  if (event.offsetX < GUTTER) scrollLanes(Math.sign(event.deltaY));
  else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(unit * (event.deltaX || event.deltaY) / layout.perNsec);
  else zoomAt(event.offsetX, event.offsetY, 2 ** (-unit * event.deltaY / 200));
}

/** What is under the pointer stays there. @param {number} x @param {number} y @param {number} factor */
function zoomAt(x, y, factor) {
  if (!layout) return;
  const { lane } = layout.hit(x, y);
  if (lane && layout.lanesShown() < layout.picture.laneCount) holdLane(lane.key);
  zoom(factor, layout.timeAt(x));
}

/** @param {{x: number, y: number}} point */
function isOnMetric({ x, y }) {
  const chart = layout?.hit(x, y).chart;
  return chart && !chart.ofTable && !layout?.picture.hasTables;
}

export function startPointer() {
  canvas.addEventListener('wheel', wheel, { passive: false });
  canvas.onpointerdown = ({ offsetX: x, offsetY: y, shiftKey, pointerId, button }) => {
    if (!layout || button !== 0) return;
    drag = { x, y, time: layout.timeAt(x), selects: x >= GUTTER && (shiftKey || y < layout.lanesTop), moved: false };
    canvas.setPointerCapture(pointerId);
  };
  canvas.onpointermove = move;
  canvas.onpointerup = (event) => {
    if (drag && !drag.moved) click(event);
    else if (drag?.selects && isOnMetric(drag)) update({ panel: 'flame' }); // to show what ran under a spike
    drag = undefined;
  };
  canvas.onpointercancel = canvas.onpointerleave = () => {
    drag = undefined;
    hoverAt(undefined);
  };
}

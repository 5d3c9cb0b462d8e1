// The whole canvas: the axis, and what lies across all of the lanes.
import { drawChart } from './draw-charts.js';
import { drawLaneNames, drawLanes } from './draw-lanes.js';
import { clock, count, date, duration, gapName } from './format.js';
import { AXIS, GUTTER } from './layout.js';
import { Pen } from './pen.js';
import { drawStateLegend } from './states.js';
import { view } from './view.js';

/** @typedef {import('./layout.js').Layout} Layout */

const TICK_SPACING = 110;
const STEPS = [0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power))
  .concat([1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 86400].map((seconds) => seconds * 1e9));

/** @param {Pen} pen @param {Layout} layout */
function drawAxis(pen, layout) {
  const { origin } = layout.picture, least = TICK_SPACING / layout.perNsec;
  const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / 864e11) * 864e11;
  const digits = Math.max(9 - Math.floor(Math.log10(step)), 0);
  const phase = step > 1e9 ? origin % (step / 1e9) * 1e9 : 0;

  pen.box(pen.theme.panel, 0, 0, layout.width, AXIS);
  pen.box(pen.theme.stripe, 0, AXIS, GUTTER, layout.height);
  for (let time = Math.ceil((view.from + phase) / step) * step - phase; time < view.to; time += step) {
    const x = Math.round(layout.xOf(time)), label = clock(origin, time, digits);
    pen.box(pen.theme.grid, x, AXIS, 1, layout.height);
    pen.box(pen.theme.line, x, 8, 1, AXIS - 8);
    const end = x + 7 * label.length, { selection } = view;
    const underSelection = selection && end > layout.xOf(selection.from) - 24 && x < layout.xOf(selection.to) + 24;
    if (end < layout.width && !underSelection) {
      pen.text(step >= 864e11 ? date(origin, time) : label.slice(digits > 6 ? 6 : 0), x + 5, AXIS / 2 + 1, { colour: pen.theme.soft, size: 11 });
    }
  }
  pen.text(digits > 6 ? clock(origin, view.from, 0) : date(origin, view.from), 12, AXIS / 2 + 1, { colour: pen.theme.soft, size: 11 });
  pen.text(duration(view.to - view.from), GUTTER - 8, AXIS / 2 + 1, { align: 'right', size: 11, bold: true });
  pen.box(pen.theme.line, 0, AXIS - 1, layout.width, 1);
  pen.box(pen.theme.line, GUTTER - 1, 0, 1, layout.height);
}

/** @param {Pen} pen @param {[number, number, number, number]} box @param {string} ground @param {string} stripes */
function hatch(pen, box, ground, stripes) {
  const { context } = pen, [left, top, width, height] = box;
  pen.within(box, () => {
    pen.box(ground, ...box);
    context.globalAlpha = 0.22;
    if (width < 6) return pen.box(stripes, ...box);
    context.strokeStyle = stripes;
    context.lineWidth = 1;
    context.beginPath();
    for (let x = left - height; x < left + width; x += 10) {
      context.moveTo(x, top + height);
      context.lineTo(x + height, top);
    }
    context.stroke();
  });
}

/** Time outside of what is held, which must not look idle. @param {Pen} pen @param {Layout} layout */
function drawUnheld(pen, layout) {
  const { began, first, last, loaded, live } = layout.picture, { height } = layout;
  const top = layout.charts.find(({ chart }) => chart.ofTable)?.y ?? layout.lanesTop;
  const isTracing = live && view.trace === null;
  /** @type {[number, number, string][]} */
  const stretches = [[-Infinity, began, 'before the trace'], [began, first, 'let go, to stay within -M'],
    [loaded ?? last, last, 'reading…'], [last, view.follow ? last : Infinity, isTracing ? 'not yet' : 'after the trace']];
  for (const [from, to, name] of stretches) {
    const left = Math.max(layout.xOf(from), GUTTER), width = Math.min(layout.xOf(to), layout.width) - left;
    if (width < 1 || height - top < 20) continue;
    hatch(pen, [left, top, width, height - top], `${pen.theme.line}55`, pen.theme.soft);
    if (width > 7 * name.length) pen.badge(name, left + width / 2, layout.foot - 18, pen.theme.soft);
  }
}

/** @param {Pen} pen @param {Layout} layout */
function drawGaps(pen, layout) {
  let labelled = -Infinity;
  for (const gap of layout.picture.gaps) {
    const [from, to] = gap;
    const left = Math.max(Math.round(layout.place(from)), GUTTER);
    const width = Math.max(Math.min(Math.round(layout.place(to)), layout.width) - left, 2);
    hatch(pen, [left, AXIS, width, layout.height - AXIS], pen.theme['bad-wash'], pen.theme.bad);
    pen.box(pen.theme.bad, left, AXIS - 2, width, 3);
    const middle = Math.min(Math.max(left + width / 2, GUTTER + 56), layout.width - 56);
    if (middle - labelled < 120) continue;
    pen.badge(gapName(gap), middle, layout.foot - 18, pen.theme.bad);
    labelled = middle;
  }
}

/** @param {Pen} pen @param {Layout} layout */
function drawSelection(pen, layout) {
  if (!view.selection) return;
  const { from, to } = view.selection;
  const left = Math.max(layout.xOf(from), GUTTER - 1), right = Math.min(layout.xOf(to), layout.width);
  if (left > right) return;
  pen.box(pen.theme.wash, left, AXIS, right - left, layout.height);
  pen.box(pen.theme.accent, left, AXIS / 2, right - left, 1);
  for (const x of [left, right]) pen.box(pen.theme.accent, Math.round(x), 8, 1, layout.height);
  pen.badge(duration(to - from), (left + right) / 2, AXIS / 2 + 1, pen.theme.accent);
}

/** @param {import('./api.js').Picture} picture */
function whyEmpty({ hasTables, held, live, gaps, first, last }) {
  if (hasTables) return 'This spec gives a table, and no events to draw.';
  if (held && (gaps.length || view.from < first || view.to > last)) return 'No events are held for this range. Fit shows those that are.';
  if (held) return 'No events in this range. Fit shows them all.';
  return live ? 'Waiting for events…' : 'No events match.';
}

/** @param {Pen} pen @param {Layout} layout */
function drawNotes(pen, layout) {
  const { picture, lanesTop, width, height } = layout, room = height - lanesTop;
  const shown = layout.lanesShown();
  if (picture.laneCount === 0 && picture.loaded === undefined && room > 40) {
    pen.text(whyEmpty(picture), (GUTTER + width) / 2, lanesTop + room / 2 - 8, { colour: pen.theme.soft, align: 'center', size: 13 });
  }
  if (shown >= picture.laneCount) return;
  const length = Math.max(room * shown / picture.laneCount, 20);
  pen.box(pen.theme.soft, 2, lanesTop + (room - length) * Math.min(layout.top / (picture.laneCount - shown), 1), 3, length);
  const below = picture.laneCount - layout.top - shown;
  if (below <= 0) return;
  pen.box(pen.theme.line, 0, height - 21, GUTTER, 1);
  pen.box(pen.theme.panel, 0, height - 20, GUTTER - 1, 20);
  pen.text(`↓ ${count(below)} more`, 12, height - 10, { colour: pen.theme.soft, size: 11 });
}

/** @param {HTMLCanvasElement} canvas @param {Layout} layout */
export function draw(canvas, layout) {
  const pen = new Pen(canvas);
  drawAxis(pen, layout);
  layout.charts.forEach((box, number) => drawChart(pen, layout, box, number));
  pen.within([0, layout.lanesTop, layout.width, layout.height], () => drawLaneNames(pen, layout));
  drawUnheld(pen, layout);
  pen.within([GUTTER, layout.lanesTop, layout.width, layout.height], () => drawLanes(pen, layout));
  drawNotes(pen, layout);
  pen.within([GUTTER, 0, layout.width, layout.height], () => {
    drawGaps(pen, layout);
    drawSelection(pen, layout);
    drawStateLegend(pen, layout);
  });
}

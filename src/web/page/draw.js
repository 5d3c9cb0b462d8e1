// The whole canvas: the axis, and what lies across all of the lanes.
import { drawChart } from './draw-charts.js';
import { drawLaneNames, drawLanes } from './draw-lanes.js';
import { clock, count, date, duration, gapName } from './format.js';
import { AXIS, GUTTER } from './layout.js';
import { Pen } from './pen.js';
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

/** @param {Pen} pen @param {Layout} layout */
function drawGaps(pen, layout) {
  const { context } = pen, height = layout.height - AXIS;
  let labelled = -Infinity;
  for (const gap of layout.picture.gaps) {
    const [from, to] = gap;
    const left = Math.max(Math.round(layout.place(from)), GUTTER);
    const width = Math.max(Math.min(Math.round(layout.place(to)), layout.width) - left, 2);
    pen.within([left, AXIS, width, height], () => {
      pen.box(pen.theme['bad-wash'], left, AXIS, width, height);
      context.globalAlpha = 0.22;
      if (width < 6) return pen.box(pen.theme.bad, left, AXIS, width, height);
      context.strokeStyle = pen.theme.bad;
      context.beginPath();
      for (let x = left - height; x < left + width; x += 10) {
        context.moveTo(x, layout.height);
        context.lineTo(x + height, AXIS);
      }
      context.stroke();
    });
    pen.box(pen.theme.bad, left, AXIS - 2, width, 3);
    const middle = Math.min(Math.max(left + width / 2, GUTTER + 56), layout.width - 56);
    if (middle - labelled < 120) continue;
    pen.badge(gapName(gap), middle, layout.height - 18, pen.theme.bad);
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

/** @param {Pen} pen @param {Layout} layout */
function drawNotes(pen, layout) {
  const { picture, lanesTop, width, height } = layout, room = height - lanesTop;
  const shown = layout.lanesShown();
  if (picture.loaded !== undefined) {
    const x = Math.max(layout.xOf(picture.loaded), GUTTER);
    pen.box(pen.theme.panel, x, lanesTop, width, room);
    pen.text('reading…', x + 10, lanesTop + 18, { colour: pen.theme.soft });
  } else if (picture.laneCount === 0) {
    const text = picture.held ? 'No events in this range. Fit shows them all.' : picture.live ? 'Waiting for events…' : 'No events match.';
    pen.text(text, (GUTTER + width) / 2, lanesTop + room / 2, { colour: pen.theme.soft, align: 'center', size: 13 });
  }
  if (shown >= picture.laneCount) return;
  const length = Math.max(room * shown / picture.laneCount, 20);
  pen.box(pen.theme.soft, 2, lanesTop + (room - length) * Math.min(view.top / (picture.laneCount - shown), 1), 3, length);
  const below = picture.laneCount - view.top - shown;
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
  drawLaneNames(pen, layout);
  pen.within([GUTTER, AXIS, layout.width, layout.height], () => drawLanes(pen, layout));
  drawNotes(pen, layout);
  pen.within([GUTTER, 0, layout.width, layout.height], () => {
    drawGaps(pen, layout);
    drawSelection(pen, layout);
  });
}

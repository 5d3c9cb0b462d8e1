// Sampled metrics, as lines on the lanes' time axis.
import { measure } from './format.js';
import { GUTTER } from './layout.js';

/**
 * @typedef {import('./pen.js').Pen} Pen
 * @typedef {import('./layout.js').Layout} Layout
 * @typedef {import('./api.js').Line} Line
 */

/** @param {Line} line */
function pointsOf(line) {
  return line.points.filter((point) => point !== null);
}

/** The value of the sample nearest to x, or undefined where the line is broken.
 * @param {Layout} layout @param {Line} line @param {number} x */
export function valueAt(layout, line, x) {
  const after = line.points.findIndex((point) => point && layout.place(point[0]) >= x);
  const [left, right] = [line.points[after - 1], line.points[after]];
  if (!left || !right) return undefined;
  return (x - layout.place(left[0]) < layout.place(right[0]) - x ? left : right)[2];
}

/** @param {Pen} pen @param {number[][]} run @param {number} floor @param {boolean} filled */
function drawRun({ context }, run, floor, filled) {
  if (run.length === 0) return;
  context.beginPath();
  if (run.length === 1) context.arc(run[0][0], run[0][1], 1, 0, 2 * Math.PI);
  for (const [x, least, most] of run) {
    context.lineTo(x, least);
    context.lineTo(x, most);
  }
  context.stroke();
  context.lineTo(run[run.length - 1][0], floor);
  context.lineTo(run[0][0], floor);
  context.globalAlpha = filled ? 0.13 : 0;
  context.fill();
  context.globalAlpha = 1;
}

/** @param {Pen} pen @param {Layout} layout @param {import('./layout.js').ChartBox} box @param {number} number */
export function drawChart(pen, layout, { chart, y, height }, number) {
  const reachesView = (/** @type {number[][]} */ run) =>
    run.some(([x]) => layout.place(x) >= GUTTER) && run.some(([x]) => layout.place(x) <= layout.width);
  const points = chart.lines.map(pointsOf).filter(reachesView).flat();
  const least = points.reduce((low, point) => Math.min(low, point[1]), 0);
  const most = points.reduce((high, point) => Math.max(high, point[2]), 0);
  const headroom = chart.lines.some((line) => line.name) ? 22 : 10;
  const yOf = (/** @type {number} */ value) => y + height - 2 - (height - headroom) * (value - least) / (most - least || 1);
  const lines = chart.instances > chart.lines.length ? `, ${chart.chosen ? '' : 'top '}${chart.lines.length} of ${chart.instances}` : '';

  pen.box(pen.theme.line, 0, y + height - 1, layout.width, 1);
  pen.text(chart.metric, 12, y + Math.min(18, height / 3), { room: GUTTER - 18, bold: true });
  if (!chart.ofTable) pen.text('×', GUTTER - 12, y + height - 12, { colour: pen.theme.soft, align: 'center', size: 14 });
  pen.text(points.length ? `peak ${measure(most, chart)}${lines}` : 'no samples here', 12, y + Math.min(35, 0.75 * height),
    { colour: pen.theme.soft, room: GUTTER - 32, size: 11 });
  pen.within([GUTTER, y, layout.width, height - 1], () => {
    if (chart.error) pen.text(`No values now: ${chart.error}`, layout.width - 10, y + height / 2, { colour: pen.theme.bad, align: 'right', bold: true });
    pen.context.lineWidth = 1.5;
    pen.context.lineJoin = 'round';
    for (const [index, line] of chart.lines.entries()) {
      pen.context.strokeStyle = pen.context.fillStyle = pen.marks[(number + index) % pen.marks.length];
      let run = [];
      for (const point of [...line.points, null]) {
        if (point) {
          run.push([layout.place(point[0]), yOf(point[1]), yOf(point[2])]);
        } else {
          drawRun(pen, run, yOf(0), chart.lines.length === 1);
          run = [];
        }
      }
    }
    let x = GUTTER + 8;
    for (const [index, { name }] of chart.lines.entries()) {
      x += 10 + pen.text(name, x, y + 10, { colour: pen.marks[(number + index) % pen.marks.length], size: 11, room: 120 });
    }
  });
}

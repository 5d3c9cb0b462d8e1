// Lanes: their names, spans, instants and parent lines.
import { isOpen } from './api.js';
import { laneName, short } from './format.js';
import { GUTTER, HOST_ROW } from './layout.js';
import { drawStates } from './states.js';
import { view } from './view.js';

/**
 * @typedef {import('./pen.js').Pen} Pen
 * @typedef {import('./layout.js').Layout} Layout
 * @typedef {import('./layout.js').RowBox} RowBox
 * @typedef {{item: import('./api.js').Item, isSpan: boolean, crowded: boolean, host: string,
 *   left: number, right: number, y: number, height: number}} Bar
 */

const CELL = 2, CROWD = 6, PALEST = 0.3, FADE = 90;
const PARENT_LINES_MAX = 300;

/** @param {Pen} pen @param {Layout} layout */
export function drawLaneNames(pen, layout) {
  for (const { lane, y, height, startsHost } of layout.lanes) {
    if (startsHost) {
      pen.box(pen.theme.line, 0, y - HOST_ROW, layout.width, HOST_ROW);
      pen.text(lane.host, 12, y - HOST_ROW / 2 + 1, { room: layout.width - 24, bold: true });
    }
    if (lane.key === view.lane) pen.box(pen.theme.wash, 0, y, layout.width, height);
    pen.box(pen.theme.line, 0, y + height - 1, layout.width, 1);
    const note = ['process', 'thread'].includes(layout.by) && lane.number > 0 ? ` ${lane.number}` : '';
    const middle = y + Math.min(height / 2, 18);
    const room = GUTTER - 26 - pen.text(lane.events ? short(lane.events) : '', GUTTER - 8, middle, { colour: pen.theme.soft, align: 'right', size: 11 });
    const used = pen.text(laneName(lane, layout.by), 12, middle, { room: room - 6.5 * note.length, bold: true });
    pen.text(note, 13 + used, middle, { colour: pen.theme.soft, size: 11 });
  }
}

/** It fades, and ends in a point. @param {Pen} pen @param {string} colour @param {Bar} bar */
function drawOpenSpan({ context }, colour, { left, right, y, height }) {
  const point = Math.min(height / 2, (right - left) / 2), fade = context.createLinearGradient(right - FADE, 0, right, 0);
  fade.addColorStop(0, colour);
  fade.addColorStop(1, `${colour}50`);
  context.fillStyle = fade;
  context.strokeStyle = colour;
  context.beginPath();
  for (const [x, part] of [[left, 0], [right - point, 0], [right, 0.5], [right - point, 1], [left, 1]]) context.lineTo(x, y + 0.5 + part * (height - 1));
  context.closePath();
  context.fill();
  context.stroke();
}

/** Spans that are narrower than their bar are as pale as the part of it that they fill.
 * @param {Pen} pen @param {Bar} bar */
function drawSpan(pen, bar) {
  const { item: [, , count, id, colour, busy, label], left, right, y, height } = bar, width = right - left;
  pen.context.globalAlpha = count === 1 && width > CELL + 1 ? 1 : PALEST + (1 - PALEST) * busy / 1000;
  if (isOpen(id)) drawOpenSpan(pen, pen.spans[colour], bar);
  else pen.box(pen.spans[colour], left, y, width > 2 * CELL ? width - 1 : width, height);
  pen.context.globalAlpha = 1;
  const start = Math.max(left, GUTTER) + 4;
  if (label && height > 12) pen.text(label, start, y + height / 2 + 0.5, { colour: pen.theme['on-span'], room: right - start - 3, size: 11 });
}

/** A lone instant is a diamond.  In a crowd they are ticks, as tall as they are many.
 * @param {Pen} pen @param {Bar} bar */
function drawInstant(pen, { item: [, , count, , colour], crowded, left, right, y, height }) {
  const { context } = pen, middle = y + height / 2;
  if (crowded) {
    const tall = Math.round(height * Math.min(0.45 + Math.log10(count) / 4, 1));
    pen.box(pen.marks[colour], left, Math.round(middle - tall / 2), right - left, tall);
    return;
  }
  context.fillStyle = pen.marks[colour];
  context.beginPath();
  for (const [dx, dy] of [[0, -1], [1, 0], [0, 1], [-1, 0]]) context.lineTo(left + 1 + 4.5 * dx, middle + 4.5 * dy);
  context.fill();
}

/** @param {Pen} pen @param {Bar} parent @param {Bar} child */
function drawParentLine({ context, theme }, parent, child) {
  if (child.left < GUTTER) return;
  const x = Math.min(Math.max(child.left - 8, parent.left), parent.right);
  const from = parent.y + (child.y > parent.y ? parent.height : 0), to = child.y + child.height / 2;
  context.strokeStyle = theme.soft;
  context.beginPath();
  context.moveTo(x, from);
  context.arcTo(x, to, child.left, to, 4);
  context.lineTo(child.left, to);
  context.stroke();
}

/** @param {Layout} layout @param {string} host @param {RowBox} box @returns {Bar[]} */
function barsOf(layout, host, { row: { spans, items }, y, height }) {
  const lefts = items.map((item) => Math.round(layout.place(item[0])));
  return items.map((item, index) => {
    const left = lefts[index], end = Math.round(layout.place(item[1])) + Number(item[2] > 1);
    const right = Math.max(isOpen(item[3]) ? Math.min(end, layout.width - 1) : end, left + CELL);
    const crowded = item[2] > 1 || left - lefts[index - 1] <= CROWD || lefts[index + 1] - left <= CROWD;
    return { item, isSpan: spans, crowded, host, left, right, y: y + 1, height: height - 2 };
  });
}

/** Parent lines go first, so that they cross no label.
 * @param {Pen} pen @param {Layout} layout */
export function drawLanes(pen, layout) {
  const bars = layout.lanes.flatMap(({ lane, rows }) => rows.flatMap((box) => barsOf(layout, lane.host, box)));
  for (const { lane, states } of layout.lanes) drawStates(pen, layout, lane.states ?? [], states.y + 1, states.height - 2);
  pen.context.lineWidth = 1;
  const spans = bars.filter(({ item }) => item[7]);
  for (const child of bars.filter(({ item }) => item[8]).slice(0, PARENT_LINES_MAX)) {
    // Each recording numbers its spans afresh, so only one that is open at the child's start will do.
    const [start, , , , , , , , wanted] = child.item;
    const parent = spans.find(({ item, host }) => item[7] === wanted && host === child.host && item[0] <= start && start <= item[1]);
    if (parent) drawParentLine(pen, parent, child);
  }
  for (const bar of bars) (bar.isSpan ? drawSpan : drawInstant)(pen, bar);
  const selected = bars.find(({ item }) => item[3] === view.event);
  if (!selected) return;
  const margin = selected.isSpan ? 0 : 5;
  pen.context.strokeStyle = pen.theme.ink;
  pen.context.lineWidth = 2;
  pen.context.strokeRect(selected.left - margin, selected.y, selected.right - selected.left + 2 * margin, selected.height);
}

// Where the selected span's time went: the threads on its critical path, and pmktrace why's words.
import { byId, say } from './dom.js';
import { duration } from './format.js';
import { GUTTER } from './layout.js';
import { Pen } from './pen.js';
import { drawStateKeys, stateColour, stateInk, stateName } from './states.js';
import { view } from './view.js';
import { Work } from './work.js';

/**
 * @typedef {[from: number, to: number, state: number, call: string]} Stretch
 * @typedef {{tid: number, comm: string, states: Stretch[]}} Thread
 * @typedef {{text: string, duration: number, threads: Thread[], more: boolean,
 *   wakings: [time: number, waker: number, woken: number][]}} Answer times count from the span's start
 */

const HEAD = 28, ROW = 30, MARGIN = 14, ARROW_SPACING = 16, LEGEND = 350;

const canvas = /** @type {HTMLCanvasElement} */ (byId('path'));
const work = new Work('why');
/** @type {Answer | undefined} */
let answer;

/** @param {Pen} pen @param {number} x @param {number} from @param {number} to */
function drawArrow({ context, theme }, x, from, to) {
  const way = Math.sign(to - from), tip = to - way * 8;
  context.strokeStyle = context.fillStyle = theme.ink;
  context.beginPath();
  context.moveTo(x, from);
  context.lineTo(x, tip);
  context.stroke();
  context.beginPath();
  for (const [dx, dy] of [[0, 0], [-4, -7], [4, -7]]) context.lineTo(x + dx, tip + way * dy);
  context.fill();
}

/** @param {Pen} pen @param {number} nsec */
function drawLegend(pen, nsec) {
  const x = drawStateKeys(pen, Math.max(Math.min(GUTTER, canvas.clientWidth - LEGEND), 70), HEAD / 2);
  pen.text(duration(nsec), 12, HEAD / 2, { bold: true });
  pen.text('↑ wakes', x, HEAD / 2, { colour: pen.theme.soft, size: 11 });
}

export function drawPath() {
  if (!answer || !canvas.clientWidth) return;
  const { threads, wakings, duration: whole } = answer, pen = new Pen(canvas);
  const xOf = (/** @type {number} */ nsec) => Math.round(GUTTER + (canvas.clientWidth - GUTTER - MARGIN) * nsec / (whole || 1));
  const yOf = (/** @type {number} */ tid) => HEAD + ROW * (threads.findIndex((thread) => thread.tid === tid) + 0.5);
  drawLegend(pen, whole);
  for (const { tid, comm, states } of threads) {
    const y = yOf(tid);
    pen.text(` ${tid}`, 13 + pen.text(comm, 12, y, { room: GUTTER - 74, bold: true }), y, { colour: pen.theme.soft, size: 11 });
    pen.box(pen.theme.line, GUTTER, y, xOf(whole) - GUTTER, 1);
    for (const [from, to, state, call] of states) {
      const left = xOf(from), width = Math.max(xOf(to) - left, 1);
      pen.box(stateColour(pen, state), left, y - 9, width, 18);
      if (width > 30) pen.text(call || stateName(state), left + 6, y + 0.5, { colour: stateInk(pen, state), room: width - 10, size: 11 });
    }
  }
  const lastAt = new Map();
  for (const [time, waker, woken] of wakings) { // in a crowd, one arrow stands for its neighbours
    const x = xOf(time), pair = `${waker} ${woken}`;
    if (Math.abs(x - lastAt.get(pair)) < ARROW_SPACING) continue;
    lastAt.set(pair, x);
    drawArrow(pen, x + 0.5, yOf(waker), yOf(woken));
  }
}

export async function showWhy() {
  answer = undefined;
  canvas.hidden = true;
  say('explanation', '');
  say('why-note', view.event === null ? 'Click a span to see where its time went.' : 'Working it out…');
  if (view.event === null) return void work.cancel();
  const found = /** @type {Answer | undefined} */ (await work.answer({ id: view.event, from: 0, to: 1 }));
  if (!found) return;
  answer = found;
  say('why-note', found.more ? 'The picture has only the first part of the path.' : '');
  say('explanation', found.text);
  const nameOf = (/** @type {number} */ tid) => found.threads.find((thread) => thread.tid === tid)?.comm;
  canvas.ariaLabel = found.wakings.slice(0, 10).map(([, waker, woken]) => `${nameOf(waker)} wakes ${nameOf(woken)}.`).join(' ') || 'No thread woke it.';
  canvas.style.height = `${HEAD + ROW * found.threads.length}px`;
  canvas.hidden = false;
  drawPath();
}

export function startWhy() {
  new ResizeObserver(drawPath).observe(canvas);
}

// How long the range's spans took: a heat map against time, and a histogram with the same rows.
import { ask } from './api.js';
import { byId, element, say, unpressed } from './dom.js';
import { listDurations } from './event-list.js';
import { count, duration, plural } from './format.js';
import { Pen } from './pen.js';
import { scope, update } from './view.js';

const COLUMN = 7, COLUMNS_MAX = 400;

const canvas = /** @type {HTMLCanvasElement} */ (byId('heat'));
/** @type {{from: number, to: number, counts: Map<number, number>}[]} */
let columns = [];
/** From the top down. @type {number[]} */
let buckets = [];
/** @type {{from: number, to: number}[]} */
let gaps = [];
let questions = 0;

/** Bucket N has the durations of N bits. @param {number} bucket */
function boundsOf(bucket) {
  return { least: Math.floor(2 ** (bucket - 1)), most: Math.min(2 ** bucket - 1, Number.MAX_SAFE_INTEGER) };
}

/** @param {number} bucket @param {number} spans */
function describe(bucket, spans) {
  const { least, most } = boundsOf(bucket);
  return `${plural(spans, 'span')} of ${duration(least)} to ${duration(most)}`;
}

/** @param {number} bucket @param {import('./view.js').Range} range */
function showSpans(bucket, { from, to }) {
  listDurations(boundsOf(bucket));
  update({ selection: { from, to }, follow: false, panel: 'events' });
}

/** The shade follows the logarithm, so that one outlier can be seen beside a million others. */
export function drawHeat() {
  if (!canvas.clientWidth) return;
  const pen = new Pen(canvas), width = canvas.clientWidth / columns.length, height = canvas.clientHeight / buckets.length;
  const most = columns.reduce((high, { counts }) => Math.max(high, ...counts.values()), 2);
  pen.box(pen.theme.panel, 0, 0, canvas.clientWidth, buckets.length && canvas.clientHeight);
  columns.forEach(({ from, to, counts }, index) => {
    const x = Math.round(index * width), wide = Math.round((index + 1) * width) - x;
    pen.context.globalAlpha = 1;
    if (gaps.some((gap) => gap.from < to && gap.to >= from)) {
      pen.box(pen.theme['bad-wash'], x, 0, wide, canvas.clientHeight);
      pen.box(pen.theme.bad, x, 0, wide, 2);
    }
    for (const [bucket, spans] of counts) {
      const row = buckets[0] - bucket, y = Math.round(row * height);
      pen.context.globalAlpha = 0.22 + 0.78 * Math.log(spans) / Math.log(most);
      pen.box(pen.theme.accent, x, y, wide - 1, Math.round((row + 1) * height) - y - 1);
    }
  });
}

/** @param {Map<number, number>} totals @param {import('./view.js').Range} range */
function showHistogram(totals, range) {
  const most = Math.max(...totals.values());
  byId('bounds').replaceChildren(...buckets.map((bucket) => element('span', {}, `≥ ${duration(boundsOf(bucket).least)}`)));
  byId('histogram').replaceChildren(...buckets.map((bucket) => {
    const spans = totals.get(bucket) ?? 0, bar = element('span', { className: 'bar' });
    bar.style.width = spans ? `max(${100 * spans / most}%, 2px)` : '0';
    return element('button', { disabled: !spans, title: describe(bucket, spans), value: String(boundsOf(bucket).least), onclick: () => showSpans(bucket, range) },
      bar, element('span', { className: 'number' }, spans ? count(spans) : ''));
  }));
}

/** @param {import('./api.js').Picture} picture */
export async function showLatency(picture) {
  const range = scope(), wanted = Math.min(Math.ceil(byId('latency').clientWidth * 0.7 / COLUMN) || 1, COLUMNS_MAX);
  const asked = ++questions;
  /** @type {{columns: number[][], missed: number}} */
  const answer = await ask('latency', { ...range, columns: wanted });
  await unpressed('histogram');
  if (asked !== questions) return;
  const totals = /** @type {Map<number, number>} */ (new Map());
  columns = answer.columns.map(([from, ...pairs], index) => {
    const counts = new Map();
    for (let i = 0; i < pairs.length; i += 2) {
      counts.set(pairs[i], pairs[i + 1]);
      totals.set(pairs[i], (totals.get(pairs[i]) ?? 0) + pairs[i + 1]);
    }
    return { from, to: answer.columns[index + 1]?.[0] ?? range.to, counts };
  });
  const timeOf = (/** @type {number} */ place) => picture.from + place * (picture.to - picture.from) / picture.places;
  gaps = picture.gaps.map(([left, right]) => ({ from: timeOf(left), to: timeOf(right) }));
  if (picture.forgotten) gaps.push({ from: picture.began, to: picture.first });
  const total = [...totals.values()].reduce((sum, each) => sum + each, 0), top = Math.max(...totals.keys());
  buckets = Array.from({ length: total && top - Math.min(...totals.keys()) + 1 }, (_, row) => top - row);
  const missed = answer.missed ? `, and up to ${count(answer.missed)} missed` : '';
  say('spans', total ? `${plural(total, 'span')}${missed}. Click a cell or a bar to list its spans.` : `No spans start in this range${missed}.`);
  showHistogram(totals, range);
  drawHeat();
}

/** @param {MouseEvent} event */
function cellAt({ offsetX, offsetY }) {
  const column = columns[Math.floor(columns.length * offsetX / canvas.clientWidth)];
  const bucket = buckets[Math.floor(buckets.length * offsetY / canvas.clientHeight)];
  return { column, bucket, spans: column?.counts.get(bucket) };
}

export function startLatency() {
  canvas.onmousemove = (event) => {
    const { bucket, spans } = cellAt(event);
    canvas.title = spans ? describe(bucket, spans) : '';
  };
  canvas.onclick = (event) => {
    const { column, bucket, spans } = cellAt(event);
    if (spans) showSpans(bucket, column);
  };
  new ResizeObserver(drawHeat).observe(canvas);
}

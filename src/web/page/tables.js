// The engine's tables: those that the spec gives, or else any that is asked of the range.
import { ask } from './api.js';
import { byId, element, say, unpressed } from './dom.js';
import { clock, count, duration, plural } from './format.js';
import { refreshPanel } from './panels.js';
import { setSeries } from './timeline.js';
import { onUpdate, scope, view } from './view.js';
import { Work } from './work.js';

/**
 * @typedef {{keys: string[], figures: [value: number, text: string][], text: string}} Row
 * @typedef {{index: number, kind: string, missed: number, omitted: number, start?: number, end?: number,
 *   keys: string[], columns: {name: string, scale: number}[], rows: Row[]}} Table
 */

const ROWS_SHOWN = 500, LINES_SHOWN = 8;

const stages = /** @type {HTMLInputElement} */ (byId('stages'));
const work = new Work('table');
/** By a table's index: which of its keys and columns it is sorted by.
 * @type {Map<number, {place: number, descends: boolean}>} */
const sorts = new Map();
/** @type {Table[]} */
let tables = [];
let origin = 0, questions = 0;

/** @param {Row} row */
function bucketsOf({ text }) {
  return [...text.matchAll(/(-?\d+)\.\.(-?\d+)=(\d+)/g)].map((match) => {
    const [low, high, events] = match.slice(1).map(Number);
    return { low, high, events, place: Math.sign(low) * Math.abs(low).toString(2).length };
  });
}

/** Every row's histogram has the same axis. @param {Table} table @param {Row[]} rows */
function histogramMaker({ columns }, rows) {
  const places = rows.flatMap(bucketsOf).map(({ place }) => place), least = Math.min(...places), scale = columns[1]?.scale;
  const bound = (/** @type {number} */ value) => (scale ? duration(value * scale) : count(value));
  return (/** @type {Row} */ row) => {
    const buckets = bucketsOf(row), most = Math.max(...buckets.map(({ events }) => events));
    return element('div', { className: 'buckets' }, ...buckets.map(({ low, high, events, place }, index) => {
      const bar = element('i', { title: `${bound(low)} to ${bound(high)}: ${count(events)}` });
      bar.style.height = `max(${100 * events / most}%, 1px)`;
      bar.style.marginLeft = `${8 * (place - (buckets[index - 1]?.place ?? least - 1) - 1)}px`;
      return bar;
    }));
  };
}

/** The column that a table's bars and its chart show. @param {Table} table */
function weighed({ index, keys, kind }) {
  const place = (sorts.get(index)?.place ?? -1) - keys.length;
  return place >= 0 ? place : Number(kind === 'sum');
}

/** @param {Table} table */
function sortedRows({ index, keys, rows }) {
  const sort = sorts.get(index), collator = new Intl.Collator('en', { numeric: true });
  if (!sort) return rows;
  const column = sort.place - keys.length;
  return rows.toSorted((a, b) => (sort.descends ? -1 : 1) *
    (column < 0 ? collator.compare(a.keys[sort.place], b.keys[sort.place]) : a.figures[column][0] - b.figures[column][0]));
}

/** @param {Table} table */
function headingsOf({ index, keys, columns }) {
  const sort = sorts.get(index);
  return [...keys, ...columns.map(({ name }) => name)].map((name, place) => {
    const isNumber = place >= keys.length, id = `sort-${index}-${place}`, way = sort?.descends ? 'descending' : 'ascending';
    const onclick = () => {
      sorts.set(index, { place, descends: sort?.place === place ? !sort.descends : isNumber });
      drawTables();
    };
    return element('th', { className: isNumber ? 'number' : '', ariaSort: sort?.place === place ? way : null }, element('button', { id, onclick }, name));
  });
}

/** @param {Table} table */
function captionOf({ start, end, rows, missed, omitted }) {
  return element('caption', {}, [
    start !== undefined && `${clock(origin, start, 3)} to ${clock(origin, end ?? start, 3)}`,
    rows.length > ROWS_SHOWN ? `the first ${ROWS_SHOWN} of ${count(rows.length)} rows` : plural(rows.length, 'row'),
    omitted && `${count(omitted)} left out`,
  ].filter(Boolean).join(' · '), element('span', { className: 'bad' }, missed ? ` · ${count(missed)} missed` : ''));
}

/** @param {Table} table */
function tableOf(table) {
  const rows = sortedRows(table).slice(0, ROWS_SHOWN), column = weighed(table), histogramOf = histogramMaker(table, rows);
  const most = table.rows.reduce((high, { figures }) => Math.max(high, figures[column]?.[0] ?? 0), 1);
  const cellsOf = (/** @type {Row} */ row) => {
    if (table.kind === 'list') return [element('td', { className: 'key' }, row.text.trimEnd())];
    const bar = row.text ? histogramOf(row) : element('div', { className: 'bar' });
    if (!row.text) bar.style.width = `${100 * Math.max(row.figures[column][0], 0) / most}%`;
    return [...row.keys.map((key) => element('td', { className: 'key' }, key.replace(/^ +/gm, '').trimEnd())),
      ...row.figures.map(([, text]) => element('td', { className: 'number' }, /^-?\d+$/.test(text) ? BigInt(text).toLocaleString('en-US') : text)),
      element('td', { className: 'share' }, bar)];
  };
  return element('table', {}, captionOf(table), element('thead', {}, element('tr', {}, ...headingsOf(table), element('th', {}))),
    element('tbody', {}, ...rows.map((row) => element('tr', {}, ...cellsOf(row)))));
}

/** A line for each of the rows that go highest.  @param {Table[]} periods @returns {import('./timeline.js').Series} */
function seriesOf(periods) {
  const column = weighed(periods[0]), { name, scale } = periods[0].columns[column];
  const values = periods.map(({ rows }) => new Map(rows.map(({ keys, figures }) => [keys.join(' '), figures[column][0] * (scale / 1e9 || 1)])));
  const peaks = /** @type {Map<string, number>} */ (new Map());
  for (const [key, value] of values.flatMap((each) => [...each])) peaks.set(key, Math.max(peaks.get(key) ?? value, value));
  const isZeroIfAbsent = /^(count|sum)/.test(name);
  const lines = [...peaks].sort((a, b) => b[1] - a[1]).slice(0, LINES_SHOWN).map(([key]) => ({
    name: key,
    steps: periods.map(({ start = 0, end = 0, omitted }, index) =>
      ({ from: start, to: end, value: values[index].get(key) ?? (isZeroIfAbsent && !omitted ? 0 : NaN) })),
  }));
  return { name, units: scale ? 'sec' : '', instances: peaks.size, lines: lines.sort((a, b) => a.name.localeCompare(b.name)) };
}

/** While following, the last period is still being counted, so the one before it is shown. */
function drawTables() {
  const focused = byId('tables').contains(document.activeElement) && document.activeElement?.id;
  const groups = [...new Set(tables.map(({ index }) => index))].sort((a, b) => a - b).map((index) => tables.filter((table) => table.index === index));
  const { from, to } = scope();
  const chosen = (/** @type {Table[]} */ group) => {
    const within = group.filter(({ start = from, end = to }) => start < to && end > from);
    return (view.follow && within[0]?.start !== undefined && within.at(-2)) || within.at(-1);
  };
  byId('tables').replaceChildren(...groups.flatMap((group) => chosen(group) ?? []).map(tableOf));
  setSeries(groups.filter(([{ start, kind }]) => start !== undefined && kind !== 'list').map(seriesOf));
  if (focused) byId(focused)?.focus();
}

/** @param {import('./api.js').Picture} picture */
export async function showTables({ hasTables }) {
  const asked = ++questions;
  stages.hidden = hasTables;
  byId('tables').classList.toggle('stale', !hasTables && !view.follow);
  /** @type {{tables: Table[], omitted: number} | undefined} */
  let answer;
  try {
    answer = await (hasTables ? ask('tables', { from: view.from, to: view.to }) : work.answer(scope(), stages.value.replace(/^(?=\s*(count|sum|hist|stats|top|let)\b)/i, '| ')));
  } catch (error) {
    if (asked !== questions) return;
    tables = [];
    drawTables();
    throw error;
  }
  await unpressed('tables');
  if (!answer || asked !== questions) return;
  ({ tables } = answer);
  byId('tables').classList.remove('stale');
  const hasPeriods = tables.some(({ start }) => start !== undefined);
  let note = hasTables ? 'Of the whole trace. Add "| every 1s" for a chart over time.' : 'Type any table, and Enter.';
  if (hasPeriods) note = 'The chart shows the sorted column. Select a range to see its last period.';
  say('table-note', answer.omitted ? `${plural(answer.omitted, 'older table')} not shown. ${note}` : note);
  drawTables();
}

/** @param {import('./api.js').State} state */
export function startTables(state) {
  ({ origin } = state);
  stages.onchange = () => {
    sorts.clear();
    refreshPanel();
  };
  onUpdate((changes) => {
    if (!('spec' in changes) && !('panel' in changes && view.panel !== 'table')) return;
    questions++;
    work.cancel();
    sorts.clear();
    tables = [];
    drawTables();
  });
}

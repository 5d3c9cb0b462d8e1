// The range's events.  Only the rows that fit are fetched, so there may be any number.
import { Refusal, ask, coalesce } from './api.js';
import { select, selected } from './details.js';
import { byId, element, say, unpressed } from './dom.js';
import { visible } from './flame.js';
import { clock, count, duration, eventName, isStack, plural } from './format.js';
import { refreshPanel } from './panels.js';
import { onUpdate, scope, update, view } from './view.js';
import { Work } from './work.js';

/** @typedef {import('./api.js').TraceEvent} TraceEvent @typedef {import('./api.js').Listing} Listing */

const ROW = 23, SHEET_MAX = 8e6, FIELDS_MAX = 600, SEARCH_DELAY = 200; // browsers limit an element's height

const list = byId('list'), search = /** @type {HTMLInputElement} */ (byId('find'));
const order = new Work('order');
let origin = 0, first = 0, length = 0, ownScroll = 0, searchTimer = 0, selectsFirst = false;
/** The column to sort by, after a minus sign if that is downwards. */
let sort = 'time';
/** @type {{least: number, most: number} | null} */
let durations = null;
/** What the server is told, to know the list; null while it is being made.
 * @type {import('./api.js').Arguments | null} */
let source = null;
/** @type {TraceEvent[]} */
let listed = [];

const isPlain = () => sort === 'time' && !search.value.trim() && !durations;
const rowsShown = () => Math.max(Math.floor(list.clientHeight / ROW) - 1, 1);
const lastFirst = () => Math.max(length - rowsShown(), 0);

function markSelectedRow() {
  [...byId('rows').children].forEach((row, index) => { row.ariaCurrent = String(listed[index].id === view.event); });
}

/** A stack is shown by its innermost frames. @param {TraceEvent} event */
function fieldsOf({ fields }) {
  const brief = (/** @type {string} */ stack) => stack.split('\n', 4).map((frame) => frame.replace(/\+0x.*/, '')).join(' ← ');
  return visible(fields.filter(([name]) => !name.startsWith('span_'))
    .map(([name, value]) => `${name}=${isStack(name) ? brief(value) : value}`).join('\u2003').slice(0, FIELDS_MAX));
}

/** @param {TraceEvent} event @param {boolean} isEarlier */
function rowOf(event, isEarlier) {
  return element('tr', { className: isEarlier ? 'earlier' : '', onclick: () => select(event) },
    element('td', {}, clock(origin, event.time, 6)),
    element('td', { hidden: !event.host }, event.host),
    element('td', { className: 'number' }, event.duration === undefined ? '' : duration(event.duration)),
    element('td', { title: event.probe }, eventName(event.probe, event.duration !== undefined)),
    element('td', {}, visible(event.comm), element('span', { className: 'note' }, event.tid < 0 ? '' : ` ${event.tid}`)),
    element('td', { className: 'number' }, event.cpu < 0 ? '' : String(event.cpu)),
    element('td', {}, fieldsOf(event)));
}

async function fetchRows() {
  const asked = source, offset = first;
  if (!asked) return;
  /** @type {Listing} */
  const { total, earlier, events } = await ask('events', { ...asked, offset, limit: rowsShown() });
  await unpressed('rows');
  if (asked !== source) return;
  length = total + earlier;
  listed = events;
  say('listed', plural(total, 'event') + (earlier ? `, after ${count(earlier)} that began earlier` : ''));
  byId('sheet').style.height = `${Math.min((length + 1) * ROW, SHEET_MAX)}px`;
  byId('host-heading').hidden = !listed[0]?.host;
  byId('rows').replaceChildren(...listed.map((event, index) => rowOf(event, offset + index < earlier)));
  list.classList.remove('stale');
  markSelectedRow();
  if (selectsFirst && listed[0]) select(listed[0]);
  selectsFirst = false;
}

const showRows = coalesce(() => {
  const asked = source;
  return fetchRows().catch((error) => { if (asked === source) say('listed', Refusal.from(error).message); });
});

/** @param {number} row */
function scrollToRow(row) {
  first = Math.max(Math.min(row, lastFirst()), 0);
  list.scrollTop = (list.scrollHeight - list.clientHeight) * first / (lastFirst() || 1);
  ownScroll = list.scrollTop;
  return showRows();
}

export async function showEvents() {
  for (const button of byId('headings').querySelectorAll('button')) {
    const way = { [button.value]: 'ascending', [`-${button.value}`]: 'descending' }[sort];
    /** @type {HTMLElement} */ (button.parentElement).ariaSort = way ?? null;
  }
  say('bucket', durations ? `${duration(durations.least)} to ${duration(durations.most)} ×` : '');
  if (isPlain()) {
    order.cancel();
    source = scope();
  } else {
    source = null;
    list.classList.add('stale');
    if (!await order.run({ ...scope(), ...durations, choice: sort }, search.value)) return;
    source = { job: order.job };
  }
  const asked = source;
  /** @type {Listing | false} */
  const near = !selectsFirst && view.event !== null && await ask('events', { ...source, after: view.event, limit: 0 });
  if (asked !== source) return;
  if (near) length = near.total + near.earlier;
  const place = near ? near.offset : -1;
  await scrollToRow(place >= first && place < first + rowsShown() ? first : place);
}

/** Lists the spans of some durations, and selects the slowest. @param {{least: number, most: number}} wanted */
export function listDurations(wanted) {
  durations = wanted;
  sort = '-duration';
  search.value = '';
  selectsFirst = true;
}

/** Selects the event that is some rows on.  In order of time, that may lie outside the view.
 * @param {number} step */
async function takeStep(step) {
  const inList = view.panel === 'events' && source, { from, to, ...lane } = scope();
  const within = inList && !isPlain() ? inList : { ...lane, ...(view.selection && { from, to }) };
  /** @type {Listing | undefined} */
  let next = selected && await ask('events', { ...within, after: selected.id, offset: step, limit: 1 });
  if (!next || (!next.events.length && next.offset === -1 && step > 0)) next = await ask('events', { ...(inList || scope()), offset: inList ? first : 0, limit: 1 });
  if (!next?.events[0]) return;
  select(next.events[0]);
  if (!inList) return;
  const { offset } = await ask('events', { ...inList, after: next.events[0].id, limit: 0 });
  if (offset >= 0 && inList === source) await scrollToRow(Math.min(Math.max(first, offset - rowsShown() + 1), offset));
}

let steps = Promise.resolve();

/** Steps are queued, so that each key press counts. @param {number} step */
export function stepEvent(step) {
  steps = steps.then(() => takeStep(step)).catch((error) => say('listed', Refusal.from(error).message));
}

function reorder() {
  if (!isPlain()) update({ follow: false });
  refreshPanel();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const row = { PageDown: first + rowsShown(), PageUp: first - rowsShown(), Home: 0, End: length }[event.key];
  if (step) stepEvent(step);
  else if (row === undefined) return;
  else scrollToRow(row);
  event.preventDefault();
}

function startScrolling() {
  let turned = 0;
  list.onkeydown = press;
  list.onscroll = () => {
    if (list.scrollTop === ownScroll) return;
    ownScroll = list.scrollTop;
    first = Math.min(Math.round(lastFirst() * list.scrollTop / (list.scrollHeight - list.clientHeight || 1)), lastFirst());
    if (view.follow) update({ follow: false });
    showRows();
  };
  list.addEventListener('wheel', (event) => { // in a long list, a pixel of the scroll bar is many rows
    if (length * ROW < SHEET_MAX || event.shiftKey || !event.deltaY) return;
    event.preventDefault();
    turned += event.deltaY / (event.deltaMode ? 1 : ROW);
    scrollToRow(first + Math.trunc(turned));
    turned %= 1;
  }, { passive: false });
  new ResizeObserver(showRows).observe(list);
}

/** @param {import('./api.js').State} state */
export function startEvents(state) {
  ({ origin } = state);
  startScrolling();
  for (const button of byId('headings').querySelectorAll('button')) {
    button.onclick = () => {
      const [usual, other] = button.value === 'duration' ? ['-duration', 'duration'] : [button.value, `-${button.value}`];
      sort = sort === usual ? other : usual;
      reorder();
    };
  }
  search.oninput = () => {
    clearTimeout(searchTimer);
    searchTimer = window.setTimeout(reorder, SEARCH_DELAY);
  };
  byId('bucket').onclick = () => {
    durations = null;
    reorder();
  };
  onUpdate((changes) => {
    if ('event' in changes) markSelectedRow();
    if (changes.selection === null) durations = null;
    if (!('spec' in changes)) return;
    sort = 'time';
    search.value = '';
  });
}

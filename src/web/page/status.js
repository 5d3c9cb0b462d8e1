// The status line, the notice below it, and the list of the traces that are held.
import { byId, element, say } from './dom.js';
import { clock, count, duration, plural } from './format.js';
import { view } from './view.js';

const NOTICE_TIME = 8000;

let notice = { text: '', until: 0 }, listedTraces = '';

/** Shows a message for a while, unless the server has worse to say. @param {string} text */
export function notify(text) {
  notice = { text, until: performance.now() + NOTICE_TIME };
  say('trouble', text);
}

/** @param {string} message why there is no picture */
export function showFailure(message) {
  byId('status').querySelector('.live')?.classList.remove('live');
  say('trouble', message);
}

/** @param {import('./api.js').State} state */
function showTraces({ traces, origin }) {
  const menu = /** @type {HTMLSelectElement} */ (byId('traces'));
  const key = JSON.stringify([view.trace, traces.map(({ generation }) => generation)]);
  if (key === listedTraces) return;
  listedTraces = key;
  menu.hidden = traces.length < 2;
  menu.replaceChildren(...traces.map(({ generation, spec, first }, index) => element('option',
    { value: index ? String(generation) : '', selected: generation === (view.trace ?? traces[0].generation) },
    `${index ? clock(origin, first, 0) : 'Now'}: ${spec || 'the default stream'}`)));
}

/** @param {import('./api.js').State} state */
export function showStatus(state) {
  const { live, source, held, missed, forgotten, unrecorded, trouble, loaded, first, last, hasTables, open, undrawn } = state;
  const parts = [
    element('span', { className: live && !trouble && view.trace === null ? 'live' : '', title: source }, source.replace(/.*\/(?=.)/, '')),
    view.trace !== null && 'an earlier trace',
    loaded !== undefined && `reading ${Math.floor(100 * (loaded - first) / (last - first))}%`,
    !hasTables && plural(held, 'event'),
    open > 0 && `${count(open)} still open${undrawn ? `, ${count(undrawn)} of them not drawn` : ''}`,
    forgotten > 0 && `${count(forgotten)} older ones let go`,
    missed > 0 && element('span', { className: 'bad' }, `${count(missed)} missed`),
    unrecorded > 0 && element('span', { className: 'bad' }, `${duration(unrecorded)} not recorded`),
  ].filter((part) => part !== false);
  byId('status').replaceChildren(...parts.flatMap((part, index) => (index ? [' · ', part] : [part])));
  say('trouble', trouble || (performance.now() < notice.until ? notice.text : ''));
  showTraces(state);
}

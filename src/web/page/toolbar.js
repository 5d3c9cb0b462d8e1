// The buttons and keys that change the view, the status line, and saving.
import { Refusal, ask } from './api.js';
import { byId, element, onChoice, say, showChoice } from './dom.js';
import { count, plural } from './format.js';
import { frameSelection, stepEvent } from './panels.js';
import { scrollLanes } from './timeline.js';
import { bounds, chosenRange, frame, onUpdate, pan, update, view, zoom } from './view.js';

const SAVE_POLL = 100, NOTICE_TIME = 8000;
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

let notice = { text: '', until: 0 };

/** Shows a message for a while, unless the server has worse to say. @param {string} text */
export function notify(text) {
  notice = { text, until: performance.now() + NOTICE_TIME };
  say('trouble', text);
}

/** @param {import('./api.js').State} state */
export function showStatus({ live, source, held, missed, forgotten, trouble, loaded, first, last }) {
  const parts = [
    element('span', { className: live && !trouble ? 'live' : '', title: source }, source.replace(/.*\/(?=.)/, '')),
    loaded !== undefined && `reading ${Math.floor(100 * (loaded - first) / (last - first))}%`,
    plural(held, 'event'),
    forgotten > 0 && `${count(forgotten)} older ones let go`,
    missed > 0 && element('span', { className: 'bad' }, `${count(missed)} missed`),
  ].filter((part) => part !== false);
  byId('status').replaceChildren(...parts.flatMap((part, index) => (index ? [' · ', part] : [part])));
  say('trouble', trouble || (performance.now() < notice.until ? notice.text : ''));
}

/** @param {string} format @param {HTMLButtonElement} button */
async function save(format, button) {
  button.disabled = true;
  try {
    await ask('save', chosenRange(), format);
    while (!(await ask('saved')).ready) await new Promise((resolve) => { setTimeout(resolve, SAVE_POLL); });
    element('a', { href: 'api/download', download: '' }).click();
  } catch (error) {
    notify(Refusal.from(error).message);
  }
  button.disabled = false;
}

function isDark() {
  return view.theme ? view.theme === 'dark' : prefersDark.matches;
}

/** @param {boolean} live @returns {Record<string, () => void>} by key */
function actions(live) {
  const lanesBy = (/** @type {string} */ by) => () => update({ by, top: 0, lane: null });
  const move = (/** @type {number} */ part) => () => pan(part * (view.to - view.from));
  return {
    '+': () => zoom(2), '=': () => zoom(2), w: () => zoom(2), '-': () => zoom(0.5), s: () => zoom(0.5),
    arrowleft: move(-0.2), a: move(-0.2), arrowright: move(0.2), d: move(0.2),
    arrowup: () => scrollLanes(-1), arrowdown: () => scrollLanes(1),
    pageup: () => scrollLanes(-10), pagedown: () => scrollLanes(10),
    0: () => frame(bounds, 0.01), 1: lanesBy('cpu'), 2: lanesBy('process'), 3: lanesBy('name'),
    ' ': () => update({ follow: live && !view.follow }),
    n: () => stepEvent(1), p: () => stepEvent(-1), f: frameSelection,
    escape: () => update({ selection: null, lane: null, event: null }),
    t: () => update({ theme: isDark() ? 'light' : 'dark' }),
    '/': () => byId('spec').focus(),
  };
}

/** @param {import('./api.js').State} state */
export function startToolbar({ live }) {
  const act = actions(live);
  for (const [id, key] of [['follow', ' '], ['zoom-in', '+'], ['zoom-out', '-'], ['fit', '0'], ['theme', 't']]) byId(id).onclick = act[key];
  onChoice('lanes', (by) => update({ by, top: 0, lane: null }));
  onChoice('saves', save);
  byId('follow').hidden = !live;
  document.onkeydown = (event) => {
    const key = event.key.toLowerCase(), target = /** @type {Element} */ (event.target);
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(act, key)) return;
    if (target.matches(key === ' ' ? 'input, textarea, select, button' : 'input, textarea, select')) return;
    event.preventDefault();
    act[key]();
  };
  prefersDark.onchange = () => update({});
  onUpdate(() => {
    document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
    say('follow', !live ? '' : view.follow ? 'Pause' : 'Follow');
    showChoice('lanes', view.by);
  });
}

// The buttons and keys that change the view, and saving.
import { Refusal, ask } from './api.js';
import { frameSelection, select, selected, stepOpenSpan } from './details.js';
import { byId, element, onChoice, say, showChoice } from './dom.js';
import { stepEvent } from './event-list.js';
import { drawFlame } from './flame-panel.js';
import { parseTime } from './format.js';
import { drawHeat } from './latency.js';
import { foldPanels } from './panels.js';
import { notify } from './status.js';
import { holdLane, scrollLanes } from './timeline.js';
import { PANEL_NAMES, bounds, chosenRange, frame, onUpdate, pan, update, view, zoom } from './view.js';
import { drawPath } from './why.js';
import { Work } from './work.js';

const NARROW = 900;
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

/** @param {string} format @param {HTMLButtonElement} button */
async function save(format, button) {
  const work = new Work(format);
  button.disabled = true;
  try {
    await work.run(chosenRange());
    const file = await fetch(`api/download?job=${work.job}`).catch(() => undefined);
    if (!file?.ok) throw new Refusal('the file could not be fetched');
    // A link to the server would be a navigation, which the next download could cancel.
    const href = URL.createObjectURL(await file.blob());
    element('a', { href, download: file.headers.get('Content-Disposition')?.split('"')[1] }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  } catch (error) {
    notify(Refusal.from(error).message);
  }
  button.disabled = false;
}

/** Selects the first event from that time on. @param {import('./api.js').State} state @param {string} text */
async function goTo(state, text) {
  const time = parseTime(text, state, bounds);
  if (time === undefined) throw new Refusal(`"${text}" is no time of this trace; type one such as 14:05:00.25${state.ownOrigin === undefined ? '' : ', or the file\'s own seconds'}`);
  const half = Math.min((view.to - view.from) / 2, (bounds.to - bounds.from) / 20);
  const { earlier } = await ask('events', { from: time, to: bounds.to + 1, limit: 0 });
  const { events: [event] } = await ask('events', { from: time, to: bounds.to + 1, offset: earlier, limit: 1 });
  frame({ from: time - half, to: time + half }, 0);
  if (event && event.time < view.to) select(event);
  byId('canvas').focus();
}

/** @param {string} value of the menu's option */
async function showTrace(value) {
  const trace = value ? Number(value) : null;
  /** @type {import('./api.js').State} */
  const { spec, first, last } = await ask('state', { trace });
  Object.assign(bounds, { from: first, to: last });
  update({ spec, trace, top: 0, event: null, lane: null, selection: null });
  if (trace) frame(bounds, 0.01);
  else update({ follow: true });
}

function isDark() {
  return view.theme ? view.theme === 'dark' : prefersDark.matches;
}

/** @param {boolean} [folded] */
function foldSide(folded) {
  byId('side').ariaExpanded = String(!document.body.classList.toggle('side-folded', folded));
}

/** @param {boolean} live @returns {Record<string, () => void>} by key */
function actions(live) {
  const lanesBy = (/** @type {string} */ by) => () => update({ by, top: 0, lane: null });
  const move = (/** @type {number} */ part) => () => pan(part * (view.to - view.from));
  const zoomBy = (/** @type {number} */ factor) => () => {
    const at = selected && !view.follow && selected.time >= view.from && selected.time < view.to ? selected : undefined;
    if (at) holdLane(at.lanes[view.by]);
    zoom(factor, at?.time);
  };
  return {
    '+': zoomBy(2), '=': zoomBy(2), w: zoomBy(2), '-': zoomBy(0.5), s: zoomBy(0.5),
    arrowleft: move(-0.2), a: move(-0.2), arrowright: move(0.2), d: move(0.2),
    arrowup: () => scrollLanes(-1), arrowdown: () => scrollLanes(1),
    pageup: () => scrollLanes(-10), pagedown: () => scrollLanes(10),
    0: () => frame(bounds, 0.01), 1: lanesBy('cpu'), 3: lanesBy('name'),
    2: () => lanesBy(view.by === 'process' ? 'thread' : 'process')(),
    ...Object.fromEntries(PANEL_NAMES.map((panel, index) => [panel === 'keys' ? '?' : 4 + index, () => update({ panel })])),
    ' ': () => (view.trace === null ? update({ follow: live && !view.follow }) : showTrace('')),
    n: () => stepEvent(1), p: () => stepEvent(-1), o: stepOpenSpan, f: frameSelection,
    l: () => update({ lane: view.lane === null ? selected?.lanes[view.by] ?? null : null }),
    escape: () => update({ selection: null, lane: null, event: null }),
    t: () => update({ theme: isDark() ? 'light' : 'dark' }),
    b: () => foldSide(), v: () => foldPanels(),
    g: () => byId('go').focus(), '/': () => byId('spec').focus(),
  };
}

/** Whether what has the focus has its own use for a key. @param {Element} target @param {string} key */
function isOwnKey(target, key) {
  if (target.matches('input, textarea, select')) return true;
  if (key === ' ') return target.matches('button');
  return /^(arrow|page)/.test(key) && Boolean(target.closest('section, aside'));
}

function showTheme() {
  const theme = isDark() ? 'dark' : 'light';
  if (document.documentElement.dataset.theme === theme) return;
  document.documentElement.dataset.theme = theme;
  for (const drawAgain of [drawHeat, drawFlame, drawPath]) drawAgain();
}

/** @param {import('./api.js').State} state */
export function startToolbar(state) {
  const { live } = state, act = actions(live), go = /** @type {HTMLInputElement} */ (byId('go'));
  const report = (/** @type {unknown} */ error) => notify(Refusal.from(error).message);
  for (const [id, key] of [['follow', ' '], ['zoom-in', '+'], ['zoom-out', '-'], ['fit', '0'], ['theme', 't'], ['side', 'b']]) byId(id).onclick = act[key];
  onChoice('lanes', (by) => update({ by, top: 0, lane: null }));
  onChoice('saves', save);
  go.onkeydown = ({ key }) => { if (key === 'Enter') goTo(state, go.value.trim()).catch(report); };
  byId('traces').onchange = ({ target }) => showTrace(/** @type {HTMLSelectElement} */ (target).value).catch(report);
  foldSide(innerWidth < NARROW);
  matchMedia(`(width < ${NARROW}px)`).onchange = ({ matches }) => foldSide(matches);
  document.onkeydown = (event) => {
    const key = event.key.toLowerCase();
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(act, key)) return;
    if (isOwnKey(/** @type {Element} */ (event.target), key)) return;
    event.preventDefault();
    act[key]();
  };
  prefersDark.onchange = () => update({});
  onUpdate(() => {
    showTheme();
    const label = view.follow ? 'Pause' : 'Follow';
    say('follow', live ? label : '');
    showChoice('lanes', view.by);
  });
}

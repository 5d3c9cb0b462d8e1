// Below the canvas: which panel is shown, how large it is, and when it is brought up to date.
import { Refusal } from './api.js';
import { byId, onChoice, say, showChoice } from './dom.js';
import { showEvents, startEvents } from './event-list.js';
import { showFlame, startFlame } from './flame-panel.js';
import { duration, laneName, onHost } from './format.js';
import { showLatency, startLatency } from './latency.js';
import { showTables, startTables } from './tables.js';
import { layout } from './timeline.js';
import { chosenRange, onUpdate, scope, update, view } from './view.js';
import { showWhy, startWhy } from './why.js';

/** @typedef {import('./api.js').Picture} Picture */

const SPLITTER_STEP = 24;
/** Each panel, the place for its failure, and the least time between updates while events arrive.
 * @type {Record<string, {show: (picture: Picture) => Promise<unknown>, note: string, interval: number}>} */
const PANELS = {
  events: { show: showEvents, note: 'listed', interval: 500 },
  latency: { show: showLatency, note: 'spans', interval: 500 },
  table: { show: showTables, note: 'table-note', interval: 1000 },
  flame: { show: showFlame, note: 'flame-note', interval: 2000 },
  why: { show: showWhy, note: 'why-note', interval: 2000 },
};

let shownKey = '', shownAt = 0, running = 0, runs = 0;
const late = { sight: '', touching: 0, count: 0 };

/** @param {Picture} picture */
function showScope({ lanes }) {
  const lane = lanes.find(({ key }) => key === view.lane), { from, to } = chosenRange();
  const where = view.lane === null ? '' : `, in ${lane ? onHost(lane.host, laneName(lane, view.by)) : 'one lane'}`;
  byId('scope').textContent = `${duration(to - from)} ${view.selection ? 'selected' : 'in view'}${where}`;
  byId('unselect').hidden = !view.selection && view.lane === null;
}

/** Changes when a span that began in a paused view has ended. @param {Picture} picture */
function lateSpans({ live, from, to, touching }) {
  const sight = `${from} ${to}`;
  late.count += Number(live && sight === late.sight && touching !== late.touching);
  Object.assign(late, { sight, touching });
  return late.count;
}

/** All that the shown panel depends on. @param {Picture} picture */
function keyOf(picture) {
  const isOpenEnded = picture.loaded !== undefined || (picture.live && chosenRange().to > picture.last - 1e9);
  if (view.panel === 'why') return JSON.stringify([view.panel, picture.generation, view.event, picture.loaded === undefined]);
  if (picture.hasTables && view.panel === 'table') return JSON.stringify([view.panel, picture.generation, scope(), picture.last, picture.loaded]);
  return JSON.stringify([view.panel, picture.generation, scope(), view.follow,
    chosenRange().from < picture.first && picture.forgotten, isOpenEnded,
    isOpenEnded ? picture.held : lateSpans(picture)]);
}

/** Brings the shown panel up to date with a new picture.
 * @param {Picture} picture @param {boolean} asked whether the user has just done something */
export async function showPanels(picture, asked = false) {
  const panel = PANELS[view.panel], key = keyOf(picture), growing = view.follow || picture.loaded !== undefined;
  showScope(picture);
  if (!panel || key === shownKey || byId('panels').classList.contains('folded')) return;
  if (growing && !asked && (running || performance.now() - shownAt < panel.interval)) return;
  shownKey = key;
  const run = ++runs;
  byId('answers').ariaBusy = String(++running > 0);
  await panel.show(picture).catch((error) => {
    const { message } = Refusal.from(error);
    if (run === runs) say(panel.note, message);
  });
  byId('answers').ariaBusy = String(--running > 0);
  shownAt = performance.now();
}

/** For a panel whose own controls have changed. */
export function refreshPanel() {
  shownKey = '';
  if (layout) showPanels(layout.picture, true);
}

/** @param {boolean} [folded] */
export function foldPanels(folded) {
  byId('fold').ariaExpanded = String(!byId('panels').classList.toggle('folded', folded));
  refreshPanel();
}

/** Lets a line be dragged, or moved by the arrows, to size the element that follows it.
 * @param {string} id @param {'height' | 'width'} size */
function startSplitter(id, size) {
  const line = byId(id), sized = /** @type {HTMLElement} */ (line.nextElementSibling);
  const resize = (/** @type {number} */ pixels) => {
    sized.style[size] = `${pixels}px`;
    line.ariaValueNow = String(Math.round(100 * pixels / (size === 'height' ? innerHeight : innerWidth)));
  };
  line.onpointerdown = ({ pointerId }) => line.setPointerCapture(pointerId);
  line.onpointermove = ({ pointerId, clientX, clientY }) => {
    if (line.hasPointerCapture(pointerId)) resize(size === 'height' ? innerHeight - clientY : innerWidth - clientX);
  };
  line.onkeydown = (event) => {
    const step = { ArrowUp: 1, ArrowLeft: 1, ArrowDown: -1, ArrowRight: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    resize(sized.getBoundingClientRect()[size] + step * SPLITTER_STEP);
  };
}

function showChosenPanel() {
  showChoice('views', view.panel);
  for (const section of byId('answers').querySelectorAll('section')) section.hidden = section.id !== view.panel;
  byId('panels').classList.toggle('tall', view.panel === 'flame' || (view.panel === 'table' && Boolean(layout?.picture.hasTables)));
}

/** @param {import('./api.js').State} state */
export function startPanels(state) {
  for (const start of [startEvents, startLatency, startTables, startFlame, startWhy]) start(state);
  startSplitter('split-panels', 'height');
  startSplitter('split-details', 'width');
  onChoice('views', (panel) => update({ panel }));
  byId('fold').onclick = () => foldPanels();
  byId('unselect').onclick = () => update({ selection: null, lane: null });
  onUpdate((changes) => {
    showChosenPanel();
    if ('panel' in changes) foldPanels(false);
    else if (layout && ['lane', 'selection', 'event'].some((key) => key in changes)) showPanels(layout.picture, true);
  });
}

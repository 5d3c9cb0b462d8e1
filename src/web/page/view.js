// What the user is looking at.  It lives in the URL's fragment, and is changed only by update().

/** @typedef {{from: number, to: number}} Range */

export const LIVE_SPAN = 5e9;
export const PANEL_NAMES = ['events', 'latency', 'table', 'flame', 'why', 'keys'];
const SPAN_MIN = 100;
const SAVE_DELAY = 200;

export const view = {
  from: 0,
  to: 0,
  follow: false,
  by: 'cpu',
  /** The lanes above the first that is shown. */
  top: 0,
  /** @type {Range | null} */
  selection: null,
  /** @type {number | null} */
  lane: null,
  /** @type {number | null} */
  event: null,
  panel: 'events',
  /** The generation of an earlier trace, or null for the newest. @type {number | null} */
  trace: null,
  spec: '',
  /** @type {string[]} */
  metrics: [],
  theme: '',
};

/** @type {((changes: Partial<typeof view>) => void)[]} */
const listeners = [];
let saveTimer = 0;

/** @param {(changes: Partial<typeof view>) => void} listener */
export function onUpdate(listener) {
  listeners.push(listener);
}

function toFragment() {
  const { from, to, follow, selection, metrics, ...rest } = view;
  const args = new URLSearchParams(follow ? { last: `${to - from}` } : { from: `${from}`, to: `${to}` });
  for (const [key, value] of Object.entries(rest)) {
    if (value !== null && (value || !['top', 'theme'].includes(key))) args.set(key, String(value));
  }
  if (selection) args.set('selection', `${selection.from}_${selection.to}`);
  args.set('metrics', metrics.join(','));
  return `#${args}`;
}

/** What a fragment says, less anything that makes no sense.
 * @param {string} fragment @returns {Partial<typeof view>} */
export function fromFragment(fragment) {
  const args = new URLSearchParams(fragment.slice(1));
  const number = (/** @type {string | null | undefined} */ text) =>
    (/^-?\d{1,17}$/.test(text ?? '') ? Number(text) : null);
  const range = (/** @type {(string | null)[]} */ texts) => {
    const [from = null, to = null] = texts.map(number);
    return from !== null && to !== null && from < to ? { from, to } : null;
  };
  const last = range(['0', args.get('last')]), shown = range([args.get('from'), args.get('to')]);
  const by = args.get('by') ?? '', panel = args.get('panel') ?? '', spec = args.get('spec'), metrics = args.get('metrics');
  return {
    ...(last && { ...last, follow: true }),
    ...(shown && { ...shown, follow: false }),
    ...(['cpu', 'process', 'thread', 'name'].includes(by) && { by }),
    ...(PANEL_NAMES.includes(panel) && { panel }),
    ...(spec !== null && { spec }),
    ...(metrics !== null && { metrics: metrics.split(',').filter(Boolean) }),
    selection: range((args.get('selection') ?? '').split('_')),
    top: Math.max(number(args.get('top')) ?? 0, 0),
    trace: number(args.get('trace')),
    lane: number(args.get('lane')),
    event: number(args.get('event')),
    theme: args.get('theme') ?? '',
  };
}

/** @param {Partial<typeof view>} changes */
export function update(changes) {
  Object.assign(view, changes);
  view.from = Math.round(view.from);
  view.to = Math.max(Math.round(view.to), view.from + SPAN_MIN);
  saveTimer ||= window.setTimeout(() => {
    saveTimer = 0;
    if (location.hash !== toFragment()) history.replaceState(null, '', toFragment());
  }, SAVE_DELAY);
  for (const listener of listeners) listener(changes);
}

/** The part of the trace that can be moved to. */
export const bounds = { from: 0, to: 0 };

/** @param {number} from @param {number} span @param {boolean} follow */
function moveTo(from, span, follow) {
  from = follow ? bounds.to - span : Math.min(Math.max(from, bounds.from - 0.9 * span), bounds.to - 0.1 * span);
  update({ from, to: from + span, follow });
}

/** @param {number} factor above 1 zooms in @param {number} [at] the time that stays where it is */
export function zoom(factor, at) {
  const span = view.to - view.from, fixed = at ?? view.from + span / 2;
  const most = Math.max(1.5 * (bounds.to - bounds.from), view.follow ? 60e9 : 0, span);
  const wanted = Math.min(Math.max(span / factor, SPAN_MIN), most);
  moveTo(fixed - (fixed - view.from) * wanted / span, wanted, view.follow && at === undefined);
}

/** @param {number} nsec */
export function pan(nsec) {
  moveTo(view.from + nsec, view.to - view.from, false);
}

/** Shows a range, with a margin of that part of it on each side.
 * @param {Range} range @param {number} margin */
export function frame({ from, to }, margin) {
  const room = Math.max(to - from, SPAN_MIN) * margin;
  update({ from: from - room, to: to + room, follow: false });
}

/** The selection, or else what is in view. */
export function chosenRange() {
  return view.selection ?? { from: view.from, to: view.to };
}

/** That range and the chosen lane, as the server is told them. @returns {Range & {by?: string, lane?: number}} */
export function scope() {
  return { ...chosenRange(), ...(view.lane !== null && { by: view.by, lane: view.lane }) };
}

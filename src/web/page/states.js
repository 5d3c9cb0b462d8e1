// The states of threads: their names and colours, and how a lane shows them.
import { duration } from './format.js';
import { GUTTER } from './layout.js';

/** @typedef {import('./api.js').Mixture} Mixture @typedef {import('./pen.js').Pen} Pen */

const BLOCKED = 3, LABELLED = 64;
/** In the server's order.  Most threads are mostly blocked, so that one has the quietest colour. */
const STATES = ['running', 'runnable', 'throttled', 'blocked'];

/** @param {number} state @param {boolean} [lacksWakings] */
export function stateName(state, lacksWakings = false) {
  return state === BLOCKED && lacksWakings ? 'blocked or runnable' : STATES[state];
}

/** @param {Pen} pen @param {number} state */
export function stateColour({ states }, state) {
  return states[state];
}

/** @param {Pen} pen @param {number} state */
export function stateInk({ theme }, state) {
  return state === BLOCKED ? theme.ink : theme['on-accent'];
}

/** Such as "running 2 ms, blocked 8 ms". @param {Mixture[]} mixtures @param {boolean} lacksWakings */
export function describeStates(mixtures, lacksWakings) {
  return STATES.flatMap((_, state) => {
    const nsec = mixtures.reduce((sum, mixture) => sum + mixture[3 + state], 0);
    return nsec ? `${stateName(state, lacksWakings)} ${duration(nsec)}` : [];
  }).join(', ');
}

/** Returns where it ends. @param {Pen} pen @param {number} x @param {number} y @param {boolean} [lacksWakings] */
export function drawStateKeys(pen, x, y, lacksWakings) {
  STATES.forEach((_, state) => {
    pen.box(stateColour(pen, state), x, y - 5, 10, 10);
    x += 26 + pen.text(stateName(state, lacksWakings), x + 14, y, { colour: pen.theme.soft, size: 11 });
  });
  return x;
}

/** @param {Pen} pen @param {import('./layout.js').Layout} layout */
export function drawStateLegend(pen, { picture, foot, width, height }) {
  if (foot === height) return;
  pen.box(pen.theme.line, GUTTER, foot - 1, width, 1);
  pen.box(pen.theme.panel, GUTTER, foot, width, height - foot);
  drawStateKeys(pen, GUTTER + 10, (foot + height) / 2, picture.lacksWakings);
}

/** States that are too short to be drawn apart are stacked, each as tall as its share.
 * @param {Pen} pen @param {import('./layout.js').Layout} layout @param {Mixture[]} mixtures @param {number} y @param {number} height */
export function drawStates(pen, layout, mixtures, y, height) {
  for (const [from, to, whole, ...times] of mixtures) {
    const left = Math.round(layout.place(from)), width = Math.max(Math.round(layout.place(to)) - left, 1);
    let bottom = y + height;
    times.forEach((nsec, state) => {
      const tall = nsec && Math.min(Math.max(Math.round(height * nsec / whole), 1), bottom - y);
      pen.box(stateColour(pen, state), left, bottom -= tall, width, tall);
    });
    const only = times.indexOf(whole), start = Math.max(left, GUTTER) + 4, room = left + width - start - 3;
    if (only < 0 || room < LABELLED) continue;
    pen.text(stateName(only, layout.picture.lacksWakings), start, y + height / 2 + 0.5, { colour: stateInk(pen, only), room, size: 10 });
  }
}

// The range's stacks as a flame graph, alone or against another range.
import { byId, onChoice, say, showChoice } from './dom.js';
import { FlameGraph } from './flame.js';
import { clock, duration } from './format.js';
import { refreshPanel } from './panels.js';
import { onUpdate, scope, update } from './view.js';
import { Work } from './work.js';

/** @typedef {import('./flame.js').Profile} Profile */

/** What each choice says if it finds nothing. @type {Record<string, string>} */
const LACKS = {
  samples: 'No samples with stacks here. Add "profile:99hz | stack both" to the spec.',
  spans: 'No spans with stacks here. Add "spans:offcpu | stack both" to the spec.',
  tasks: 'No stacks or spans in this range.',
};

const work = new Work('flame');
/** @type {FlameGraph} */
let graph;
/** Empty for the first that finds anything. */
let choice = '', origin = 0, drawn = '';
/** @typedef {{profile: Profile, choice: string, range: import('./view.js').Range}} Shown */
/** @type {Shown | undefined} */
let shown;
/** @type {Shown | undefined} */
let baseline;

export function drawFlame() {
  graph.draw();
}

export async function showFlame() {
  const range = scope(), wanted = baseline?.choice ?? choice;
  byId('baseline').ariaPressed = String(Boolean(baseline));
  for (const each of wanted ? [wanted] : Object.keys(LACKS)) {
    const profile = await work.answer({ ...range, choice: each });
    if (!profile) return;
    shown = { profile, choice: each, range };
    if (profile.total) break;
  }
  if (!shown) return;
  showChoice('stacks', shown.choice);
  let note = shown.choice === 'tasks' && !wanted ? LACKS.samples : '';
  if (baseline) note = `Against the ${duration(baseline.range.to - baseline.range.from)} from ${clock(origin, baseline.range.from, 3)}. Select another range.`;
  say('flame-note', shown.profile.total ? note : LACKS[shown.choice]);
  const sight = JSON.stringify([shown.profile, baseline?.range]);
  if (sight !== drawn) graph.show(shown.profile, baseline?.profile); // which undoes any zoom
  drawn = sight;
}

/** @param {import('./api.js').State} state */
export function startFlame(state) {
  ({ origin } = state);
  graph = new FlameGraph(byId('flame-graph'));
  graph.canvas.onpointerdown = () => update({ follow: false }); // or the next picture would undo the zoom
  onChoice('stacks', (value) => {
    choice = value;
    baseline = undefined;
    refreshPanel();
  });
  byId('baseline').onclick = () => {
    baseline = baseline ? undefined : shown;
    refreshPanel();
  };
  onUpdate((changes) => { if ('spec' in changes) [choice, baseline] = ['', undefined]; });
}

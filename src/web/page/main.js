// Starts the parts, and keeps the view in step with the server and with the URL.
import { Refusal, ask } from './api.js';
import { reloadBrowser, setCharts, startBrowser } from './browser.js';
import { startDetails } from './details.js';
import { say } from './dom.js';
import { showPanels, startPanels } from './panels.js';
import { startPointer } from './pointer.js';
import { propose, startSpecBox, trace } from './spec-box.js';
import { notify, showFailure, showStatus } from './status.js';
import { startTimeline } from './timeline.js';
import { startToolbar } from './toolbar.js';
import { LIVE_SPAN, bounds, frame, fromFragment, update, view } from './view.js';

/** @param {import('./api.js').Picture} picture */
function metricsOf({ charts }) {
  return charts.map((chart) => chart.metric);
}

/** A URL may be old, so it never changes what is being traced, and never removes a chart.
 * @param {import('./api.js').State} state @param {string} fragment */
async function obeyUrl({ live, traces }, fragment) {
  const { spec = traces[0].spec, metrics = [], trace: wanted, ...rest } = fromFragment(fragment);
  const alike = traces.filter((each) => each.spec === spec), held = alike.find(({ generation }) => generation === wanted) ?? alike[0];
  if (live && !held) {
    propose(spec);
    notify('This address has a spec that is not being traced. It is in the box: press Enter there to trace it.');
    return;
  }
  if (!held) await trace(spec);
  const trouble = await setCharts([...new Set([...view.metrics, ...metrics])]);
  if (trouble) notify(trouble);
  const earlier = held && held !== traces[0] ? held.generation : null;
  if (held && (spec !== view.spec || earlier !== view.trace)) update({ spec, trace: earlier });
  update({ ...rest, follow: live && (rest.follow ?? view.follow) });
}

/** Another tab may have changed the spec or the charts.  One that is paused stays with its trace.
 * @param {import('./api.js').Picture} before @param {import('./api.js').Picture} picture */
function adopt(before, picture) {
  if (picture.generation !== before.generation && picture.spec !== view.spec && view.trace === null) {
    const isKept = picture.traces.some(({ generation }) => generation === before.generation);
    update(isKept && !view.follow ? { trace: before.generation } : { spec: picture.spec, event: null });
  }
  if (picture.hasTables !== before.hasTables && picture.hasTables !== (view.panel === 'table')) update({ panel: picture.hasTables ? 'table' : 'events' });
  if (String(metricsOf(picture)) !== String(metricsOf(before))) update({ metrics: metricsOf(picture) });
  if (before.loaded !== undefined && picture.loaded === undefined) reloadBrowser();
}

async function start() {
  /** @type {import('./api.js').Picture} */
  let state = await ask('view', { by: 'cpu', width: 1, top: 0, rows: 1 });
  const fragment = location.hash;
  document.title = `${state.source} · ktrace`;
  Object.assign(bounds, { from: state.first, to: state.last });
  for (const startPart of [startToolbar, startSpecBox, startPanels, startDetails, startBrowser, startPointer]) startPart(state);
  update({ spec: state.spec, metrics: metricsOf(state), from: -LIVE_SPAN, to: 0, follow: state.live, panel: state.hasTables ? 'table' : 'events' });
  if (!state.live) frame(bounds, 0.01);
  if (fragment) await obeyUrl(state, fragment);
  window.onhashchange = ({ newURL }) => obeyUrl(state, new URL(newURL).hash);
  let listed = false;
  startTimeline((picture) => {
    adopt(state, picture);
    state = picture;
    showStatus(picture);
    showPanels(picture);
    if (!listed) reloadBrowser(); // only now, as it keeps the server from drawing for a moment
    listed = true;
  }, showFailure);
}

start().catch((error) => say('trouble', Refusal.from(error).message));

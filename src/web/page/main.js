// Starts the parts, and keeps the view in step with the server and with the URL.
import { Refusal, ask } from './api.js';
import { reloadBrowser, setCharts, startBrowser } from './browser.js';
import { say } from './dom.js';
import { showPanels, startPanels } from './panels.js';
import { startPointer } from './pointer.js';
import { startSpecBox, trace } from './spec-box.js';
import { startTimeline } from './timeline.js';
import { notify, showStatus, startToolbar } from './toolbar.js';
import { LIVE_SPAN, bounds, frame, fromFragment, update, view } from './view.js';

/** @param {import('./api.js').Picture} picture */
function metricsOf({ charts }) {
  return charts.map((chart) => chart.metric);
}

/** @param {boolean} live */
async function obeyUrl(live) {
  const { spec, metrics, ...rest } = fromFragment(location.hash);
  if (spec !== undefined && spec !== view.spec) await trace(spec);
  const trouble = metrics && await setCharts(metrics);
  if (trouble) notify(trouble);
  update({ ...rest, follow: live && (rest.follow ?? view.follow) });
}

/** Another tab may have changed the spec or the charts.
 * @param {import('./api.js').Picture} before @param {import('./api.js').Picture} picture */
function adopt(before, picture) {
  if (picture.generation !== before.generation && picture.spec !== view.spec) update({ spec: picture.spec, event: null });
  if (String(metricsOf(picture)) !== String(metricsOf(before))) update({ metrics: metricsOf(picture) });
  if (before.loaded !== undefined && picture.loaded === undefined) reloadBrowser();
}

async function start() {
  /** @type {import('./api.js').Picture} */
  let state = await ask('view', { by: 'cpu', width: 1, top: 0, rows: 1 });
  const fragment = location.hash;
  document.title = `${state.source} · ktrace`;
  Object.assign(bounds, { from: state.first, to: state.last });
  for (const startPart of [startToolbar, startSpecBox, startPanels, startBrowser, startPointer]) startPart(state);
  update({ spec: state.spec, metrics: metricsOf(state), from: -LIVE_SPAN, to: 0, follow: state.live });
  if (!state.live) frame(bounds, 0.01);
  if (fragment) await obeyUrl(state.live);
  window.onhashchange = () => obeyUrl(state.live);
  let listed = false;
  startTimeline((picture) => {
    adopt(state, picture);
    state = picture;
    showStatus(picture);
    showPanels(picture);
    if (!listed) reloadBrowser(); // only now, as it keeps the server from drawing for a moment
    listed = true;
  }, (message) => say('trouble', message));
}

start().catch((error) => say('trouble', Refusal.from(error).message));

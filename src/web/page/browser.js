// The lists at the side: questions to ask, probes to trace, metrics to chart, and objects.
import { Refusal, ask, probes } from './api.js';
import { byId, element, onChoice, say, showChoice, unpressed } from './dom.js';
import { visible } from './flame.js';
import { count } from './format.js';
import { QUESTIONS } from './questions.js';
import { trace } from './spec-box.js';
import { onUpdate, update, view } from './view.js';

/** @typedef {{text: string, group?: string, note?: string, title: string, isOn?: () => boolean,
 *   isOpen?: boolean, choose?: (adding: boolean) => void}} Entry */

const SHOWN = 1000, FEW = 100, SEARCH_DELAY = 300;

const search = /** @type {HTMLInputElement} */ (byId('search'));
const collection = /** @type {HTMLSelectElement} */ (byId('collection'));
const opened = new Set(['spans']);
let tab = 'questions', hint = '', loads = 0, isLive = false, searchTimer = 0;
/** @type {Entry[]} */
let entries = [];

/** Makes these the charts, and returns why any cannot be one. @param {string[]} wanted */
export async function setCharts(wanted) {
  const metrics = [], before = view.metrics;
  let trouble = '';
  for (const metric of new Set([...before.filter((name) => !wanted.includes(name)), ...wanted])) {
    try {
      if (wanted.includes(metric) !== before.includes(metric)) await ask(before.includes(metric) ? 'unchart' : 'chart', {}, metric);
      if (wanted.includes(metric)) metrics.push(metric);
    } catch (error) {
      trouble = Refusal.from(error).message;
    }
  }
  update({ metrics });
  return trouble;
}

/** @returns {Promise<Entry[]>} */
async function loadQuestions() {
  const known = isLive ? undefined : await probes();
  const rate = known && [...known.keys()].find((probe) => probe.startsWith('profile:')); // an archive has its own
  const suits = (/** @type {{spec: string}} */ { spec }) => !known || spec.match(/\w+:[\w*]+/g)?.every((probe) =>
    (probe.startsWith('profile:') ? rate : known.has(probe.replace('*', 'end'))));
  hint = isLive ? 'Click a question. The trace before it is kept.' : 'These suit this archive. Probes lists all that it has.';
  return [...(isLive ? [] : [{ group: 'Archive', text: 'Everything in it', spec: '' }]), ...QUESTIONS.filter(suits)]
    .map((question) => (rate && question.spec.startsWith('profile:') ? { ...question, spec: rate } : question))
    .map((/** @type {import('./questions.js').Question} */ { group, text, spec, by = 'cpu', panel = 'events' }) =>
      ({ text, group, title: `${text} ${spec}`, isOn: () => view.spec === spec, choose: () => trace(spec, { by, panel }) }));
}

/** The instances of the charts that have several. @returns {Promise<Entry[]>} */
async function loadInstances() {
  const lists = await Promise.all(view.metrics.map(async (metric) => {
    /** @type {{list: {instance: number, name: string, chosen: boolean}[]}} */
    const { list } = await ask('instances', { metric });
    return list.filter(() => list.length > 1).map((each) => ({
      text: each.name,
      group: metric,
      title: `${metric} ${each.name}\nChart only the instances that are chosen`,
      isOn: () => each.chosen,
      choose: async () => {
        await ask('choose', { metric, instance: each.instance }, '').catch(Refusal.from);
        each.chosen = !each.chosen;
        update({ metrics: view.metrics });
      },
    }));
  }));
  return lists.flat();
}

/** Opens the list in which a chart's instances are chosen. @param {string} metric */
export function browseInstances(metric) {
  opened.add(metric);
  if (byId('side').ariaExpanded === 'false') byId('side').click();
  showTab('metrics');
}

/** @returns {Promise<Entry[]>} */
async function loadProbes() {
  hint = 'Click to trace; Shift-click to add.';
  const isSpans = (/** @type {string} */ name) => Number(name.startsWith('spans:'));
  return [...await probes()].filter(([name]) => !name.startsWith('objects:'))
    .sort(([a], [b]) => isSpans(b) - isSpans(a) || (a < b ? -1 : 1)).map(([name, { fields }]) => ({
      text: name.slice(name.indexOf(':') + 1),
      group: name.split(':')[0],
      title: `${name}\n${fields.join(', ')}`,
      isOn: () => view.spec.split(/[\s;|]+/).includes(name),
      choose: (adding) => trace(adding && view.spec.trim() ? `${view.spec}; ${name}` : name),
    }));
}

/** @returns {Promise<Entry[]>} */
async function loadMetrics() {
  hint = 'Click to add or remove a chart.';
  const isOn = (/** @type {string} */ name) => view.metrics.includes(name);
  const [instances, { list }] = await Promise.all([loadInstances(), ask('metrics')]);
  return instances.concat(/** @type {string[]} */ (list).sort().map((name) => ({
    text: name.slice(name.indexOf('.') + 1),
    group: name.split('.')[0],
    title: name,
    isOn: () => isOn(name),
    choose: async () => {
      const trouble = await setCharts(isOn(name) ? view.metrics.filter((other) => other !== name) : [...view.metrics, name]);
      if (trouble) say('browser-note', trouble);
    },
  })));
}

/** How each collection's objects are shown, and traced.  Only numbers go into a spec.
 * @type {Record<string, (object: Record<string, string>) => {text: string, note: string, spec?: string}>} */
const COLLECTIONS = {
  tasks: ({ comm, tid, pid }) => {
    const test = `${tid === pid ? 'TGID' : 'tid'} == ${Number(tid)}`; // a main thread stands for its process
    return { text: comm, note: tid, spec: `spans:syscall if ${test}; spans:cpu if ${test}` };
  },
  irqs: ({ irq, label, name }) => ({ text: name, note: label, spec: Number(irq) >= 0 ? `irq:irq_handler_entry if irq == ${Number(irq)} -> irq:irq_handler_exit by CPU, irq` : undefined }),
  inodes: ({ path, inode }) => ({ text: path?.replace(/.*\/(?=.)/, '') || 'no path', note: inode }),
  pages: ({ frame, type, comm }) => ({ text: `${type} ${comm ?? ''}`, note: frame }),
};

/** @returns {Promise<Entry[]>} */
async function loadObjects() {
  const name = collection.value, { list, more } = await ask('objects', {}, `objects:${name}${isPredicate() ? ` if ${search.value}` : ''}`);
  hint = `${more ? 'There are more. ' : ''}${['tasks', 'irqs'].includes(name) ? 'Click to trace. ' : ''}Search by word, or type a predicate and Enter.`;
  return /** @type {import('./api.js').TraceEvent[]} */ (list).map(({ fields }) => {
    const { text, note, spec } = COLLECTIONS[name](Object.fromEntries(fields));
    const title = fields.map((field) => field.join(': ')).join('\n');
    return { text, note, title, isOn: () => view.spec === spec, choose: spec ? () => trace(spec) : undefined };
  });
}

function isPredicate() {
  return tab === 'objects' && /[=<>~&]/.test(search.value);
}

/** @type {[Entry, HTMLButtonElement][]} */
let buttons = [];

function markEntries() {
  for (const [entry, button] of buttons) button.ariaPressed = entry.isOn ? String(entry.isOn()) : null;
}

/** Puts a heading before each group, and leaves out the members of those that are shut.
 * @param {Entry[]} found @param {boolean} allOpen @returns {Entry[]} */
function grouped(found, allOpen) {
  return found.flatMap((entry, index) => {
    const { group } = entry;
    if (!group) return entry;
    const isOpen = allOpen || opened.has(group), members = isOpen ? [entry] : [];
    if (group === found[index - 1]?.group) return members;
    const choose = () => {
      if (!opened.delete(group)) opened.add(group);
      show();
      buttons.find(([{ text, isOpen: state }]) => state !== undefined && text === group)?.[1].focus();
    };
    return [{ text: group, title: group, note: count(found.filter((each) => each.group === group).length), isOpen, choose }, ...members];
  });
}

/** The list is one stop for Tab, and the arrows move within it.
 * @param {Entry} entry @param {number} index */
function buttonFor(entry, index) {
  return element('button', {
    title: entry.title,
    className: entry.group ? 'member' : '',
    ariaExpanded: entry.isOpen === undefined ? null : String(entry.isOpen),
    tabIndex: index ? -1 : 0,
    onclick: (event) => {
      entry.choose?.(event.shiftKey);
      if (event.detail && entry.isOn) byId('canvas').focus(); // so that Space pauses, and does not choose it again
    },
    onkeydown: (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      buttons[index + step]?.[1].focus();
    },
  }, element('span', {}, visible(entry.text)), element('span', { className: 'note' }, entry.note ?? ''));
}

function show() {
  const words = isPredicate() ? [] : search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = entries.filter(({ text, group, note, title }) =>
    words.every((word) => (group ? title.split('\n')[0] : `${text} ${note}`).toLowerCase().includes(word)));
  const rows = grouped(found, words.length > 0 || found.length < FEW);
  buttons = rows.slice(0, SHOWN).map((entry, index) => [entry, buttonFor(entry, index)]);
  byId('entries').replaceChildren(...buttons.map(([, button]) => element('li', {}, button)));
  markEntries();
  say('browser-note', rows.length > SHOWN ? `Search for the other ${count(rows.length - SHOWN)}. ${hint}` : rows.length ? hint : 'Nothing matches.');
}

export async function reloadBrowser() {
  const asked = ++loads;
  showChoice('tabs', tab);
  collection.hidden = tab !== 'objects';
  say('browser-note', 'Loading…');
  const load = { questions: loadQuestions, probes: loadProbes, metrics: loadMetrics }[tab] ?? loadObjects;
  const loaded = await load().catch(Refusal.from);
  await unpressed('entries');
  if (asked !== loads) return;
  entries = loaded instanceof Refusal ? [] : loaded;
  show();
  if (loaded instanceof Refusal) say('browser-note', loaded.message);
}

/** @param {string} name */
function showTab(name) {
  tab = name;
  search.value = '';
  entries = [];
  show();
  reloadBrowser();
}

/** @param {import('./api.js').State} state */
export function startBrowser({ live }) {
  isLive = live;
  /** @type {HTMLElement} */ (byId('tabs').lastElementChild).hidden = !live;
  onChoice('tabs', showTab);
  search.oninput = () => {
    show();
    clearTimeout(searchTimer);
    if (tab === 'objects' && !isPredicate()) searchTimer = window.setTimeout(reloadBrowser, SEARCH_DELAY); // it may be new
  };
  search.onkeydown = ({ key }) => { if (key === 'Enter' && tab === 'objects') reloadBrowser(); };
  collection.onchange = reloadBrowser;
  onUpdate((changes) => { if ('spec' in changes || 'metrics' in changes) markEntries(); });
}

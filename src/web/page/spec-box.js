// The box in which a spec is written, with its completions and its mistake.
import { Refusal, ask, coalesce, probes } from './api.js';
import { complete } from './complete.js';
import { byId, element, say } from './dom.js';
import { LIVE_SPAN, onUpdate, update, view } from './view.js';

const CHECK_DELAY = 350;

const box = /** @type {HTMLTextAreaElement} */ (byId('spec'));
let offer = { start: 0, words: /** @type {string[]} */ ([]) };
let chosen = -1, checkTimer = 0, edits = 0;

/** @param {string} message empty for none @param {number} at a byte of the spec, or -1 */
function showMistake(message = '', at = -1) {
  const text = box.value, marks = byId('spec-marks');
  const start = at < 0 ? text.length : new TextDecoder().decode(new TextEncoder().encode(text).slice(0, at)).length;
  const word = at < 0 ? '' : text.slice(start).match(/^([\w:*?-]+|\S)/)?.[0] ?? '';
  marks.replaceChildren(text.slice(0, start), ...(at < 0 ? [] : [element('mark', {}, word || '\u00a0')]),
    `${text.slice(start + word.length)}\u200b`);
  marks.scrollTop = box.scrollTop;
  box.ariaInvalid = String(Boolean(message));
  say('mistake', offer.words.length ? '' : message);
}

function showOffer() {
  const list = byId('completions');
  list.replaceChildren(...offer.words.map((word, index) => element('li', {
    id: `completion-${index}`,
    role: 'option',
    ariaSelected: String(index === chosen),
    onpointerdown: (event) => {
      event.preventDefault();
      accept(word);
    },
  }, word)));
  list.hidden = offer.words.length === 0;
  box.ariaExpanded = String(!list.hidden);
  box.setAttribute('aria-activedescendant', chosen < 0 ? '' : `completion-${chosen}`);
}

function withdrawOffer() {
  edits++;
  offer = { start: 0, words: [] };
  chosen = -1;
  showOffer();
}

/** @param {boolean} eager */
async function makeOffer(eager) {
  const asked = ++edits, known = await probes().catch(() => new Map());
  if (asked !== edits) return;
  offer = complete(box.value, box.selectionStart, known, eager);
  chosen = -1;
  showOffer();
}

const check = coalesce(async () => {
  const text = box.value;
  const { mistake, at } = await ask('check', {}, text).catch((error) => ({ mistake: Refusal.from(error).message }));
  if (text === box.value && text !== view.spec) showMistake(mistake, at);
});

function edited() {
  withdrawOffer();
  showMistake();
  clearTimeout(checkTimer);
  checkTimer = window.setTimeout(check, CHECK_DELAY);
}

/** @param {string} word */
function accept(word) {
  box.setRangeText(word, offer.start, box.selectionStart, 'end');
  edited();
}

/** Starts again with a spec.  If it is refused, the box shows why and the old one goes on.
 * @param {string} spec */
export async function trace(spec) {
  clearTimeout(checkTimer);
  box.value = spec;
  withdrawOffer();
  showMistake();
  try {
    const { live } = await ask('spec', {}, spec);
    if (live && !view.follow) update({ from: view.to - LIVE_SPAN, follow: true });
    update({ spec, top: 0, event: null, lane: null, selection: null });
  } catch (error) {
    const { message, at } = Refusal.from(error);
    showMistake(message, at);
  }
}

/** Returns whether the key has been dealt with. @param {KeyboardEvent} event */
function press({ key, shiftKey, ctrlKey }) {
  const { words } = offer, step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (step && words.length) {
    chosen = (Math.max(chosen, Math.min(-step, 0)) + step + words.length) % words.length;
    showOffer();
  } else if (words.length && ((key === 'Tab' && !shiftKey) || (key === 'Enter' && chosen >= 0))) {
    accept(words[Math.max(chosen, 0)]);
  } else if (key === 'Enter' && !shiftKey) {
    trace(box.value);
  } else if (key === 'Escape') {
    if (!words.length) byId('canvas').focus();
    withdrawOffer();
    check();
  } else if (key === ' ' && ctrlKey) {
    makeOffer(true);
  } else {
    if (/^(Arrow|Home|End)/.test(key)) withdrawOffer();
    return false;
  }
  return true;
}

/** @param {import('./api.js').State} state */
export function startSpecBox({ live }) {
  box.placeholder = live ? 'The default stream. Try spans:cpu or sched:sched_process_exec' : 'Every event. Try comm == bash or spans:cpu';
  box.oninput = () => {
    edited();
    makeOffer(false);
  };
  box.onkeydown = (event) => { if (!event.isComposing && press(event)) event.preventDefault(); };
  box.onblur = withdrawOffer;
  box.onscroll = () => { byId('spec-marks').scrollTop = box.scrollTop; };
  byId('apply').onclick = () => trace(box.value);
  byId('apply').textContent = live ? 'Trace' : 'Apply';
  onUpdate(({ spec }) => {
    if (spec === undefined) return;
    box.value = spec;
    showMistake();
  });
}

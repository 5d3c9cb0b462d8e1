// The box in which a spec is written, with its completions and its mistake.
import { Refusal, ask, coalesce, probes } from './api.js';
import { complete } from './complete.js';
import { byId, element, say } from './dom.js';
import { LIVE_SPAN, onUpdate, update, view } from './view.js';

const CHECK_DELAY = 350, TABLE_SPAN = 30e9;

const box = /** @type {HTMLTextAreaElement} */ (byId('spec'));
let offer = { start: 0, end: 0, words: /** @type {string[]} */ ([]) };
/** @type {import('./complete.js').Words | undefined} */
let language;
let chosen = -1, checkTimer = 0, edits = 0, wasEager = false;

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
  offer = { start: 0, end: 0, words: [] };
  chosen = -1;
  showOffer();
}

/** @param {boolean} eager */
async function makeOffer(eager) {
  const asked = ++edits, known = await probes().catch(() => new Map());
  language ??= await ask('words').catch(() => undefined);
  if (asked !== edits || !language) return;
  offer = complete(box.value, box.selectionStart, known, language, eager);
  chosen = -1;
  showOffer();
}

const check = coalesce(async () => {
  const text = box.value;
  const { mistake, at } = await ask('check', {}, text).catch((error) => ({ mistake: Refusal.from(error).message }));
  if (text === box.value && text !== view.spec) showMistake(mistake, at);
});

function edited() {
  wasEager = false;
  withdrawOffer();
  showMistake();
  clearTimeout(checkTimer);
  checkTimer = window.setTimeout(check, CHECK_DELAY);
}

/** @param {string} word */
function accept(word) {
  box.setRangeText(word, offer.start, offer.end, 'end');
  edited();
}

/** Puts a spec in the box, and leaves it to the user to trace it. @param {string} spec */
export function propose(spec) {
  clearTimeout(checkTimer);
  box.value = spec;
  withdrawOffer();
  showMistake();
}

/** Starts a trace, unless that spec is being traced already.  If it is refused, the box shows why
 * and the old one goes on.
 * @param {string} spec @param {Partial<typeof view>} look how to show it */
export async function trace(spec, look = {}) {
  const isShown = spec === view.spec && view.trace === null; // a picture of it may come before the answer
  propose(spec);
  try {
    /** @type {import('./api.js').State} */
    const { live, hasTables } = await ask('spec', {}, spec);
    if (isShown) return update(look);
    if (live) update({ from: view.to - (hasTables ? TABLE_SPAN : LIVE_SPAN), follow: true, trace: null });
    update({ spec, top: 0, event: null, lane: null, selection: null, ...look, ...(hasTables && { panel: 'table' }) });
  } catch (error) {
    const { message, at } = Refusal.from(error);
    showMistake(message, at);
  }
}

/** Tab goes on to the next control only where there is nothing to complete. */
function wantsWord() {
  return box.selectionStart === box.selectionEnd && box.value !== view.spec &&
    /(\b(if|by|select|set|stack|stats|hist|sum)\s|[|&,(]|->)\s*$/.test(box.value.slice(0, box.selectionStart));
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
  } else if ((key === ' ' && ctrlKey) || (key === 'Tab' && !shiftKey && !wasEager && wantsWord())) {
    wasEager = true;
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
  byId('apply').onclick = (event) => {
    trace(box.value);
    if (event.detail) byId('canvas').focus(); // so that Space pauses, and does not press this again
  };
  byId('apply').textContent = live ? 'Trace' : 'Apply';
  onUpdate(({ spec }) => {
    if (spec === undefined) return;
    box.value = spec;
    showMistake();
  });
}

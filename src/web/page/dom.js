// Elements.  Text goes into the page only as text nodes: nothing here or elsewhere parses markup.
import { visible } from './flame.js';

/** Only a line's end is left as it is. @param {string} text */
function visibleLines(text) {
  return text.split('\n').map(visible).join('\n');
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.map((child) => (typeof child === 'string' ? visibleLines(child) : child)));
  if (properties.title) made.title = visibleLines(properties.title);
  return made;
}

/** Shows a message, or hides its place if it is empty.
 * @param {string} id @param {string} text */
export function say(id, text) {
  const place = byId(id);
  if (place.textContent !== visibleLines(text)) place.textContent = visibleLines(text);
  place.hidden = !text;
}

/** What a button of the mouse is down on, and a promise of the end of that click.
 * @type {{target: Node, over: Promise<unknown>} | undefined} */
let press;

document.addEventListener('pointerdown', ({ target }) => {
  const over = new Promise((resolve) => {
    window.onpointerup = window.onpointercancel = window.oncontextmenu = () => setTimeout(resolve);
  });
  press = { target: /** @type {Node} */ (target), over };
  over.then(() => { if (press?.over === over) press = undefined; });
}, true);

/** Waits for any click that has begun on an element's contents, as replacing them would lose it.
 * @param {string} id */
export async function unpressed(id) {
  while (press && press.target !== byId(id) && byId(id).contains(press.target)) await press.over;
}

/** @param {string} id */
function buttonsOf(id) {
  return byId(id).querySelectorAll('button');
}

/** @param {string} id @param {(value: string, button: HTMLButtonElement) => void} choose */
export function onChoice(id, choose) {
  for (const button of buttonsOf(id)) button.onclick = () => choose(button.value, button);
}

/** @param {string} id @param {string} value */
export function showChoice(id, value) {
  for (const button of buttonsOf(id)) button.ariaPressed = String(button.value === value);
}

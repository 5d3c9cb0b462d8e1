// flame.js - draws a profile as a flame graph, with the outermost calls at the top.
// It imports nothing, so that it can be put whole into a file of its own.

/**
 * @typedef {[kind: number, name: string, object: string]} Callee
 * @typedef {object} Profile
 * @property {string} title
 * @property {string} summary
 * @property {number} missed
 * @property {boolean} inNsec
 * @property {number} total
 * @property {Callee[]} functions
 * @property {number[]} nodes Parents first, three numbers each: depth, function and weight.
 * @typedef {object} Frame
 * @property {Callee} callee
 * @property {Frame | null} parent
 * @property {Frame[]} children
 * @property {number} depth
 * @property {number} start The weight to its left.
 * @property {number} total
 * @property {number} self
 * @property {number} change Of its share of the whole, against an earlier profile.
 */

const LABEL = 0, USER = 1, KERNEL = 2;
const ROW = 19, MARGIN = 10;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} properties
 * @param {...(Node | string)} children
 */
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** Escapes what would be invisible, or would reorder the text around it. @param {string} text */
export const visible = (text) => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
  (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(share && Math.abs(share) < 0.001 ? 2 : 1)}%`;

/** @param {Profile} profile */
function buildFrames(profile) {
  /** @type {(callee: Callee, parent: Frame | null, total: number) => Frame} */
  const frameOf = (callee, parent, total) => ({
    callee, parent, total, children: [], self: total, change: 0,
    depth: parent ? parent.depth + 1 : 0,
    start: parent ? parent.start + parent.total - parent.self : 0,
  });
  const path = [frameOf([LABEL, 'all', ''], null, profile.total)];
  const frames = [...path];
  for (let i = 0; i < profile.nodes.length; i += 3) {
    const depth = profile.nodes[i], parent = path[depth - 1];
    const [kind, name, object] = profile.functions[profile.nodes[i + 1]];
    path[depth] = frameOf([kind, visible(name), visible(object)], parent, profile.nodes[i + 2]);
    parent.self -= path[depth].total;
    parent.children.push(path[depth]);
    frames.push(path[depth]);
  }
  return frames;
}

/** @param {Frame[]} frames @param {Frame} earlierRoot */
function compareFrames(frames, earlierRoot) {
  /** @type {Map<Frame | null, Frame | undefined>} */
  const twins = new Map([[frames[0], earlierRoot]]);
  for (const frame of frames.slice(1)) {
    const twin = twins.get(frame.parent)?.children
      .find(({ callee }) => callee.every((part, i) => part === frame.callee[i]));
    twins.set(frame, twin);
    frame.change = frame.total / frames[0].total - (twin ? twin.total / earlierRoot.total : 0);
  }
}

/** A number from 0 to 1 that is the same for the same text. @param {string} text */
function scatter(text) {
  let hash = 2166136261;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return (hash >>> 8) / 2 ** 24;
}

/** The hue says whose code it is, and neighbours differ a little. @param {Callee} callee @param {boolean} dark */
function calleeColour([kind, name, object], dark) {
  const light = (dark ? 58 : 72) + 9 * scatter(name);
  if (kind === LABEL) return `hsl(222 14% ${dark ? 66 : 84}%)`;
  if (kind === KERNEL) return `hsl(${200 + 14 * scatter(name)} 68% ${light}%)`;
  return `hsl(${14 + 30 * scatter(object) + 6 * scatter(name)} ${dark ? 72 : 90}% ${light}%)`;
}

/** @param {number} change From -1 to 1. @param {boolean} dark */
const changeColour = (change, dark) =>
  `hsl(${change > 0 ? 4 : 212} ${85 * Math.sqrt(Math.abs(change))}% ${(dark ? 72 : 88) - 18 * Math.abs(change)}%)`;

export class FlameGraph {
  /** @type {Frame[]} */ frames = [];
  /** @type {Frame[][]} */ rows = [];
  /** @type {Set<Frame>} */ matches = new Set();
  /** @type {Frame | undefined} */ zoomed;
  /** @type {Frame | undefined} */ current;
  inNsec = false;
  mostChange = 0;

  title = element('h1', {});
  summary = element('span', { className: 'summary' });
  legend = element('span', { className: 'legend' });
  found = element('output', {});
  search = element('input', { type: 'search', placeholder: 'Search functions', ariaLabel: 'Search functions' });
  reset = element('button', { type: 'button' }, 'Zoom out');
  canvas = element('canvas', {
    tabIndex: 0, role: 'application',
    ariaLabel: 'Flame graph. The arrow keys move, Enter zooms in, and Escape zooms out.',
  });
  sheet = element('div', {}, this.canvas);
  scroller = element('div', { className: 'frames', tabIndex: -1 }, this.sheet);
  footer = element('footer', { ariaLive: 'polite' });

  /** @param {HTMLElement} container */
  constructor(container) {
    const header = element('header', {}, this.title, this.summary, this.legend, this.found, this.search, this.reset);
    container.append(element('div', { className: 'flame' }, header, this.scroller, this.footer));
    this.scroller.inert = true; // there is nothing to point at yet
    this.search.oninput = () => this.find();
    this.reset.onclick = () => this.zoom(this.frames[0]);
    this.scroller.onscroll = () => this.draw();
    this.canvas.onmousemove = (event) => this.point(this.frameAt(event));
    this.canvas.onmouseleave = () => this.point(undefined);
    this.canvas.onclick = (event) => this.zoom(this.frameAt(event) ?? this.zoomed);
    this.canvas.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    matchMedia('(prefers-color-scheme: dark)').onchange = () => this.draw();
  }

  /** @param {Profile} profile @param {Profile} [earlier] Colours each frame by its change since. */
  show(profile, earlier) {
    this.scroller.inert = false;
    this.frames = buildFrames(profile);
    if (earlier?.total) compareFrames(this.frames, buildFrames(earlier)[0]);
    this.mostChange = earlier?.total ? this.frames.reduce((most, { change }) => Math.max(most, Math.abs(change)), 1e-9) : 0;
    this.inNsec = profile.inNsec;
    this.rows = [];
    for (const frame of this.frames) (this.rows[frame.depth] ??= []).push(frame);
    this.title.textContent = visible(profile.title);
    const lost = element('span', { className: 'lost' }, `, and ${profile.missed.toLocaleString('en')} missed`);
    this.summary.replaceChildren(profile.summary, profile.missed ? lost : '');
    this.current = undefined;
    this.zoomed = this.frames[0];
    this.find();
    this.zoom(this.frames[0]);
  }

  /** @param {Frame} frame */
  isInView({ start, total }) {
    const zoomed = this.zoomed ?? this.frames[0];
    return start < zoomed.start + zoomed.total && start + total > zoomed.start;
  }

  /** @param {Frame | undefined} frame */
  zoom(frame) {
    this.zoomed = frame;
    this.reset.disabled = frame === this.frames[0];
    const depth = this.rows.findLastIndex((row) => row.some((each) => this.isInView(each)));
    this.sheet.style.height = `${(depth + 1) * ROW + 2 * MARGIN}px`;
    this.point(this.current);
  }

  find() {
    const text = this.search.value.trim().toLowerCase();
    let weight = 0, end = 0;
    this.matches = new Set(text ? this.frames.filter(({ callee }) => callee[1].toLowerCase().includes(text)) : []);
    for (const frame of this.matches) { // one inside another counts once
      if (frame.start < end) continue;
      weight += frame.total;
      end = frame.start + frame.total;
    }
    this.found.value = text && (weight ? `${percent(weight / this.frames[0].total)} match` : 'No match');
    this.draw();
  }

  /** @param {MouseEvent} event */
  frameAt({ offsetX, offsetY }) {
    const { start, total } = this.zoomed ?? this.frames[0];
    const at = start + total * offsetX / this.canvas.clientWidth;
    return this.rows[Math.floor((offsetY + this.scroller.scrollTop - MARGIN) / ROW)]
      ?.find((frame) => frame.start <= at && at < frame.start + frame.total);
  }

  /** @param {number} weight */
  amount(weight) {
    if (!this.inNsec) return weight.toLocaleString('en');
    const [size, unit] = /** @type {[number, string][]} */ ([[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']])
      .find(([least]) => weight >= least) ?? [1, 'ns'];
    return `${(weight / size).toFixed(size > 1 ? 2 : 0)} ${unit}`;
  }

  /** @param {Frame | undefined} frame */
  point(frame) {
    const whole = this.frames[0].total;
    this.current = frame;
    if (frame && whole) {
      const [kind, name, object] = frame.callee;
      const change = this.mostChange ? ` · ${frame.change > 0 ? '+' : ''}${percent(frame.change)} since before` : '';
      this.footer.replaceChildren(element('b', {}, name),
        element('span', { className: 'object' }, object || (kind === KERNEL ? 'kernel' : '')),
        `${percent(frame.total / whole)} (${this.amount(frame.total)}) · itself ${percent(frame.self / whole)}${change}`);
    } else {
      this.footer.replaceChildren(element('span', { className: 'object' },
        whole ? 'Width is cost, and each call stands below its caller. Click a frame to zoom in.' : 'There are no stacks.'));
    }
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const frame = this.current ?? this.zoomed ?? this.frames[0];
    const row = this.rows[frame.depth].filter((each) => this.isInView(each));
    /** @type {Record<string, Frame | null | undefined>} */
    const targets = {
      ArrowUp: frame.parent,
      ArrowDown: frame.children.filter((each) => this.isInView(each)).sort((a, b) => b.total - a.total)[0],
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
    };
    if (event.key === 'Enter') this.zoom(frame);
    else if (event.key === 'Escape') this.zoom(this.frames[0]);
    else if (event.key === '/') this.search.focus();
    else if (event.key in targets) this.reveal(targets[event.key] ?? frame);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /** @param {Frame} frame */
  reveal(frame) {
    const top = frame.depth * ROW, { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, top + ROW + 2 * MARGIN - clientHeight), top);
    this.point(frame);
  }

  /** @param {Frame} frame @param {boolean} dark */
  colour(frame, dark) {
    if (this.matches.has(frame)) return `hsl(285 75% ${dark ? 72 : 78}%)`;
    return this.mostChange ? changeColour(frame.change / this.mostChange, dark) : calleeColour(frame.callee, dark);
  }

  /** @param {boolean} dark */
  drawLegend(dark) {
    const keys = this.mostChange
      ? [['grew', changeColour(0.8, dark)], ['shrank', changeColour(-0.8, dark)]]
      : [['program', calleeColour([USER, '', ''], dark)], ['kernel', calleeColour([KERNEL, '', ''], dark)]];
    this.legend.replaceChildren(...keys.map(([name, colour]) => {
      const swatch = element('i', {});
      swatch.style.background = colour;
      return element('span', {}, swatch, name);
    }));
  }

  draw() {
    const pen = this.canvas.getContext('2d'), { zoomed } = this;
    const width = this.sheet.clientWidth, height = Math.min(this.scroller.clientHeight, this.sheet.clientHeight);
    if (!pen || !zoomed) return;
    const style = getComputedStyle(this.canvas), dark = style.getPropertyValue('--dark').trim() === '1';
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `12px ${style.fontFamily}`, textBaseline: 'middle', strokeStyle: style.color });
    this.drawLegend(dark);

    const scale = width / zoomed.total, top = MARGIN - this.scroller.scrollTop;
    for (const frame of this.rows.slice(Math.max(0, Math.floor(-top / ROW)), (height - top) / ROW + 1).flat()) {
      const left = Math.max(0, (frame.start - zoomed.start) * scale);
      const right = Math.min(width, (frame.start + frame.total - zoomed.start) * scale);
      if (right - left < 0.25) continue;
      pen.globalAlpha = frame.depth < zoomed.depth || (this.matches.size && !this.matches.has(frame)) ? 0.55 : 1;
      this.drawFrame(pen, frame, this.colour(frame, dark), left, top + frame.depth * ROW, right - left);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {string} colour
   * @param {number} x @param {number} y @param {number} width
   */
  drawFrame(pen, frame, colour, x, y, width) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(x, y, width > 3 ? width - 1 : width, ROW - 1, width > 8 ? 2 : 0);
    pen.fill();
    pen.globalAlpha = 1;
    if (frame === this.current) pen.stroke();
    if (width < 30) return;
    let text = frame.callee[1].slice(0, 400);
    for (let length = text.length, used; (used = pen.measureText(text).width) > width - 10 && length > 0;) {
      length = Math.min(length - 1, Math.floor(length * (width - 10) / used));
      text = `${frame.callee[1].slice(0, length)}…`;
    }
    pen.fillStyle = '#141922';
    pen.fillText(text, x + 5, y + ROW / 2);
  }
}

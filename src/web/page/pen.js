// A canvas context with the theme's colours, and the strokes that every part of the picture uses.
import { visible } from './flame.js';

export class Pen {
  /** Clears the canvas. @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    const style = getComputedStyle(canvas);
    const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });

    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    this.family = style.fontFamily;
    this.theme = Object.fromEntries(['paper', 'panel', 'stripe', 'line', 'grid', 'ink', 'soft', 'accent',
      'on-accent', 'wash', 'bad', 'bad-wash', 'on-span'].map((name) => [name, read(name)]));
    this.spans = read('spans').split(' ');
    this.states = read('states').split(' ');
    this.marks = read('marks').split(' ');
    this.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.context.textBaseline = 'middle';
    this.context.globalAlpha = 1;
    this.box(this.theme.paper, 0, 0, width, height);
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  box(colour, x, y, width, height) {
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, height);
  }

  /** Text that is too long for its room is cut.  Returns its width.
   * @param {string} text @param {number} x @param {number} y
   * @param {{colour?: string, room?: number, align?: CanvasTextAlign, size?: number, bold?: boolean}} how */
  text(text, x, y, { colour = this.theme.ink, room = Infinity, align = 'left', size = 12, bold = false } = {}) {
    const { context } = this;
    text = visible(text);
    context.font = `${bold ? '600 ' : ''}${size}px ${this.family}`;
    let { width } = context.measureText(text);
    for (let kept = Math.floor(text.length * room / width); width > room; kept--) {
      if (kept < 2) return 0;
      text = `${text.slice(0, kept)}…`;
      ({ width } = context.measureText(text));
    }
    context.fillStyle = colour;
    context.textAlign = align;
    context.fillText(text, x, y);
    return width;
  }

  /** Text on a coloured ground, centred on x.
   * @param {string} text @param {number} x @param {number} y @param {string} ground */
  badge(text, x, y, ground) {
    const how = /** @type {const} */ ({ colour: this.theme['on-accent'], align: 'center', size: 11, bold: true });
    const width = this.text(text, x, y, how) + 12;
    this.context.fillStyle = ground;
    this.context.beginPath();
    this.context.roundRect(x - width / 2, y - 9, width, 17, 4);
    this.context.fill();
    this.text(text, x, y, how);
  }

  /** @param {[number, number, number, number]} box @param {() => void} draw */
  within(box, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(...box);
    this.context.clip();
    draw();
    this.context.restore();
  }
}

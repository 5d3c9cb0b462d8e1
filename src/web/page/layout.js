// Where things are on the canvas, for drawing them and for finding what is under the pointer.
import { isOpen } from './api.js';
import { view } from './view.js';

export const GUTTER = 168;
export const AXIS = 28;
export const HOST_ROW = 20;
const LEGEND = 20;
const SPAN_ROW = 18, THIN_ROW = 7, INSTANT_ROW = 12, STATE_ROW = 14, LANE_PADDING = 4, LANE_MIN = 26;
const THICK_ROWS = 6; // of a lane; the rest are thin
const ROOMY = 1.5; // how much taller rows are if all of the lanes then fit
const CHART = 58;
const REACH = 4; // pixels by which a click may miss

/**
 * @typedef {import('./api.js').Picture} Picture
 * @typedef {{row: import('./api.js').Row, y: number, height: number}} RowBox
 * @typedef {{lane: import('./api.js').Lane, y: number, height: number, rows: RowBox[],
 *   states: {y: number, height: number}, startsHost?: boolean}} LaneBox
 * @typedef {{chart: import('./api.js').Chart, y: number, height: number}} ChartBox
 * @typedef {{key: number, y: number}} Anchor
 */

/** The most lanes that could fit. @param {number} height */
export function lanesFor(height) {
  return Math.ceil(height / LANE_MIN);
}

/** The most rows that could fit. @param {number} height */
export function rowsFor(height) {
  return Math.min(Math.ceil(height / INSTANT_ROW) + 1, 400);
}

/** An open span goes on after the others of a row, or else it encloses some, and has a row above.
 * @param {import('./api.js').Lane} lane @returns {import('./api.js').Row[]} */
function rowsOf({ rows, open }) {
  const own = [], shared = [...rows];
  for (const item of open.toReversed()) {
    const index = shared.findLastIndex(({ spans, items }) => spans && items[items.length - 1][1] <= item[0]);
    if (index < 0) own.unshift({ spans: true, items: [item] });
    else shared[index] = { spans: true, items: [...shared[index].items, item] };
  }
  return [...own, ...shared];
}

/** @param {import('./api.js').Row[]} rows */
function heightsOf(rows) {
  const above = rows.filter(({ items }) => isOpen(items[0][3])).length;
  return rows.map(({ spans }, index) => {
    if (!spans) return INSTANT_ROW;
    return (index < above ? index : index - above) < THICK_ROWS ? SPAN_ROW : THIN_ROW;
  });
}

/** @param {import('./api.js').Lane} lane @param {number} y @param {number} scale @returns {LaneBox} */
function placeLane(lane, y, scale) {
  const all = rowsOf(lane), heights = heightsOf(all).map((each) => Math.round(scale * each));
  const ofStates = lane.states ? Math.round(scale * STATE_ROW) : 0;
  const used = heights.reduce((sum, each) => sum + each, ofStates);
  const height = Math.max(used + 2 * LANE_PADDING, LANE_MIN);
  let top = y + Math.round((height - used) / 2);
  const states = { y: (top += ofStates) - ofStates, height: ofStates };
  const rows = all.map((row, index) => ({ row, y: (top += heights[index]) - heights[index], height: heights[index] }));
  return { lane, y, height, rows, states };
}

export class Layout {
  /** The picture may be of an earlier view: it is stretched until the next one comes.
   * @param {Picture} picture @param {string} by
   * @param {number} width @param {number} height @param {Anchor} [anchor] */
  constructor(picture, by, width, height, anchor) {
    this.picture = picture;
    this.by = by;
    this.width = width;
    this.height = height;
    /** Where the legend of states starts, or else the canvas ends. */
    this.foot = height - (picture.lanes.some(({ states }) => states) ? LEGEND : 0);
    this.perNsec = (width - GUTTER) / (view.to - view.from);
    this.offset = this.xOf(picture.from);
    this.perUnit = (picture.to - picture.from) * this.perNsec / picture.places;

    const ofTables = picture.charts.filter(({ ofTable }) => ofTable).length;
    const usual = Math.min(CHART, Math.floor(height / 2 / Math.max(picture.charts.length, 1)));
    const spare = picture.hasTables ? Math.floor((height - AXIS - usual * picture.charts.length) / ofTables) : usual / 2;
    this.lanesTop = AXIS;
    /** @type {ChartBox[]} */
    this.charts = picture.charts.map((chart) => {
      const box = { chart, y: this.lanesTop, height: Math.round(usual + (chart.ofTable ? spare : 0)) };
      this.lanesTop += box.height;
      return box;
    });
    let boxes = this.placeLanes(ROOMY, this.lanesTop), scale = ROOMY;
    const last = boxes.at(-1);
    if (boxes.length < picture.laneCount || (last && last.y + last.height > this.foot)) boxes = this.placeLanes(scale = 1, this.lanesTop);
    const held = boxes.find(({ lane }) => lane.key === anchor?.key);
    if (held && anchor) boxes = this.placeLanes(scale, this.lanesTop + anchor.y - held.y);
    const above = boxes.filter((box) => box.y + box.height <= this.lanesTop).length;
    /** The lanes above the first that is shown. */
    this.top = picture.top + above;
    this.lanes = boxes.slice(above).filter((box) => box.y < height);
  }

  /** @param {number} scale @param {number} y @returns {LaneBox[]} */
  placeLanes(scale, y) {
    return this.picture.lanes.map((lane, index, lanes) => {
      const startsHost = lane.host !== (lanes[index - 1]?.host ?? '');
      const box = placeLane(lane, y + (startsHost ? HOST_ROW : 0), scale);
      y = box.y + box.height;
      return { ...box, startsHost };
    });
  }

  /** How many are shown whole. */
  lanesShown() {
    return this.lanes.filter((box) => box.y + box.height <= this.foot).length;
  }

  /** @param {number} nsec */
  xOf(nsec) {
    return GUTTER + (nsec - view.from) * this.perNsec;
  }

  /** @param {number} x */
  timeAt(x) {
    return view.from + (x - GUTTER) / this.perNsec;
  }

  /** @param {number} place in the picture */
  place(place) {
    return this.offset + place * this.perUnit;
  }

  /** @param {number} x @param {number} y */
  hit(x, y) {
    const holds = (/** @type {{y: number, height: number}} */ box) => y >= box.y && y < box.y + box.height;
    const lane = y < this.lanesTop ? undefined : this.lanes.find(holds), chart = this.charts.find(holds);
    const distance = (/** @type {[number, number, ...unknown[]]} */ [left, right]) =>
      Math.max(this.place(left) - x, x - this.place(right), 0);
    let item, gap, mixture;
    if (x >= GUTTER && y >= AXIS) {
      for (const each of lane?.rows.find(holds)?.row.items ?? []) {
        if (distance(each) < (item ? distance(item) : REACH)) item = each;
      }
      if (lane && holds(lane.states)) mixture = lane.lane.states?.find((each) => distance(each) === 0);
      gap = this.picture.gaps.find((each) => distance(each) < REACH);
    }
    const onCross = chart && !chart.chart.ofTable && x < GUTTER && x > GUTTER - 24 && y > chart.y + chart.height - 24;
    return { lane: lane?.lane, chart: chart?.chart, item, gap, mixture, removed: onCross ? chart.chart.metric : undefined };
  }
}

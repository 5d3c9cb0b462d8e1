// Numbers and times, for people.

/** @param {number} value */
export function count(value) {
  return value.toLocaleString('en-US');
}

/** @param {number} value @param {string} noun */
export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** @param {number} value @param {number} base @param {string[]} units */
function scaled(value, base, units) {
  let unit = 0;
  for (; unit < units.length - 1 && Math.abs(value) >= base * 0.9995; unit++) value /= base;
  return `${Math.abs(value) < 1000 ? Number(value.toPrecision(3)) : Math.round(value)}${units[unit]}`;
}

/** @param {number} value */
export function short(value) {
  return scaled(value, 1000, ['', 'k', 'M', 'G', 'T']);
}

/** @param {number} nsec */
export function duration(nsec) {
  return scaled(nsec, 1000, [' ns', ' µs', ' ms', ' s']);
}

/** @param {number} value @param {import('./api.js').Chart} chart */
export function measure(value, { units, rate }) {
  const per = rate ? '/s' : '';
  if (units === 'sec') return rate ? `${short(100 * value)}%` : duration(value * 1e9);
  if (units === 'byte') return scaled(value, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB']) + per;
  return short(value) + (units && units !== 'count' ? ` ${units}` : '') + per;
}

/** The local time of day.
 * @param {number} origin @param {number} nsec @param {number} digits after the point */
export function clock(origin, nsec, digits) {
  const seconds = Math.floor(nsec / 1e9);
  const whole = new Date((origin + seconds) * 1000).toTimeString().slice(0, 8);
  const fraction = String(Math.floor(nsec - seconds * 1e9)).padStart(9, '0');
  return digits ? `${whole}.${fraction.slice(0, digits)}` : whole;
}

/** @param {number} origin @param {number} nsec */
export function date(origin, nsec) {
  return new Date(origin * 1000 + nsec / 1e6).toLocaleDateString('sv');
}

/** A time as an imported file has it. @param {number[]} ownOrigin @param {number} time */
export function ownTime([seconds, nsec], time) {
  const whole = Math.floor((nsec + time) / 1e9);
  return `${seconds + whole}.${String(nsec + time - whole * 1e9).padStart(9, '0')}`;
}

/** Reads a time of day or an imported file's own seconds.  Returns undefined unless that is in the range.
 * @param {string} text @param {import('./api.js').State} state @param {import('./view.js').Range} range */
export function parseTime(text, { origin, ownOrigin }, range) {
  const [, whole, fraction = ''] = text.match(/^@?(\d+|\d\d?:\d\d(?::\d\d)?)(?:[.,](\d{1,9}))?:?$/) ?? [];
  if (!whole) return undefined;
  const [hours, minutes, seconds = 0] = whole.split(':').map(Number), nsec = Number(fraction.padEnd(9, '0'));
  const onDayOf = (/** @type {number} */ time) =>
    (new Date(origin * 1000 + time / 1e6).setHours(hours, minutes, seconds, 0) / 1000 - origin) * 1e9 + nsec;
  const times = whole.includes(':') ? [range.from, range.to].map(onDayOf) : [ownOrigin ? (hours - ownOrigin[0]) * 1e9 + nsec - ownOrigin[1] : NaN];
  return times.find((time) => time > range.from - 1e9 && time < range.to);
}

/** @param {string} field */
export function isStack(field) {
  return /^(\w+_)?stack$/.test(field);
}

/** @param {string} probe @param {boolean} isSpan */
export function eventName(probe, isSpan) {
  if (/^(wait|profile):/.test(probe)) return probe; // whose last part means nothing alone
  return probe.replace(isSpan ? /^.*:(sys_enter_)?/ : /^.*:/, '');
}

/** @param {string | undefined} host empty unless there are several @param {string} text */
export function onHost(host, text) {
  return host ? `${host}: ${text}` : text;
}

/** @param {import('./api.js').Gap} gap */
export function gapName([, , missed, host]) {
  if (missed < 0) return 'not read';
  return onHost(host, missed ? `${count(missed)} missed` : 'not recorded');
}

/** @param {import('./api.js').Lane} lane @param {string} by */
export function laneName({ number, name, rows, opened }, by) {
  if (by === 'cpu') return number < 0 ? 'No CPU' : `CPU ${number}`;
  if (by !== 'name') return number === 0 ? 'idle' : name || (number < 0 ? 'No task' : 'unknown');
  return eventName(name ?? '', rows[0]?.spans || opened > 0);
}

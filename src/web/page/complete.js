// What the word at the caret of a spec could become.

const SHOWN = 10;
const COMMON_FIELDS = ['pid', 'tid', 'comm', 'cpu', 'TGID', 'UID', 'CGROUP'];

/** The fields of the probes that a clause names.
 * @param {string} clause @param {Map<string, string[]>} probes */
function fieldsIn(clause, probes) {
  const globs = (clause.match(/[\w*?-]+:[\w*?]+/g) ?? [])
    .map((glob) => new RegExp(`^${glob.replace(/\*+/g, '.*').replaceAll('?', '.')}$`));
  const own = [...probes].filter(([name]) => globs.some((glob) => glob.test(name))).flatMap(([, fields]) => fields);
  return [...own, ...(clause.includes('->') ? ['duration'] : []), ...COMMON_FIELDS];
}

/** @param {string} text @param {number} caret @param {Map<string, string[]>} probes
 * @param {boolean} eager whether to offer something before a letter has been typed
 * @returns {{start: number, words: string[]}} the words would replace from start up to the caret */
export function complete(text, caret, probes, eager) {
  const start = text.slice(0, caret).search(/[\w:-]*$/), typed = text.slice(start, caret).toLowerCase();
  const clause = text.slice(0, start).split(/[;\n]/).pop() ?? '';
  let candidates = /** @type {string[]} */ ([]);
  if (/^\s*$|->\s*$/.test(clause)) candidates = [...probes.keys(), ...(clause.trim() ? [] : COMMON_FIELDS)];
  else if (/(\b(if|by|select|parent)\s|&&|\|\||[(,!])\s*$/.test(clause) && !/^\s*set\b/.test(clause)) candidates = fieldsIn(clause, probes);
  const rank = (/** @type {string} */ word) => (word.toLowerCase().startsWith(typed) ? 0 : word.includes(`:${typed}`) ? 1 : 2);
  const words = [...new Set(candidates)].filter((word) => word.toLowerCase().includes(typed)).sort((a, b) => rank(a) - rank(b));
  const finished = words.length === 1 && words[0].toLowerCase() === typed;
  return { start, words: finished || !(typed || eager) ? [] : words.slice(0, SHOWN) };
}

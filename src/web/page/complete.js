// What the word at the caret of a spec could become.

/**
 * @typedef {{stages: string[], figures: string[], repeats: string[], fields: string[], keys: string[],
 *   functions: string[], options: string[][]}} Words the parser's own; an option has its name first
 * @typedef {Map<string, {fields: string[], spec?: string}>} Probes
 */

const SHOWN = 12;
const PERCENTILES = ['p50', 'p90', 'p99'];

/** The fields of the probes that some clauses name, and their lets.
 * @param {string} text @param {Probes} probes @returns {string[]} */
function fieldsIn(text, probes) {
  const globs = (text.match(/[\w*?-]+:[\w*?]+/g) ?? [])
    .map((glob) => new RegExp(`^${glob.replace(/\*+/g, '.*').replaceAll('?', '.')}$`));
  const named = [...probes].filter(([name]) => globs.some((glob) => glob.test(name)));
  const plain = new Map([...probes].filter(([, { spec }]) => !spec));
  return [...[...text.matchAll(/(?:\blet\s|,)\s*(\w+)\s+=\s/g)].map(([, name]) => name),
    ...named.flatMap(([, { fields, spec }]) => (spec ? [...fields, ...fieldsIn(spec, plain)] : fields)),
    ...(text.includes('->') ? ['duration'] : [])];
}

/** @param {string} before the text up to the word @param {Probes} probes @param {Words} words */
function candidatesAfter(before, probes, words) {
  const clause = before.split(/[;\n]/).pop() ?? '', stage = clause.split(/(?<!\|)\|(?!\|)/).pop() ?? '';
  const isBare = !/\w:[\w*]/.test(clause), isTable = /^\s*(count|sum|hist|stats|top)\b/.test(stage);
  const fields = () => [...fieldsIn(isBare || isTable ? before : clause, probes), ...words.fields, ...words.keys];
  if (/^\s*set\s/.test(clause)) {
    const name = clause.match(/(\w+)\s*=\s*$/)?.[1];
    return words.options.flatMap(([option, ...values]) => (name ? values.filter(() => option === name) : option));
  }
  if (!clause.trim()) return [...probes.keys(), 'set', ...words.fields];
  if (/->\s*$/.test(clause)) return [...probes.keys()];
  if (!stage.trim()) return words.stages;
  if (/^\s*stack\s+$/.test(stage)) return ['kernel', 'user', 'both'];
  if (/^\s*open\s+$/.test(stage)) return ['too'];
  if (/^\s*stats\s(?!.*\bby\b)(.*,)?\s*$/.test(stage)) return [...words.figures, ...PERCENTILES];
  if (/^\s*let\s.*[-=+*/%&<>(]\s*$/.test(stage)) return [...fields(), ...words.functions];
  if (/(\b(if|by|select|parent|hist|sum|avg|min|max|p\d+)\s|&&|\|\||[(,!$])\s*$/.test(stage)) return fields();
  if (/[=<>~&]\s*$/.test(stage)) return [];
  if (isTable) return ['by'];
  return clause.includes('->') ? ['if', 'by', 'parent', ...words.repeats] : ['if', 'in'];
}

/** @param {string} text @param {number} caret @param {Probes} probes @param {Words} words
 * @param {boolean} eager whether to offer something before a letter has been typed
 * @returns {{start: number, end: number, words: string[]}} a word would replace from start up to end */
export function complete(text, caret, probes, words, eager) {
  const start = text.slice(0, caret).search(/[\w:-]*$/), end = caret + text.slice(caret).search(/[^\w:]|$/);
  const typed = text.slice(start, caret).toLowerCase(), whole = text.slice(start, end).toLowerCase();
  const rank = (/** @type {string} */ word) => [word === whole, word.endsWith(`:${whole}`), word.startsWith(typed), word.includes(`:${typed}`), true].indexOf(true);
  const found = [...new Set(candidatesAfter(text.slice(0, start), probes, words))].filter((word) => word.toLowerCase().includes(typed))
    .sort((a, b) => rank(a.toLowerCase()) - rank(b.toLowerCase()));
  const finished = found.every((word) => word.toLowerCase() === whole);
  return { start, end, words: finished || !(typed || eager) ? [] : found.slice(0, SHOWN) };
}

// Each view of a range, against what pmktrace prints.  Argument: the archive that is shown.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { ask, cellsOf, detailsOf, drawn, goToView, searchFlame, sees, settled, shoot, shootAll, statesOf, until, viewOf, withSteps } from './driver.js';

const [archive] = process.argv.slice(2);
const numberOf = (text) => Number(text.replace(/\D/g, ''));
const { origin, first, last } = await ask('state');
const seeks = (await ask('view?by=name&top=0&rows=400&width=1')).lanes.find(({ name }) => name === 'slice:trace');
const laneOf = async (comm) => (await ask('view?by=process&top=0&rows=400&width=1')).lanes.find(({ name }) => name === comm).key;
const timeOfSeek = async (offset) => (await ask(`events?by=name&lane=${seeks.key}&offset=${offset}&limit=1`)).events[0].time;
const range = { from: await timeOfSeek(1000), to: await timeOfSeek(121000) };

/** It runs in a zone where the archive starts at about noon, as a time of day cannot reach past midnight. */
function pmktrace(command, within, ...args) {
  const west = new Date(origin * 1000).getUTCHours() - 12;
  const at = (nsec) => `@${new Date((origin - 3600 * west + Math.floor(nsec / 1e9)) * 1000).toISOString().slice(11, 19)}.${String(nsec % 1e9).padStart(9, '0')}`;
  const window = within ? ['-S', at(within.from), '-T', at(within.to - 1)] : [];
  return execFileSync('pmktrace', [command, '-a', archive, ...window, ...args],
    { encoding: 'utf8', env: { ...process.env, TZ: `NOON${west}` }, stdio: ['ignore', 'pipe', 'pipe'] });
}

const foldedOf = (within, ...args) => pmktrace('profile', within, '--format', 'folded', ...args).trim().split('\n').sort();

/** What the page is sent for a flame graph. */
async function flameOf(choice, { from, to }) {
  const { job } = await ask(`start?kind=flame&choice=${choice}&from=${from}&to=${to}`, '');
  await until('the flame graph', async () => (await ask(`ready?job=${job}`)).ready);
  return ask(`download?job=${job}`);
}

/** That as folded lines. */
function linesOf({ functions, nodes }) {
  const path = [], weights = new Map();
  for (let i = 0; i < nodes.length; i += 3) {
    path.splice(nodes[i] - 1, Infinity, functions[nodes[i + 1]][1]);
    for (const [names, sign] of [[path, 1], [path.slice(0, -1), -1]]) weights.set(names.join(';'), (weights.get(names.join(';')) ?? 0) + sign * nodes[i + 2]);
  }
  return [...weights].filter(([, weight]) => weight > 0).map((pair) => pair.join(' ')).sort();
}

const rowsOf = (spec, within = range) => pmktrace('watch', within, '--json', spec).trim().split('\n').map((line) => JSON.parse(line));
const [{ count, buckets, max }] = rowsOf(`${seeks.name} | hist duration`);

async function countsLatencyExactly(page) {
  await goToView(page, { ...range, by: 'name', lane: seeks.key, panel: 'latency' });
  assert.equal(count, 120000);
  await sees(page, '#spans', /^120,000 spans/);
  const bars = await page.evaluate(() => [...document.querySelectorAll('#histogram button:enabled')].map(({ value, textContent }) => [value, textContent]));
  assert.deepEqual(bars.map((bar) => bar.map(numberOf)).reverse(), buckets.map((bucket) => [bucket.min, bucket.count]));
  await shootAll(page, 'latency');

  const slowest = JSON.parse(await page.evaluate(async (question) => (await fetch(question)).text(),
    `api/latency?from=${range.from}&to=${range.to}&by=name&lane=${seeks.key}&columns=400`))
    .columns.findLast((column) => column.at(-2) === max.toString(2).length);
  const box = await page.locator('#heat').boundingBox(), x = box.x + box.width * (slowest[0] - range.from) / (range.to - range.from);
  await until('a click on the outlier', async () => {
    for (const nudge of [1, 4, -3]) if ((await viewOf(page)).panel === 'latency') await page.mouse.click(x + nudge, box.y + 4);
    return (await viewOf(page)).panel === 'events';
  });
  await sees(page, '#fields', 'Duration');
  assert.ok(numberOf((await detailsOf(page)).Duration.split('(')[1]) >= buckets.at(-1).min);
}

async function listsEvents(page) {
  await page.click('#unselect');
  await goToView(page, { from: range.from - 1, to: range.to, by: 'name', lane: seeks.key, panel: 'events' });
  await sees(page, '#listed', /^120,000 events/);
  await page.locator('#list:not(.stale) #rows tr').first().click();
  await sees(page, '#fields', `(${max.toLocaleString('en-US')} ns)`);
  await shootAll(page, 'events');
  await page.keyboard.press('Escape');
  await page.click('#headings [value=time]');
  await goToView(page, { ...range, by: 'name', lane: seeks.key });
  await sees(page, '#rows tr:first-child', /offset=1000\s/);
  await page.press('#list', 'End');
  await sees(page, '#rows tr:last-child', /offset=120999\s/);
  await page.fill('#find', 'EMIT offset=2345');
  await sees(page, '#listed', /^11 events/);
  await page.fill('#find', '');
  await sees(page, '#listed', /^120,000 events/);
}

async function tabulates(page) {
  const stages = 'stats count, sum duration, p99 duration by comm';
  await page.click('#views [value=table]');
  await page.fill('#stages', stages);
  await page.press('#stages', 'Enter');
  await sees(page, '#tables th', 'p99_duration');
  const printed = pmktrace('watch', range, `${seeks.name} | ${stages}`).split('\n').find((line) => line.includes('emit'));
  assert.deepEqual((await cellsOf(page, '#tables tbody tr'))[0].slice(0, 4).map((cell) => cell.replace(',', '')).sort(), printed.trim().split(/\s+/).sort());

  await goToView(page, { from: first, to: last, by: 'process', panel: 'table' });
  await page.fill('#stages', 'count by comm');
  await page.press('#stages', 'Enter');
  await sees(page, '#tables tbody', 'md5sum');
  await page.locator('#tables th button', { hasText: 'comm' }).click();
  const names = (await cellsOf(page, '#tables tbody tr')).map(([name]) => name);
  assert.deepEqual(names, [...names].sort());
  await page.fill('#stages', 'profile:499hz | count by comm | every 50ms');
  await page.press('#stages', 'Enter');
  await sees(page, '#summary li', /^Chart of count: \d\d+ points/);
  await shoot(page, 'table');
  await page.fill('#stages', 'count by cmom');
  await page.press('#stages', 'Enter');
  await sees(page, '#table-note', /did you mean "?comm/);
}

async function showsWhatRanUnderASpike(page) {
  const [chart] = (await drawn(page)).charts;
  await page.mouse.move(chart.x + 0.02 * chart.width, chart.y + 20);
  await page.mouse.down();
  await page.mouse.move(chart.x + chart.width - 2, chart.y + 20);
  await page.mouse.up();
  const { selection } = await viewOf(page), folded = foldedOf(selection, 'profile:499hz');
  const samples = folded.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  assert.deepEqual(linesOf(await flameOf('samples', selection)), folded);
  await sees(page, '#flame-graph .summary', new RegExp(`^${samples} samples`));
  await shootAll(page, 'flame');
  await page.click('#baseline');
  const { events: [{ time }] } = await ask(`events?by=process&lane=${await laneOf('md5sum')}&limit=1&offset=20`);
  await goToView(page, { from: time, to: last, panel: 'flame' });
  await sees(page, '#flame-graph .legend', 'grew');
  await sees(page, '#flame-note', 'Against the');
  await shoot(page, 'difference');
  await page.click('#baseline');
}

async function weighsTasks(page) {
  await goToView(page, { ...range, panel: 'flame' });
  await page.click('#stacks [value=tasks]');
  assert.equal(await searchFlame(page, 'emit'), 100);
  assert.equal((await flameOf('tasks', range)).total, rowsOf(`${seeks.name} | sum duration`)[0].sum);
}

async function showsWhereTimeOffTheCpuWent(page) {
  const folded = foldedOf({ from: first, to: last }, 'spans:offcpu');
  await goToView(page, { from: first, to: last, panel: 'flame' });
  await page.click('#stacks [value=spans]');
  await settled(page);
  const sum = (lines) => lines.reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);
  const lines = linesOf(await flameOf('spans', { from: first, to: last }));
  assert.deepEqual(lines, folded);
  const share = 100 * sum(lines.filter((line) => line.includes('nanosleep'))) / sum(lines);
  assert.equal(await searchFlame(page, 'nanosleep'), Number(share.toFixed(share < 0.1 ? 2 : 1)));
  await shoot(page, 'off-cpu');
}

async function showsThreadStates(page) {
  const stages = 'stats sum ran_ns, sum runnable_ns, sum throttled_ns, sum blocked_ns';
  const cat = await laneOf('cat'), row = rowsOf(`wait:end if tid == ${cat} | ${stages}`, null).find(({ key }) => key);
  await goToView(page, { from: first - 1, to: last, by: 'thread', panel: 'events' });
  assert.deepEqual(await statesOf(page, 'cat'), [row.sum_ran_ns, row.sum_runnable_ns, row.sum_throttled_ns, row.sum_blocked_ns]);
  await shootAll(page, 'states');
}

async function explainsASpan(page) {
  await goToView(page, { from: first, to: last, by: 'process', panel: 'events' });
  await page.fill('#find', 'sys_enter_read');
  await page.click('#headings [value=duration]');
  await page.locator('#list:not(.stale) #rows tr:first-child', { hasText: /\d m?sread/ }).click();
  await page.click('#explain');
  await sees(page, '#explanation', /md5sum/);
  assert.match(await page.getAttribute('#path', 'aria-label'), /md5sum wakes cat/);
  await shootAll(page, 'why');
}

await withSteps(countsLatencyExactly, listsEvents, tabulates, showsWhatRanUnderASpike, weighsTasks,
  showsWhereTimeOffTheCpuWent, showsThreadStates, explainsASpan);

// A live session, as a user goes through it.  Arguments: the workload, which is named <script>;
// the process id of an idle task named webidle; those of pmcd and its agent.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { ask, cellsOf, coloursIn, detailsOf, drawn, goToAddress, goToView, isVivid, searchFlame, sees, shoot, statesOf, typeSpec, until, url, viewOf, withSteps } from './driver.js';

const [workload, idle, pmcd, agent] = process.argv.slice(2);
// Nothing else on the machine uses this number, as a descriptor or as a size to read, or these names.
const FD = 100000 + 16 * process.pid;
const [SLEEPER, PIPER, READER, WRITER] = ['sleeper', 'piper', 'reader', 'writer'].map((name) => name + process.pid);
const run = (...args) => execFileSync(workload, ['-f', FD, ...args].map(String));
const procOf = ({ pid }, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
const isIn = (state, task) => procOf(task, 'stat').includes(`) ${state} `);
const { origin } = await ask('state');
/** A time that is no earlier than the present. */
const now = () => (Date.now() + 1 - 1000 * origin) * 1e6;
const traceReaches = (time) => until('the trace to go on', async () => (await ask('state')).last > time);

/** Starts a program under a name that no other task on the machine has. */
function spawnAs(name, program, args, stdio) {
  const path = `${process.env.TMPDIR}/${name}`;
  symlinkSync(execFileSync('sh', ['-c', 'command -v "$0"', program], { encoding: 'utf8' }).trim(), path);
  return spawn(path, args, { stdio });
}

/** Starts a task that reads that many bytes, and waits until it is blocked in doing so. */
async function startReader(name, size) {
  const reader = spawnAs(name, 'dd', [`bs=${size}`, 'count=1', 'of=/dev/null']);
  const call = new RegExp(` 0x0 \\S+ 0x${size.toString(16)} `);
  await until('the read to begin', () => call.test(procOf(reader, 'syscall')) && isIn('S', reader));
  return reader;
}

async function opensOnSomethingUseful(page) {
  await page.goto(url);
  await sees(page, '#summary li', /^Lane CPU \d+: [1-9]/);
  await sees(page, '#summary li', /^Chart of kernel.all.pswitch: \d\d+ points/);
  await page.keyboard.press('Space');
  await sees(page, '#follow', 'Follow');
  const chart = (await drawn(page)).charts.find(({ metric }) => metric === 'kernel.all.pswitch');
  assert.ok((await coloursIn(page, chart)).some(isVivid), 'the metric is drawn as a line');
  assert.ok((await ask('view?by=cpu&top=0&rows=400&width=1')).lanes.every(({ opened }) => opened <= 1), 'a CPU runs one task');
  await shoot(page, 'opening');
}

async function helpsWithTheSpec(page) {
  await page.keyboard.press('/');
  await page.keyboard.press('Control+a');
  await page.keyboard.type('sys_enter_lse');
  await sees(page, '#completions li', 'syscalls:sys_enter_lseek');
  await page.keyboard.press('Tab');
  await page.keyboard.type(' if whe');
  await sees(page, '#completions li', 'whence');
  await shoot(page, 'completion');
  await page.keyboard.press('Tab');
  assert.equal(await page.inputValue('#spec'), 'syscalls:sys_enter_lseek if whence');
  await page.keyboard.type(' == 0 && comm != "é" && ofset > 1');
  await sees(page, '#mistake', /did you mean "?offset/);
  assert.equal(await page.textContent('#spec-marks mark'), 'ofset');
  await shoot(page, 'mistake');
}

async function completes(page, text, caret, first) {
  await page.fill('#spec', text);
  await page.evaluate((at) => document.querySelector('#spec').setSelectionRange(at, at), caret);
  await page.keyboard.press(/\s$/.test(text) ? 'Tab' : 'Control+Space');
  await sees(page, '#completions li:first-child', first);
  await page.keyboard.press('Tab');
  return page.inputValue('#spec');
}

async function completesTheWholeLanguage(page) {
  const open = 'syscalls:sys_enter_openat';
  assert.equal(await completes(page, 'sched:sched_swich if x', 15, /:sched_switch$/), 'sched:sched_switch if x');
  assert.equal(await completes(page, `${open} if filename`, 99, /^filename$/), `${open} if filename`);
  assert.equal(await completes(page, `${open} if `, 99, /^dfd$/), `${open} if dfd`);
  for (const [start, word] of [['spans:cpu | ev', 'every'], ['spans:cpu | stats count, av', 'avg'], ['spans:block | count by nr_s', 'nr_sector'],
    [`${open} | let d = dirn`, 'dirname'], ['spans:cpu; set source=tr', 'tracefs']]) {
    assert.equal(await completes(page, start, 99, word), start.replace(/\w+$/, word));
  }
}

async function showsASpanInFull(page) {
  await typeSpec(page, `syscalls:sys_enter_lseek if fd == ${FD} -> syscalls:sys_exit_lseek by common_pid`);
  run('-n', 5, '-r', 100);
  await sees(page, '#status', '· 5 events');
  await page.click('#fit');
  await sees(page, '#listed', /^5 events/);
  await page.click('#lanes [value=process]');
  await sees(page, '#summary li', 'Lane <script>: 5 events');

  const before = await viewOf(page);
  await page.locator('#rows tr').nth(3).click();
  await sees(page, '#fields', 'offset');
  const { event } = await viewOf(page);
  const findSpan = async () => (await drawn(page)).items.find(({ id }) => id === event);
  await page.keyboard.press('f');
  await page.keyboard.press('Escape');
  await page.locator('#details').waitFor({ state: 'hidden' });
  let span = await findSpan();
  await page.mouse.move(span.x, span.y);
  const framed = await viewOf(page);
  await page.mouse.wheel(0, -100);
  await until('the wheel to zoom', async () => (await viewOf(page)).from > framed.from);
  assert.ok(framed.to - framed.from < before.to - before.from);
  span = await findSpan();
  assert.equal(span.label, 'lseek');
  assert.ok((await coloursIn(page, span)).every(isVivid));
  await page.mouse.click(span.x, span.y);
  await sees(page, '#fields', 'offset');
  const { Probe, Task, Duration, fd, offset, whence, ret } = await detailsOf(page);
  assert.deepEqual({ Probe, Task, fd, offset, whence },
    { Probe: 'syscalls:sys_enter_lseek', Task: '<script>', fd: `${FD}`, offset: '3', whence: 'SEEK_SET' });
  assert.match(ret, /^-9|EBADF/);
  assert.match(Duration, /\([\d,]+ ns\)/);
  assert.match(await page.textContent('#rows'), /<script>/);
  assert.equal(await page.locator('script').count(), 1);
  await shoot(page, 'span');
}

async function removesAChart(page) {
  const [{ x, y, height, metric }] = (await drawn(page)).charts;
  await page.mouse.click(x - 14, y + height - 12);
  await page.locator('#summary li', { hasText: metric }).waitFor({ state: 'detached' });
}

async function keepsTheViewInTheUrl(page) {
  const before = await viewOf(page);
  await page.waitForURL(new RegExp(`from=${before.from}&.*event=${before.event}&.*metrics=${before.metrics}$`));
  await page.reload();
  await sees(page, '#fields', 'offset');
  assert.deepEqual(await viewOf(page), before);
}

async function keepsWhatWasCaptured(page) {
  const { spec } = await viewOf(page), address = page.url();
  await page.press('#spec', 'Enter');
  await page.click('#apply');
  await page.keyboard.press('Space');
  await sees(page, '#follow', 'Pause');
  await goToAddress(page, `${url}#spec=sched:sched_switch`);
  await sees(page, '#trouble', 'not being traced');
  assert.equal(await page.inputValue('#spec'), 'sched:sched_switch');
  assert.equal((await ask('state')).spec, spec);
  await sees(page, '#status', '· 5 events');

  await typeSpec(page, `syscalls:sys_enter_lseek if fd == ${FD + 1}`);
  await sees(page, '#status', '· 0 events');
  await page.selectOption('#traces', { index: 1 });
  await sees(page, '#status', 'an earlier trace · 5 events');
  await page.click('#follow');
  await sees(page, '#status', '· 0 events');
  await goToAddress(page, address);
  await sees(page, '#status', 'an earlier trace · 5 events');
  await sees(page, '#fields', 'offset');
}

async function showsTables(page) {
  await typeSpec(page, `syscalls:sys_enter_lseek if fd == ${FD} | count by comm`);
  run('-n', 1234);
  await until('the row', async () => String(await cellsOf(page, '#tables tbody tr')) === '<script>,1,234,');
  await typeSpec(page, `syscalls:sys_enter_lseek if fd == ${FD} | count by comm | every 200ms`);
  run('-n', 600, '-r', 1000);
  await sees(page, '#summary li', /^Chart of count: ([6-9]|\d\d+) points/);
  await until('the periods to add up', () => page.evaluate(async () => {
    const { tables } = await (await fetch('api/tables')).json();
    return tables.flatMap(({ rows }) => rows).reduce((sum, { figures }) => sum + figures[0][0], 0) === 600;
  }));
  await shoot(page, 'live-table');
}

async function offersQuestionsThatWork(page) {
  const questions = await page.evaluate(async () => (await import('./questions.js')).QUESTIONS);
  for (const { spec } of questions) {
    assert.deepEqual(await ask('check', spec), {}, spec);
  }
  await page.getByText('Which code uses the CPU?').click();
  await until('a flame graph of the workload', async () => {
    run('-n', 300000);
    await page.fill('#flame-graph input', 'lseek');
    return /% match/.test(await page.textContent('#flame-graph output'));
  });
  await shoot(page, 'live-flame');
}

async function showsWhereTimeOffTheCpuWent(page) {
  await typeSpec(page, `spans:offcpu if comm in (${SLEEPER}, ${PIPER}) | stack both`);
  const from = (await ask('state')).first;
  await once(spawnAs(SLEEPER, 'sleep', ['0.1']), 'exit');
  const middle = now();
  await traceReaches(middle);
  const reader = await startReader(PIPER, FD + 1);
  await traceReaches(now() + 5e7); // a shorter wait might have no stack
  reader.stdin.end('x');
  await once(reader, 'exit');
  const to = now();
  await traceReaches(to);
  await goToView(page, { from, to: middle, panel: 'flame' });
  await page.click('#stacks [value=spans]');
  await searchFlame(page, 'nanosleep');
  assert.equal(await searchFlame(page, SLEEPER), 100);
  await shoot(page, 'live-off-cpu');

  await page.click('#baseline');
  await goToView(page, { from: middle, to, by: 'process', lane: reader.pid, panel: 'flame' });
  await sees(page, '#flame-graph .legend', 'grew');
  await page.press('#flame-graph canvas', 'ArrowDown');
  await sees(page, '#flame-graph footer', new RegExp(`^${PIPER}.*\\+100\\.0% since before`));
  await shoot(page, 'live-difference');
}

async function showsLatency(page) {
  await typeSpec(page, `syscalls:sys_enter_lseek if fd == ${FD} -> syscalls:sys_exit_lseek by common_pid`);
  const from = (await ask('state')).first;
  run('-n', 500, '-r', 5000);
  const to = now();
  await traceReaches(to);
  await goToView(page, { from, to, panel: 'latency' });
  await sees(page, '#spans', /^500 spans/);
  const { events } = await ask('events?limit=1000'), bucketOf = ({ duration }) => duration.toString(2).length;
  const buckets = [...new Set(events.map(bucketOf))].sort((a, b) => b - a);
  const bars = await page.locator('#histogram .number:not(:empty)').allTextContents();
  assert.deepEqual(bars.map(Number), buckets.map((bucket) => events.filter((event) => bucketOf(event) === bucket).length));

  const x = await page.evaluate(() => { // of a cell in the top row
    const heat = document.querySelector('#heat'), { data } = heat.getContext('2d').getImageData(0, 2, heat.width, 1);
    return Array.from({ length: heat.width }, (_, at) => data[4 * at + 2] - data[4 * at]).findIndex((blue) => blue > 25);
  });
  await page.click('#heat', { position: { x: x + 2, y: 2 } });
  await sees(page, '#fields', 'Duration');
  assert.equal(bucketOf((await ask(`event?id=${(await viewOf(page)).event}`)).event), buckets[0]);
}

async function explainsASpan(page) {
  await typeSpec(page, `syscalls:sys_enter_read if count == ${FD + 2} -> syscalls:sys_exit_read by common_pid; wait:* if comm in (${READER}, ${WRITER})`);
  const from = (await ask('state')).first, reader = await startReader(READER, FD + 2);
  await sees(page, '#status', '1 still open');
  await page.click('#lanes [value=thread]');
  await sees(page, '#summary li', new RegExp(`^Lane ${READER}: .*; 1 still open; .*blocked`));
  await traceReaches(now() + 5e8);
  await page.keyboard.press('o');
  await page.click('#explain');
  await sees(page, '#explanation', /% in read/);
  await page.keyboard.press('Escape');
  spawnAs(WRITER, 'sh', ['-c', 'sleep 0.3; echo'], ['ignore', reader.stdin, 'inherit']);
  await once(reader, 'exit');
  const to = now();
  await traceReaches(to);
  await goToView(page, { from, to, panel: 'events' });
  await page.fill('#find', 'sys_enter_read');
  await sees(page, '#listed', /^1 event/);
  await page.click('#rows tr');
  await page.click('#explain');
  await sees(page, '#explanation', new RegExp(`ended by ${WRITER}`));
  assert.match(await page.getAttribute('#path', 'aria-label'), new RegExp(`${WRITER} wakes ${READER}`));
  await shoot(page, 'live-why');
  const waits = (await ask('events?limit=1000')).events.filter(({ probe, tid }) => probe === 'wait:end' && tid === reader.pid);
  const longest = Math.max(...waits.map(({ fields }) => Number(Object.fromEntries(fields).blocked_ns)));
  assert.ok((await drawn(page)).states.some(({ lane, nsec }) => lane === reader.pid && nsec[3] === longest), `${longest} ns blocked`);
  assert.ok((await statesOf(page, READER))[0] > 0);
  await page.click('#views [value=events]');
  await page.click('#lanes [value=process]');
}

async function drawsASpanBeforeAndAfterItEnds(page) {
  await typeSpec(page, `syscalls:sys_enter_read if count == ${FD + 3} -> syscalls:sys_exit_read by common_pid`);
  const { first } = await ask('state'), reader = await startReader('dd', FD + 3), to = now() + 3e8;
  await goToView(page, { from: first, to, panel: 'events' });
  await until('the page to see its view in the past', () => page.evaluate(async (time) =>
    (await import('./timeline.js')).layout.picture.last > time, to + 1e9));
  await sees(page, '#listed', /^0 events/);
  await sees(page, '#summary li', 'Lane dd: 0 events; 1 still open');
  const [bar] = (await drawn(page)).items;
  await page.mouse.click(bar.x, bar.y);
  await sees(page, '#fields', 'Still open after');
  assert.equal((await detailsOf(page)).count, String(FD + 3));
  await shoot(page, 'open');
  reader.stdin.end('x');
  await sees(page, '#rows tr', 'dd');
  await sees(page, '#summary li', /^Lane dd: 1 event$/);
  assert.equal((await drawn(page)).items.length, 1);
}

async function showsAGap(page) {
  await typeSpec(page, `syscalls:sys_enter_lseek if fd == ${FD} | limit 100/s`);
  run('-n', 3000, '-r', 20000);
  await until('every call to be shown or counted as missed', async () => {
    const counts = (await page.textContent('#status')).replaceAll(',', '').match(/(\d+) events · (\d+) missed/);
    return counts && Number(counts[1]) + Number(counts[2]) === 3000;
  });
  await page.click('#fit');
  const [gap] = (await drawn(page)).gaps;
  assert.ok(gap.missed > 0);
  const isTinted = async ({ x, y }) => (await coloursIn(page, { x: x - 2, y, width: 5 })).some(([red, green]) => red > green + 8);
  assert.ok(await isTinted(gap), 'the gap is tinted');
  assert.ok(!await isTinted({ ...gap, x: (await page.locator('#canvas').boundingBox()).x + 171 }), 'the time before it is not');
  await shoot(page, 'gap');
}

async function browses(page) {
  await page.click('#tabs [value=probes]');
  await page.fill('#search', 'sys_enter_chroot');
  await page.click('#entries [aria-pressed]');
  await until('the probe', async () => await page.inputValue('#spec') === 'syscalls:sys_enter_chroot');
  await page.click('#tabs [value=metrics]');
  await page.fill('#search', 'kernel.all.load');
  await page.click('#entries [aria-pressed]');
  await sees(page, '#summary li', /^Chart of kernel.all.load: [1-9]/);
  await page.click('#tabs [value=probes]');
  await page.click('#tabs [value=metrics]');
  await page.fill('#search', 'load 15 minute');
  await page.click('#entries [aria-pressed]');
  await until('only that instance', () => page.evaluate(async () =>
    String((await import('./timeline.js')).layout.picture.charts.at(-1).lines.map(({ name }) => name)) === '15 minute'));
  await page.click('#tabs [value=objects]');
  await sees(page, '#entries button', /./);
  const threaded = spawn(workload, ['-f', FD + 10, '-t', 2, '-n', 50, '-w'].map(String));
  await until('its name', () => procOf(threaded, 'comm') === '<script>\n');
  await page.fill('#search', `script ${threaded.pid}`);
  await page.click('#entries [aria-pressed]');
  await until('the process', async () => (await viewOf(page)).spec.includes(threaded.pid));
  threaded.stdin.end('go');
  await until("its threads' calls", async () => {
    const { lanes } = await ask('view?by=name&top=0&rows=400&width=1');
    return lanes.find(({ name }) => name.endsWith('lseek'))?.events >= 100;
  });
  await page.fill('#search', `webidle ${idle}`);
  await page.click('#entries [aria-pressed]');
  await until('the task', async () => (await viewOf(page)).spec.includes(idle));
  await until('its events', async () => {
    process.kill(Number(idle), 'SIGUSR1');
    return (await page.textContent('#summary')).includes('Lane webidle');
  });
  await shoot(page, 'objects');
}

async function outlastsPmcd(page) {
  await typeSpec(page, `syscalls:sys_enter_lseek if fd == ${FD}`);
  run('-n', 7);
  await sees(page, '#status', '· 7 events');
  process.kill(Number(agent), 'SIGSTOP');
  await until('the agent to stop', () => isIn('T', { pid: agent }));
  const stopped = now();
  await sees(page, '#trouble', /reconnecting/);
  const { unrecorded, last } = await ask('state');
  assert.ok(unrecorded > 2e9 && last - unrecorded <= stopped, `${unrecorded} ns are marked of ${last - stopped}`);
  assert.equal(await page.locator('#status .live').count(), 0);
  process.kill(Number(agent), 'SIGCONT');
  process.kill(Number(pmcd));
  await sees(page, '#trouble', /reconnecting/);
  await sees(page, '#summary li', 'Gap: not recorded');
  await shoot(page, 'outage');
  console.log('pmcd may come back');
  await page.locator('#trouble').waitFor({ state: 'hidden' });
  run('-n', 4);
  await sees(page, '#status', '· 11 events');
  await sees(page, '#status .bad', /s not recorded/);
  await page.click('#fit');
  assert.deepEqual((await drawn(page)).gaps.map(({ missed }) => missed), [0]);

  await sees(page, '#status .live', /./);
  await page.route('**/api/**', (route) => route.abort());
  await sees(page, '#trouble', 'does not answer');
  assert.equal(await page.locator('#status .live').count(), 0);
}

await withSteps(opensOnSomethingUseful, helpsWithTheSpec, completesTheWholeLanguage, showsASpanInFull,
  removesAChart, keepsTheViewInTheUrl, keepsWhatWasCaptured, showsTables, offersQuestionsThatWork,
  showsWhereTimeOffTheCpuWent, showsLatency, explainsASpan, drawsASpanBeforeAndAfterItEnds, showsAGap, browses, outlastsPmcd);

// An imported trace, as a user goes through it.  Argument: a directory for what is downloaded.
import assert from 'node:assert/strict';
import { ask, coloursIn, detailsOf, drawn, goToView, sees, shoot, statesOf, typeSpec, until, url, viewOf, withSteps } from './driver.js';

const [directory] = process.argv.slice(2);

async function showsEverything(page) {
  await page.goto(url);
  await sees(page, '#status', '1,203 events · 42 missed');
  await sees(page, '#summary li', 'Gap: 42 missed');
  await sees(page, '#entries button', 'What runs on each CPU?');
  await page.click('#tabs [value=probes]');
  await sees(page, '#entries button', 'sched_switch');
  assert.ok(await page.isHidden('#follow'));
  await shoot(page, 'imported');
}

async function showsThreadStates(page) {
  await page.click('#lanes [value=thread]');
  await sees(page, '#summary li', /^Lane alpha: 403 events; running 80 ms, blocked or runnable 320 ms$/);
  assert.deepEqual(await statesOf(page, 'beta'), [400 * 600e3, 0, 0, 399 * 400e3]); // nothing is known after the loss
  await shoot(page, 'states-mixed');
  const [{ time: first }] = (await ask('events?limit=1')).events;
  await goToView(page, { from: first, to: first + 2e6, by: 'thread' });
  const [running, blocked] = (await drawn(page)).states.filter(({ name }) => name === 'alpha');
  assert.deepEqual([running.nsec, blocked.nsec], [[200e3, 0, 0, 0], [0, 0, 0, 800e3]]);
  assert.ok((await coloursIn(page, { ...running, y: running.y - 7 })).every(([red, green, blue]) => green > red + 40 && green > blue + 40));
  await page.mouse.move(blocked.x, blocked.y);
  await sees(page, '#tip', 'blocked or runnable 800 µs');
  await page.click('#fit');
}

async function drawsOpenSpans(page) {
  await typeSpec(page, 'sched:sched_process_exit -> sched:sched_switch by CPU nested');
  await sees(page, '#status', /· 0 events · 3 still open/);
  await sees(page, '#summary li', 'Lane alpha: 0 events; 3 still open');
  await page.focus('#canvas');
  await page.keyboard.press('o');
  await until('the oldest', async () => (await detailsOf(page))['Still open after'] === '2 ms (2,000,000 ns)');
  await page.keyboard.press('Escape');
}

async function filters(page) {
  await typeSpec(page, 'sched:sched_switch if next_pid == 101');
  await sees(page, '#listed', /^400 events/);
  assert.deepEqual((await drawn(page)).states, []); // some switches are left out
  await page.click('#lanes [value=cpu]');
  await page.getByTitle('spans:cpu').click();
  await page.click('#views [value=latency]');
  await sees(page, '#spans', '800 spans');
  assert.deepEqual(await page.locator('#histogram .number:not(:empty)').allTextContents(), ['400', '400']);
  await page.click('#views [value=events]');
}

async function zoomsByKeysAndReadsASpan(page) {
  await page.focus('#canvas');
  assert.ok((await drawn(page)).items.every(({ label }) => !label));
  for (const key of '++++++') await page.keyboard.press(key);
  const before = await viewOf(page);
  await page.keyboard.press('ArrowLeft');
  assert.ok((await viewOf(page)).from < before.from);
  const span = (await drawn(page)).items.filter(({ label }) => label === 'beta')[1];
  await page.mouse.click(span.x, span.y);
  await sees(page, '#fields', 'beta');
  const { Duration, Task, CPU, next_prio: priority } = await detailsOf(page);
  assert.deepEqual({ Duration, Task, CPU, priority }, { Duration: '600 µs (600,000 ns)', Task: 'beta', CPU: '1', priority: '110' });
  await sees(page, '#rows [aria-current=true]', 'beta');
  await page.keyboard.press('n');
  await sees(page, '#fields', 'alpha');
  await page.keyboard.press('t');
  assert.equal(await page.getAttribute('html', 'data-theme'), 'dark');
}

async function savesASelection(page) {
  const alphas = (await drawn(page)).items.filter(({ label }) => label === 'alpha');
  await page.keyboard.down('Shift');
  await page.mouse.move(alphas[1].x, alphas[1].y + 100);
  await page.mouse.down();
  await page.mouse.move(alphas[3].x, alphas[3].y + 100);
  await page.mouse.up();
  await page.keyboard.up('Shift');
  await sees(page, '#listed', '4 events, after 1 that began earlier');
  await shoot(page, 'selection');
  const downloads = [];
  page.on('download', (download) => downloads.push(download));
  await page.evaluate(() => document.querySelectorAll('#saves button').forEach((button) => button.click()));
  await until('both files', () => downloads.length === 2);
  for (const download of downloads) await download.saveAs(`${directory}/${download.suggestedFilename()}`);
}

async function saysWhenThereIsNothingToSave(page) {
  await goToView(page, { from: -9e9, to: -8e9 });
  await page.click('#saves [value=archive]');
  await sees(page, '#trouble', 'no events in this range');
}

await withSteps(showsEverything, showsThreadStates, drawsOpenSpans, filters, zoomsByKeysAndReadsASpan, savesASelection,
  saysWhenThereIsNothingToSave);

// A live session, as a user goes through it.  Arguments: the workload, which is named <script>;
// the process id of an idle task named webidle; that of pmcd.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { coloursIn, detailsOf, drawn, isVivid, sees, shoot, typeSpec, until, url, viewOf, withPage } from './driver.js';

const [workload, idle, pmcd] = process.argv.slice(2);
const FD = 6543;
const run = (...args) => execFileSync(workload, ['-f', FD, ...args].map(String));

async function opensOnSomethingUseful(page) {
  await page.goto(url);
  await sees(page, '#summary li', /^Lane CPU \d+: [1-9]/);
  await sees(page, '#summary li', /^Chart of kernel.all.pswitch: \d\d+ points/);
  await page.keyboard.press('Space');
  await sees(page, '#follow', 'Follow');
  const chart = (await drawn(page)).charts.find(({ metric }) => metric === 'kernel.all.pswitch');
  assert.ok((await coloursIn(page, chart)).some(isVivid), 'the metric is drawn as a line');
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

async function showsASpanInFull(page) {
  await typeSpec(page, `syscalls:sys_enter_lseek if fd == ${FD} -> syscalls:sys_exit_lseek by common_pid`);
  run('-n', 5, '-r', 100);
  await sees(page, '#status', '· 5 events');
  await page.click('#fit');
  await sees(page, '#spans', /^5 spans/);
  await page.click('#lanes [value=process]');
  await sees(page, '#summary li', 'Lane <script>: 5 events');

  const before = await viewOf(page);
  await page.locator('#rows tr').nth(3).click();
  await sees(page, '#fields', 'offset');
  const { event } = await viewOf(page);
  const findSpan = async () => (await drawn(page)).items.find(({ id }) => id === event);
  await page.keyboard.press('f');
  await page.keyboard.press('Escape');
  await page.locator('#keys').waitFor();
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
    { Probe: 'syscalls:sys_enter_lseek', Task: '<script>', fd: `${FD}`, offset: '3', whence: '0' });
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
  assert.ok((await coloursIn(page, gap)).every(([red, green]) => red > green + 8), 'the gap is tinted');
  await shoot(page, 'gap');
}

async function browses(page) {
  await page.fill('#search', 'sys_enter_chroot');
  await page.click('#entries [aria-pressed]');
  await until('the probe', async () => await page.inputValue('#spec') === 'syscalls:sys_enter_chroot');
  await page.click('#tabs [value=metrics]');
  await page.fill('#search', 'kernel.all.load');
  await page.click('#entries [aria-pressed]');
  await sees(page, '#summary li', /^Chart of kernel.all.load: [1-9]/);
  await page.click('#tabs [value=objects]');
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
  process.kill(Number(pmcd));
  await sees(page, '#trouble', /pmcd.*reconnecting/);
  await sees(page, '#summary li', 'Gap: not recorded');
  await shoot(page, 'outage');
  console.log('pmcd may come back');
  await page.locator('#trouble').waitFor({ state: 'hidden' });
  run('-n', 4);
  await sees(page, '#status', '· 11 events');
  await page.click('#fit');
  assert.deepEqual((await drawn(page)).gaps.map(({ missed }) => missed), [0]);
}

await withPage(async (page) => {
  for (const step of [opensOnSomethingUseful, helpsWithTheSpec, showsASpanInFull, removesAChart,
    keepsTheViewInTheUrl, showsAGap, browses, outlastsPmcd]) await step(page);
});

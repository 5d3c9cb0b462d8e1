// An imported trace with more lanes and spans than fit, which qa/e2e/web-answers describes.
import assert from 'node:assert/strict';
import { ask, cellsOf, coloursIn, detailsOf, drawn, goToView, sees, shoot, until, viewOf, withSteps } from './driver.js';

const { first, last } = await ask('state');
const itemOf = (page, id) => until('its bar', async () => (await drawn(page)).items.find((item) => item.id === id));

async function listsSpansThatHaveNoRow(page) {
  await goToView(page, { from: first + 500000, to: first + 600000 });
  await sees(page, '#listed', '0 events, after 101 that began earlier');
  await page.keyboard.press('2');
  await sees(page, '#summary li', 'Lane boss');
}

async function showsTheBusiestFirstAndTheLightPale(page) {
  await goToView(page, { from: first, to: last, by: 'process' });
  await sees(page, '#summary li:first-child', 'Lane hog');
  const hog = await coloursIn(page, (await drawn(page)).items[0]);
  await goToView(page, { from: first + 1, to: last, by: 'process', top: 102 });
  await sees(page, '#summary li:last-child', 'Lane light');
  const light = (await drawn(page)).items.at(-100), spread = ([colour]) => Math.max(...colour) - Math.min(...colour);
  assert.ok(light.busy <= 3);
  assert.ok(spread(await coloursIn(page, light)) < spread(hog) / 2);
}

async function keepsABarInPlace(page) {
  await goToView(page, { from: first, to: last, by: 'process', top: 40 });
  await sees(page, '#summary li:first-child', /Lane (?!hog)/);
  const bar = await until('the scrolled lanes', async () => (await drawn(page)).items[5]);
  await page.mouse.move(bar.x, bar.y);
  await page.mouse.wheel(0, -1200);
  await until('the zoom', async () => (await viewOf(page)).from > first);
  const after = await itemOf(page, bar.id);
  assert.ok(Math.abs(after.y - bar.y) < 8, `from ${bar.y} to ${after.y}`);
}

async function stepsThroughEvents(page) {
  await goToView(page, { from: first + 9e6, to: first + 209e6, by: 'process' });
  await page.press('#list', 'End');
  await sees(page, '#rows tr:last-child', 'blink');
  await until('the end of the list', async () => (await cellsOf(page, '#rows tr')).at(-1)[0].endsWith('.208999'));
  await page.locator('#rows tr').last().click();
  await sees(page, '#fields', 'blink');
  const { event } = await viewOf(page);
  const { events } = await ask(`events?after=${event}&offset=6&limit=1`);
  for (const key of 'pnnnnnnn') await page.keyboard.press(key);
  await until('six events on', async () => (await viewOf(page)).event === events[0].id);
  await sees(page, '#rows [aria-current=true]', /./);
  await page.keyboard.press('f');
  await itemOf(page, events[0].id);
}

async function escapesWhatWouldReorderText(page) {
  await page.keyboard.press('0');
  await page.fill('#find', '3731');
  await sees(page, '#listed', /^1 event/);
  await page.click('#rows tr');
  await until('the details', async () => (await detailsOf(page)).Task === 'a\\u{202e}b');
  assert.doesNotMatch(await page.textContent('body'), /\u202e/);
}

async function fitsHalfAScreen(page) {
  await page.setViewportSize({ width: 500, height: 500 });
  await page.locator('#browser').waitFor({ state: 'hidden' });
  const before = await viewOf(page), heightOf = async () => (await page.locator('#panels').boundingBox()).height;
  await page.press('#split-panels', 'ArrowDown');
  await page.press('#split-panels', 'ArrowDown');
  await page.press('#details .scroll', 'ArrowDown');
  await page.keyboard.press('ArrowRight');
  await until('the details to scroll', () => page.evaluate(() => document.querySelector('#details .scroll').scrollTop > 0));
  assert.deepEqual(await viewOf(page), before);
  assert.ok((await page.locator('#list').boundingBox()).width > 280);
  await shoot(page, 'narrow');
  const height = await heightOf();
  await page.press('#split-panels', 'ArrowUp');
  assert.ok(await heightOf() > height);
  await page.keyboard.press('v');
  assert.ok(await heightOf() < 40);
  await page.keyboard.press('v');
}

async function goesToATimestampOfTheFile(page) {
  await page.keyboard.press('g');
  await page.keyboard.type('7.5100\n');
  await until('that event', async () => (await detailsOf(page))['In the file'] === '7.510000000');
  await page.fill('#go', '99');
  await page.press('#go', 'Enter');
  await sees(page, '#trouble', 'no time of this trace');
}

await withSteps(listsSpansThatHaveNoRow, showsTheBusiestFirstAndTheLightPale, keepsABarInPlace,
  stepsThroughEvents, escapesWhatWouldReorderText, fitsHalfAScreen, goesToATimestampOfTheFile);

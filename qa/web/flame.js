// The flame graph in $KTRACE_URL, of a program whose task has markup for a name.
import assert from 'node:assert/strict';
import { sees, shoot, url, withPage } from './driver.js';

const [task] = process.argv.slice(2);

await withPage(async (page) => {
  await page.goto(url);
  await sees(page, '.summary', '100 samples');
  await shoot(page, 'flame');

  await page.fill('input', 'HEAVY');
  await sees(page, 'output', '70.0% match');
  await page.fill('input', 'no such function');
  await sees(page, 'output', 'No match');
  await page.fill('input', '');

  const box = await page.locator('canvas').boundingBox();
  const rowAt = (share, depth) => [box.x + share * box.width, box.y + 10 + 19 * depth + 9];
  await page.mouse.move(...rowAt(0.5, 1));
  assert.equal(await page.locator('footer b').textContent(), task);
  assert.equal(await page.locator('img').count(), 0);

  await page.focus('canvas');
  let depth = 1;
  for (; await page.locator('footer b').textContent() !== 'heavy' && depth < 20; depth++) {
    await page.keyboard.press('ArrowDown');
  }
  await sees(page, 'footer', '70.0% (70)');
  await page.keyboard.press('ArrowRight');
  await sees(page, 'footer', /^light.*30\.0% \(30\)/);

  await page.keyboard.press('Enter');
  await page.mouse.move(...rowAt(0.02, depth));
  await sees(page, 'footer b', 'light');
  await page.click('button');
  await page.mouse.move(...rowAt(0.02, depth));
  await sees(page, 'footer b', 'heavy');
});

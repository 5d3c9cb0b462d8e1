// A range whose events have been let go does not look idle.
import assert from 'node:assert/strict';
import { ask, coloursIn, drawn, goToView, sees, shoot, withPage } from './driver.js';

const { began, first } = await ask('state');

await withPage(async (page) => {
  await goToView(page, { from: began, to: first - 1 });
  await sees(page, '#summary li', 'Gap: let go');
  await sees(page, '#status', 'older ones let go');
  await drawn(page);
  const box = await page.locator('#canvas').boundingBox();
  const colours = await coloursIn(page, { x: box.x + 300, y: box.y + box.height - 60, width: 30 });
  assert.ok(colours.length > 1 && colours.every(([red]) => red < 255), 'it is striped');
  await shoot(page, 'let-go');
  await page.click('#saves [value=archive]');
  await sees(page, '#trouble', 'have been let go');
});

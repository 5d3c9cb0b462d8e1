// Two recordings together, in each of which a shell starts sleep.  Each sleep has its own parent.
import assert from 'node:assert/strict';
import { detailsOf, sees, until, url, withPage } from './driver.js';

await withPage(async (page) => {
  await page.goto(url);
  await sees(page, '#listed', /^[46] events/);
  const parents = new Set();
  for (const index of [0, 1]) {
    const row = page.locator('#rows tr').filter({ has: page.locator('td', { hasText: /^sleep \d+$/ }) }).nth(index);
    await row.click();
    const { Parent, ppid } = await until('its details', async () => {
      const details = await detailsOf(page);
      return details.Task === 'sleep' && details;
    });
    assert.match(Parent, new RegExp(`^sh ${ppid},`));
    parents.add(ppid);
    await page.click('#fields button');
    await until('the parent', async () => (await detailsOf(page))['PID / TID'] === `${ppid} / ${ppid}`);
  }
  assert.equal(parents.size, 2);
});

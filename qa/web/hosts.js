// An archive of two hosts, of which beta was lost for a time.
import assert from 'node:assert/strict';
import { detailsOf, drawn, sees, shoot, url, withPage } from './driver.js';

await withPage(async (page) => {
  await page.goto(url);
  await sees(page, '#summary li', 'Gap: beta: not recorded');
  await sees(page, '#summary li', /Lane alpha: CPU \d/);
  await page.click('#lanes [value=name]');
  await sees(page, '#summary li', 'Lane alpha: sys_enter_lseek: 5,060 events');
  await sees(page, '#summary li', 'Lane beta: sys_enter_lseek: 5,040 events');
  const last = (await drawn(page)).items.at(-1);
  await page.mouse.click(last.x, last.y);
  await sees(page, '#fields', 'Host');
  assert.equal((await detailsOf(page)).Host, 'beta');
  await sees(page, '#rows td', /^(alpha|beta)$/);
  await shoot(page, 'hosts-by-name');
  await page.click('#lanes [value=process]');
  await sees(page, '#summary li', 'Lane beta: emit');
  await drawn(page);
  await shoot(page, 'hosts-by-process');
});

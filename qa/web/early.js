// A trace that starts at the epoch is drawn like any other.
import { sees, url, withPage } from './driver.js';

await withPage(async (page) => {
  await page.goto(url);
  await sees(page, '#entries button', 'sched_switch');
});

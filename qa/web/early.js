// A trace that starts at the epoch is drawn like any other.
import { sees, url, withPage } from './driver.js';

await withPage(async (page) => {
  await page.goto(url);
  await sees(page, '#summary li', /Lane CPU 1: 1,203/);
});

// The page outlasts a restart of the system's pmcd.  Arguments: the workload, and pmcd's script.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { drawn, sees, url, withPage } from './driver.js';

const [workload, service] = process.argv.slice(2);

await withPage(async (page) => {
  await page.goto(url);
  await sees(page, '#status .live', /./);
  execFileSync(workload, ['-f', '6547', '-n', '7']);
  await sees(page, '#status', '· 7 events');
  execFileSync(service, ['stop'], { stdio: 'ignore' });
  await sees(page, '#trouble', 'reconnecting');
  execFileSync(service, ['start'], { stdio: 'ignore' });
  await sees(page, '#status .live', /./);
  execFileSync(workload, ['-f', '6547', '-n', '4']);
  await sees(page, '#status', /· 11 events · .* not recorded/);
  await page.click('#fit');
  assert.deepEqual((await drawn(page)).gaps.map(({ missed }) => missed), [0]);
});

// Prints three times in milliseconds: from opening the page to its first picture of events, the
// median from a key that zooms to its picture, and the 99th percentile between frames.
// Argument: for how many seconds to count frames.
import { drawn, sees, url, withPage } from './driver.js';

const percentile = (times, part) => Math.round(times.sort((a, b) => a - b)[Math.floor(part * times.length)] ?? 0);

async function timed(job) {
  const start = performance.now();
  await job();
  return performance.now() - start;
}

await withPage(async (page) => {
  const opening = await timed(async () => {
    await page.goto(url);
    await sees(page, '#summary li', 'Lane');
  });
  const frames = await page.evaluate(async (seconds) => {
    const times = [await new Promise(requestAnimationFrame)];
    while (times.at(-1) - times[0] < 1000 * seconds) times.push(await new Promise(requestAnimationFrame));
    return times.slice(1).map((time, index) => time - times[index]);
  }, Number(process.argv[2]));
  const zooms = [];
  for (const key of '0+++++++') {
    zooms.push(await timed(async () => {
      await page.keyboard.press(key);
      await drawn(page);
    }));
  }
  console.log(Math.round(opening), percentile(zooms, 0.5), percentile(frames, 0.99));
});

// Opens $KTRACE_URL in $KTRACE_BROWSER, which is on PATH.  Any error in the page, and any request
// that it makes to another place, fails the test.  With $KTRACE_SHOTS set, screenshots go to that directory.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chromium, firefox } from 'playwright-core';

export const url = process.env.KTRACE_URL;
const patience = 1000 * Number(process.env.KTRACE_PATIENCE);

function launch(name) {
  const executablePath = execFileSync('sh', ['-c', 'command -v "$0"', name], { encoding: 'utf8' }).trim();
  if (name !== 'chromium') return firefox.launch({ executablePath, channel: 'moz-firefox' });
  return chromium.launch({
    executablePath,
    args: ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
      '--disable-component-update', '--disable-sync', '--no-proxy-server'],
  });
}

export async function withPage(test) {
  const browser = await launch(process.env.KTRACE_BROWSER);
  const faults = [];
  const page = await browser.newPage({ viewport: { width: 1360, height: 800 } });
  page.setDefaultTimeout(patience);
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('dialog', (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on('request', (request) => [url, 'blob:'].some((start) => request.url().startsWith(start)) || faults.push(`a request for ${request.url()}`));
  try {
    await test(page);
  } catch (error) {
    await shoot(page, 'failure');
    console.error(faults, page.url(), await page.locator('#status, #trouble, #mistake, #summary li').allTextContents());
    throw error;
  } finally {
    await browser.close();
  }
  assert.deepEqual(faults, []);
}

/** Runs them all even if one fails, since a browser is slow to start. */
export function withSteps(...steps) {
  return withPage(async (page) => {
    const failed = [];
    for (const step of steps) {
      await step(page).catch(async (error) => {
        failed.push(step.name);
        console.error(step.name, error.stack, page.url(), await page.locator('#status, #trouble, #mistake, .controls .note, #why-note').allTextContents());
        await shoot(page, `failure-${step.name}`);
      });
    }
    assert.deepEqual(failed, []);
  });
}

export async function shoot(page, name) {
  if (process.env.KTRACE_SHOTS) await page.screenshot({ path: `${process.env.KTRACE_SHOTS}/${name}.png` });
}

/** The same at each of three widths, in both themes. */
export async function shootAll(page, name) {
  if (!process.env.KTRACE_SHOTS) return;
  const size = page.viewportSize();
  for (const [width, height] of [[700, 800], [1280, 720], [1920, 1080]]) {
    await page.setViewportSize({ width, height });
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme });
      await page.waitForTimeout(300);
      await shoot(page, `${name}-${width}-${colorScheme}`);
    }
  }
  await page.setViewportSize(size);
}

/** The text of each cell of each row. */
export function cellsOf(page, rows) {
  return page.evaluate((selector) => [...document.querySelectorAll(selector)]
    .map((row) => [...row.children].filter((cell) => !cell.hidden).map((cell) => cell.textContent)), rows);
}

/** The server's own answer. */
export async function ask(question, body) {
  return (await fetch(`${url}api/${question}`, body === undefined ? {} : { method: 'POST', body })).json();
}

/** Follows a link to the page.  The page may be writing its own address, which can cancel a navigation. */
export async function goToAddress(page, address) {
  if (!page.url().startsWith(url)) return page.goto(address);
  return page.evaluate((hash) => new Promise((resolve) => {
    window.addEventListener('hashchange', () => setTimeout(resolve), { once: true });
    if (location.hash === hash) resolve();
    location.hash = hash;
  }), new URL(address).hash);
}

/** Opens a view that is given as in the URL, and waits for its picture and its panel. */
export async function goToView(page, view) {
  await goToAddress(page, `${url}#${new URLSearchParams(view)}`);
  await until('the view of the URL', async () => (await viewOf(page)).from === view.from);
  await settled(page);
}

/** Waits until the picture and the panel have caught up with all that has been done. */
export function settled(page) {
  return until('the page to settle', () => page.evaluate(async () => {
    const timeline = await import('./timeline.js');
    await new Promise(requestAnimationFrame);
    const { layout, canvas } = timeline;
    return layout?.width === canvas.clientWidth && layout.height === canvas.clientHeight && !document.querySelector('[aria-busy=true]');
  }));
}

/** Waits until an element is shown with that text. */
export function sees(page, selector, text) {
  return page.locator(selector, { hasText: text }).first().waitFor();
}

/** Waits until the function gives something true, and returns that. */
export async function until(description, attempt) {
  for (const deadline = Date.now() + patience; Date.now() < deadline;) {
    const result = await attempt();
    if (result) return result;
    await new Promise((resolve) => { setTimeout(resolve, 30); });
  }
  throw new Error(`timed out waiting for ${description}`);
}

export function viewOf(page) {
  return page.evaluate(async () => (await import('./view.js')).view);
}

/** Where things have been drawn, once that is a picture of the present view. */
export async function drawn(page) {
  await settled(page);
  return until('a picture of the view', () => page.evaluate(async () => {
    const [{ layout, canvas }, { view }] = await Promise.all([import('./timeline.js'), import('./view.js')]);
    if (layout?.picture.from !== view.from || layout.picture.to !== view.to || layout.by !== view.by) return null;
    const corner = canvas.getBoundingClientRect();
    const point = ([left, right], { y, height }) =>
      ({ x: corner.x + layout.place((left + right) / 2), y: corner.y + y + height / 2 });
    return {
      items: layout.lanes.flatMap(({ rows }) => rows.flatMap((box, depth) => box.row.items.map((item) =>
        ({ ...point(item, box), depth, busy: item[5], count: item[2], id: item[3], label: item[6], span: item[7], parent: item[8] })))),
      states: layout.lanes.flatMap(({ lane, states }) => (lane.states ?? []).map((mixture) =>
        ({ ...point(mixture, states), lane: lane.number, name: lane.name, nsec: mixture.slice(3) }))),
      gaps: layout.picture.gaps.map((gap) => ({ ...point(gap, { y: layout.height - 60, height: 0 }), missed: gap[2] })),
      charts: layout.charts.map(({ chart, y, height }) => ({ ...chart, y: corner.y + y, height, x: corner.x + 170, width: corner.width - 170 })),
    };
  }));
}

/** The canvas's colours in a box of the page, as [red, green, blue]. */
export function coloursIn(page, { x, y, width = 1, height = 1 }) {
  return page.evaluate((box) => {
    const canvas = document.querySelector('#canvas'), corner = canvas.getBoundingClientRect();
    const { data } = canvas.getContext('2d').getImageData(box.x - corner.x, box.y - corner.y, box.width, box.height);
    const colours = new Set();
    for (let i = 0; i < data.length; i += 4) colours.add(String(data.subarray(i, i + 3)));
    return [...colours].map((colour) => colour.split(',').map(Number));
  }, { x, y, width, height });
}

export function isVivid(colour) {
  return Math.max(...colour) - Math.min(...colour) > 60;
}

/** Waits until nothing that is shown is of an earlier spec. */
export async function traces(page, spec) {
  await until('the spec to be taken', () => page.evaluate(async (wanted) =>
    (await import('./timeline.js')).layout?.picture.spec === wanted, spec));
  await settled(page);
}

/** A lane's time in the picture: running, runnable, throttled and blocked. */
export async function statesOf(page, name) {
  const states = (await drawn(page)).states.filter((each) => each.name === name);
  return [0, 1, 2, 3].map((state) => states.reduce((sum, { nsec }) => sum + nsec[state], 0));
}

/** The percentage of the flame graph that is in frames of that name, once there are some. */
export async function searchFlame(page, name) {
  await page.fill('#flame-graph input', name);
  await sees(page, '#flame-graph output', '% match');
  return parseFloat(await page.textContent('#flame-graph output'));
}

export async function typeSpec(page, spec) {
  await page.fill('#spec', spec);
  await page.press('#spec', 'Enter');
  await traces(page, spec);
}

export function detailsOf(page) {
  return page.evaluate(() => Object.fromEntries([...document.querySelectorAll('#fields dt')]
    .map((name) => [name.textContent, name.nextElementSibling.textContent])));
}

// Work that the server does in the background, of which only the latest of each kind is wanted.
import { Refusal, ask } from './api.js';

const FIRST_POLL = 8, LAST_POLL = 200;

export class Work {
  /** The server's id for it, or 0. */
  job = 0;
  runs = 0;

  /** @param {string} kind */
  constructor(kind) {
    this.kind = kind;
  }

  cancel() {
    if (this.job) ask('cancel', { job: this.job }, '').catch(Refusal.from);
    this.job = 0;
    return ++this.runs;
  }

  /** Returns false if a later call has taken its place.
   * @param {import('./api.js').Arguments} args @param {string} text */
  async run(args, text = '') {
    const run = this.cancel(), { job } = await ask('start', { ...args, kind: this.kind }, text);
    if (run !== this.runs) return ask('cancel', { job }, '').then(() => false);
    this.job = job;
    for (let pause = FIRST_POLL; ; pause = Math.min(1.3 * pause, LAST_POLL)) {
      await new Promise((resolve) => { setTimeout(resolve, pause); });
      const { ready, failure } = await ask('ready', { job }).catch((error) => ({ failure: Refusal.from(error).message }));
      if (run !== this.runs) return false;
      if (failure) throw new Refusal(failure);
      if (ready) return true;
    }
  }

  /** The same, and gives its JSON or undefined.
   * @param {import('./api.js').Arguments} args @param {string} text */
  async answer(args, text = '') {
    if (!await this.run(args, text)) return undefined;
    const { job, runs } = this;
    this.job = 0;
    const answer = await ask('download', { job });
    return runs === this.runs ? answer : undefined;
  }
}

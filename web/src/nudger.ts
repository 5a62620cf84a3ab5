/**
 * Firefox looks for finished work only every 100 ms, and whenever something is submitted. So this
 * submits nothing, now and then, during a wait.
 */
export class Nudger {
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly queue: GPUQueue) {}

  /** Each pause is a small part of the time so far. */
  during<T>(work: Promise<T>): Promise<T> {
    const start = performance.now();
    const nudge = (): void => {
      this.queue.submit([]);
      this.#timer = setTimeout(nudge, (performance.now() - start) / 32);
    };
    this.#timer = setTimeout(nudge, 1);
    return work.finally(() => {
      this.stop();
    });
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}

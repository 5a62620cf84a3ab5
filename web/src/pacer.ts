const BUSY_MILLISECONDS = 20;

/** Lets the event loop run now and then, so that a long job leaves the page responsive. */
export class Pacer {
  #busySince = performance.now();

  get isTired(): boolean {
    return performance.now() - this.#busySince > BUSY_MILLISECONDS;
  }

  /** Unlike a timer, a message is not held back in a hidden tab. */
  async rest(): Promise<void> {
    const { port1, port2 } = new MessageChannel();
    await new Promise((resolve) => {
      port1.onmessage = resolve;
      port2.postMessage(null);
    });
    port1.close();
    this.#busySince = performance.now();
  }
}

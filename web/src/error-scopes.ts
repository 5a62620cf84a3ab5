/** Catches the errors that WebGPU reports apart from the calls that cause them. */
import { PteronError } from "./errors.js";

/**
 * A device's error scopes are one stack, which the caller's own code may use too. So ours are
 * closed whenever JavaScript is about to yield.
 */
export class ErrorScopes {
  #areOpen = false;
  #closing: Promise<void>[] = [];
  #failure: PteronError | undefined;

  constructor(private readonly device: GPUDevice) {}

  open(): void {
    if (this.#areOpen) return;
    this.#areOpen = true;
    this.device.pushErrorScope("validation");
    this.device.pushErrorScope("out-of-memory");
  }

  close(): void {
    if (!this.#areOpen) return;
    this.#areOpen = false;
    // Some browsers reject these once the device is lost, which is reported by other means.
    const pop = () => this.device.popErrorScope().catch(() => null);
    const closed = Promise.all([pop(), pop()]).then(([memory, validation]) => {
      if (memory) {
        const fix = "close other programs, or use a smaller model or input";
        this.fail(new PteronError("memory", `GPU memory ran out; ${fix}`));
      } else if (validation) {
        this.fail(new PteronError("device", `the GPU refused a command: ${validation.message}`));
      }
    });
    this.#closing.push(closed);
  }

  /** Waits until the errors of every call so far are known. */
  async collect(): Promise<void> {
    this.close();
    await Promise.all(this.#closing.splice(0));
  }

  /** The first failure is kept, since later ones are its consequences. */
  fail(error: PteronError): void {
    this.#failure ??= error;
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  take(): PteronError | undefined {
    const failure = this.#failure;
    this.#failure = undefined;
    return failure;
  }
}

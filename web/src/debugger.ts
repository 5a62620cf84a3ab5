/** Source lines and profiles, from a module of their own that reads the program for itself. */
import binary from "./debug-binary.js";
import type { Files } from "./files.js";
import { programArguments, type ProgramFiles } from "./instance.js";
import { Scratch, type Pointer } from "./memory.js";
import { parseProfile, type Profile } from "./profile.js";
import { checked, Wasm, type Caller, type OperatorId } from "./wasm.js";
import type { DebugCalls, DispatchTime } from "./wasm-calls.js";

export class Debugger {
  readonly #wasm = new Wasm();
  #program: Pointer = 0;

  private constructor(private readonly wait: () => Promise<void>) {}

  static async open(source: ProgramFiles, files: Files, wait: () => Promise<void>) {
    const opened = new Debugger(wait);
    await opened.#wasm.start(binary, files.importsFor(opened.#wasm.memory));
    const { program } = await opened.#withScratch((scratch) =>
      opened.#call("openProgram", ...programArguments(source, scratch)),
    );
    opened.#program = program;
    if (source.hasLineage) await opened.#call("hashProgram", program);
    return opened;
  }

  /** What follows the message of an error that blames this operator. It can be empty. */
  async cite(method: string, culprit: OperatorId): Promise<string> {
    const { citation } = await this.#withScratch((scratch) =>
      this.#call("findSource", this.#program, scratch.string(method), ...culprit),
    );
    return citation;
  }

  /** `runs` can be 0, for the usual number. */
  async profile(
    { method, device, runs }: { method: string; device: string; runs: number },
    timeRun: () => Promise<DispatchTime[]>,
  ): Promise<Profile> {
    const { usualRuns } = await this.#withScratch((scratch) =>
      this.#call("beginProfile", this.#program, scratch.string(method), scratch.string(device)),
    );
    for (let run = 0; run <= (runs || usualRuns); run++) {
      await this.#call("addRun");
      for (const time of await timeRun()) await this.#addDispatch(time);
    }
    const { json, trace } = await this.#call("endProfile");
    return parseProfile(json, trace);
  }

  #addDispatch({ kernel, operators, shapes, numbers }: DispatchTime): Promise<object> {
    return this.#withScratch((scratch) => {
      const ids = scratch.copy(Int32Array.from(operators.flat()));
      const sizes = scratch.copy(Int32Array.from(shapes.flatMap((s) => [s.length, ...s])));
      const lists = [ids, operators.length, sizes, shapes.length] as const;
      return this.#call("addDispatch", scratch.string(kernel), ...lists, ...numbers);
    });
  }

  async #withScratch<T>(work: (scratch: Scratch) => Promise<T>): Promise<T> {
    const scratch = new Scratch(this.#wasm.memory);
    return work(scratch).finally(() => {
      scratch.free();
    });
  }

  readonly #call: Caller<DebugCalls> = async (name, ...args) =>
    checked(await this.#wasm.call(name, args, this.wait));
}

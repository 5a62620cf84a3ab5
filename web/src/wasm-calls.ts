/** The exports of wasm/, with the JSON that each answers. */
import type { GenerationReport, LanguageInfo } from "./generator.js";
import type { Pointer } from "./memory.js";
import type { Constant, MethodInfo } from "./model.js";
import type { RunReport } from "./session.js";
import type { ArrayDType } from "./tensors.js";

export interface LoadedModel {
  program: Pointer;
  model: Pointer;
  warning: string | null;
  methods: (MethodInfo & { constants?: [Constant, ...Constant[]] })[];
}

export interface RawOutput {
  dtype: ArrayDType;
  shape: number[];
  data: Pointer;
  size: number;
}

export interface LentText {
  text: Pointer;
  size: number;
}

interface Reported {
  report: GenerationReport;
}

export interface Calls {
  loadModel(
    paths: Pointer,
    count: number,
    halfCache: number,
    halfPrecision: number,
    trustExport: number,
  ): LoadedModel;
  certify(
    program: Pointer,
    method: Pointer,
    output: number,
    proof: number,
  ): { certificate: string };

  createSession(model: Pointer): { session: Pointer };
  resetSession(session: Pointer): object;
  seedSession(session: Pointer, seed: number): object;
  releaseSession(session: Pointer): object;
  run(
    session: Pointer,
    method: Pointer,
    certificate: Pointer,
    inputs: Pointer,
    inputBuffers: Pointer,
    inputCount: number,
    outputBuffers: Pointer,
    outputCount: number,
  ): { outputs: (RawOutput | null)[]; report: RunReport };
  profile(
    session: Pointer,
    method: Pointer,
    runs: number,
    inputs: Pointer,
    inputCount: number,
  ): { json: string; trace: string };

  usualStopTokens(): { spellings: string[] };
  createGenerator(
    model: Pointer,
    tokenizerSize: number,
    stopTokens: Pointer,
    stopTokenCount: number,
  ): Reported & { generator: Pointer; info: LanguageInfo };
  startGeneration(
    generator: Pointer,
    prompt: Pointer,
    promptLength: number,
    ...sampling: number[]
  ): Reported;
  filterText(generator: Pointer, text: Pointer, size: number): Reported & LentText;
  leftoverText(generator: Pointer): LentText;
  nextToken(generator: Pointer): Reported & { token: number | null };
  resetGenerator(generator: Pointer): Reported;
  releaseGenerator(generator: Pointer): object;
}

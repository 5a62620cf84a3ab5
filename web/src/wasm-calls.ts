/** The exports of wasm/, with the JSON that each answers. */
import type { GenerationReport, LanguageInfo } from "./generator.js";
import type { Pointer } from "./memory.js";
import type { Constant, MethodInfo } from "./model.js";
import type { RunReport } from "./session.js";
import type { ArrayDType } from "./tensors.js";
import type { Segment } from "./transcriber.js";
import type { OperatorId } from "./wasm.js";

export interface LoadedModel {
  model: Pointer;
  warning: string | null;
  methods: (MethodInfo & { inputsOnHost: boolean[]; constants?: [Constant, ...Constant[]] })[];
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

export interface DispatchTime {
  kernel: string;
  operators: OperatorId[];
  /** The result's, then those of the inputs. */
  shapes: number[][];
  numbers: number[];
}

export interface RunAnswer {
  outputs: (RawOutput | null)[];
  report: RunReport;
  times: DispatchTime[];
}

interface ProgramCalls {
  openProgram(paths: Pointer, count: number, trustExport: number): { program: Pointer };
  hashProgram(program: Pointer): object;
}

export interface DebugCalls extends ProgramCalls {
  findSource(program: Pointer, method: Pointer, ...culprit: OperatorId): { citation: string };
  beginProfile(program: Pointer, method: Pointer, device: Pointer): { usualRuns: number };
  addRun(): object;
  addDispatch(
    kernel: Pointer,
    operators: Pointer,
    operatorCount: number,
    shapes: Pointer,
    shapeCount: number,
    ...numbers: number[]
  ): object;
  endProfile(): { json: string; trace: string };
}

export interface Calls extends ProgramCalls {
  loadModel(
    program: Pointer,
    halfCache: number,
    halfPrecision: number,
    float64AsFloat32: number,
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
    isTimed: number,
    inputs: Pointer,
    inputBuffers: Pointer,
    inputCount: number,
    outputBuffers: Pointer,
    outputCount: number,
  ): RunAnswer;

  usualStopTokens(): { spellings: string[] };
  createGenerator(
    model: Pointer,
    tokenizerSize: number,
    stopTokens: Pointer,
    stopTokenCount: number,
  ): Reported & { generator: Pointer; info: LanguageInfo };
  tryTokenizer(
    generator: Pointer,
    tokenizerSize: number,
    stopTokens: Pointer,
    stopTokenCount: number,
  ): { info: LanguageInfo };
  setSource(generator: Pointer, source: Pointer): Reported;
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

  createTranscriber(model: Pointer, ...description: number[]): { transcriber: Pointer };
  startTranscription(
    transcriber: Pointer,
    samples: Pointer,
    count: number,
    language: number,
    timestamps: number,
  ): object;
  nextSegment(transcriber: Pointer): { segment?: Omit<Segment, "text">; language: number };
  releaseTranscriber(transcriber: Pointer): object;
}

export type { Chat, ChatOptions } from "./chat.js";
export { isSupported, requestDevice, type DeviceOptions } from "./device.js";
export type { DeviceTensor } from "./device-tensor.js";
export type { EmbedOptions } from "./embedder.js";
export { PteronError, type ErrorCode } from "./errors.js";
export type { Progress } from "./fetcher.js";
export type {
  GenerationReport,
  GeneratorOptions,
  LanguageInfo,
  TextGenerator,
} from "./generator.js";
export { load, type LoadOptions } from "./load.js";
export type { CertifyOptions, Constant, MethodInfo, Model, ValueInfo } from "./model.js";
export type {
  Profile,
  ProfiledDispatch,
  ProfiledOperator,
  Provenance,
  SourceLine,
  Total,
  Work,
} from "./profile.js";
export type { ChatTokenizer, Message } from "./prompter.js";
export type { SamplingOptions } from "./sampling.js";
export type { MethodOptions, ProfileOptions, RunOptions, RunReport, Session } from "./session.js";
export type { Source } from "./sources.js";
export type {
  DType,
  GpuTensor,
  Input,
  Inputs,
  Tensor,
  TensorInput,
  TypedArray,
} from "./tensors.js";
export { decodeStream, type Tokenizer } from "./text.js";
export type { Segment, TranscribeOptions, Transcript } from "./transcriber.js";

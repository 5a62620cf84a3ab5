/** The time of each dispatch. The fields are those of `pteron profile --json`, in camel case. */

export interface Work {
  seconds: number;
  /** A multiply-add counts as two. */
  flops: number;
  bytes: number;
  flopsPerSecond: number;
  bytesPerSecond: number;
}

export interface SourceLine {
  file: string;
  line: number;
  text: string;
}

/** Where some work came from. It is empty unless the model was loaded with its lineage. */
export interface Provenance {
  module: string | null;
  nodes: string[];
  sources: SourceLine[];
}

export interface ProfiledOperator extends Provenance {
  op: string;
  instruction: number;
  /** Within a delegate's blob; -1 for a kernel call. */
  nodeId: number;
}

export interface ProfiledDispatch extends Work, Provenance {
  kernel: string;
  startSeconds: number;
  /** As the kernel sees them: its own, then those of what is fused after it. */
  inputShapes: number[][];
  /** Of its result. */
  shape: number[];
  /** The totals charge the first; the others are fused into it. */
  operators: ProfiledOperator[];
}

export interface Total extends Work {
  name: string;
  source: SourceLine | null;
  dispatches: number;
}

export interface Profile extends Work {
  method: string;
  graph: string | null;
  device: string;
  dispatches: ProfiledDispatch[];
  /** The longest comes first. */
  byOperator: Total[];
  /** These two are empty without lineage. */
  byModule: Total[];
  byLine: Total[];
  /** The text of a trace for Perfetto. */
  trace: string;
}

export function parseProfile(json: string, trace: string): Profile {
  return { ...(JSON.parse(json, inCamelCase) as Omit<Profile, "trace">), trace };
}

function inCamelCase(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  const renamed = Object.entries(value).map(([key, field]: [string, unknown]) => [
    key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()),
    field,
  ]);
  return Object.fromEntries(renamed);
}

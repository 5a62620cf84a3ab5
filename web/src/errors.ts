/** In the order of `pteron_status`. */
const CODES = ["argument", "io", "format", "unsupported", "device", "memory"] as const;

/**
 * - `argument`: the caller's inputs or options are wrong, or the object is disposed.
 * - `io`: a file cannot be downloaded or read.
 * - `format`: a file is damaged, or is not what it should be.
 * - `unsupported`: a valid file asks for something that Pteron lacks.
 * - `device`: there is no WebGPU, or the GPU failed.
 * - `memory`: memory ran out.
 */
export type ErrorCode = (typeof CODES)[number];

/** Its message gives the cause and the fix. */
export class PteronError extends Error {
  override readonly name = "PteronError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function statusOf(error: PteronError): number {
  return CODES.indexOf(error.code) + 1;
}

export function errorOf(status: number, message: string): PteronError {
  return new PteronError(CODES[status - 1] ?? "device", message);
}

export function outOfMemory(): PteronError {
  return new PteronError("memory", "memory ran out; use a smaller model or input");
}

export function messageOf(cause: unknown): string {
  return cause instanceof Error ? cause.message : String(cause);
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** WebAssembly would silently wrap or round anything else. */
export function requireCount(name: string, value: number, most = 2 ** 31 - 1): number {
  if (isCount(value) && value <= most) return value;
  throw new PteronError(
    "argument",
    `${name} is ${String(value)}; pass a whole number from 0 to ${most}`,
  );
}

/** Handles the failed import of a package that only text needs. */
export function lacking(name: string): (cause: unknown) => never {
  return (cause) => {
    const fix = "install it, or with no bundler, name it in an import map";
    throw new PteronError("io", `text needs ${name} (${messageOf(cause)}); ${fix}`, { cause });
  };
}

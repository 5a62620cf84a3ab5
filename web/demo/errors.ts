/** Words failures so that they name the file at fault. */

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Puts the file's name before a message that lacks it. */
export function blame(file: Pick<File, "name">, cause: unknown): Error {
  const message = messageOf(cause);
  return new Error(message.includes(file.name) ? message : `${file.name}: ${message}`, { cause });
}

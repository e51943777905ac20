/** The C API's statuses. Later versions may add codes. */
export type ErrorCode =
  | "invalid-argument"
  | "out-of-memory"
  | "io"
  | "not-implemented"
  | "runtime"
  | "hardware"
  | "model"
  | "timeout"
  | "cancelled";

/** What every promise of this package rejects with. The message names the file and the cause. */
export class LinnetError extends Error {
  override readonly name = "LinnetError";

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function toLinnetError(error: unknown): LinnetError {
  if (error instanceof LinnetError) return error;
  const message = messageOf(error);
  const isMemory = error instanceof RangeError && /alloc|memory|array length/i.test(message);
  return isMemory
    ? new LinnetError("out-of-memory", `there is not enough memory: ${message}`)
    : new LinnetError("runtime", message);
}

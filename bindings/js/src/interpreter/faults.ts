import { LinnetError, toLinnetError } from "../errors.js";

/** The model is malformed or contradicts itself. */
export function fail(message: string): never {
  throw new LinnetError("model", message);
}

/** What `work` throws becomes "context: message". */
export function within<T>(context: string | (() => string), work: () => T): T {
  try {
    return work();
  } catch (error) {
    const { code, message } = toLinnetError(error);
    throw new LinnetError(code, `${typeof context === "string" ? context : context()}: ${message}`);
  }
}

/** A name from a file, cut to a length that suits a message. */
export function quoted(name: string): string {
  return `'${name.slice(0, 200)}'`;
}

// Answers the engine's calls to JavaScript. src/base/os/script.h is the other side.
import { type ErrorCode, messageOf, toLinnetError } from "../errors.js";

/** Objects whose methods take numbers, strings and views of the engine's memory. */
export type Services = Readonly<Record<string, object>>;

type Answer = { value: unknown } | { failure: string; code: ErrorCode };
type Methods = Record<string, (...values: unknown[]) => unknown>;

function failed(error: unknown): Answer {
  return { failure: messageOf(error), code: toLinnetError(error).code };
}

/** It neither throws nor rejects. */
export function serve(
  services: Services,
  service: string,
  method: string,
  values: unknown[],
): Answer | Promise<Answer> {
  try {
    const result = (services[service] as Methods)[method](...values);
    if (!(result instanceof Promise)) return { value: result };
    return result.then((value: unknown) => ({ value }), failed);
  } catch (error) {
    return failed(error);
  }
}

// The worker that holds one model, and serves its calls in turn.
import { LinnetError, toLinnetError } from "../errors.js";
import { openFolder } from "../files/folders.js";
import { gather } from "../files/gather.js";
import { currentPlatform } from "../platform.js";
import { watch } from "./flag.js";
import type { FromWorker, LoadRequest, LoadResult, ToWorker } from "./messages.js";
import { speak } from "./speak.js";
import { type Caller, openTier, type Tier } from "./tiers.js";

// A browser drops the messages that come before there is a listener, so nothing is awaited first.
const early: ToWorker[] = [];
const keep = (event: MessageEvent<ToWorker>): number => early.push(event.data);
globalThis.addEventListener?.("message", keep);

/** The arrays in a result, which need not be copied. */
function buffersIn(value: unknown): ArrayBuffer[] {
  if (ArrayBuffer.isView(value)) return value.buffer instanceof ArrayBuffer ? [value.buffer] : [];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(buffersIn) : [];
}

void currentPlatform().then((platform) => {
  const parent = platform.parent();
  const post = (message: FromWorker): void =>
    parent.post(message, [...new Set(buffersIn(message))]);
  const warn = (message: string): void => post({ type: "warning", message });
  let tier: Tier;
  let isVoice = false;
  let queue = Promise.resolve();
  let takePhonemes: (answers: readonly string[] | undefined) => void;

  async function load(request: LoadRequest): Promise<LoadResult> {
    const start = performance.now();
    const folder = await openFolder(
      request.source,
      { ...request, warn, report: (progress) => post({ type: "progress", progress }) },
      platform,
    );
    const files = await gather(folder, request.kind, warn);
    const read = performance.now();
    const opened = await openTier(request, files, platform, warn);
    tier = opened.tier;
    isVoice = request.kind === "voice";
    return { ...opened.result, downloadMs: read - start, compileMs: performance.now() - read };
  }

  function call({ id, fields, flag }: Extract<ToWorker, { type: "call" }>): Promise<unknown> {
    const caller: Caller = {
      isCancelled: watch(flag),
      emit: (piece) => post({ type: "piece", id, piece }),
    };
    if (caller.isCancelled()) throw new LinnetError("cancelled", "the call was cancelled");
    if (!isVoice) return tier.call(fields, caller);
    return speak(tier, fields, caller, (questions) => {
      post({ type: "phonemize", id, questions });
      return new Promise((resolve) => (takePhonemes = resolve));
    });
  }

  async function serve(message: Exclude<ToWorker, { type: "phonemes" }>): Promise<void> {
    const { id } = message;
    try {
      const result = await (message.type === "load" ? load(message.request) : call(message));
      post({ type: "done", id, result });
    } catch (error) {
      const failure = toLinnetError(error);
      post({ type: "failed", id, code: failure.code, message: failure.message });
    }
  }

  function receive(message: ToWorker): void {
    if (message.type === "phonemes") takePhonemes(message.answers);
    else queue = queue.then(() => serve(message));
  }

  globalThis.removeEventListener?.("message", keep);
  parent.listen(receive);
  early.splice(0).forEach(receive);
});

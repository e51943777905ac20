// The caller's side of a model's worker.
import { LinnetError } from "../errors.js";
import type { Progress } from "../files/download.js";
import type { Platform, WorkerHandle } from "../platform.js";
import { makeFlag } from "./flag.js";
import type { Fields, FromWorker, LoadRequest, PhonemeQuestion, ToWorker } from "./messages.js";

export interface Listeners {
  readonly signal?: AbortSignal;
  readonly onPiece?: (piece: never) => void;
  readonly phonemize?: (questions: readonly PhonemeQuestion[]) => Promise<string[]>;
}

interface Pending extends Listeners {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  readonly ended: Promise<void>;
}

export class Connection {
  private readonly worker: WorkerHandle;
  private readonly pending = new Map<number, Pending>();
  private lastId = 0;
  private closure: LinnetError | undefined;
  private readonly closer = new AbortController();
  /** Aborted, with the reason, when the worker has ended. */
  readonly closed = this.closer.signal;

  constructor(
    private readonly platform: Platform,
    private readonly onProgress: (progress: Progress) => void,
    private readonly onWarning: (message: string) => void,
  ) {
    this.worker = platform.startWorker();
    this.worker.listen((message: FromWorker) => this.receive(message));
    this.worker.onFailure((cause) =>
      this.close(new LinnetError("runtime", `the model's worker has failed: ${cause}`)),
    );
  }

  load(request: LoadRequest, signal: AbortSignal | undefined): Promise<unknown> {
    return this.send((id) => ({ type: "load", id, request }), { signal });
  }

  async call(fields: Fields, listeners: Listeners): Promise<unknown> {
    const flag = makeFlag(this.platform.whyNoThreads === undefined);
    try {
      return await this.send((id) => ({ type: "call", id, fields, flag: flag.posted }), listeners);
    } finally {
      flag.raise();
    }
  }

  close(reason: LinnetError): void {
    if (this.closure) return;
    this.closure = reason;
    for (const pending of this.pending.values()) pending.reject(reason);
    this.closer.abort(reason);
    this.worker.terminate();
  }

  private async send(message: (id: number) => ToWorker, listeners: Listeners): Promise<unknown> {
    if (this.closure) throw this.closure;
    const { signal } = listeners;
    const id = ++this.lastId;
    const cancel = (): void =>
      this.pending.get(id)?.reject(new LinnetError("cancelled", "the call was cancelled"));
    let end!: () => void;
    const ended = new Promise<void>((resolve) => (end = resolve));
    try {
      return await new Promise((resolve, reject) => {
        this.pending.set(id, { ...listeners, resolve, reject, ended });
        if (signal?.aborted) return cancel();
        signal?.addEventListener("abort", cancel);
        this.worker.setBusy(true);
        this.worker.post(message(id));
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.pending.delete(id);
      end();
      this.worker.setBusy(this.pending.size > 0);
    }
  }

  private receive(message: FromWorker): void {
    if (message.type === "warning" || message.type === "progress") return this.tell(message);
    const pending = this.pending.get(message.id);
    if (message.type === "phonemize") return void this.answer(pending, message.questions);
    if (message.type === "done") return pending?.resolve(message.result);
    if (message.type === "failed") {
      return pending?.reject(new LinnetError(message.code, message.message));
    }
    try {
      if (!pending?.signal?.aborted) pending?.onPiece?.(message.piece as never);
    } catch (error) {
      pending?.reject(error);
      this.pending.delete(message.id);
    }
  }

  private tell(message: Extract<FromWorker, { type: "warning" | "progress" }>): void {
    try {
      if (message.type === "warning") this.onWarning(message.message);
      else this.onProgress(message.progress);
    } catch (error) {
      for (const pending of this.pending.values()) pending.reject(error);
    }
  }

  // The worker waits for an answer, even if the call has failed or been cancelled.
  private async answer(pending: Pending | undefined, questions: readonly PhonemeQuestion[]) {
    const asked = pending?.phonemize?.(questions).catch((error: unknown) => pending.reject(error));
    const answers = (await Promise.race([asked, pending?.ended])) ?? undefined;
    if (!this.closure) this.worker.post({ type: "phonemes", answers } satisfies ToWorker);
  }
}

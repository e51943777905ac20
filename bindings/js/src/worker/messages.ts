// What passes between the caller and a model's worker.
import type { ErrorCode } from "../errors.js";
import type { Progress } from "../files/download.js";
import type { PostedSource } from "../files/source.js";
import type { Backend, Fallback } from "../tasks/loaded.js";
import type { PostedFlag } from "./flag.js";

export type Kind = "model" | "voice" | "language" | "classifier" | "detector";

/** bindings/js/native reads these by name. */
export type Fields = Record<string, unknown>;

export interface LoadRequest {
  readonly kind: Kind;
  readonly source: PostedSource;
  readonly backends: readonly Backend[];
  readonly allowsSoftwareGpu: boolean;
  readonly threads: number;
  readonly baseUrl: string | undefined;
  readonly hub: string;
  readonly token: string | undefined;
  readonly usesCache: boolean;
  readonly fields: Fields;
}

export interface LoadResult {
  readonly backend: Backend;
  readonly device: string;
  readonly threads: number;
  readonly fallbacks: readonly Fallback[];
  readonly downloadMs: number;
  readonly compileMs: number;
  readonly facts: unknown;
}

export type PhonemeQuestion = readonly [text: string, language: string];

export type ToWorker =
  | { type: "load"; id: number; request: LoadRequest }
  | { type: "call"; id: number; fields: Fields; flag: PostedFlag }
  | { type: "phonemes"; answers: readonly string[] | undefined };

export type FromWorker =
  | { type: "done"; id: number; result: unknown }
  | { type: "failed"; id: number; code: ErrorCode; message: string }
  | { type: "piece"; id: number; piece: unknown }
  | { type: "phonemize"; id: number; questions: readonly PhonemeQuestion[] }
  | { type: "progress"; progress: Progress }
  | { type: "warning"; message: string };

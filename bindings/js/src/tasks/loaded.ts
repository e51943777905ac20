// What every kind of model has: loading, the tier that it runs on, and its end.
import { LinnetError } from "../errors.js";
import type { Progress } from "../files/download.js";
import { type ModelSource, toPosted } from "../files/source.js";
import { currentPlatform, type Platform } from "../platform.js";
import { Connection } from "../worker/connection.js";
import type { Fields, Kind, LoadResult } from "../worker/messages.js";
import { indexOf, pick, refuse } from "./options.js";

export const BACKENDS = ["webnn", "webgpu", "wasm", "js"] as const;

export type Backend = (typeof BACKENDS)[number];

/** A tier that was passed over. */
export interface Fallback {
  readonly backend: Backend;
  readonly reason: string;
}

export interface CallOptions {
  /** Makes the promise reject at once, with the code "cancelled", and stops the work soon after. */
  readonly signal?: AbortSignal;
}

export interface LoadOptions extends CallOptions {
  /** A tier, or some to try in turn. "auto", the default, tries all but a GPU that is software. */
  readonly backend?: "auto" | Backend | readonly Backend[];
  /** For "wasm". The default is the number of cores, up to 4, or 1 if the page is not isolated. */
  readonly threads?: number;
  readonly onProgress?: (progress: Progress) => void;
  /** The default is console.warn. */
  readonly onWarning?: (message: string) => void;
  /** The default is Hugging Face's, or in Node HF_ENDPOINT. */
  readonly hub?: string;
  /** It goes to the hub alone. In Node the default is HF_TOKEN. */
  readonly token?: string;
  /** False neither reads nor writes the store of the hub's files. */
  readonly cache?: boolean;
}

export interface Opening {
  readonly connection: Connection;
  readonly result: LoadResult;
}

/** More are often slow cores, and each takes a worker. */
const USUAL_MOST_THREADS = 4;
const MAX_THREADS = 64;

function threadsOf(wanted: number | undefined, platform: Platform, warn: (text: string) => void) {
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted >= 1 && wanted <= MAX_THREADS)) {
    refuse("threads", `a whole number from 1 to ${MAX_THREADS}`);
  }
  if (platform.whyNoThreads === undefined) {
    return wanted ?? Math.min(platform.cores, USUAL_MOST_THREADS);
  }
  if (wanted !== undefined && wanted > 1)
    warn(`one thread is used, since ${platform.whyNoThreads}`);
  return 1;
}

function backendsOf(backend: NonNullable<LoadOptions["backend"]>): readonly Backend[] {
  const backends = backend === "auto" ? BACKENDS : [backend].flat();
  if (backends.length === 0) refuse("backend", "one tier or more");
  for (const name of backends) indexOf(name, BACKENDS, "backend");
  return backends;
}

function hubOf(hub: string, { baseUrl }: Platform): string {
  // A bare host's name would pass for a path on the page's own server, which would get the token.
  if (!/^(https?:\/\/|[./])/.test(hub) || !URL.canParse(hub, baseUrl)) {
    refuse("hub", `a URL that starts with https://, not '${hub}'`);
  }
  return new URL(hub, baseUrl).href.replace(/\/$/, "");
}

export async function open(
  kind: Kind,
  source: ModelSource,
  options: LoadOptions,
  fields: Fields = {},
): Promise<Opening> {
  const { backend = "auto", onProgress = () => undefined } = options;
  const warn = options.onWarning ?? ((message: string) => console.warn(`linnet: ${message}`));
  pick(options, { hub: "text", token: "text", cache: "flag" });
  const platform = await currentPlatform();
  const request = {
    kind,
    fields,
    source: toPosted(source),
    backends: backendsOf(backend),
    allowsSoftwareGpu: backend !== "auto",
    threads: threadsOf(options.threads, platform, warn),
    baseUrl: platform.baseUrl,
    hub: hubOf(options.hub ?? platform.hub ?? "https://huggingface.co", platform),
    token: options.token ?? platform.token,
    usesCache: options.cache ?? true,
  };
  const connection = new Connection(platform, onProgress, warn);
  try {
    return { connection, result: (await connection.load(request, options.signal)) as LoadResult };
  } catch (error) {
    connection.close(new LinnetError("cancelled", "the model did not load"));
    throw error;
  }
}

/** A model in a worker of its own. Calls run one at a time, in order. */
export class Loaded {
  readonly backend: Backend;
  /** What the tier runs on, such as a GPU's name. */
  readonly device: string;
  readonly threads: number;
  readonly fallbacks: readonly Fallback[];
  readonly downloadMs: number;
  readonly compileMs: number;
  protected readonly connection: Connection;

  constructor({ connection, result }: Opening) {
    this.connection = connection;
    this.backend = result.backend;
    this.device = result.device;
    this.threads = result.threads;
    this.fallbacks = result.fallbacks;
    this.downloadMs = result.downloadMs;
    this.compileMs = result.compileMs;
  }

  /** Frees all of its memory. Calls under way, and later ones, reject. */
  dispose(): void {
    this.connection.close(new LinnetError("invalid-argument", "the model has been disposed of"));
  }
}

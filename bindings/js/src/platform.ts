// What differs between a browser and Node. node.ts is the other implementation.
import { LinnetError, messageOf } from "./errors.js";

/** One end of the line between the caller and a model's worker. */
export interface Channel {
  post(message: unknown, transfer?: ArrayBuffer[]): void;
  listen(receive: (message: never) => void): void;
}

export interface WorkerHandle extends Channel {
  onFailure(report: (cause: string) => void): void;
  /** Whether it keeps Node's process alive. */
  setBusy(isBusy: boolean): void;
  terminate(): void;
}

/** Downloads, by URL. */
export interface Store {
  read(url: string): Promise<Uint8Array | undefined>;
  write(url: string, bytes: Uint8Array): Promise<void>;
}

export interface LocalPath {
  /** For a file, its folder. */
  readonly folder: string;
  readonly file: string | undefined;
  readonly paths: readonly string[];
  read(path: string): Promise<Uint8Array>;
}

export interface Platform {
  readonly cores: number;
  /** Why no threads can be started, if they cannot. */
  readonly whyNoThreads: string | undefined;
  /** What a relative URL is relative to. */
  readonly baseUrl: string | undefined;
  readonly hub: string | undefined;
  readonly token: string | undefined;
  startWorker(): WorkerHandle;
  parent(): Channel;
  compile(wasm: URL): Promise<WebAssembly.Module>;
  openStore(): Promise<Store>;
  /** Undefined if there is no such file or folder. */
  findLocal(path: string): Promise<LocalPath | undefined>;
}

function channelOf(port: Pick<Worker, "postMessage" | "addEventListener">): Channel {
  return {
    post: (message, transfer = []) => port.postMessage(message, transfer),
    listen: (receive) =>
      port.addEventListener("message", (event: MessageEvent) => receive(event.data as never)),
  };
}

function startWorker(): WorkerHandle {
  let worker: Worker;
  try {
    // Bundlers recognise just this form.
    worker = new Worker(new URL("./worker/main.js", import.meta.url), { type: "module" });
  } catch (error) {
    const mend = "serve the package from the page's own origin";
    throw new LinnetError("runtime", `cannot start a worker (${messageOf(error)}); ${mend}`);
  }
  return {
    ...channelOf(worker),
    onFailure: (report) =>
      worker.addEventListener("error", (event) => {
        event.preventDefault();
        report(event.message || "its script could not be loaded; serve the package's dist folder");
      }),
    setBusy: () => undefined,
    terminate: () => worker.terminate(),
  };
}

async function compile(wasm: URL): Promise<WebAssembly.Module> {
  const response = await fetch(wasm);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  // Only a streamed module's machine code is cached, and only this type may be streamed.
  return response.headers.get("content-type") === "application/wasm"
    ? WebAssembly.compileStreaming(response)
    : WebAssembly.compile(await response.arrayBuffer());
}

async function openStore(): Promise<Store> {
  if (!("caches" in globalThis)) throw new Error("only an HTTPS or localhost page has storage");
  const cache = await caches.open("linnet-models");
  return {
    read: async (url) => {
      const response = await cache.match(url);
      return response && new Uint8Array(await response.arrayBuffer());
    },
    write: (url, bytes) => cache.put(url, new Response(bytes as Uint8Array<ArrayBuffer>)),
  };
}

function browser(): Platform {
  return {
    cores: navigator.hardwareConcurrency || 1,
    whyNoThreads: globalThis.crossOriginIsolated
      ? undefined
      : "the page is not cross-origin isolated; serve it with COOP and COEP headers",
    baseUrl: "document" in globalThis ? document.baseURI : location.href,
    hub: undefined,
    token: undefined,
    startWorker,
    parent: () => channelOf(self as unknown as Worker),
    compile,
    openStore,
    findLocal: () => Promise.resolve(undefined),
  };
}

export async function currentPlatform(): Promise<Platform> {
  const isBrowser = "Worker" in globalThis && "location" in globalThis;
  return isBrowser ? browser() : (await import("./node.js")).node;
}

// Loads a model on the first tier that will take it.
import { Engine, whyCannotWait } from "../engine/engine.js";
import { LinnetError, toLinnetError } from "../errors.js";
import type { ModelFiles } from "../files/gather.js";
import type { Platform } from "../platform.js";
import type { Backend, Fallback } from "../tasks/loaded.js";
import { WebgpuService } from "../webgpu/service.js";
import { type ML, WebnnHost } from "../webnn/host.js";
import { WebnnService } from "../webnn/service.js";
import { interpret } from "./interpreted.js";
import type { Fields, LoadRequest, LoadResult } from "./messages.js";

export interface Caller {
  readonly isCancelled: () => boolean;
  readonly emit: (piece: unknown) => void;
}

export interface Tier {
  call(fields: Fields, caller: Caller): Promise<unknown>;
}

export interface Opened {
  readonly tier: Tier;
  readonly device: string;
  readonly threads: number;
  readonly facts: unknown;
}

interface Context {
  readonly request: LoadRequest;
  readonly files: ModelFiles;
  readonly platform: Platform;
  readonly warn: (message: string) => void;
}

async function onEngine(context: Context, device: string, threads: number, services = {}) {
  const { request, files, platform, warn } = context;
  const tier = await Engine.start({ platform, threads, services, warn });
  const facts = await tier.load(files, { ...request.fields, kind: request.kind, device });
  return { tier, threads, facts };
}

function needWaiting(): void {
  const reason = whyCannotWait();
  if (reason) throw new LinnetError("hardware", reason);
}

async function onWebgpu(context: Context): Promise<Opened> {
  const webgpu = await WebgpuService.open(context.request.allowsSoftwareGpu);
  try {
    needWaiting();
    const opened = await onEngine(context, "webgpu", 1, { webgpu });
    await webgpu.compiled();
    return { ...opened, device: webgpu.name() };
  } catch (error) {
    webgpu.close();
    throw error;
  }
}

async function onWebnn(context: Context): Promise<Opened> {
  const { kind } = context.request;
  if (kind === "voice" || kind === "language") {
    throw new LinnetError("not-implemented", "WebNN takes only graphs of fixed sizes and no state");
  }
  const host = await WebnnHost.open((globalThis.navigator as { ml?: ML } | undefined)?.ml);
  try {
    needWaiting();
    const opened = await onEngine(context, "webnn", 1, { webnn: new WebnnService(host) });
    return { ...opened, device: host.description };
  } catch (error) {
    host.close();
    throw error;
  }
}

async function onWasm(context: Context): Promise<Opened> {
  const opened = await onEngine(context, "cpu", context.request.threads);
  return { ...opened, device: opened.tier.description };
}

const OPENERS: Record<Backend, (context: Context) => Promise<Opened> | Opened> = {
  webnn: onWebnn,
  webgpu: onWebgpu,
  wasm: onWasm,
  js: ({ request, files }) => interpret(request.kind, files),
};

/** A fault in the model or the options would be the same on every tier. */
const TIERS_FAULTS = ["hardware", "out-of-memory", "not-implemented"];

export async function openTier(
  request: LoadRequest,
  files: ModelFiles,
  platform: Platform,
  warn: (message: string) => void,
): Promise<{ tier: Tier; result: Omit<LoadResult, "downloadMs" | "compileMs"> }> {
  const fallbacks: Fallback[] = [];
  const failures = new Map<Backend, LinnetError>();
  for (const backend of request.backends) {
    try {
      const { tier, ...opened } = await OPENERS[backend]({ request, files, platform, warn });
      return { tier, result: { ...opened, backend, fallbacks } };
    } catch (error) {
      const failure = toLinnetError(error);
      if (!TIERS_FAULTS.includes(failure.code)) throw failure;
      fallbacks.push({ backend, reason: failure.message });
      failures.set(backend, failure);
    }
  }
  const { code } = failures.get("wasm") ?? failures.get(request.backends[0])!;
  const reasons = fallbacks.map(({ backend, reason }) => `on ${backend}: ${reason}`);
  throw new LinnetError(code, `the model cannot run ${reasons.join("; nor ")}`);
}

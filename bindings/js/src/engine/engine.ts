// An instance of the WebAssembly module, which holds one model. bindings/js/native is its inside.
import { type ErrorCode, LinnetError, messageOf } from "../errors.js";
import type { ModelFiles } from "../files/gather.js";
import type { Platform } from "../platform.js";
import type { Fields } from "../worker/messages.js";
import type { Caller, Tier } from "../worker/tiers.js";
import { serve, type Services } from "./services.js";
import { chooseVariant } from "./variants.js";

export interface EngineSettings {
  readonly platform: Platform;
  readonly threads: number;
  readonly services: Services;
  readonly warn: (message: string) => void;
}

type Entry = () => number | Promise<number>;

export interface Instance {
  request?: Fields;
  readonly FS: {
    mkdirTree(path: string): void;
    writeFile(path: string, bytes: Uint8Array, options: { canOwn: boolean }): void;
    unlink(path: string): void;
  };
  readonly wasmTable: WebAssembly.Table;
  _linnet_entry(): number;
}

// By linnet_status.
const CODES: readonly (ErrorCode | undefined)[] = [
  undefined,
  "invalid-argument",
  "out-of-memory",
  "io",
  "not-implemented",
  "runtime",
  "hardware",
  "model",
  "timeout",
  "cancelled",
];
const ROOT = "/linnet-model/";

const NO_CALLER: Caller = { isCancelled: () => false, emit: () => undefined };

const jspi = (globalThis.WebAssembly ?? {}) as { promising?: (entry: Entry) => Entry };

/** The engine is synchronous, and GPUs answer later. */
export function whyCannotWait(): string | undefined {
  return jspi.promising ? undefined : "WebAssembly cannot wait for a promise here (no JSPI)";
}

export class Engine implements Tier {
  private prefix = "";
  private crash: LinnetError | undefined;

  private constructor(
    private readonly instance: Instance,
    private readonly entry: Entry,
    readonly description: string,
  ) {}

  static async start({ platform, threads, services, warn }: EngineSettings): Promise<Engine> {
    const variant = chooseVariant();
    const [module, { default: create }] = await Promise.all([
      platform.compile(variant.wasm),
      variant.load(),
    ]).catch((error: unknown) => {
      const code = error instanceof WebAssembly.CompileError ? "hardware" : "io";
      throw new LinnetError(code, `cannot load ${variant.wasm.href}: ${messageOf(error)}`);
    });
    const suspends = Object.keys(services).length > 0;
    const instance = await new Promise<Instance>((resolve, reject) => {
      create({
        threads,
        suspends,
        warn,
        printErr: warn,
        serve: (service: string, method: string, values: unknown[]) =>
          serve(services, service, method, values),
        copy: (view: Uint8Array) => new Uint8Array(view),
        instantiateWasm: (imports: WebAssembly.Imports, take: (...made: unknown[]) => void) => {
          WebAssembly.instantiate(module, imports).then((made) => take(made, module), reject);
        },
      }).then(resolve, reject);
    });
    const entry = instance.wasmTable.get(instance._linnet_entry()) as Entry;
    return new Engine(instance, suspends ? jspi.promising!(entry) : entry, variant.name);
  }

  async load(files: ModelFiles, fields: Fields): Promise<unknown> {
    const { FS } = this.instance;
    this.prefix = files.prefix;
    for (const [path, bytes] of files.contents) {
      FS.mkdirTree(ROOT + path.slice(0, path.lastIndexOf("/") + 1));
      FS.writeFile(ROOT + path, bytes, { canOwn: true });
    }
    const path = (ROOT + files.entry).replace(/\/$/, "");
    try {
      return await this.call({ ...fields, path }, NO_CALLER);
    } finally {
      for (const name of files.contents.keys()) FS.unlink(ROOT + name);
    }
  }

  async call(fields: Fields, caller: Caller): Promise<unknown> {
    if (this.crash) throw this.crash;
    const request: Fields = { ...fields, ...caller };
    this.instance.request = request;
    let status: number;
    try {
      status = await this.entry();
    } catch (error) {
      // Its memory is in no known state.
      this.crash = new LinnetError("runtime", `the engine has stopped: ${messageOf(error)}`);
      throw this.crash;
    } finally {
      this.instance.request = undefined;
    }
    if (status === 0) return request.result;
    throw new LinnetError(CODES[status] ?? "runtime", this.inCallersTerms(String(request.failure)));
  }

  private inCallersTerms(message: string): string {
    const folder = this.prefix.replace(/[/:]$/, "") || "the model";
    return message
      .replace(/^linnet_\w+: /, "")
      .replaceAll(ROOT, () => this.prefix)
      .replaceAll(ROOT.slice(0, -1), () => folder);
  }
}

import { LinnetError, messageOf } from "../errors.js";
import type { ML, MLContext, MLGraphBuilderConstructor } from "./api.js";
import { BuiltGraph } from "./built_graph.js";
import { refuse, type Description } from "./description.js";
import { checkSupport, lower } from "./lower.js";

export type { ML } from "./api.js";

/**
 * What the engine's webnn::Host calls. Bytes that are passed in may be views of a shared memory,
 * and are copied before a method returns its promise. What WebNN lacks or fails to do rejects with
 * the code "hardware", and an index that is out of range with "invalid-argument".
 */
export class WebnnHost {
  readonly description: string;
  private readonly graphs = new Map<number, BuiltGraph>();
  private nextId = 1;
  private loss: string | undefined;
  /** These reject the calls in progress, whose own promises a lost context may never settle. */
  private readonly interruptions = new Set<(error: Error) => void>();

  private constructor(
    private readonly context: MLContext,
    private readonly Builder: MLGraphBuilderConstructor,
  ) {
    // WebNN does not name its device.
    const kind = context.accelerated ? "a GPU or an NPU" : "the CPU";
    this.description = context.accelerated === undefined ? "WebNN" : `WebNN, on ${kind}`;
    void context.lost.then(({ message }) => {
      this.loss = `WebNN's context is lost: ${message || "the browser gives no reason"}`;
      for (const interrupt of this.interruptions) interrupt(new Error(this.loss));
    });
  }

  /** `ml` is navigator.ml. */
  static async open(ml: ML | undefined): Promise<WebnnHost> {
    const Builder = (globalThis as { MLGraphBuilder?: MLGraphBuilderConstructor }).MLGraphBuilder;
    if (!ml || !Builder) refuse("there is no WebNN here");
    let context: MLContext;
    try {
      context = await ml.createContext();
    } catch (error) {
      refuse(`WebNN gives no context: ${messageOf(error)}`);
    }
    const methods = ["opSupportLimits", "createTensor", "dispatch", "lost"] as const;
    const lacking = methods.find((name) => context[name] === undefined);
    if (lacking) refuse(`this browser's WebNN is too old: its context has no ${lacking}`);
    return new WebnnHost(context, Builder);
  }

  /** Rejects if no sizes would let the outlined graph be built. */
  check(json: string): Promise<void> {
    return this.attempt("check the graph", () => {
      checkSupport(JSON.parse(json) as Description, this.context.opSupportLimits());
      return Promise.resolve();
    });
  }

  /** Gives the graph's id, which is above 0. */
  build(json: string, constants: readonly Uint8Array[]): Promise<number> {
    return this.attempt("build the graph", async () => {
      const description = JSON.parse(json) as Description;
      checkSupport(description, this.context.opSupportLimits());
      const builder = new this.Builder(this.context);
      const lowered = lower(builder, description, constants);
      const graph = await BuiltGraph.build(this.context, builder, lowered);
      this.graphs.set(this.nextId, graph);
      return this.nextId++;
    });
  }

  /** `outputs` are written just before it resolves, so their memory must stay attached. */
  run(id: number, inputs: readonly Uint8Array[], outputs: readonly Uint8Array[]): Promise<void> {
    return this.attempt("run the graph", () => {
      const graph = this.graphs.get(id);
      if (!graph) throw new LinnetError("runtime", `WebNN has no graph ${id}`);
      return graph.run(inputs, outputs);
    });
  }

  /** Never throws, and is done when it returns. */
  release(id: number): void {
    this.graphs.get(id)?.destroy();
    this.graphs.delete(id);
  }

  /** Frees the context and all of its graphs. Later calls reject. */
  close(): void {
    this.graphs.clear();
    this.context.destroy();
  }

  private async attempt<T>(purpose: string, work: () => Promise<T>): Promise<T> {
    if (this.loss) refuse(this.loss);
    let interrupt!: (error: Error) => void;
    try {
      return await new Promise<T>((resolve, reject) => {
        interrupt = reject;
        this.interruptions.add(reject);
        work().then(resolve, reject);
      });
    } catch (error) {
      if (error instanceof LinnetError) throw error;
      return refuse(this.loss ?? `WebNN could not ${purpose}: ${messageOf(error)}`);
    } finally {
      this.interruptions.delete(interrupt);
    }
  }
}

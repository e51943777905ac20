import { LinnetError } from "../errors.js";
import type { MLContext, MLGraph, MLGraphBuilder, MLOperand, MLTensor } from "./api.js";
import { checkIndices, type IndexBounds } from "./index_check.js";
import type { Lowered } from "./lower.js";

/** A compiled graph with the tensors that its runs use. */
export class BuiltGraph {
  private graph: MLGraph | undefined;
  private readonly inputs: Record<string, MLTensor> = {};
  private readonly outputs: Record<string, MLTensor> = {};
  private readonly inputPlaces: readonly number[];
  private readonly outputPlaces: readonly number[];
  private readonly bounds: readonly IndexBounds[];

  private constructor(
    private readonly context: MLContext,
    lowered: Lowered,
  ) {
    this.inputPlaces = [...lowered.inputs.keys()];
    this.outputPlaces = [...lowered.outputs.keys()];
    this.bounds = lowered.indexChecks.map(({ bounds }) => bounds);
  }

  static async build(
    context: MLContext,
    builder: MLGraphBuilder,
    lowered: Lowered,
  ): Promise<BuiltGraph> {
    const built = new BuiltGraph(context, lowered);
    if (lowered.outputs.size === 0) return built;
    const results: Record<string, MLOperand> = {};
    for (const [place, operand] of lowered.outputs) results[`output${place}`] = operand;
    lowered.indexChecks.forEach(({ extremes }, place) => (results[`extremes${place}`] = extremes));
    try {
      built.graph = await builder.build(results);
      for (const [place, { dataType, shape }] of lowered.inputs) {
        const descriptor = { dataType, shape, writable: true };
        built.inputs[`input${place}`] = await context.createTensor(descriptor);
      }
      for (const [name, { dataType, shape }] of Object.entries(results)) {
        built.outputs[name] = await context.createTensor({ dataType, shape, readable: true });
      }
    } catch (error) {
      built.destroy();
      throw error;
    }
    return built;
  }

  /** All is queued before the first await, so runs that overlap can share the tensors. */
  async run(inputs: readonly Uint8Array[], outputs: readonly Uint8Array[]): Promise<void> {
    const { context, graph } = this;
    if (!graph) return;
    for (const place of this.inputPlaces) {
      context.writeTensor(this.inputs[`input${place}`], new Uint8Array(inputs[place]));
    }
    context.dispatch(graph, this.inputs, this.outputs);
    const read = (name: string): Promise<ArrayBuffer> => context.readTensor(this.outputs[name]);
    const [results, extremes] = await Promise.all([
      Promise.all(this.outputPlaces.map((place) => read(`output${place}`))),
      Promise.all(this.bounds.map((_, place) => read(`extremes${place}`))),
    ]);
    this.bounds.forEach((bounds, at) => checkIndices(new Float32Array(extremes[at]), bounds));
    this.outputPlaces.forEach((place, at) => {
      const [room, size] = [outputs[place].length, results[at].byteLength];
      if (room !== size) {
        throw new LinnetError("runtime", `output ${place} has ${size} bytes, but room for ${room}`);
      }
      outputs[place].set(new Uint8Array(results[at]));
    });
  }

  destroy(): void {
    for (const tensor of Object.values({ ...this.inputs, ...this.outputs })) tensor.destroy();
    this.graph?.destroy();
  }
}

import type { ModelSource } from "../files/source.js";
import { fromBytes, type RawTensor, toBytes } from "../raw-tensor.js";
import { checkTensor, type Port, type Tensor } from "../tensor.js";
import { type CallOptions, Loaded, type LoadOptions, open, type Opening } from "./loaded.js";
import { checkText, pick } from "./options.js";

export interface RunOptions extends CallOptions {
  /** Of random operators. */
  readonly seed?: number;
}

/** Any graph, from tensors to tensors. */
export class Model extends Loaded {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];

  constructor(opening: Opening) {
    super(opening);
    const facts = opening.result.facts as Pick<Model, "inputs" | "outputs">;
    this.inputs = facts.inputs;
    this.outputs = facts.outputs;
  }

  /** The inputs are copied. An optional output that is absent is left out. */
  async run(
    inputs: Readonly<Record<string, Tensor>>,
    options: RunOptions = {},
  ): Promise<Record<string, Tensor>> {
    const given = Object.entries(inputs ?? {}).map(([name, tensor]) => {
      checkTensor(tensor, `the input '${name}'`);
      return { name: checkText(name, "an input's name"), ...toBytes(tensor) };
    });
    const fields = { inputs: given, ...pick(options, { seed: "seed" }) };
    const results = (await this.connection.call(fields, {
      signal: options.signal,
    })) as (RawTensor | null)[];
    return Object.fromEntries(
      this.outputs.flatMap(({ name }, index) => {
        const raw = results[index];
        return raw ? [[name, fromBytes(raw, `the output '${name}'`)]] : [];
      }),
    );
  }
}

export async function loadModel(source: ModelSource, options: LoadOptions = {}): Promise<Model> {
  return new Model(await open("model", source, options));
}

/** Runs VolvoxAI's blueprints in plain JavaScript, reading them as docs/blueprints.md says. */
import { LinnetError } from "../errors.js";
import { checkTensor, type Port, type Tensor } from "../tensor.js";
import { widen, type Elements } from "./elements.js";
import { quoted, within } from "./faults.js";
import { Field } from "./field.js";
import { readGraph, type Graph, type TensorInfo, type Weights } from "./graph.js";
import { parseJson } from "./json.js";
import { operatorNamed } from "./operators.js";
import { Program } from "./program.js";
import { readSafetensors } from "./safetensors.js";
import { sameShape, show } from "./shape.js";

export interface NamedBytes {
  /** What errors call the file. */
  readonly name: string;
  readonly bytes: Uint8Array;
}

function readWeights(config: NamedBytes, weights: NamedBytes | undefined): Weights {
  if (weights) {
    const constants = within(weights.name, () => readSafetensors(weights.bytes));
    return { name: weights.name.replace(/^.*[/\\]/, ""), constants };
  }
  const stem = /([^/\\]*)_config\.json$/.exec(config.name)?.[1];
  return { name: stem ? `${stem}_weights.safetensors` : "model.safetensors", constants: undefined };
}

function refuse(message: string): never {
  throw new LinnetError("invalid-argument", message);
}

function elementsFor({ name, dtype, shape }: TensorInfo, inputs: Record<string, Tensor>): Elements {
  const what = `the input ${quoted(name)}`;
  if (!Object.hasOwn(inputs, name)) refuse(`${what} is missing`);
  const given = inputs[name];
  checkTensor(given, what);
  if (given.dtype !== dtype || !sameShape(given.shape, shape)) {
    refuse(`${what} must be ${dtype}${show(shape)}, but is ${given.dtype}${show(given.shape)}`);
  }
  return widen(given.data, dtype);
}

export class Blueprint {
  readonly inputs: Port[];
  /** All are float32, indices too. */
  readonly outputs: Port[];
  private readonly name: string;
  private readonly graph: Graph;
  private readonly program: Program;

  /** Checks every node. It keeps the weights' bytes, which must not change afterwards. */
  constructor(config: NamedBytes, weights: NamedBytes | undefined) {
    const constants = readWeights(config, weights);
    this.name = config.name;
    this.graph = within(this.name, () =>
      readGraph(new Field(parseJson(config.bytes)), constants, operatorNamed),
    );
    this.program = within(this.name, () => new Program(this.graph));
    this.inputs = this.graph.inputs.map(({ name, dtype, shape }) => ({
      name,
      dtype,
      shape: [...shape],
    }));
    this.outputs = this.graph.outputs.map(({ name, shape }) => ({
      name,
      dtype: "float32",
      shape: [...shape],
    }));
  }

  run(inputs: Record<string, Tensor>): Record<string, Tensor> {
    const { graph } = this;
    const results = within(this.name, () => {
      const names = graph.inputs.map(({ name }) => name);
      const unknown = Object.keys(inputs).find((name) => !names.includes(name));
      if (unknown !== undefined) {
        refuse(
          `there is no input ${quoted(unknown)}; the inputs are ${names.map(quoted).join(", ")}`,
        );
      }
      return this.program.run(graph.inputs.map((input) => elementsFor(input, inputs)));
    });
    return Object.fromEntries(
      graph.outputs.map(({ name, shape }, index) => [
        name,
        { dtype: "float32", shape: [...shape], data: results[index] },
      ]),
    );
  }
}

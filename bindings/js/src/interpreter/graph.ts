/** The wiring of config.json. Operators check the shapes and the parameters. */
import { LinnetError } from "../errors.js";
import type { StoredType } from "./elements.js";
import { fail, quoted, within } from "./faults.js";
import { Field, compareNames } from "./field.js";
import type { Constant } from "./safetensors.js";
import { MAX_RANK, requireCountable, type Shape } from "./shape.js";

export const MAX_SIZE = 2 ** 28;

const INPUT_TYPES = ["float32", "float16", "int32", "int64", "int8", "uint8"] as const;

/** A name that is written again stands for a new one of these from then on. */
export interface TensorInfo {
  readonly name: string;
  readonly origin: "input" | "constant" | "result";
  readonly dtype: StoredType;
  readonly shape: Shape;
  /** Of a constant. */
  readonly bytes?: Uint8Array;
}

export class Node {
  type = "";
  params = new Field(null);
  readonly inputs = new Map<string, TensorInfo>();
  /** In the order of their ports' names. */
  readonly outputs: TensorInfo[] = [];

  constructor(private readonly index: number) {}

  /** As "node 3 (Conv2D 'features')", as far as it has been read. */
  get label(): string {
    if (this.type === "") return `node ${this.index}`;
    const result = this.outputs.length > 0 ? ` ${quoted(this.outputs[0].name)}` : "";
    return `node ${this.index} (${this.type.slice(0, 40)}${result})`;
  }

  /** The port `input` may also be called `x` or `data`. */
  find(port: string): TensorInfo | undefined {
    const { inputs } = this;
    return (
      inputs.get(port) ?? (port === "input" ? (inputs.get("x") ?? inputs.get("data")) : undefined)
    );
  }
}

export interface Graph {
  /** The exporter's mark, if any. */
  readonly format: string;
  readonly inputs: readonly TensorInfo[];
  readonly nodes: readonly Node[];
  readonly outputs: readonly TensorInfo[];
}

export interface Weights {
  readonly name: string;
  /** Undefined if there is no such file. */
  readonly constants: ReadonlyMap<string, Constant> | undefined;
}

function readShape(field: Field): Shape {
  if (!Array.isArray(field.value)) field.reject("a list of sizes");
  if (field.value.length > MAX_RANK) field.reject(`a list of at most ${MAX_RANK} sizes`);
  const sizes = field.elements().map((size) => {
    if (size.value !== 0) return size.integer(1, MAX_SIZE);
    return size.reject(
      "above 0, which marks a size that was not resolved; export with fixed shapes",
    );
  });
  return requireCountable(sizes);
}

function readInput(name: string, input: Field): TensorInfo {
  const shape = readShape(input.get("shape"));
  const stated = input.get("dtype");
  const dtype = INPUT_TYPES.find((type) => type === (stated.value ?? "float32"));
  if (!dtype) return stated.reject("float32, float16, int32, int64, int8 or uint8");
  return { name, origin: "input", dtype, shape };
}

class Reader {
  private readonly tensors = new Map<string, TensorInfo>();

  constructor(
    private readonly weights: Weights,
    private readonly requireOperator: (type: string) => void,
  ) {}

  read(config: Field): Graph {
    const mark = config.get("format").value;
    const format = typeof mark === "string" ? mark : "";
    if (format.startsWith("volvox-graph/")) {
      const message =
        "it is a graph of a later VolvoxAI, not a blueprint; export the model to ONNX";
      throw new LinnetError("not-implemented", message);
    }
    const declared = config.get("inputs").requireObject();
    const inputs = declared.keys().map((name) => readInput(name, declared.get(name)));
    for (const input of inputs) this.tensors.set(input.name, input);

    const fields = config.get("nodes").elements();
    if (fields.length === 0) config.get("nodes").reject("a list of one or more nodes");
    const nodes = fields.map((field, index) => {
      const node = new Node(index);
      const fill = (): void => this.readNode(field.called("it").requireObject().called(""), node);
      within(() => node.label, fill);
      return node;
    });

    const listed = config.get("outputs");
    const outputs = listed.keys().map((key) => this.lookUp(listed.get(key).text(), "an output"));
    return {
      format,
      inputs,
      nodes,
      outputs: outputs.length > 0 ? outputs : this.unconsumed(nodes),
    };
  }

  private readNode(field: Field, node: Node): void {
    node.type = field.get(field.get("opType").present ? "opType" : "op").text();
    node.params = field.get("params");
    const results = field.get("outputs");
    const ports = results.keys().sort(compareNames);
    if (ports.length === 0) results.reject("an object that names the result");
    for (const port of ports) {
      // It is listed before its shape is read, so that an error there can name it.
      const name = results.get(port).text();
      const shape: number[] = [];
      node.outputs.push({ name, origin: "result", dtype: "float32", shape });
      shape.push(...readShape(field.get("outputs_shape").get(port)));
    }
    this.requireOperator(node.type);
    if (ports.length > 1 && node.type !== "Split") results.reject("one tensor");
    if (node.params.present) node.params.requireObject();

    for (const port of field.get("inputs").keys().sort(compareNames)) {
      const name = field.get("inputs").get(port);
      // Exporters mark an optional port that is left out in both of these ways.
      if (!name.present || name.text() === "") continue;
      node.inputs.set(port, this.lookUp(name.text(), `its port ${quoted(port)}`));
    }
    for (const result of node.outputs) this.tensors.set(result.name, result);
  }

  private lookUp(name: string, reader: string): TensorInfo {
    const known = this.tensors.get(name);
    if (known) return known;
    const { constants, name: file } = this.weights;
    const constant = constants?.get(name);
    if (!constant) {
      const elsewhere = `${constants ? "is not in" : "there is no"} ${file}`;
      fail(`${reader} is ${quoted(name)}, which is no input or earlier result, and ${elsewhere}`);
    }
    if (constant.bytes.length === 0) fail(`the constant ${quoted(name)} has no elements`);
    const tensor: TensorInfo = { name, origin: "constant", ...constant };
    this.tensors.set(name, tensor);
    return tensor;
  }

  private unconsumed(nodes: readonly Node[]): TensorInfo[] {
    const consumed = new Set(nodes.flatMap((node) => [...node.inputs.values()]));
    return nodes
      .flatMap((node) => node.outputs)
      .filter((result) => !consumed.has(result) && this.tensors.get(result.name) === result);
  }
}

/** `requireOperator` throws for a name that is unknown. */
export function readGraph(
  config: Field,
  weights: Weights,
  requireOperator: (type: string) => void,
): Graph {
  const root = config.called("the document").requireObject().called("");
  return new Reader(weights, requireOperator).read(root);
}

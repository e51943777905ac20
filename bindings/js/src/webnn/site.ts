import { elementCount } from "../tensor.js";
import type { MLGraphBuilder, MLOperand, MLOperandDataType, MLOperatorName } from "./api.js";
import { LEFT_OUT, dataTypeOf, type Description, type Node, type Value } from "./description.js";
import { checkIndices, extremesOf, type IndexBounds } from "./index_check.js";
import type { Operands } from "./operands.js";

/** How one of Linnet's operators is said in WebNN. */
export interface Lowering {
  /** WebNN's operators that it cannot do without, and which must take its data's type. */
  readonly needs: readonly MLOperatorName[];
  /** Which input that data is; the first by default. */
  readonly dataInput?: number;
  /** Why the node cannot be lowered for any sizes. */
  readonly obstacle?: (node: NodeView) => string | undefined;
  readonly lower: (site: Site) => MLOperand;
}

export type Lowerings = Readonly<Record<string, Lowering>>;

export interface IndexCheck {
  readonly bounds: IndexBounds;
  readonly extremes: MLOperand;
}

export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  return a.length === b.length && a.every((size, axis) => size === b[axis]);
}

export function axesFrom(first: number, end: number): number[] {
  return Array.from({ length: end - first }, (_, index) => first + index);
}

/** A node with the types and shapes of its values. */
export class NodeView {
  constructor(
    readonly node: Node,
    private readonly description: Description,
  ) {}

  get result(): Value {
    return this.description.values[this.node.outputs[0]];
  }

  has(input: number): boolean {
    return (this.node.inputs[input] ?? LEFT_OUT) !== LEFT_OUT;
  }

  isConstant(input: number): boolean {
    return this.description.constants.includes(this.node.inputs[input]);
  }

  value(input: number): Value {
    return this.description.values[this.node.inputs[input]];
  }

  number(name: string, fallback = 0): number {
    return (this.node.attributes[name] as number | undefined) ?? fallback;
  }

  flag(name: string): boolean {
    return this.number(name) !== 0;
  }

  text(name: string, fallback: string): string {
    return (this.node.attributes[name] as string | undefined) ?? fallback;
  }

  list(name: string): readonly number[] {
    return (this.node.attributes[name] as readonly number[] | undefined) ?? [];
  }
}

/** A node that is being lowered. */
export class Site extends NodeView {
  readonly builder: MLGraphBuilder;
  readonly indexChecks: IndexCheck[] = [];

  constructor(
    node: Node,
    private readonly operands: Operands,
  ) {
    super(node, operands.description);
    this.builder = operands.builder;
  }

  get resultType(): MLOperandDataType {
    return dataTypeOf(this.result.dtype);
  }

  input(index = 0): MLOperand {
    return this.operands.get(this.node.inputs[index]);
  }

  /** Of a constant input. */
  numbers(input: number): number[] | undefined {
    return this.operands.numbers(this.node.inputs[input]);
  }

  floats(elements: Float32Array | readonly number[], shape: readonly number[]): MLOperand {
    return this.builder.constant({ dataType: "float32", shape }, Float32Array.from(elements));
  }

  /** Float32, in which the engine's passes have put all arithmetic on narrower floats. */
  scalar(value: number): MLOperand {
    return this.floats([value], []);
  }

  zeros(dataType: MLOperandDataType, shape: readonly number[]): MLOperand {
    const bytesOfEach = Number(/\d+/.exec(dataType)![0]) / 8;
    const bytes = new Uint8Array(elementCount(shape) * bytesOfEach);
    return this.builder.constant({ dataType, shape }, bytes);
  }

  reshaped(x: MLOperand, shape = this.result.shape): MLOperand {
    return sameShape(x.shape, shape) ? x : this.builder.reshape(x, shape);
  }

  cast(x: MLOperand, dataType = this.resultType): MLOperand {
    return x.dataType === dataType ? x : this.builder.cast(x, dataType);
  }

  /** An input whose elements are checked, now or in each run. */
  indices(input: number, ends: readonly number[], mayCountFromEnd: boolean): MLOperand {
    const bounds = { label: this.node.label, ends, mayCountFromEnd };
    const known = this.numbers(input);
    const operand = this.input(input);
    if (known) checkIndices(known, bounds);
    else this.indexChecks.push({ bounds, extremes: extremesOf(this.builder, operand, bounds) });
    return operand;
  }
}

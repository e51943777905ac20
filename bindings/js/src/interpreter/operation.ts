import { LinnetError } from "../errors.js";
import { elementCount } from "../tensor.js";
import { clamp } from "./arithmetic.js";
import type { Elements } from "./elements.js";
import { Expr } from "./expr.js";
import { fail } from "./faults.js";
import type { Field } from "./field.js";
import { MAX_SIZE, type Node, type TensorInfo } from "./graph.js";
import { show, type Shape } from "./shape.js";

const LARGEST_FLOAT = 3.4028234663852886e38;

export type Operator = (operation: Operation) => Expr;
export type Operators = Readonly<Record<string, Operator>>;

/** What an operation needs of the whole model. */
export interface Scope {
  readonly format: string;
  /** Whether a square dense weight is [K, N]. */
  readonly squaresAreDepthFirst: boolean;
  /** For a constant, or during a run. */
  stored(tensor: TensorInfo): Elements;
  real(tensor: TensorInfo, reader: Node): Expr;
}

/** One result of one node, as its operator sees it. All that is missing or malformed throws. */
export class Operation {
  /** The result's shape, as the file states it. */
  readonly declared: Shape;

  constructor(
    readonly scope: Scope,
    readonly node: Node,
    /** Which of the node's results this is. */
    readonly part: number,
  ) {
    this.declared = node.outputs[part].shape;
  }

  has(port: string): boolean {
    return this.node.find(port) !== undefined;
  }

  /** The first of these that the node has, or else the first. */
  either(...ports: string[]): string {
    return ports.find((port) => this.has(port)) ?? ports[0];
  }

  info(port = "input"): TensorInfo {
    return this.node.find(port) ?? fail(`its port '${port}' is missing`);
  }

  real(port = "input"): Expr {
    return this.scope.real(this.info(port), this.node);
  }

  ofRank(rank: number, port = "input"): Expr {
    const x = this.real(port);
    return x.shape.length === rank ? x : this.refusePort(port, `but must have rank ${rank}`);
  }

  /** One that broadcasts to the result, or that has as many elements and takes its shape. */
  operand(port = "input"): Expr {
    const x = this.real(port);
    const { declared } = this;
    if (elementCount(x.shape) === elementCount(declared)) return x.reshape(declared);
    const fits = (size: number, axis: number): boolean =>
      size === 1 || size === declared.at(axis - x.shape.length);
    if (x.shape.every(fits)) return x;
    return this.refusePort(port, `which does not broadcast to outputs_shape, ${show(declared)}`);
  }

  vector(port: string, size: number): Expr {
    const x = this.real(port);
    if (elementCount(x.shape) === size) return x.reshape([size]);
    return this.refusePort(port, `but must have ${size} element${size === 1 ? "" : "s"}`);
  }

  oneOrVector(port: string, size: number): Expr {
    return this.vector(port, elementCount(this.info(port).shape) === 1 ? 1 : size);
  }

  scalar(port: string, fallback: number): Expr {
    return this.has(port) ? this.vector(port, 1).reshape([]) : Expr.scalar(fallback);
  }

  plusBias(x: Expr, size: number): Expr {
    return this.has("bias") ? x.plus(this.vector("bias", size)) : x;
  }

  /** A port's elements as positions below `end`, to be read in a run. A constant is checked now. */
  positions(port: string, end: number, what: "an id" | "an index"): () => Int32Array {
    const tensor = this.info(port);
    const first = what === "an id" ? 0 : -end;
    const read = (): Int32Array =>
      Int32Array.from(this.scope.stored(tensor), (number) => {
        const index = Math.trunc(number) || 0;
        if (index >= first && index < end) return index < 0 ? index + end : index;
        const message = `${what} must be from ${first} to ${end - 1}, not ${index}`;
        throw new LinnetError("invalid-argument", message);
      });
    if (tensor.origin !== "constant") return read;
    const known = read();
    return () => known;
  }

  /** In the result's shape, which must have as many elements. */
  reshaped(x: Expr): Expr {
    const { declared } = this;
    if (elementCount(x.shape) === elementCount(declared)) return x.reshape(declared);
    return fail(
      `${show(x.shape)} does not have as many elements as outputs_shape, ${show(declared)}`,
    );
  }

  param(name: string): Field {
    return this.node.params.get(name);
  }

  /** 1 or more. */
  count(name: string, fallback: number): number {
    return this.param(name).integer(1, MAX_SIZE, fallback);
  }

  /** 0 or more; true is 1. */
  level(name: string): number {
    const field = this.param(name);
    return typeof field.value === "boolean" ? Number(field.value) : field.integer(0, MAX_SIZE, 0);
  }

  /** Rounded to float32. */
  number(name: string, fallback: number): number {
    const value = this.param(name).value ?? fallback;
    if (typeof value !== "number") return this.param(name).reject("a number");
    return Math.fround(clamp(value, -LARGEST_FLOAT, LARGEST_FLOAT));
  }

  /** A list, or one number. */
  integers(name: string, low = -MAX_SIZE): number[] {
    const field = this.param(name);
    const fields = typeof field.value === "number" ? [field] : field.elements();
    return fields.map((each) => each.integer(low, MAX_SIZE));
  }

  axis(fallback: number, rank: number): number {
    if (!this.param("axis").present && (fallback >= rank || fallback < -rank)) {
      fail(`a tensor of rank ${rank} lacks the default axis, ${fallback}`);
    }
    return (this.param("axis").integer(-rank, rank - 1, fallback) + rank) % rank;
  }

  /** By `relu`: nothing, ReLU, or from 2 on ReLU6. */
  activated(x: Expr): Expr {
    const relu = this.level("relu");
    const ceiling = relu === 1 ? Infinity : 6;
    return relu === 0 ? x : x.map((element) => clamp(element, 0, ceiling));
  }

  private refusePort(port: string, problem: string): never {
    return fail(`its port '${port}' is ${show(this.info(port).shape)}, ${problem}`);
  }
}

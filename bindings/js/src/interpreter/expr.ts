import { elementCount } from "../tensor.js";
import { around, broadcastShape, stridesOf, type Shape } from "./shape.js";

/** Makes a result of this shape, which starts as zeros, from the operands' elements. */
type Fill = (result: Float32Array, ...operands: Float32Array[]) => void;

/**
 * A float32 tensor whose shape is known at load, and whose elements are computed when a run asks.
 * So an operator checks its shapes once, and allocates nothing until all of them have passed.
 */
export class Expr {
  private kept: Float32Array | undefined;

  /** Nobody writes to the array that `make` gives. */
  constructor(
    readonly shape: Shape,
    readonly isConstant: boolean,
    readonly make: () => Float32Array,
  ) {}

  static of(shape: Shape, operands: readonly Expr[], fill: Fill): Expr {
    const isConstant = operands.every((operand) => operand.isConstant);
    return new Expr(shape, isConstant, () => {
      const result = new Float32Array(elementCount(shape));
      // Of a chain of constants, only the last is kept.
      fill(result, ...operands.map((each) => (isConstant ? each.make() : each.elements())));
      return result;
    });
  }

  static scalar(value: number): Expr {
    return Expr.of([], [], (result) => result.fill(value));
  }

  /** A constant's are made only once. */
  elements(): Float32Array {
    if (!this.isConstant) return this.make();
    return (this.kept ??= this.make());
  }

  reshape(shape: Shape): Expr {
    return new Expr(shape, this.isConstant, this.make);
  }

  map(formula: (x: number) => number): Expr {
    return Expr.of(this.shape, [this], (result, x) => {
      for (let at = 0; at < x.length; at++) result[at] = formula(x[at]);
    });
  }

  /** The two shapes must broadcast. */
  zip(other: Expr, formula: (a: number, b: number) => number): Expr {
    const shape = broadcastShape([this.shape, other.shape]);
    return Expr.of(shape, [this.repeating(shape), other.repeating(shape)], (result, a, b) => {
      for (let at = 0; at < result.length; at++) {
        result[at] = formula(a[at % a.length], b[at % b.length]);
      }
    });
  }

  /** Elements that, said over and over, are these broadcast to `shape`. A bias needs no copy. */
  repeating(shape: Shape): Expr {
    const first = this.shape.findIndex((size) => size !== 1);
    const rank = first < 0 ? 0 : this.shape.length - first;
    const whole = this.expand(shape.slice(shape.length - rank));
    const isLarger = elementCount(whole.shape) > elementCount(this.shape);
    return isLarger ? new Expr(whole.shape, false, whole.make) : whole;
  }

  plus(other: Expr): Expr {
    return this.zip(other, (a, b) => a + b);
  }

  minus(other: Expr): Expr {
    return this.zip(other, (a, b) => a - b);
  }

  times(other: Expr): Expr {
    return this.zip(other, (a, b) => a * b);
  }

  over(other: Expr): Expr {
    return this.zip(other, (a, b) => a / b);
  }

  /** A step along an axis of the result is a step of `strides[axis]` among these elements. */
  strided(shape: Shape, strides: readonly number[], first = 0): Expr {
    return Expr.of(shape, [this], (result, x) => {
      let at = 0;
      const copy = (axis: number, from: number): void => {
        const [size, stride] = [shape[axis] ?? 1, strides[axis] ?? 0];
        for (let i = 0; i < size; i++) {
          if (axis < shape.length - 1) copy(axis + 1, from + i * stride);
          else result[at++] = x[from + i * stride];
        }
      };
      copy(0, first);
    });
  }

  expand(shape: Shape): Expr {
    if (elementCount(shape) === elementCount(this.shape)) return this.reshape(shape);
    const own = stridesOf(this.shape).map((stride, axis) => (this.shape[axis] === 1 ? 0 : stride));
    const strides = shape.map((_, axis) => own.at(axis - shape.length) ?? 0);
    return this.strided(shape, strides);
  }

  transpose(permutation: readonly number[]): Expr {
    const permuted = (list: Shape): Shape => permutation.map((axis) => list[axis]);
    return this.strided(permuted(this.shape), permuted(stridesOf(this.shape)));
  }

  slice(axis: number, start: number, size: number): Expr {
    const strides = stridesOf(this.shape);
    return this.strided(this.shape.with(axis, size), strides, start * strides[axis]);
  }

  /** Makes a line of `size` elements from each line along the axis. */
  mapLines(axis: number, size: number, fill: (to: Float32Array, from: Float32Array) => void): Expr {
    const [outer, length, inner] = around(this.shape, axis);
    return Expr.of(this.shape.with(axis, size), [this], (result, x) => {
      const [from, to] = [new Float32Array(length), new Float32Array(size)];
      for (let line = 0; line < outer * inner; line++) {
        const [block, offset] = [Math.floor(line / inner) * inner, line % inner];
        for (let i = 0; i < length; i++) from[i] = x[block * length + i * inner + offset];
        fill(to, from);
        for (let i = 0; i < size; i++) result[block * size + i * inner + offset] = to[i];
      }
    });
  }

  /** The axis stays, with size 1. */
  reduce(axis: number, formula: (line: Float32Array) => number): Expr {
    return this.mapLines(axis, 1, (to, from) => (to[0] = formula(from)));
  }
}

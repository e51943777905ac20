import { LinnetError } from "../errors.js";
import { elementCount } from "../tensor.js";

export type Shape = readonly number[];

export const MAX_RANK = 8;

export function show(shape: Shape): string {
  return `[${shape.join(", ")}]`;
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((size, axis) => size === b[axis]);
}

export function lastSize(shape: Shape): number {
  return shape.at(-1) ?? 1;
}

export function stridesOf(shape: Shape): number[] {
  return shape.map((_, axis) => elementCount(shape.slice(axis + 1)));
}

/** The numbers of elements before an axis, along it, and after it. */
export function around(shape: Shape, axis: number): [number, number, number] {
  return [elementCount(shape.slice(0, axis)), shape[axis], elementCount(shape.slice(axis + 1))];
}

/** NumPy's, for shapes that are known to fit. */
export function broadcastShape(shapes: readonly Shape[]): Shape {
  const rank = Math.max(...shapes.map((shape) => shape.length));
  return Array.from({ length: rank }, (_, axis) =>
    Math.max(...shapes.map((shape) => shape.at(axis - rank) ?? 1)),
  );
}

/** Beyond this, products of sizes would soon be inexact. */
export function requireCountable(shape: Shape): Shape {
  if (elementCount(shape.filter((size) => size > 0)) <= 2 ** 40) return shape;
  const message = `the shape ${show(shape)} has more than 2^40 elements, the limit`;
  throw new LinnetError("out-of-memory", message);
}

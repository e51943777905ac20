import { LinnetError } from "./errors.js";

/** The array that holds each type. A 16-bit float is held as its bits, and a bool as 0 or 1. */
export const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
} as const;

export type DType = keyof typeof ARRAYS;

export type TensorData =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint16Array
  | Uint32Array
  | BigUint64Array;

/** Dense and row-major. It is a plain object, so it can be posted to a worker. */
export interface Tensor {
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly data: TensorData;
}

/** An input or output as the model declares it. */
export interface Port {
  readonly name: string;
  /** A DType, or the name of a type that this package cannot pass, such as "string". */
  readonly dtype: string;
  /** A size that may vary has a name, which may be empty. Null if any shape will do. */
  readonly shape: readonly (number | string)[] | null;
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((product, size) => product * size, 1);
}

/** Throws unless `value` is a Tensor whose parts agree. */
export function checkTensor(value: Tensor, name: string): void {
  const fail = (problem: string): never => {
    throw new LinnetError("invalid-argument", `${name} ${problem}`);
  };
  const given = value as Partial<Tensor> | null | undefined;
  if (!given?.dtype || !Object.hasOwn(ARRAYS, given.dtype) || !Array.isArray(given.shape)) {
    fail("is not a tensor; make one with tensor(data, shape)");
  }
  const { dtype, shape, data } = value;
  if (!shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
    fail(`has the shape [${shape.join(", ")}], whose sizes are not all whole numbers`);
  }
  if (!(data instanceof ARRAYS[dtype])) fail(`is ${dtype}, so it needs a ${ARRAYS[dtype].name}`);
  if (data.length !== elementCount(shape)) {
    fail(`has ${data.length} elements, which do not fill the shape [${shape.join(", ")}]`);
  }
}

function dtypeOf(data: TensorData | readonly number[]): DType {
  const exact = Object.entries(ARRAYS).find(
    ([dtype, array]) => data instanceof array && !dtype.endsWith("float16"),
  );
  return (exact?.[0] as DType | undefined) ?? "float32";
}

function arrayOf(values: readonly number[], dtype: DType): TensorData {
  if (dtype === "int64" || dtype === "uint64") return new ARRAYS[dtype](values.map(BigInt));
  if (!Object.hasOwn(ARRAYS, dtype) || dtype.endsWith("float16")) {
    throw new LinnetError("invalid-argument", `plain numbers cannot be stored as ${dtype}`);
  }
  return new ARRAYS[dtype](values);
}

/**
 * A typed array is used as it is, and tells the type. Plain numbers are float32 unless `dtype` says
 * otherwise. The default shape has one axis.
 */
export function tensor(
  data: TensorData | readonly number[],
  shape: readonly number[] = [data.length],
  dtype: DType = dtypeOf(data),
): Tensor {
  const made = { dtype, shape, data: ArrayBuffer.isView(data) ? data : arrayOf(data, dtype) };
  checkTensor(made, "the tensor");
  return made;
}

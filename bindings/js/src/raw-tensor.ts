// A tensor as the engine takes and gives it.
import { LinnetError } from "./errors.js";
import { ARRAYS, type DType, type Tensor } from "./tensor.js";

export interface RawTensor {
  readonly dtype: string;
  readonly code?: number;
  readonly shape: readonly number[];
  readonly bytes: Uint8Array;
}

/** By linnet_dtype. */
const CODES: Record<DType, number> = {
  float32: 1,
  uint8: 2,
  int8: 3,
  uint16: 4,
  int16: 5,
  int32: 6,
  int64: 7,
  bool: 9,
  float16: 10,
  float64: 11,
  uint32: 12,
  uint64: 13,
  bfloat16: 16,
};

export function toBytes({ dtype, shape, data }: Tensor): RawTensor {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  // Posting a view would copy all of its buffer.
  const isWhole = data.byteLength === data.buffer.byteLength;
  return { dtype, code: CODES[dtype], shape, bytes: isWhole ? bytes : bytes.slice() };
}

export function fromBytes({ dtype, shape, bytes }: RawTensor, name = "a tensor"): Tensor {
  if (!Object.hasOwn(ARRAYS, dtype)) {
    throw new LinnetError("not-implemented", `${name} is ${dtype}, which no typed array holds`);
  }
  const type = dtype as DType;
  return { dtype: type, shape, data: new ARRAYS[type](bytes.buffer as ArrayBuffer) };
}

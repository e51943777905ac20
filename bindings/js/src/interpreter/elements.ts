/** From the types that files and callers use, to the numbers that the interpreter holds. */
import { ARRAYS, type DType, type TensorData } from "../tensor.js";

/** Float64 is for the types that float32 would round, so that large indices stay exact. */
export type Elements = Float32Array | Float64Array;

export type StoredType = DType | "float8_e4m3fn" | "float8_e5m2";

/** The reader of an IEEE format. A `finite` one has no infinities, and one NaN of each sign. */
function floatReader(exponentBits: number, fractionBits: number, finite = false) {
  const [topExponent, one] = [2 ** exponentBits - 1, 2 ** fractionBits];
  return (bits: number): number => {
    const [exponent, fraction] = [(bits >> fractionBits) & topExponent, bits % one];
    const sign = bits >> (exponentBits + fractionBits) ? -1 : 1;
    if (exponent === topExponent && (!finite || fraction === one - 1)) {
      return fraction ? NaN : sign * Infinity;
    }
    const significand = (exponent ? one + fraction : 2 * fraction) / one;
    return sign * significand * 2 ** (exponent - (topExponent >> 1));
  };
}

const SHORT_FLOATS: Partial<Record<StoredType, (bits: number) => number>> = {
  float16: floatReader(5, 10),
  bfloat16: floatReader(8, 7),
  float8_e4m3fn: floatReader(4, 3, true),
  float8_e5m2: floatReader(5, 2),
};

export function arrayTypeOf(dtype: StoredType): (typeof ARRAYS)[DType] {
  return dtype === "float8_e4m3fn" || dtype === "float8_e5m2" ? Uint8Array : ARRAYS[dtype];
}

/** Float32 data is not copied. */
export function widen(data: TensorData, dtype: StoredType): Elements {
  if (data instanceof Float32Array || data instanceof Float64Array) return data;
  if (data instanceof BigInt64Array || data instanceof BigUint64Array) {
    return new Float64Array(data.length).map((_, at) => Number(data[at]));
  }
  if (data.BYTES_PER_ELEMENT === 4) return new Float64Array(data);
  const read = SHORT_FLOATS[dtype];
  const numbers = new Float32Array(data);
  for (let at = 0; read && at < numbers.length; at++) numbers[at] = read(numbers[at]);
  return numbers;
}

/** Little-endian bytes at any alignment. Aligned float32 is not copied. */
export function decode(bytes: Uint8Array, dtype: StoredType): Elements {
  const ArrayType = arrayTypeOf(dtype);
  const size = ArrayType.BYTES_PER_ELEMENT;
  const { buffer, byteOffset } = bytes.byteOffset % size === 0 ? bytes : new Uint8Array(bytes);
  return widen(new ArrayType(buffer as ArrayBuffer, byteOffset, bytes.length / size), dtype);
}

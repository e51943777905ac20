// Data types, and elements to and from bytes.
const VIEWS = {
  float32: Float32Array,
  float16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  int8: Int8Array,
  uint8: Uint8Array,
};

export const ALL_TYPES = Object.keys(VIEWS);
export const FLOATS = ["float32", "float16"];
export const SIGNED = [...FLOATS, "int64", "int32", "int8"];

export const count = (shape) => shape.reduce((product, size) => product * size, 1);
export const byteLength = ({ dataType, shape }) => count(shape) * VIEWS[dataType].BYTES_PER_ELEMENT;

export function roundEven(x) {
  const up = Math.round(x);
  return up - x === 0.5 && up % 2 !== 0 ? up - 1 : up;
}

function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const sign = bits & 0x8000 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
}

function toHalf(x) {
  if (Number.isNaN(x)) return 0x7e00;
  const size = Math.abs(x);
  const exponent = Math.min(Math.max(Math.floor(Math.log2(size)), -14), 16);
  const bits = (exponent + 14) * 1024 + roundEven(size * 2 ** (10 - exponent));
  return (x < 0 ? 0x8000 : 0) | Math.min(bits, 0x7c00);
}

/** Numbers as an operand of this type holds them: rounded, or truncated and wrapped. */
export function stored(numbers, dataType) {
  if (dataType === "float16") return Float32Array.from(numbers, (x) => fromHalf(toHalf(x)));
  if (dataType.endsWith("64")) return Float64Array.from(numbers, Math.trunc);
  return numbers instanceof VIEWS[dataType] ? numbers : new VIEWS[dataType](numbers);
}

export function decode(buffer, dataType) {
  const view = new VIEWS[dataType](buffer);
  if (dataType === "float16") return Float32Array.from(view, fromHalf);
  return dataType.endsWith("64") ? Float64Array.from(view, Number) : view;
}

export function encode(elements, dataType) {
  if (dataType === "float16") return Uint16Array.from(elements, toHalf).buffer;
  if (dataType.endsWith("64")) return VIEWS[dataType].from(elements, BigInt).buffer;
  return elements.slice().buffer;
}

/** A copy of a buffer that is to fill a tensor. */
export function bytesFor(descriptor, source) {
  const isView = ArrayBuffer.isView(source);
  const fits =
    !isView || source instanceof Uint8Array || source instanceof VIEWS[descriptor.dataType];
  if (!fits) throw new TypeError(`a ${source.constructor.name} cannot hold ${descriptor.dataType}`);
  if (source.byteLength !== byteLength(descriptor)) {
    throw new TypeError(`the buffer has ${source.byteLength} bytes, not ${byteLength(descriptor)}`);
  }
  const bytes = isView
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source);
  return bytes.slice().buffer;
}

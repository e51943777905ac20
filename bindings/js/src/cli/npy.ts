// NumPy's files, of versions 1 to 3, in C's order and little-endian.
import { LinnetError } from "../errors.js";
import { ARRAYS, type DType, elementCount, type Tensor } from "../tensor.js";

const MAGIC = "\x93NUMPY";
const ALIGNMENT = 64;
const CODES: Partial<Record<DType, string>> = {
  float16: "f2",
  float32: "f4",
  float64: "f8",
  int8: "i1",
  int16: "i2",
  int32: "i4",
  int64: "i8",
  uint8: "u1",
  uint16: "u2",
  uint32: "u4",
  uint64: "u8",
  bool: "b1",
};

export function readNpy(bytes: Buffer, name: string): Tensor {
  const refuse = (problem: string): never => {
    throw new LinnetError("invalid-argument", `cannot read ${name}: ${problem}`);
  };
  if (bytes.length < 12 || bytes.toString("latin1", 0, 6) !== MAGIC) refuse("it is no .npy file");
  const [start, length] =
    bytes[6] === 1 ? [10, bytes.readUInt16LE(8)] : [12, bytes.readUInt32LE(8)];
  const header = bytes.toString("latin1", start, start + length);
  const field = (pattern: RegExp): string =>
    pattern.exec(header)?.[1] ?? refuse("its header is damaged");

  const type = field(/['"]descr['"]:\s*['"]([^'"]*)['"]/);
  const dtype =
    (Object.keys(CODES) as DType[]).find((known) => type.replace(/^[<|=]/, "") === CODES[known]) ??
    refuse(`its type is ${type}; save little-endian numbers`);
  if (field(/['"]fortran_order['"]:\s*(True|False)/) === "True") {
    refuse("it is in Fortran's order; save np.ascontiguousarray(array)");
  }
  const shape = (field(/['"]shape['"]:\s*\(([\d,\sL]*)\)/).match(/\d+/g) ?? []).map(Number);
  const size = elementCount(shape) * ARRAYS[dtype].BYTES_PER_ELEMENT;
  const content = bytes.subarray(start + length);
  if (content.length !== size)
    refuse(`its shape needs ${size} bytes, and it has ${content.length}`);
  return { dtype, shape, data: new ARRAYS[dtype](new Uint8Array(content).buffer) };
}

export function writeNpy({ dtype, shape, data }: Tensor): Buffer {
  const code = CODES[dtype];
  if (!code) throw new LinnetError("not-implemented", `NumPy has no ${dtype}`);
  const sizes = shape.map((size) => `${size},`).join(" ");
  const fields = `{'descr': '<${code}', 'fortran_order': False, 'shape': (${sizes}), }`;
  const prefix = Buffer.from(`${MAGIC}\x01\x00..`, "latin1");
  const length =
    Math.ceil((prefix.length + fields.length + 1) / ALIGNMENT) * ALIGNMENT - prefix.length;
  prefix.writeUInt16LE(length, 8);
  const content = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return Buffer.concat([prefix, Buffer.from(`${fields.padEnd(length - 1)}\n`), content]);
}

import { elementCount } from "../tensor.js";
import { arrayTypeOf, type StoredType } from "./elements.js";
import { fail, quoted, within } from "./faults.js";
import { Field } from "./field.js";
import { MAX_JSON_BYTES, impostorIn, parseJson } from "./json.js";
import { MAX_RANK, requireCountable, show, type Shape } from "./shape.js";

export interface Constant {
  readonly dtype: StoredType;
  readonly shape: Shape;
  /** A view of the file, at any alignment. */
  readonly bytes: Uint8Array;
}

const LENGTH_BYTES = 8;
const CUT_OFF = "the file is cut off; download it again";

const TYPES = new Map<string, StoredType>([
  ["F32", "float32"],
  ["F16", "float16"],
  ["BF16", "bfloat16"],
  ["F64", "float64"],
  ["I8", "int8"],
  ["I16", "int16"],
  ["I32", "int32"],
  ["I64", "int64"],
  ["U8", "uint8"],
  ["U16", "uint16"],
  ["U32", "uint32"],
  ["U64", "uint64"],
  ["BOOL", "bool"],
  ["F8_E4M3", "float8_e4m3fn"],
  ["F8_E5M2", "float8_e5m2"],
]);

function headerOf(file: Uint8Array): Uint8Array {
  if (file[LENGTH_BYTES] !== "{".charCodeAt(0)) {
    const verdict = impostorIn(file) ?? "is damaged";
    fail(`this is no safetensors file, since it ${verdict}; download it again`);
  }
  const length = Number(new DataView(file.buffer, file.byteOffset).getBigUint64(0, true));
  if (length > file.length - LENGTH_BYTES) fail(CUT_OFF);
  if (length > MAX_JSON_BYTES) fail("its header is over 16 MiB, the limit");
  return file.subarray(LENGTH_BYTES, LENGTH_BYTES + length);
}

function constantOf(entry: Field, data: Uint8Array): Constant {
  const type = entry.get("dtype").text();
  const dtype = TYPES.get(type) ?? fail(`the type ${type.slice(0, 20)} is not supported`);
  const sizes = entry.get("shape");
  if (!Array.isArray(sizes.value)) sizes.reject("a list");
  const shape = sizes.elements().map((size) => size.integer(0, 2 ** 40));
  if (shape.length > MAX_RANK) fail(`a tensor has more than ${MAX_RANK} axes, the limit`);

  const offsets = entry.get("data_offsets").elements();
  if (offsets.length !== 2) entry.get("data_offsets").reject("two numbers");
  const begin = offsets[0].integer(0, Number.MAX_SAFE_INTEGER);
  const end = offsets[1].integer(begin, Number.MAX_SAFE_INTEGER);
  const length = elementCount(requireCountable(shape)) * arrayTypeOf(dtype).BYTES_PER_ELEMENT;
  if (end - begin !== length) {
    fail(`${dtype}${show(shape)} takes ${length} bytes, but it has ${end - begin}`);
  }
  if (end > data.length) fail(CUT_OFF);
  return { dtype, shape, bytes: data.subarray(begin, end) };
}

export function readSafetensors(file: Uint8Array): Map<string, Constant> {
  const header = headerOf(file);
  const data = file.subarray(LENGTH_BYTES + header.length);
  const entries = new Field(parseJson(header));
  const constants = new Map<string, Constant>();
  for (const name of entries.keys()) {
    if (name === "__metadata__") continue;
    const read = (): Constant =>
      constantOf(entries.get(name).called("it").requireObject().called(""), data);
    constants.set(name, within(`the tensor ${quoted(name)}`, read));
  }
  return constants;
}

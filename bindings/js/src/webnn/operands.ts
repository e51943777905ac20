import { ARRAYS, elementCount } from "../tensor.js";
import type { MLGraphBuilder, MLOperand } from "./api.js";
import { dataTypeOf, isEmpty, refuse, type Description } from "./description.js";

/** The operands that stand for a description's values. */
export class Operands {
  /** The inputs that some node reads, by their places among the description's. */
  readonly usedInputs = new Map<number, MLOperand>();
  private readonly made = new Map<number, MLOperand>();
  private readonly constants: Map<number, Uint8Array>;

  constructor(
    readonly builder: MLGraphBuilder,
    readonly description: Description,
    constants: readonly Uint8Array[],
  ) {
    this.constants = new Map(description.constants.map((id, place) => [id, constants[place]]));
  }

  set(id: number, operand: MLOperand): void {
    this.made.set(id, operand);
  }

  /** An input or a constant is added when it is first wanted: a graph may have no unused input. */
  get(id: number): MLOperand {
    let operand = this.made.get(id);
    if (!operand) {
      if (isEmpty(this.description.values[id])) refuse("it has no empty tensors");
      operand = this.constants.has(id) ? this.addConstant(id) : this.addInput(id);
      this.made.set(id, operand);
    }
    return operand;
  }

  /** Undefined unless the value is a constant whose elements JavaScript can read. */
  numbers(id: number): number[] | undefined {
    const bytes = this.constants.get(id);
    const { dtype } = this.description.values[id];
    if (!bytes || dtype.endsWith("float16")) return undefined;
    const elements = new ARRAYS[dataTypeOf(dtype)](new Uint8Array(bytes).buffer);
    return Array.from<number | bigint, number>(elements, Number);
  }

  private addInput(id: number): MLOperand {
    const { dtype, shape } = this.description.values[id];
    const place = this.description.inputs.indexOf(id);
    const operand = this.builder.input(`input${place}`, { dataType: dataTypeOf(dtype), shape });
    this.usedInputs.set(place, operand);
    return operand;
  }

  private addConstant(id: number): MLOperand {
    const { dtype, shape } = this.description.values[id];
    let bytes = new Uint8Array(this.constants.get(id)!);
    if (dtype === "bfloat16") {
      const halves = new Uint16Array(bytes.buffer, 0, elementCount(shape));
      bytes = new Uint8Array(Uint32Array.from(halves, (half) => half << 16).buffer);
    }
    return this.builder.constant({ dataType: dataTypeOf(dtype), shape }, bytes);
  }
}

// MLGraphBuilder, MLOperand and MLGraph.
import { MLContext } from "./context.mjs";
import { bytesFor, decode, stored } from "./elements.mjs";
import { OPERATORS } from "./operators.mjs";
import { checkDescriptor, dictionary, must } from "./rules.mjs";

class MLOperand {
  /** `origin` has a `name`, or `elements`, or `operands` and `compute`. */
  constructor(builder, { dataType, shape }, origin) {
    checkDescriptor({ dataType, shape });
    this.dataType = dataType;
    this.shape = Object.freeze([...shape]);
    this._builder = builder;
    this._origin = origin;
    builder._operands.push(this);
  }
}

class MLGraph {
  constructor(context, operands, outputs) {
    const reached = new Set(outputs.values());
    for (const operand of operands.toReversed()) {
      if (reached.has(operand)) operand._origin.operands?.forEach((each) => reached.add(each));
    }
    this._context = context;
    this._operands = operands.filter((operand) => reached.has(operand));
    // Only inputs that an output depends on are the graph's.
    const inputs = this._operands.filter((operand) => operand._origin.name);
    this._inputs = new Map(inputs.map((operand) => [operand._origin.name, operand]));
    this._outputs = outputs;
    context._device.live.add(this);
  }

  destroy() {
    this._context._device.live.delete(this);
  }

  _compute(inputNamed) {
    const lastReaders = new Map();
    for (const operand of this._operands) {
      operand._origin.operands?.forEach((each) => lastReaders.set(each, operand));
    }
    for (const operand of this._outputs.values()) lastReaders.delete(operand);
    const values = new Map();
    for (const operand of this._operands) {
      const { name, elements, operands = [], compute } = operand._origin;
      const result = compute?.((each) => values.get(each));
      values.set(
        operand,
        result ? stored(result, operand.dataType) : (elements ?? inputNamed(name)),
      );
      for (const each of operands) if (lastReaders.get(each) === operand) values.delete(each);
    }
    return new Map([...this._outputs].map(([name, operand]) => [name, values.get(operand)]));
  }
}

export class MLGraphBuilder {
  _operands = [];
  _hasBuilt = false;

  constructor(context) {
    must(context instanceof MLContext, "it is no MLContext");
    context._requireAlive();
    this._context = context;
    this._limits = context.opSupportLimits();
  }

  input(name, descriptor) {
    this._requireOpen();
    must(typeof name === "string" && name !== "", "an input needs a name");
    must(!this._operands.some((each) => each._origin.name === name), `${name} is repeated`);
    return new MLOperand(this, this._descriptor(descriptor, "input"), { name });
  }

  constant(given, buffer) {
    this._requireOpen();
    const descriptor = this._descriptor(given, "constant");
    const elements = decode(bytesFor(descriptor, buffer), descriptor.dataType);
    return new MLOperand(this, descriptor, { elements });
  }

  async build(named) {
    this._requireOpen();
    const outputs = new Map(Object.entries(named));
    must(outputs.size > 0, "there are no outputs");
    for (const [name, operand] of outputs) {
      must(name !== "", "an output needs a name");
      this._requireAllowed(operand, this._limits.output, "an output");
      must(operand._origin.compute, `the output ${name} is an input or a constant`);
    }
    this._hasBuilt = true;
    await new Promise((resolve) => setTimeout(resolve));
    this._context._requireAlive();
    const { failsBuild } = this._context._device.settings;
    if (failsBuild) throw new DOMException(failsBuild, "OperationError");
    return new MLGraph(this._context, this._operands, outputs);
  }

  _requireOpen() {
    this._context._requireAlive();
    if (this._hasBuilt) throw new DOMException("it has built its graph", "InvalidStateError");
  }

  _descriptor(given, role) {
    const descriptor = dictionary(given, { dataType: undefined, shape: undefined });
    checkDescriptor(descriptor);
    const isAllowed = this._limits[role].dataTypes.includes(descriptor.dataType);
    must(isAllowed, `${role} does not support ${descriptor.dataType}`);
    return descriptor;
  }

  _requireAllowed(operand, { dataTypes, rankRange }, what) {
    must(operand instanceof MLOperand && operand._builder === this, `${what} is no own operand`);
    must(dataTypes.includes(operand.dataType), `${what} does not support ${operand.dataType}`);
    const rank = operand.shape.length;
    must(rank >= rankRange.min && rank <= rankRange.max, `${what} does not support rank ${rank}`);
  }

  _apply(name, given) {
    this._requireOpen();
    const operands = [];
    const use = (role, operand) => {
      this._requireAllowed(operand, this._limits[name][role], `${name}'s ${role}`);
      operands.push(operand);
    };
    const { dataType = operands[0].dataType, shape, compute } = OPERATORS[name].add(use, ...given);
    const result = new MLOperand(this, { dataType, shape }, { operands, compute });
    this._requireAllowed(result, this._limits[name].output, `${name}'s output`);
    this._context._device.operatorsUsed.add(name);
    return result;
  }
}

for (const name of Object.keys(OPERATORS)) {
  MLGraphBuilder.prototype[name] = function (...given) {
    return this._apply(name, given);
  };
}

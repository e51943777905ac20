// MLContext and MLTensor. Members that begin with an underscore are the internal slots.
import { ALL_TYPES, byteLength, bytesFor, decode, encode } from "./elements.mjs";
import { OPERATORS } from "./operators.mjs";
import { MAX_BYTES, MAX_RANK, checkDescriptor, dictionary, must, same } from "./rules.mjs";

const nextTask = () => new Promise((resolve) => setTimeout(resolve));

class MLTensor {
  constructor(context, { dataType, shape, readable, writable }) {
    Object.assign(this, { dataType, shape: Object.freeze([...shape]), readable, writable });
    this._context = context;
    this._bytes = new ArrayBuffer(byteLength(this));
    context._device.live.add(this);
  }

  destroy() {
    this._context._device.live.delete(this);
  }
}

export class MLContext {
  accelerated = false;
  _isLost = false;

  constructor(device) {
    this._device = device;
    this.lost = new Promise((resolve) => (this._resolveLost = resolve));
    device.contexts.add(this);
  }

  opSupportLimits() {
    const { lacksOperators = [], lacksTypes = [] } = this._device.settings;
    const limits = ({ types = ALL_TYPES, ranks: [min, max] = [0, MAX_RANK] }) => ({
      dataTypes: types.filter((type) => !lacksTypes.includes(type)),
      rankRange: { min, max },
    });
    const all = { preferredInputLayout: "nchw", maxTensorByteLength: MAX_BYTES };
    for (const name of ["input", "constant", "output"]) all[name] = limits({});
    for (const [name, { operands }] of Object.entries(OPERATORS)) {
      const lack = lacksOperators.includes(name) ? { types: [] } : {};
      all[name] = {};
      for (const [operand, rule] of Object.entries({ output: {}, ...operands })) {
        all[name][operand] = limits({ ...rule, ...lack });
      }
    }
    return all;
  }

  async createTensor(given) {
    this._requireAlive();
    const defaults = { dataType: undefined, shape: undefined, readable: false, writable: false };
    const descriptor = dictionary(given, defaults);
    checkDescriptor(descriptor);
    await nextTask();
    this._requireAlive();
    return new MLTensor(this, descriptor);
  }

  writeTensor(tensor, data) {
    this._requireOwn(tensor);
    must(tensor.writable, "the tensor is not writable");
    tensor._bytes = bytesFor(tensor, data);
  }

  async readTensor(tensor) {
    this._requireAlive();
    this._requireOwn(tensor);
    must(tensor.readable, "the tensor is not readable");
    const bytes = tensor._bytes.slice(0);
    await nextTask();
    this._requireAlive();
    if (!this._device.live.has(tensor)) {
      throw new DOMException("the tensor was destroyed", "InvalidStateError");
    }
    return bytes;
  }

  dispatch(graph, inputs, outputs) {
    must(graph._context === this, "the graph is of another context");
    if (!this._device.live.has(graph)) {
      throw new DOMException("the graph was destroyed", "InvalidStateError");
    }
    const tensors = [...Object.values(inputs), ...Object.values(outputs)];
    must(new Set(tensors).size === tensors.length, "a tensor is used twice");
    this._requireMatch(inputs, graph._inputs);
    this._requireMatch(outputs, graph._outputs);
    if (++this._device.dispatches === this._device.settings.losesContextAtDispatch) {
      setTimeout(() => this._lose("the device was removed"));
      return;
    }
    const results = graph._compute((name) => decode(inputs[name]._bytes, inputs[name].dataType));
    for (const [name, tensor] of Object.entries(outputs)) {
      tensor._bytes = encode(results.get(name), tensor.dataType);
    }
  }

  destroy() {
    this._lose("destroy() was called");
  }

  _lose(message) {
    this._isLost = true;
    this._resolveLost({ message });
    for (const object of this._device.live) if (object._context === this) object.destroy();
  }

  _requireAlive() {
    if (this._isLost) throw new DOMException("the context is lost", "InvalidStateError");
  }

  _requireOwn(tensor) {
    must(tensor instanceof MLTensor && tensor._context === this, "it is no tensor of this context");
    must(this._device.live.has(tensor), "the tensor was destroyed");
  }

  _requireMatch(tensors, operands) {
    must(Object.keys(tensors).length === operands.size, "the number of tensors is not the graph's");
    for (const [name, tensor] of Object.entries(tensors)) {
      this._requireOwn(tensor);
      const operand = operands.get(name);
      must(operand, `the graph has no operand called ${name}`);
      const fits = operand.dataType === tensor.dataType && same(operand.shape, tensor.shape);
      must(fits, `the tensor for ${name} has another type or shape`);
    }
  }
}

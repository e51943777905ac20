import { ALL_TYPES, FLOATS, SIGNED, count, roundEven } from "./elements.mjs";
import * as rules from "./rules.mjs";

const { broadcast, dictionary, finite, must, sameType, stretched } = rules;
const BYTES = ["uint8"];

/** By the series of e^-x^2 times odd powers, whose terms are all positive. */
function erf(x) {
  if (!(Math.abs(x) < 5)) return Math.sign(x);
  let sum = x;
  for (let n = 1, term = x; Math.abs(term) > 1e-12 * Math.abs(sum); n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

function mapped(operands, formula, dataType) {
  const shape = operands.map((operand) => operand.shape).reduce(broadcast);
  const compute = (elementsOf) => {
    const [a, b = a, c = a] = operands.map((each) =>
      stretched(elementsOf(each), each.shape, shape),
    );
    const result = new Float64Array(count(shape));
    for (let at = 0; at < result.length; at++) result[at] = formula(a[at], b[at], c[at]);
    return result;
  };
  return { dataType, shape, compute };
}

/** `types` are those of all the operands, which must agree. */
function plain(roles, types, formula, dataType) {
  return {
    operands: Object.fromEntries(roles.map((role) => [role, { types }])),
    add(use, ...given) {
      const operands = roles.map((_, at) => given[at]);
      roles.forEach((role, at) => use(role, operands[at]));
      sameType(...operands);
      dictionary(given[roles.length]);
      return mapped(operands, formula, dataType);
    },
  };
}

const unary = (formula, types = FLOATS) => plain(["input"], types, formula);
const binary = (formula) => plain(["a", "b"], ALL_TYPES, formula);
const logical = (formula, types = ALL_TYPES) => plain(["a", "b"], types, formula, "uint8");
const clamped = (x, low, high) => Math.min(Math.max(x, low), high);

function withOptions(defaults, formula) {
  return {
    operands: { input: { types: FLOATS } },
    add(use, input, given) {
      use("input", input);
      const options = dictionary(given, defaults);
      for (const name of Object.keys(defaults)) finite(options[name], name);
      return mapped([input], (x) => formula(x, options));
    },
  };
}

/** The parameters have the input's rank, and each stands for a block of it. */
function byBlocks(input, scale, zeroPoint, formula, dataType) {
  const { shape } = input;
  must(rules.same(scale.shape, zeroPoint.shape), "the scale and zero point differ in shape");
  must(scale.shape.length === shape.length, "the scale's rank is not the input's");
  must(
    shape.every((size, axis) => size % scale.shape[axis] === 0),
    "the blocks do not fit",
  );
  const compute = (elementsOf) => {
    const strides = rules.stridesOf(scale.shape);
    const blockOf = (axis, at) => Math.floor((at * scale.shape[axis]) / shape[axis]);
    const blocks = rules.offsets(shape, (axis, at) => blockOf(axis, at) * strides[axis]);
    const [x, scales, zeros] = [input, scale, zeroPoint].map(elementsOf);
    return new Float64Array(x).map((each, at) =>
      formula(each, scales[blocks[at]], zeros[blocks[at]]),
    );
  };
  return { dataType, shape, compute };
}

const CODE_RANGES = {
  int8: [-128, 127],
  uint8: [0, 255],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint32: [0, 2 ** 32 - 1],
};
const CODES = { types: Object.keys(CODE_RANGES) };

export const ELEMENTWISE = {
  abs: unary(Math.abs, SIGNED),
  neg: unary((x) => -x, SIGNED),
  sign: unary(Math.sign, SIGNED),
  relu: unary((x) => Math.max(x, 0), SIGNED),
  ceil: unary(Math.ceil),
  floor: unary(Math.floor),
  roundEven: unary(roundEven),
  cos: unary(Math.cos),
  sin: unary(Math.sin),
  tan: unary(Math.tan),
  tanh: unary(Math.tanh),
  exp: unary(Math.exp),
  log: unary(Math.log),
  sqrt: unary(Math.sqrt),
  erf: unary(erf),
  reciprocal: unary((x) => 1 / x),
  sigmoid: unary((x) => 1 / (1 + Math.exp(-x))),
  softplus: unary((x) => Math.log1p(Math.exp(x))),
  gelu: unary((x) => 0.5 * x * (1 + erf(x / Math.SQRT2))),
  hardSwish: unary((x) => (x * clamped(x + 3, 0, 6)) / 6),
  elu: withOptions({ alpha: 1 }, (x, { alpha }) => (x < 0 ? alpha * Math.expm1(x) : x)),
  leakyRelu: withOptions({ alpha: 0.01 }, (x, { alpha }) => (x < 0 ? alpha * x : x)),
  hardSigmoid: withOptions({ alpha: 0.2, beta: 0.5 }, (x, { alpha, beta }) =>
    clamped(alpha * x + beta, 0, 1),
  ),
  prelu: plain(["input", "slope"], SIGNED, (x, slope) => (x < 0 ? slope * x : x)),
  add: binary((a, b) => a + b),
  sub: binary((a, b) => a - b),
  mul: binary((a, b) => a * b),
  div: binary((a, b) => a / b),
  pow: binary((a, b) => a ** b),
  max: binary((a, b) => Math.max(a, b)),
  min: binary((a, b) => Math.min(a, b)),
  equal: logical((a, b) => a === b),
  greater: logical((a, b) => a > b),
  greaterOrEqual: logical((a, b) => a >= b),
  lesser: logical((a, b) => a < b),
  lesserOrEqual: logical((a, b) => a <= b),
  logicalAnd: logical((a, b) => a !== 0 && b !== 0, BYTES),
  logicalOr: logical((a, b) => a !== 0 || b !== 0, BYTES),
  logicalXor: logical((a, b) => (a !== 0) !== (b !== 0), BYTES),
  logicalNot: plain(["a"], BYTES, (a) => a === 0),
  isNaN: plain(["a"], FLOATS, Number.isNaN, "uint8"),
  cast: {
    operands: { input: {} },
    add(use, input, dataType, options) {
      use("input", input);
      dictionary(options);
      return mapped([input], (x) => x, rules.oneOf(dataType, ALL_TYPES));
    },
  },
  clamp: {
    operands: { input: {} },
    add(use, input, given) {
      use("input", input);
      const { minValue, maxValue } = dictionary(given, { minValue: -Infinity, maxValue: Infinity });
      must(!(minValue > maxValue), "minValue is above maxValue");
      return mapped([input], (x) => clamped(x, Number(minValue), Number(maxValue)));
    },
  },
  where: {
    operands: { condition: { types: BYTES }, trueValue: {}, falseValue: {} },
    add(use, condition, trueValue, falseValue, options) {
      use("condition", condition);
      use("trueValue", trueValue);
      use("falseValue", falseValue);
      sameType(trueValue, falseValue);
      dictionary(options);
      const choose = (holds, a, b) => (holds ? a : b);
      return mapped([condition, trueValue, falseValue], choose, trueValue.dataType);
    },
  },
  quantizeLinear: {
    operands: { input: { types: FLOATS }, scale: { types: FLOATS }, zeroPoint: CODES },
    add(use, input, scale, zeroPoint, options) {
      Object.entries({ input, scale, zeroPoint }).forEach((entry) => use(...entry));
      sameType(input, scale);
      dictionary(options);
      const range = CODE_RANGES[zeroPoint.dataType];
      const code = (x, step, zero) => clamped(roundEven(Math.fround(x / step)) + zero, ...range);
      return byBlocks(input, scale, zeroPoint, code, zeroPoint.dataType);
    },
  },
  dequantizeLinear: {
    operands: { input: CODES, scale: { types: FLOATS }, zeroPoint: CODES },
    add(use, input, scale, zeroPoint, options) {
      Object.entries({ input, scale, zeroPoint }).forEach((entry) => use(...entry));
      sameType(input, zeroPoint);
      dictionary(options);
      const real = (code, step, zero) => (code - zero) * step;
      return byBlocks(input, scale, zeroPoint, real, scale.dataType);
    },
  },
};

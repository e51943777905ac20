import type { MLBinaryName, MLOperand, MLUnaryName } from "../api.js";
import type { Lowering, Lowerings, Site } from "../site.js";

function unary(name: MLUnaryName): Lowering {
  return { needs: [name], lower: (site) => site.builder[name](site.input()) };
}

function binary(name: MLBinaryName): Lowering {
  return { needs: [name], lower: (site) => site.builder[name](site.input(0), site.input(1)) };
}

function withAlpha(name: "elu" | "leakyRelu"): Lowering {
  return {
    needs: [name],
    lower: (site) => site.builder[name](site.input(), { alpha: site.number("alpha") }),
  };
}

/** A constant bound makes a clamp, which browsers can fuse into the layer before it. */
function bounded(name: "max" | "min", option: "minValue" | "maxValue"): Lowering {
  return {
    needs: [name],
    lower(site) {
      const { dtype, shape } = site.value(1);
      const bound = dtype === "float32" && shape.length === 0 ? site.numbers(1)?.[0] : undefined;
      return bound === undefined || Number.isNaN(bound)
        ? site.builder[name](site.input(0), site.input(1))
        : site.builder.clamp(site.input(), { [option]: bound });
    },
  };
}

function gelu(site: Site): MLOperand {
  const { builder } = site;
  const x = site.input();
  if (site.text("approximate", "none") === "none") return builder.gelu(x);
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  const gain = 2 * Math.sqrt(2 / Math.PI);
  const square = builder.mul(builder.mul(x, x), site.scalar(gain * 0.044715));
  return builder.mul(x, builder.sigmoid(builder.mul(x, builder.add(square, site.scalar(gain)))));
}

function cast(site: Site): MLOperand {
  const x = site.input();
  if (site.result.dtype !== "bool" || site.value(0).dtype === "bool") return site.cast(x);
  return site.builder.logicalNot(site.builder.equal(x, site.zeros(x.dataType, [])));
}

function quantization(name: "quantizeLinear" | "dequantizeLinear"): Lowering {
  return {
    needs: [name],
    obstacle: (node) => (node.flag("block_size") ? "its scales are for blocks" : undefined),
    lower(site) {
      const x = site.input();
      const count = site.value(1).shape[0] ?? 1;
      const shape = x.shape.map((_, axis) => (axis === site.number("axis") ? count : 1));
      const zeroPoint = site.has(2)
        ? site.reshaped(site.input(2), shape)
        : site.zeros(name === "quantizeLinear" ? site.resultType : x.dataType, shape);
      return site.cast(site.builder[name](x, site.reshaped(site.input(1), shape), zeroPoint));
    },
  };
}

export const POINTWISE: Lowerings = {
  Abs: unary("abs"),
  Ceil: unary("ceil"),
  Cos: unary("cos"),
  Erf: unary("erf"),
  Exp: unary("exp"),
  Floor: unary("floor"),
  HardSwish: unary("hardSwish"),
  IsNaN: unary("isNaN"),
  Log: unary("log"),
  Neg: unary("neg"),
  Not: unary("logicalNot"),
  Reciprocal: unary("reciprocal"),
  Relu: unary("relu"),
  Round: unary("roundEven"),
  Sigmoid: unary("sigmoid"),
  Sign: unary("sign"),
  Sin: unary("sin"),
  Softplus: unary("softplus"),
  Sqrt: unary("sqrt"),
  Tan: unary("tan"),
  Tanh: unary("tanh"),
  Add: binary("add"),
  And: binary("logicalAnd"),
  Div: binary("div"),
  Equal: binary("equal"),
  Greater: binary("greater"),
  GreaterOrEqual: binary("greaterOrEqual"),
  Less: binary("lesser"),
  LessOrEqual: binary("lesserOrEqual"),
  Mul: binary("mul"),
  Or: binary("logicalOr"),
  PRelu: binary("prelu"),
  Sub: binary("sub"),
  Xor: binary("logicalXor"),
  Max: bounded("max", "minValue"),
  Min: bounded("min", "maxValue"),
  Elu: withAlpha("elu"),
  LeakyRelu: withAlpha("leakyRelu"),
  QuantizeLinear: quantization("quantizeLinear"),
  DequantizeLinear: quantization("dequantizeLinear"),
  Gelu: { needs: ["gelu"], lower: gelu },
  Cast: { needs: ["cast"], lower: cast },
  HardSigmoid: {
    needs: ["hardSigmoid"],
    lower: (site) =>
      site.builder.hardSigmoid(site.input(), {
        alpha: site.number("alpha"),
        beta: site.number("beta"),
      }),
  },
  Pow: {
    needs: ["pow"],
    obstacle: (node) => (node.result.dtype === "float32" ? undefined : "its base is not float32"),
    lower: (site) => site.builder.pow(site.input(0), site.cast(site.input(1))),
  },
  Where: {
    needs: ["where"],
    dataInput: 1,
    lower: (site) => site.builder.where(site.input(0), site.input(1), site.input(2)),
  },
};

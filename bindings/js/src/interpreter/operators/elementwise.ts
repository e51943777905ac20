import { elementCount } from "../../tensor.js";
import { clamp, sigmoid } from "../arithmetic.js";
import { readCodes, readZeroPoint, roundedTo } from "../codes.js";
import { Expr } from "../expr.js";
import { fail } from "../faults.js";
import type { Operation, Operator, Operators } from "../operation.js";
import { broadcastShape } from "../shape.js";
import { alongChannels } from "./images.js";

/** By name or by ONNX's code. */
const INTEGER_TYPES: readonly unknown[] = ["int8", "int32", "int64", 3, 5, 6, 7];

const hardSigmoid = (x: number): number => clamp(x + 3, 0, 6) / 6;
const leaky = (x: number, slope: number): number => (x < 0 ? slope * x : x);

function inputOf(operation: Operation): Expr {
  return operation.reshaped(operation.real());
}

function unary(formula: (x: number) => number): Operator {
  return (operation) => inputOf(operation).map(formula);
}

function operandsOf(operation: Operation): [Expr, Expr] {
  return [operation.operand(operation.either("a", "input")), operation.operand("b")];
}

function binary(method: "plus" | "minus" | "times" | "over"): Operator {
  return (operation) => {
    const [a, b] = operandsOf(operation);
    return a[method](b);
  };
}

function prelu(operation: Operation): Expr {
  const port = operation.either("weight", "slope");
  const x = operation.real();
  const count = elementCount(operation.info(port).shape);
  const shape = count === 1 ? [] : alongChannels(operation, count);
  const slopes = operation.vector(port, elementCount(shape)).reshape(shape);
  return operation.reshaped(x.zip(slopes, leaky));
}

function clip(operation: Operation): Expr {
  const bound = (name: string, none: number): Expr => {
    const isStated = !operation.has(name) && operation.param(name).present;
    return operation.scalar(name, isStated ? operation.number(name, 0) : none);
  };
  const raised = inputOf(operation).zip(bound("min", -Infinity), Math.max);
  return raised.zip(bound("max", Infinity), Math.min);
}

function where(operation: Operation): Expr {
  const operands = [
    operation.operand(operation.either("cond", "condition")),
    operation.operand(operation.either("x", "a")),
    operation.operand(operation.either("y", "b")),
  ];
  const shape = broadcastShape(operands.map((operand) => operand.shape));
  const repeating = operands.map((operand) => operand.repeating(shape));
  return Expr.of(shape, repeating, (result, condition, ifTrue, ifFalse) => {
    for (let at = 0; at < result.length; at++) {
      const chosen = condition[at % condition.length] === 0 ? ifFalse : ifTrue;
      result[at] = chosen[at % chosen.length];
    }
  });
}

function cast(operation: Operation): Expr {
  const x = inputOf(operation);
  return INTEGER_TYPES.includes(operation.param("to").value) ? x.map(Math.trunc) : x;
}

/** Only a graph's input holds codes. */
function quantizeLinear(operation: Operation): Expr {
  const { params } = operation.node;
  let x = operation.real();
  const scale = operation.number("input_scale", 0);
  if (scale > 0 && operation.info().origin === "input") {
    x = x.minus(Expr.scalar(readZeroPoint(params, "input"))).times(Expr.scalar(scale));
  }
  return operation.reshaped(roundedTo(x, readCodes(params, "output")));
}

/** A node's result is real already. */
function dequantizeLinear(operation: Operation): Expr {
  const x = inputOf(operation);
  if (operation.info().origin === "result") return x;
  if (!operation.has("scale") && !operation.param("scale").present) {
    fail("its port 'scale' is missing");
  }
  const setting = (name: string): Expr =>
    operation.scalar(name, operation.has(name) ? 0 : operation.number(name, 0));
  return x.minus(setting("zero_point")).times(setting("scale"));
}

export const ELEMENTWISE: Operators = {
  Add: (operation) => operation.activated(binary("plus")(operation)),
  Sub: binary("minus"),
  Mul: binary("times"),
  Div: binary("over"),
  ReLU: unary((x) => Math.max(x, 0)),
  Sigmoid: unary(sigmoid),
  Tanh: unary(Math.tanh),
  SiLU: unary((x) => x * sigmoid(x)),
  Swish: unary((x) => x * sigmoid(x)),
  GELU: unary((x) => 0.5 * x * (1 + Math.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))),
  HardSigmoid: unary(hardSigmoid),
  HardSwish: unary((x) => x * hardSigmoid(x)),
  LeakyReLU: (operation) =>
    inputOf(operation).zip(Expr.scalar(operation.number("alpha", 0.01)), leaky),
  PReLU: prelu,
  Clip: clip,
  Where: where,
  Mask: where,
  Cast: cast,
  QuantizeLinear: quantizeLinear,
  DequantizeLinear: dequantizeLinear,
};

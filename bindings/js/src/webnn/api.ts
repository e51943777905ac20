/** As much of the Web Neural Network API as this package calls. */

export type MLOperandDataType =
  "float32" | "float16" | "int32" | "uint32" | "int64" | "uint64" | "int8" | "uint8";

type Sizes = readonly number[];
type MLInputOperandLayout = "nchw" | "nhwc";

export interface MLOperandDescriptor {
  readonly dataType: MLOperandDataType;
  readonly shape: Sizes;
}

export type MLOperand = MLOperandDescriptor;

export interface MLTensor extends MLOperandDescriptor {
  destroy(): void;
}

export interface MLGraph {
  destroy(): void;
}

export interface MLTensorLimits {
  readonly dataTypes: readonly MLOperandDataType[];
}

/** An operator's limits go by the names of its operands. */
export type MLOpSupportLimits = {
  readonly [operator in MLOperatorName]?: Readonly<Partial<Record<string, MLTensorLimits>>>;
} & Readonly<Record<"input" | "constant" | "output", MLTensorLimits>>;

export interface MLContext {
  /** Older browsers do not tell. */
  readonly accelerated?: boolean;
  readonly lost: Promise<{ message?: string }>;
  opSupportLimits(): MLOpSupportLimits;
  createTensor(
    descriptor: MLOperandDescriptor & { readable?: boolean; writable?: boolean },
  ): Promise<MLTensor>;
  writeTensor(tensor: MLTensor, data: Uint8Array): void;
  readTensor(tensor: MLTensor): Promise<ArrayBuffer>;
  dispatch(
    graph: MLGraph,
    inputs: Record<string, MLTensor>,
    outputs: Record<string, MLTensor>,
  ): void;
  destroy(): void;
}

export interface ML {
  createContext(): Promise<MLContext>;
}

export type MLUnaryName =
  | "abs"
  | "ceil"
  | "cos"
  | "erf"
  | "exp"
  | "floor"
  | "gelu"
  | "hardSwish"
  | "isNaN"
  | "log"
  | "logicalNot"
  | "neg"
  | "reciprocal"
  | "relu"
  | "roundEven"
  | "sigmoid"
  | "sign"
  | "sin"
  | "softplus"
  | "sqrt"
  | "tan"
  | "tanh";

export type MLBinaryName =
  | "add"
  | "div"
  | "equal"
  | "gatherND"
  | "greater"
  | "greaterOrEqual"
  | "lesser"
  | "lesserOrEqual"
  | "logicalAnd"
  | "logicalOr"
  | "logicalXor"
  | "matmul"
  | "max"
  | "min"
  | "mul"
  | "pow"
  | "prelu"
  | "sub";

export type MLReductionName =
  | "reduceL1"
  | "reduceL2"
  | "reduceLogSum"
  | "reduceLogSumExp"
  | "reduceMax"
  | "reduceMean"
  | "reduceMin"
  | "reduceProduct"
  | "reduceSum"
  | "reduceSumSquare";

export interface MLWindowOptions {
  /** Top, bottom, left, right. */
  padding?: Sizes;
  strides?: Sizes;
  dilations?: Sizes;
}

type WithOptions<Options> = (input: MLOperand, options?: Options) => MLOperand;
type AlongAxis<Options> = (input: MLOperand, axis: number, options?: Options) => MLOperand;
type WithSecond<Options> = (input: MLOperand, second: MLOperand, options?: Options) => MLOperand;

type Families = Record<MLUnaryName, (input: MLOperand) => MLOperand> &
  Record<MLBinaryName, (a: MLOperand, b: MLOperand) => MLOperand> &
  Record<MLReductionName, WithOptions<{ axes?: Sizes; keepDimensions?: boolean }>> &
  Record<"argMax" | "argMin", AlongAxis<{ keepDimensions?: boolean }>> &
  Record<"elu" | "leakyRelu", WithOptions<{ alpha?: number }>> &
  Record<"gather" | "gatherElements", WithSecond<{ axis?: number }>> &
  Record<
    "conv2d" | "convTranspose2d",
    WithSecond<
      MLWindowOptions & { groups?: number; inputLayout?: MLInputOperandLayout; bias?: MLOperand }
    >
  > &
  Record<
    "averagePool2d" | "maxPool2d",
    WithOptions<MLWindowOptions & { windowDimensions?: Sizes; layout?: MLInputOperandLayout }>
  > &
  Record<
    "dequantizeLinear" | "quantizeLinear",
    (input: MLOperand, scale: MLOperand, zeroPoint: MLOperand) => MLOperand
  >;

interface MLOperators extends Families {
  cast(input: MLOperand, dataType: MLOperandDataType): MLOperand;
  clamp: WithOptions<{ minValue?: number; maxValue?: number }>;
  concat(inputs: readonly MLOperand[], axis: number): MLOperand;
  cumulativeSum: AlongAxis<{ exclusive?: boolean; reversed?: boolean }>;
  expand(input: MLOperand, newShape: Sizes): MLOperand;
  gemm: WithSecond<{ bTranspose?: boolean }>;
  hardSigmoid: WithOptions<{ alpha?: number; beta?: number }>;
  layerNormalization: WithOptions<{
    scale?: MLOperand;
    bias?: MLOperand;
    axes?: Sizes;
    epsilon?: number;
  }>;
  pad(
    input: MLOperand,
    beginningPadding: Sizes,
    endingPadding: Sizes,
    options?: { mode?: "constant" | "edge" | "reflection"; value?: number },
  ): MLOperand;
  resample2d: WithOptions<{ mode?: "nearest-neighbor" | "linear"; sizes?: Sizes; axes?: Sizes }>;
  reshape(input: MLOperand, newShape: Sizes): MLOperand;
  reverse: WithOptions<{ axes?: Sizes }>;
  /** `sizes` are of the stretches of the input from which every stride-th element is taken. */
  slice(input: MLOperand, starts: Sizes, sizes: Sizes, options?: { strides?: Sizes }): MLOperand;
  softmax(input: MLOperand, axis: number): MLOperand;
  transpose: WithOptions<{ permutation?: Sizes }>;
  triangular: WithOptions<{ upper?: boolean; diagonal?: number }>;
  where(condition: MLOperand, trueValue: MLOperand, falseValue: MLOperand): MLOperand;
}

export type MLOperatorName = keyof MLOperators;

export interface MLGraphBuilder extends MLOperators {
  input(name: string, descriptor: MLOperandDescriptor): MLOperand;
  constant(descriptor: MLOperandDescriptor, buffer: ArrayBufferView): MLOperand;
  build(outputs: Record<string, MLOperand>): Promise<MLGraph>;
}

export type MLGraphBuilderConstructor = new (context: MLContext) => MLGraphBuilder;

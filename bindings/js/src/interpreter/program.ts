/** A graph whose nodes have all been checked, as steps that can run. */
import { LinnetError } from "../errors.js";
import { elementCount } from "../tensor.js";
import { passesCodesOn, roundedTo, spreadCodes, type Codes } from "./codes.js";
import { decode, type Elements } from "./elements.js";
import { Expr } from "./expr.js";
import { fail, within } from "./faults.js";
import type { Graph, Node, TensorInfo } from "./graph.js";
import { Operation, type Scope } from "./operation.js";
import { operatorNamed } from "./operators.js";
import { areMostWeightsDepthFirst } from "./operators/dense.js";
import { sameShape, show } from "./shape.js";

/** Of the results that must be in memory together: 1 GiB of float32. */
const MAX_LIVE_ELEMENTS = 2 ** 28;

interface Step {
  readonly node: Node;
  readonly result: TensorInfo;
  readonly expr: Expr;
  /** The results that no later step reads. */
  readonly frees: TensorInfo[];
}

function asFloat32(elements: Elements): Float32Array {
  return elements instanceof Float32Array ? elements : new Float32Array(elements);
}

export class Program implements Scope {
  readonly format: string;
  readonly squaresAreDepthFirst: boolean;
  private readonly codes: ReadonlyMap<TensorInfo, Codes>;
  private readonly rounded = new Set<TensorInfo>();
  private readonly steps: readonly Step[];
  /** The inputs and results of the run in progress. */
  private readonly values = new Map<TensorInfo, Elements>();

  constructor(private readonly graph: Graph) {
    this.format = graph.format;
    this.squaresAreDepthFirst = areMostWeightsDepthFirst(graph.nodes);
    this.codes = spreadCodes(graph.nodes);
    const steps = graph.nodes.flatMap((node) =>
      within(node.label, () => node.outputs.map((_, part) => this.stepFor(node, part))),
    );
    this.steps = neededSteps(steps, graph.outputs);
    requireRoom(this.steps);
  }

  stored(tensor: TensorInfo): Elements {
    return tensor.bytes ? decode(tensor.bytes, tensor.dtype) : this.values.get(tensor)!;
  }

  real(tensor: TensorInfo, reader: Node): Expr {
    const isConstant = tensor.origin === "constant";
    const reals = new Expr(tensor.shape, isConstant, () => asFloat32(this.stored(tensor)));
    const codes = this.codes.get(tensor);
    const readsCodes = passesCodesOn(reader) && this.codes.has(reader.outputs[0]);
    return codes && readsCodes && !this.rounded.has(tensor) ? roundedTo(reals, codes) : reals;
  }

  /** Both lists are in the graph's order. The outputs share no memory with anything. */
  run(inputs: readonly Elements[]): Float32Array[] {
    const { graph, values } = this;
    try {
      graph.inputs.forEach((input, index) => values.set(input, inputs[index]));
      for (const { node, result, expr, frees } of this.steps) {
        within(node.label, () => values.set(result, expr.make()));
        for (const tensor of frees) values.delete(tensor);
      }
      return graph.outputs.map((output) => new Float32Array(this.stored(output)));
    } finally {
      values.clear();
    }
  }

  private stepFor(node: Node, part: number): Step {
    const result = node.outputs[part];
    let expr = operatorNamed(node.type)(new Operation(this, node, part));
    // VolvoxAI takes no notice of axes of size 1, so exporters add and drop them freely.
    const [made, declared] = [expr, result].map(({ shape }) => shape.filter((size) => size !== 1));
    if (!sameShape(made, declared)) {
      fail(`its result is ${show(expr.shape)}, but outputs_shape says ${show(result.shape)}`);
    }
    const codes = this.codes.get(result);
    if (codes && (node.type === "QConv2D" || passesCodesOn(node))) {
      this.rounded.add(result);
      expr = roundedTo(expr, codes);
    }
    return { node, result, expr, frees: [] };
  }
}

function neededSteps(steps: readonly Step[], outputs: readonly TensorInfo[]): Step[] {
  const wanted = new Set(outputs);
  const needed: Step[] = [];
  for (const step of steps.toReversed()) {
    if (!wanted.has(step.result)) continue;
    needed.push(step);
    for (const input of step.node.inputs.values()) {
      if (!wanted.has(input) && input.origin === "result") step.frees.push(input);
      wanted.add(input);
    }
  }
  return needed.reverse();
}

function requireRoom(steps: readonly Step[]): void {
  let live = 0;
  for (const { node, result, frees } of steps) {
    live += elementCount(result.shape);
    if (live > MAX_LIVE_ELEMENTS) {
      throw new LinnetError(
        "out-of-memory",
        `${node.label}: with its ${show(result.shape)}, the results in memory ` +
          "take over 1 GiB, the interpreter's limit",
      );
    }
    for (const tensor of frees) live -= elementCount(tensor.shape);
  }
}

// What the engine's calls do not show of WebnnHost and of the double. Prints a value for each.
import { WebnnHost } from "../../bindings/js/dist/webnn/host.js";
import { LOWERINGS } from "../../bindings/js/dist/webnn/lower.js";
import { install } from "./webnn_double/index.mjs";
import { OPERATORS } from "./webnn_double/operators.mjs";

const PAIR = { dtype: "float32", shape: [2] };
const NEGATION = JSON.stringify({
  values: [PAIR, PAIR],
  inputs: [0],
  constants: [],
  nodes: [{ op: "Neg", label: "Neg", attributes: {}, inputs: [0], outputs: [1] }],
  outputs: [1],
});

const failureOf = (promise) => promise.then(String, (error) => `${error.code}: ${error.message}`);

async function negate(host, id, numbers) {
  const [input, output] = [Float32Array.from(numbers), new Float32Array(2)];
  await host.run(id, [new Uint8Array(input.buffer)], [new Uint8Array(output.buffer)]);
  return [...output];
}

async function hostChecks() {
  const absent = await failureOf(WebnnHost.open(undefined));
  const device = install(globalThis, { refusesContext: "not on this platform" });
  const refused = await failureOf(WebnnHost.open(navigator.ml));
  const old = await failureOf(WebnnHost.open({ createContext: async () => ({ compute() {} }) }));
  device.settings.refusesContext = undefined;

  const host = await WebnnHost.open(navigator.ml);
  const id = await host.build(NEGATION, []);
  const overlapping = await Promise.all([negate(host, id, [1, 2]), negate(host, id, [3, 4])]);
  const state = await failureOf(host.check(NEGATION.replaceAll("Neg", "linnet.CachedAttention")));
  const building = failureOf(host.build(NEGATION, []));
  device.loseContexts("unplugged");
  const lost = [await building, await failureOf(negate(host, id, [1, 2]))];

  const second = await WebnnHost.open(navigator.ml);
  await second.build(NEGATION, []);
  second.close();
  const { description } = host;
  return { absent, refused, old, description, state, overlapping, lost, left: device.live.size };
}

/** Calls that the specification forbids. Gives the names of those that the double lets pass. */
async function wronglyAllowed() {
  const context = await navigator.ml.createContext();
  const builder = new globalThis.MLGraphBuilder(context);
  let count = 0;
  const input = (shape, dataType = "float32") => builder.input(`x${count++}`, { dataType, shape });
  const [x, image] = [input([2, 3]), input([1, 2, 4, 4])];
  const other = new globalThis.MLGraphBuilder(context);
  const tensor = await context.createTensor({ dataType: "float32", shape: [2, 3] });
  const calls = {
    emptyDimension: () => input([0]),
    oldDescriptor: () => builder.input("y", { dataType: "float32", dimensions: [2] }),
    shortConstant: () => builder.constant({ dataType: "int32", shape: [2] }, new Int32Array(1)),
    mixedTypes: () => builder.add(x, input([3], "int32")),
    noBroadcast: () => builder.add(x, input([2])),
    foreignOperand: () => other.relu(x),
    floatCondition: () => builder.where(x, x, x),
    vectorProduct: () => builder.matmul(x, input([3])),
    negativeAxis: () => builder.softmax(x, -1),
    inferredSize: () => builder.reshape(x, [-1]),
    sliceOutside: () => builder.slice(x, [0, 1], [2, 3]),
    wrongChannels: () => builder.conv2d(image, input([1, 3, 1, 1])),
    negativePadding: () => builder.maxPool2d(image, { padding: [0, -1, 0, 0] }),
    misspeltOption: () => builder.reduceSum(x, { keepDims: true }),
    inputAsOutput: () => builder.build({ x }),
    unwritable: () => context.writeTensor(tensor, new Float32Array(6)),
    unreadable: () => context.readTensor(tensor),
    missingInput: async () =>
      context.dispatch(await builder.build({ y: builder.relu(x) }), {}, { y: tensor }),
  };
  const allowed = [];
  for (const [name, call] of Object.entries(calls)) {
    try {
      await call();
      allowed.push(name);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
    }
  }
  return allowed;
}

const report = { ...(await hostChecks()), wronglyAllowed: await wronglyAllowed() };
report.lowered = [...LOWERINGS.keys()];
report.doubled = Object.keys(OPERATORS);
console.log(JSON.stringify(report));

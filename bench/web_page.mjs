// The page's side of `./dev bench web`. Both engines are timed from the page's own thread, so that
// Linnet's time includes the way to its worker and back.
import * as linnet from "/linnet/index.js";
import * as ort from "/ort/ort.wasm.min.mjs";

const runners = {};
const closers = [];

export async function load(url, inputs, threads, fixedSizes) {
  for (const close of closers.splice(0)) await close();

  let start = performance.now();
  const model = await linnet.loadModel(url, { backend: "wasm", threads });
  const linnetMs = performance.now() - start;
  runners.linnet = async () => (await model.run(inputs))[model.outputs[0].name];

  ort.env.wasm.numThreads = threads;
  start = performance.now();
  const session = await ort.InferenceSession.create(url, {
    executionProviders: ["wasm"],
    graphOptimizationLevel: "all",
    freeDimensionOverrides: fixedSizes,
  });
  const onnxruntimeMs = performance.now() - start;
  const feeds = Object.fromEntries(
    Object.entries(inputs).map(([name, given]) => [
      name,
      new ort.Tensor(given.dtype, given.data, given.shape),
    ]),
  );
  runners.onnxruntime = async () => (await session.run(feeds))[session.outputNames[0]];

  closers.push(
    () => model.dispose(),
    () => session.release(),
  );
  if (model.threads !== threads || ort.env.wasm.numThreads !== threads) {
    throw new Error(`an engine does not have ${threads} threads`);
  }
  return { linnet: linnetMs, onnxruntime: onnxruntimeMs };
}

export async function output(engine) {
  return { data: (await runners[engine]()).data };
}

export async function times(engine, runs) {
  const all = [];
  while (all.length < runs) {
    const start = performance.now();
    await runners[engine]();
    all.push(performance.now() - start);
  }
  return all;
}

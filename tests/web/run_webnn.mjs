// node run_webnn.mjs RUNNER JOBS.json: the other end of tests/backends/webnn/webnn_runner.cpp.
// A job has a `model`, `folders` of inputs, and `settings` for the double. This prints, for each,
// the runner's calls and failures, how many graphs and tensors are left, and the operators met.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

import { WebnnHost } from "../../bindings/js/dist/webnn/host.js";
import { install } from "./webnn_double/index.mjs";

async function* messagesFrom(stream) {
  const chunks = stream[Symbol.asyncIterator]();
  let chunk = Buffer.alloc(0);
  // In shared memory, as the engine's are.
  const read = async (length) => {
    const bytes = Buffer.from(new SharedArrayBuffer(length));
    for (let done = 0; done < length;) {
      if (chunk.length === 0) chunk = (await chunks.next()).value;
      if (!chunk) return undefined;
      const copied = chunk.copy(bytes, done);
      chunk = chunk.subarray(copied);
      done += copied;
    }
    return bytes;
  };
  for (let count; (count = await read(4));) {
    const parts = [];
    while (parts.length < count.readUInt32LE())
      parts.push(await read((await read(4)).readUInt32LE()));
    yield parts;
  }
}

function send(stream, parts) {
  const number = (value) => Buffer.from(Uint32Array.of(value).buffer);
  stream.write(number(parts.length));
  for (const part of parts.map((each) => Buffer.from(each))) {
    stream.write(Buffer.concat([number(part.length), part]));
  }
}

/** The host must not read what it was given once it has returned its promise. */
function spoiling(parts, promise) {
  for (const part of parts) part.fill(0xff);
  return promise;
}

const REQUESTS = {
  async check(host, json) {
    await host.check(String(json));
    return [];
  },
  async build(host, json, ...constants) {
    return [String(await spoiling(constants, host.build(String(json), constants)))];
  },
  async run(host, id, lengths, ...inputs) {
    const outputs = String(lengths)
      .match(/\d+/g)
      .map((length) => new Uint8Array(Number(length)));
    await spoiling(inputs, host.run(Number(String(id)), inputs, outputs));
    return outputs;
  },
};

async function runJob(runner, { model, folders, settings }) {
  const device = install(globalThis, settings);
  const host = await WebnnHost.open(navigator.ml);
  const child = spawn(runner, [model, ...folders], { stdio: ["pipe", "pipe", "inherit"] });
  const ending = once(child, "exit");
  const [calls, failures, lowered] = [[], [], new Set()];
  for await (const [first, ...parts] of messagesFrom(child.stdout)) {
    const kind = String(first);
    calls.push(kind);
    if (kind === "failed") failures.push({ code: String(parts[0]), message: String(parts[1]) });
    if (kind === "build") JSON.parse(parts[0]).nodes.forEach(({ op }) => lowered.add(op));
    if (kind === "release") host.release(Number(String(parts[0])));
    if (!REQUESTS[kind]) continue;
    const answer = await REQUESTS[kind](host, ...parts).then(
      (results) => ["", ...results],
      (error) => [error.code ?? "uncaught", error.message],
    );
    send(child.stdin, answer);
  }
  const [status, signal] = await ending;
  if (status !== 0) throw new Error(`${model}: the runner ended with ${status ?? signal}`);
  return {
    calls,
    failures,
    leaked: device.live.size,
    lowered: [...lowered],
    doubled: [...device.operatorsUsed],
  };
}

const [runner, jobs] = process.argv.slice(2);
const reports = [];
for (const job of JSON.parse(readFileSync(jobs))) reports.push(await runJob(runner, job));
console.log(JSON.stringify(reports));

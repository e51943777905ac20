// The Platform of Node. package.json keeps it out of a page's bundle.
import { createHash, randomUUID } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { availableParallelism, homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type MessagePort, parentPort, Worker } from "node:worker_threads";

import { LinnetError, messageOf } from "./errors.js";
import type { Channel, LocalPath, Platform, Store, WorkerHandle } from "./platform.js";

function channelOf(port: Worker | MessagePort): Channel {
  return {
    post: (message, transfer) => port.postMessage(message, transfer),
    listen: (receive) => port.on("message", (message: unknown) => receive(message as never)),
  };
}

function startWorker(): WorkerHandle {
  // The process's own flags may be ones that a worker refuses, such as --input-type.
  const worker = new Worker(new URL("./worker/main.js", import.meta.url), { execArgv: [] });
  return {
    ...channelOf(worker),
    onFailure: (report) => {
      worker.on("error", (error) => report(error.message));
      worker.on("exit", (status) => report(`it exited with status ${status}`));
    },
    setBusy: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
    terminate: () => void worker.terminate(),
  };
}

async function openStore(): Promise<Store> {
  const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "linnet-js");
  await mkdir(folder, { recursive: true });
  const fileOf = (url: string): string =>
    join(folder, createHash("sha256").update(url).digest("hex"));
  return {
    read: (url) => readWhole(fileOf(url)).catch(() => undefined),
    write: async (url, bytes) => {
      const temporary = join(folder, `${randomUUID()}.tmp`);
      try {
        await writeFile(temporary, bytes);
        await rename(temporary, fileOf(url));
      } finally {
        await rm(temporary, { force: true });
      }
    },
  };
}

// In an array of its own, where readFile may give part of a shared pool.
async function readWhole(path: string): Promise<Uint8Array> {
  const kMostAtOnce = 1 << 30;
  const file = await open(path);
  try {
    const bytes = new Uint8Array((await file.stat()).size);
    for (let done = 0; done < bytes.length;) {
      const { bytesRead } = await file.read(
        bytes,
        done,
        Math.min(bytes.length - done, kMostAtOnce),
      );
      if (bytesRead === 0) throw new Error("it was cut short while being read");
      done += bytesRead;
    }
    return bytes;
  } finally {
    await file.close();
  }
}

async function filesIn(folder: string, depth: number): Promise<string[]> {
  const paths: string[] = [];
  for (const name of await readdir(folder).catch(() => [])) {
    const status = await stat(join(folder, name)).catch(() => undefined);
    if (status?.isFile()) paths.push(name);
    if (status?.isDirectory() && depth > 0 && !name.startsWith(".")) {
      const below = await filesIn(join(folder, name), depth - 1);
      paths.push(...below.map((path) => `${name}/${path}`));
    }
  }
  return paths;
}

async function findLocal(given: string): Promise<LocalPath | undefined> {
  const path = given.startsWith("file://") ? fileURLToPath(given) : given;
  const status = await stat(path).catch(() => undefined);
  if (!status) return undefined;
  if (!status.isFile() && !status.isDirectory()) {
    throw new LinnetError("io", `cannot read ${path}: it is not a regular file`);
  }
  let folder = status.isFile() ? dirname(path) : path;
  let file = status.isFile() ? basename(path) : undefined;
  // Exporters put the configs above such a file.
  if (file !== undefined && ["onnx", "voices"].includes(basename(folder))) {
    [folder, file] = [dirname(folder), `${basename(folder)}/${file}`];
  }
  return {
    folder,
    file,
    paths: await filesIn(folder, file === undefined || file.includes("/") ? 1 : 0),
    read: (name) =>
      readWhole(join(folder, name)).catch((error: unknown) => {
        throw new LinnetError("io", `cannot read ${join(folder, name)}: ${messageOf(error)}`);
      }),
  };
}

export const node: Platform = {
  cores: availableParallelism(),
  whyNoThreads: undefined,
  baseUrl: undefined,
  hub: process.env.HF_ENDPOINT || undefined,
  token: process.env.HF_TOKEN || undefined,
  startWorker,
  parent: () => channelOf(parentPort!),
  compile: async (wasm) => WebAssembly.compile(await readFile(wasm)),
  openStore,
  findLocal,
};

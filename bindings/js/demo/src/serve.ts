// Serves the demo from a checkout, with the headers that let a page use threads.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const USAGE = "Usage: ./dev demo [--port N] [--host ADDRESS]; HF_ENDPOINT names another hub";
const TYPES: Record<string, string> = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
  ".mjs": "text/javascript",
  ".wasm": "application/wasm",
};

const demo = fileURLToPath(new URL("..", import.meta.url));

function filesIn(folder: string, route: string): [string, string][] {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return names
    .filter((name) => statSync(join(folder, name)).isFile())
    .map((name) => [route + name.replaceAll("\\", "/"), join(folder, name)]);
}

// No request's path is ever joined to a folder.
const files = new Map([
  ["/", join(demo, "index.html")],
  ["/demo.css", join(demo, "demo.css")],
  ["/base.css", join(demo, "../../../apps/server/page/page.css")],
  ...filesIn(join(demo, "dist"), "/scripts/"),
  ...filesIn(join(demo, "../dist"), "/linnet/"),
  ...filesIn(join(demo, "../espeak/dist"), "/espeak/"),
]);

function send(response: ServerResponse, status: number, name: string, body: Buffer | string): void {
  response.writeHead(status, {
    "Content-Type": TYPES[extname(name)] ?? "application/octet-stream",
    "Content-Length": Buffer.byteLength(body),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
  });
  response.end(body);
}

function answer(path: string, response: ServerResponse): void {
  if (path === "/settings.json") {
    return send(response, 200, path, JSON.stringify({ hub: process.env.HF_ENDPOINT || undefined }));
  }
  const file = files.get(path) ?? "";
  const isThere = statSync(file, { throwIfNoEntry: false }) !== undefined;
  send(response, isThere ? 200 : 404, file, isThere ? readFileSync(file) : "no such file\n");
}

try {
  const { port, host } = parseArgs({
    options: {
      port: { type: "string", default: "8080" },
      host: { type: "string", default: "localhost" },
    },
  }).values;
  const server = createServer(({ url = "" }, response) => answer(url.split("?")[0], response));
  server.on("error", (error) => {
    console.error(`cannot serve on port ${port}: ${error.message}; choose another with --port`);
    process.exitCode = 1;
  });
  server.listen(Number(port), host, () => {
    console.log(`http://${host}:${(server.address() as AddressInfo).port}/`);
  });
} catch (error) {
  console.error(`${(error as Error).message}\n${USAGE}`);
  process.exitCode = 2;
}

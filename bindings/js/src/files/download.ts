import { LinnetError, messageOf, toLinnetError } from "../errors.js";

export interface Progress {
  readonly file: string;
  readonly loadedBytes: number;
  /** Undefined until the end, if the server does not tell. */
  readonly totalBytes: number | undefined;
  readonly isCached: boolean;
}

export interface Request {
  readonly url: string;
  readonly token?: string;
  readonly report: (loadedBytes: number, totalBytes: number | undefined) => void;
}

const ATTEMPTS = 3;
const FIRST_PAUSE_MS = 250;
const STALL_SECONDS = 30;
const REPORT_EVERY_MS = 100;
/** Browsers allocate no larger array. */
const MAX_FILE_BYTES = 2 ** 31 - 2 ** 21;

/** Trying again would not help. */
export class Refused extends LinnetError {}

/** The server has no such file. */
export class Absent extends Refused {}

/** No answer could be read. */
export class Unanswered extends LinnetError {}

function checkSize(url: string, bytes: number): void {
  if (bytes <= MAX_FILE_BYTES) return;
  throw new Refused("out-of-memory", `${url} is over 2 GB, the most that one file may have`);
}

function checkAnswer(url: string, response: Response): void {
  const { status } = response;
  const problem = `cannot download ${url}: the server answered`;
  if (status === 404) throw new Absent("io", `${problem} that there is no such file`);
  if (status === 401 || status === 403) {
    throw new Absent("io", `${problem} ${status}; check the name, and whether it needs a token`);
  }
  if (status >= 500 || status === 429) throw new Error(`the server answered ${status}`);
  if (!response.ok) throw new Refused("io", `${problem} ${status}`);
  // Servers of single-page applications answer every unknown path with their page.
  if (response.headers.get("content-type")?.startsWith("text/html")) {
    throw new Absent("io", `${problem} with a web page; check the path`);
  }
}

async function readBody(request: Request, response: Response, alive: () => void) {
  // Of a compressed body, this is not the length of the content.
  const stated = Number(response.headers.get("content-length") ?? 0);
  checkSize(request.url, stated);
  let bytes = new Uint8Array(stated);
  let loaded = 0;
  let reportedAt = -Infinity;
  const reader = response.body?.getReader();
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    alive();
    const end = loaded + piece.value.length;
    if (end > bytes.length) {
      checkSize(request.url, end);
      const larger = new Uint8Array(Math.min(2 * end, MAX_FILE_BYTES));
      larger.set(bytes);
      bytes = larger;
    }
    bytes.set(piece.value, loaded);
    loaded = end;
    if (performance.now() - reportedAt >= REPORT_EVERY_MS) {
      reportedAt = performance.now();
      request.report(loaded, loaded <= stated ? stated : undefined);
    }
  }
  request.report(loaded, loaded);
  return loaded === bytes.length ? bytes : bytes.slice(0, loaded);
}

async function attempt(request: Request, begin: () => void): Promise<Uint8Array> {
  const controller = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const alive = (): void => {
    clearTimeout(timer);
    const stalled = new Error(`nothing arrived for ${STALL_SECONDS} s`);
    timer = setTimeout(() => controller.abort(stalled), 1000 * STALL_SECONDS);
  };
  try {
    alive();
    // fetch drops this header when it is sent on to another origin.
    const headers = request.token ? { authorization: `Bearer ${request.token}` } : undefined;
    const response = await fetch(request.url, { headers, signal: controller.signal });
    begin();
    checkAnswer(request.url, response);
    return await readBody(request, response, alive);
  } finally {
    clearTimeout(timer);
    controller.abort();
  }
}

/** Node keeps the reason apart, and a browser hides it. */
function reasonOf(error: unknown): string {
  if (error instanceof Error && error.cause !== undefined) return messageOf(error.cause);
  const hint = error instanceof TypeError ? "; check the connection, and the server's CORS" : "";
  return messageOf(error) + hint;
}

export async function download(request: Request): Promise<Uint8Array> {
  let hasBegun = false;
  for (let tries = 1; ; ++tries) {
    try {
      return await attempt(request, () => (hasBegun = true));
    } catch (error) {
      if (error instanceof Refused || error instanceof RangeError) throw toLinnetError(error);
      if (tries === ATTEMPTS) {
        const isHidden = error instanceof TypeError && !hasBegun;
        throw new (isHidden ? Unanswered : LinnetError)(
          "io",
          `cannot download ${request.url}: ${reasonOf(error)}`,
        );
      }
      await new Promise((resume) => setTimeout(resume, FIRST_PAUSE_MS * tries));
    }
  }
}

// A flag that a busy worker can see, though it takes no messages until its call has ended.

export type PostedFlag = Int32Array | string;

export interface Flag {
  readonly posted: PostedFlag;
  raise(): void;
}

/** Without shared memory it is an object URL, which is revoked. Raise every flag in the end. */
export function makeFlag(canShare: boolean): Flag {
  if (canShare) {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    return { posted: cell, raise: () => Atomics.store(cell, 0, 1) };
  }
  const url = URL.createObjectURL(new Blob());
  return { posted: url, raise: () => URL.revokeObjectURL(url) };
}

const LOOK_EVERY_MS = 200;

function isReachable(url: string): boolean {
  try {
    const request = new XMLHttpRequest();
    request.open("GET", url, false);
    request.send();
    return true;
  } catch {
    return false;
  }
}

let canReachBlobs: boolean | undefined; // a page's policy may forbid it

/** Gives a function that tells whether the flag is raised. */
export function watch(flag: PostedFlag): () => boolean {
  if (typeof flag !== "string") return () => Atomics.load(flag, 0) !== 0;
  let lookedAt = performance.now();
  let isRaised = false;
  return () => {
    if (isRaised || performance.now() - lookedAt < LOOK_EVERY_MS) return isRaised;
    lookedAt = performance.now();
    canReachBlobs ??= isReachable(URL.createObjectURL(new Blob()));
    isRaised = canReachBlobs && !isReachable(flag);
    return isRaised;
  };
}

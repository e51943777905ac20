// Plays samples through an AudioWorklet as they arrive.
import { LinnetError, messageOf } from "../errors.js";

const RESUME_SECONDS = 3;

export class Player {
  private constructor(
    private readonly node: AudioWorkletNode,
    private readonly ownContext: AudioContext | undefined,
  ) {}

  static async open(sampleRate: number, destination: AudioNode | undefined): Promise<Player> {
    if (!("AudioWorkletNode" in globalThis)) {
      throw new LinnetError("hardware", "only an HTTPS or localhost page can play; use speak");
    }
    if (destination && destination.context.sampleRate !== sampleRate) {
      const mend = `make it with new AudioContext({ sampleRate: ${sampleRate} })`;
      throw new LinnetError(
        "invalid-argument",
        `the destination's context has another rate; ${mend}`,
      );
    }
    // At the voice's rate, the browser does the resampling.
    const own = destination ? undefined : new AudioContext({ sampleRate });
    const target = destination ?? own!.destination;
    try {
      if (target.context instanceof AudioContext) await resume(target.context);
      await target.context.audioWorklet.addModule(new URL("./worklet.js", import.meta.url));
      const node = new AudioWorkletNode(target.context, "linnet-player", {
        numberOfInputs: 0,
        outputChannelCount: [1],
      });
      node.connect(target);
      return new Player(node, own);
    } catch (error) {
      void own?.close();
      if (error instanceof LinnetError) throw error;
      throw new LinnetError("hardware", `cannot start the audio worklet: ${messageOf(error)}`);
    }
  }

  add(samples: Float32Array): void {
    this.node.port.postMessage(samples);
  }

  /** Resolves when all that was added has been heard. */
  async drain(signal: AbortSignal | undefined, disposed: AbortSignal): Promise<void> {
    const { context, port } = this.node;
    const listening = new AbortController();
    await new Promise((resolve, reject) => {
      const check = (): void => {
        if (signal?.aborted) reject(new LinnetError("cancelled", "the call was cancelled"));
        if (disposed.aborted) reject(disposed.reason as LinnetError);
        if (context instanceof AudioContext && context.state === "closed") {
          reject(new LinnetError("hardware", "the audio context was closed"));
        }
      };
      check();
      for (const source of [signal, disposed]) {
        source?.addEventListener("abort", check, { signal: listening.signal });
      }
      context.addEventListener("statechange", check, { signal: listening.signal });
      port.onmessage = resolve;
      port.postMessage("end");
    }).finally(() => listening.abort());
    // The last samples are still on their way to the speakers.
    const { baseLatency = 0, outputLatency = 0 } = this.ownContext ?? {};
    await new Promise((resolve) => setTimeout(resolve, 1000 * (baseLatency + outputLatency)));
  }

  close(): void {
    this.node.port.postMessage("stop");
    this.node.disconnect();
    void this.ownContext?.close();
  }
}

// Where sound is not allowed yet, resume() just stays pending.
async function resume(context: AudioContext): Promise<void> {
  const patience = new Promise((resolve) => setTimeout(resolve, 1000 * RESUME_SECONDS));
  await Promise.race([context.resume(), patience]);
  if (context.state === "running") return;
  throw new LinnetError("hardware", "the browser allows no sound yet; play after a click or a key");
}

// Runs on the audio thread. It imports nothing, so that a bundler may copy it as it is.

declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: new () => AudioWorkletProcessor): void;

class QueuePlayer extends AudioWorkletProcessor {
  private chunks: Float32Array[] = [];
  private played = 0; // of the first chunk
  private hasEnded = false;

  constructor() {
    super();
    this.port.onmessage = ({ data }: MessageEvent<Float32Array | "end" | "stop">) => {
      if (data === "stop") this.chunks = [];
      if (typeof data === "string") this.hasEnded = true;
      else this.chunks.push(data);
    };
  }

  process(_inputs: unknown, [[output]]: Float32Array[][]): boolean {
    let filled = 0;
    while (filled < output.length && this.chunks.length > 0) {
      const part = this.chunks[0].subarray(this.played, this.played + output.length - filled);
      output.set(part, filled);
      filled += part.length;
      this.played += part.length;
      if (this.played === this.chunks[0].length) {
        this.chunks.shift();
        this.played = 0;
      }
    }
    if (!this.hasEnded || filled > 0) return true;
    this.port.postMessage("drained");
    return false;
  }
}

registerProcessor("linnet-player", QueuePlayer);

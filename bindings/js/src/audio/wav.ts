import type { Speech } from "../tasks/voice.js";

const HEADER_BYTES = 44;

/** A 16-bit WAV file. */
export function toWav({
  samples,
  sampleRate,
}: Pick<Speech, "samples" | "sampleRate">): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(HEADER_BYTES + 2 * samples.length);
  const view = new DataView(bytes.buffer);
  const writeText = (offset: number, text: string): void =>
    bytes.set(new TextEncoder().encode(text), offset);
  writeText(0, "RIFF");
  view.setUint32(4, bytes.length - 8, true);
  writeText(8, "WAVEfmt ");
  view.setUint32(16, 16, true); // the size of the format's fields
  view.setUint16(20, 1, true); // integers
  view.setUint16(22, 1, true); // channels
  view.setUint32(24, sampleRate, true);
  view.setUint32(28, 2 * sampleRate, true); // bytes a second
  view.setUint16(32, 2, true); // bytes a frame
  view.setUint16(34, 16, true); // bits a sample
  writeText(36, "data");
  view.setUint32(40, 2 * samples.length, true);
  samples.forEach((sample, index) => {
    const level = Math.round(32767 * Math.min(Math.max(sample, -1), 1));
    view.setInt16(HEADER_BYTES + 2 * index, level, true);
  });
  return bytes;
}

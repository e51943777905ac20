package linnet;

import java.io.File;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Mono sound: a whole text, or a chunk of a stream. It is on Java's heap, and needs no closing. */
public final class Audio {
  private final float[] samples;
  private final int sampleRate;
  private final long position;
  private final List<Timing> timings;

  Audio(float[] samples, int sampleRate, long position, Timing[] timings) {
    this.samples = samples;
    this.sampleRate = sampleRate;
    this.position = position;
    this.timings = Collections.unmodifiableList(Arrays.asList(timings));
  }

  /** From -1 to 1. This is the array itself, not a copy. */
  public float[] samples() {
    return samples;
  }

  /** The samples as a 16-bit WAV file has them. */
  public short[] toPcm16() {
    short[] pcm = new short[samples.length];
    for (int index = 0; index < pcm.length; index++) {
      float level = Math.max(-1, Math.min(1, samples[index]));
      pcm[index] = (short) Math.rint(level * Short.MAX_VALUE);
    }
    return pcm;
  }

  public int sampleRate() {
    return sampleRate;
  }

  public double seconds() {
    return (double) samples.length / sampleRate;
  }

  /** For a chunk, how many samples of its text came before. */
  public long position() {
    return position;
  }

  /** Those that {@link SpeechOptions#timings} asked for, in order. A chunk has none. */
  public List<Timing> timings() {
    return timings;
  }

  /** The bytes of a 16-bit WAV file. */
  public byte[] toWav() {
    return Native.audioToWav(samples, sampleRate);
  }

  /** Writes FLAC, MP3 or Opus if the name says so, or else WAV. It appears whole or not at all. */
  public void save(File file) {
    Native.audioSave(Utf8.encode(file.getPath(), "the path"), samples, sampleRate);
  }
}

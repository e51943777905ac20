package linnet;

import java.util.Objects;

/** How a song is sung. The call that takes these checks their ranges. */
public final class SongOptions {
  // liblinnet_jni reads these.
  private byte[] part;
  private int verse;
  private double transpose;
  private double tempo;
  private double vibrato = 25;
  private double vibratoRate = 5.5;
  private double glide = 0.07;

  private SpeechOptions speech = new SpeechOptions();

  public SongOptions() {}

  /**
   * The speaker, seed and so on. Their speed multiplies the tempo, and their pitch adds to the
   * transposition. A song has no timings, and no silence between sentences but its rests.
   */
  public SongOptions speech(SpeechOptions options) {
    speech = Objects.requireNonNull(options, "the options");
    return this;
  }

  /** Of a score: a name, or a number from 1. Null means the first with lyrics. */
  public SongOptions part(String name) {
    part = name == null ? null : Utf8.encode(name, "the part");
    return this;
  }

  /** From 1. With the default, 0, each pass through a repeat takes the next. */
  public SongOptions verse(int number) {
    verse = number;
    return this;
  }

  /** From -48 to 48. */
  public SongOptions transpose(double semitones) {
    transpose = semitones;
    return this;
  }

  /** At the start, from 10 to 1000. The default, 0, means the score's. */
  public SongOptions tempo(double quarterNotesPerMinute) {
    tempo = quarterNotesPerMinute;
    return this;
  }

  /** To either side, from 0 to 200. The default is 25. */
  public SongOptions vibrato(double cents) {
    vibrato = cents;
    return this;
  }

  /** From 1 to 12. The default is 5.5. */
  public SongOptions vibratoRate(double hertz) {
    vibratoRate = hertz;
    return this;
  }

  /** The time from one note to the next, from 0 to 1. The default is 0.07. */
  public SongOptions glide(double seconds) {
    glide = seconds;
    return this;
  }

  SpeechOptions speech() {
    return speech;
  }
}

package linnet;

/** How a text is spoken. The call that takes these checks their ranges. */
public final class SpeechOptions {
  private static final double VOICE_DEFAULT = -1;

  // liblinnet_jni reads these.
  private byte[] speaker;
  private double speed = 1;
  private double volume = 1;
  private double pitch;
  private double formant;
  private double sentenceSilence = 0.2;
  private double noiseScale = VOICE_DEFAULT;
  private double noiseW = VOICE_DEFAULT;
  private long seed;
  private int timings;

  private Lexicon lexicon;

  public SpeechOptions() {}

  /** One of {@link Engine#speakers}, or its number. Null means the voice's default. */
  public SpeechOptions speaker(String name) {
    speaker = name == null ? null : Utf8.encode(name, "the speaker");
    return this;
  }

  /** From 0.1 to 10. The default is 1. */
  public SpeechOptions speed(double factor) {
    speed = factor;
    return this;
  }

  /** From 0 to 10. The default is 1. */
  public SpeechOptions volume(double factor) {
    volume = factor;
    return this;
  }

  /** From -24 to 24. The length and the timbre stay. */
  public SpeechOptions pitch(double semitones) {
    pitch = semitones;
    return this;
  }

  /** From -12 to 12. Higher sounds like a smaller speaker. */
  public SpeechOptions formant(double semitones) {
    formant = semitones;
    return this;
  }

  /** From 0 to 60. The default is 0.2. */
  public SpeechOptions sentenceSilence(double seconds) {
    sentenceSilence = seconds;
    return this;
  }

  /** Variation in the sound, from 0 to 2. The default is the voice's. */
  public SpeechOptions noiseScale(double scale) {
    noiseScale = scale;
    return this;
  }

  /** Variation in the rhythm, from 0 to 2. The default is the voice's. */
  public SpeechOptions noiseW(double scale) {
    noiseW = scale;
    return this;
  }

  /** Equal seeds give equal sound. The default is 0. */
  public SpeechOptions seed(long value) {
    seed = value;
    return this;
  }

  /** What is timed, for {@link Audio#timings} or {@link StreamListener#onTiming}. */
  public SpeechOptions timings(Timing.Kind... kinds) {
    timings = 0;
    for (Timing.Kind kind : kinds) timings |= kind.bit();
    return this;
  }

  /** Your own pronunciations, or null. */
  public SpeechOptions lexicon(Lexicon words) {
    lexicon = words;
    return this;
  }

  long lexiconHandle() {
    return lexicon == null ? 0 : lexicon.handle();
  }
}

package linnet;

/** When a word, a phoneme or an SSML mark is said. */
public final class Timing {
  /** What is timed. */
  public enum Kind {
    // In the order of linnet_timing_kind's bits.
    WORD,
    PHONEME,
    MARK;

    int bit() {
      return 1 << ordinal();
    }

    static Kind of(int bit) {
      return values()[Integer.numberOfTrailingZeros(bit)];
    }
  }

  private final Kind kind;
  private final String text;
  private final String punctuated;
  private final long start;
  private final long end;
  private final double sampleRate;
  private final long codePointStart;
  private final long codePointEnd;
  private final boolean endsSentence;

  Timing(Kind kind, String text, String punctuated, long start, long end, int sampleRate,
      long codePointStart, long codePointEnd, boolean endsSentence) {
    this.kind = kind;
    this.text = text;
    this.punctuated = punctuated;
    this.start = start;
    this.end = end;
    this.sampleRate = sampleRate;
    this.codePointStart = codePointStart;
    this.codePointEnd = codePointEnd;
    this.endsSentence = endsSentence;
  }

  public Kind kind() {
    return kind;
  }

  /** The word as written, such as "$42"; the phoneme; or the mark's name. */
  public String text() {
    return text;
  }

  /** A word with the punctuation around it, for subtitles; otherwise "". */
  public String punctuated() {
    return punctuated;
  }

  /** In samples, from the start of the text's audio. */
  public long start() {
    return start;
  }

  public long end() {
    return end;
  }

  public double startSeconds() {
    return start / sampleRate;
  }

  public double endSeconds() {
    return end / sampleRate;
  }

  /** Its place in the text as it was written, markup and all. A phoneme has that of its word. */
  public long codePointStart() {
    return codePointStart;
  }

  /** Exclusive. */
  public long codePointEnd() {
    return codePointEnd;
  }

  /** {@link #codePointStart} as an index of the chars of the text that was spoken. */
  public int startIn(CharSequence spoken) {
    return Character.offsetByCodePoints(spoken, 0, Math.toIntExact(codePointStart));
  }

  /** The same for {@link #codePointEnd}. */
  public int endIn(CharSequence spoken) {
    return Character.offsetByCodePoints(spoken, 0, Math.toIntExact(codePointEnd));
  }

  /** Whether it is the last word of a sentence. */
  public boolean endsSentence() {
    return endsSentence;
  }

  @Override
  public String toString() {
    return kind + " \"" + text + "\" " + start + ".." + end;
  }
}

package linnet;

/** What holds for the whole process. */
public final class Linnet {
  static final CallbackFailure PHONEMIZER_FAILURE = new CallbackFailure();

  // They are kept here, so that the library has no reference to release while the JVM exits.
  private static volatile LogListener logListener;
  private static volatile Phonemizer phonemizer;

  private Linnet() {}

  /** That of the native library, such as "0.1.0". */
  public static String version() {
    return Utf8.decode(Native.version());
  }

  /** How many resources are open. For finding leaks. */
  public static long liveHandleCount() {
    return Native.liveHandleCount();
  }

  /** Drops the messages below this level, which is at first {@link LogLevel#WARNING}. */
  public static void setLogLevel(LogLevel level) {
    Native.setLogLevel(level.ordinal());
  }

  /** Null sends messages to stderr, as at first. */
  public static synchronized void setLogListener(LogListener listener) {
    logListener = listener;
    Native.useLogListener(listener != null);
  }

  /** Has every engine ask this from now on. Null goes back to linnet-espeak. */
  public static synchronized void setPhonemizer(Phonemizer replacement) {
    phonemizer = replacement;
    Native.usePhonemizer(replacement != null);
    PHONEMIZER_FAILURE.forget();
  }

  static void log(LogLevel level, String message) {
    Native.log(level.ordinal(), Utf8.encodeMessage(message));
  }

  static void tellLogListener(LogLevel level, String message) {
    LogListener listener = logListener;
    if (listener == null) {
      System.err.println("linnet: " + message); // it was removed just now
      return;
    }
    try {
      listener.onMessage(level, message);
    } catch (Throwable thrown) {
      thrown.printStackTrace();
    }
  }

  static byte[] askPhonemizer(String text, String language) {
    Phonemizer current = phonemizer;
    try {
      if (current == null) throw new IllegalStateException("it was removed during the text");
      return Utf8.encode(current.phonemize(text, language), "the phonemizer's answer");
    } catch (Throwable thrown) {
      PHONEMIZER_FAILURE.remember(thrown);
      throw thrown;
    }
  }
}

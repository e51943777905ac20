package linnet;

/** Takes the library's messages. */
@FunctionalInterface
public interface LogListener {
  /** Runs on any thread, and on several at once. What it throws is printed on stderr. */
  void onMessage(LogLevel level, String message);
}

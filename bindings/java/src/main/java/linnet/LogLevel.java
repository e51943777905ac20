package linnet;

/** How much a message matters. */
public enum LogLevel {
  // In the order of linnet_log_level.
  DEBUG,
  INFO,
  WARNING,
  /** Only failures that no call can throw. */
  ERROR,
  OFF
}

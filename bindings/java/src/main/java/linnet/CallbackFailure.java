package linnet;

/**
 * What a callback last threw. Only its description passes through the library, so this finds the
 * object again for the exception that comes out, perhaps on another thread.
 */
final class CallbackFailure {
  private Throwable thrown;
  private String description;

  synchronized void remember(Throwable latest) {
    description = Utf8.decode(Upcalls.describe(latest));
    thrown = latest;
  }

  synchronized void forget() {
    thrown = null;
  }

  /** Gives the failure its cause, if it came from what was thrown. */
  synchronized LinnetException explain(LinnetException failure) {
    if (thrown != null && failure.getCause() == null
        && failure.getMessage().endsWith(description)) {
      failure.initCause(thrown);
    }
    return failure;
  }
}

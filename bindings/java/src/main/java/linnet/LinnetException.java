package linnet;

/** A failure of the engine. If a listener or a phonemizer threw, that is its cause. */
public final class LinnetException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Status status;

  LinnetException(Status status, String message) {
    super(message);
    this.status = status;
  }

  public Status status() {
    return status;
  }
}

package linnet;

/** Why a call failed. Later versions may add constants. */
public enum Status {
  // In the order of linnet_status, from 1.
  INVALID_ARGUMENT,
  OUT_OF_MEMORY,
  /** A file, a pipe or the network. */
  IO,
  NOT_IMPLEMENTED,
  RUNTIME,
  /** A device is absent or has failed. */
  HARDWARE,
  /** A model is malformed or contradicts itself. */
  MODEL,
  TIMEOUT,
  CANCELLED;

  /** The number in the C API. */
  public int code() {
    return ordinal() + 1;
  }

  /** A newer library may have codes that this does not know. */
  static Status of(int code) {
    Status[] all = values();
    return code >= 1 && code <= all.length ? all[code - 1] : RUNTIME;
  }
}

package linnet;

/** How a stream cuts its audio. Chunks double in length, from the first to the longest. */
public final class StreamOptions {
  // liblinnet_jni reads these.
  private double firstChunk = 0.1;
  private double longestChunk = 3;
  private double buffer = 5;

  public StreamOptions() {}

  /** From 0.001 to 600. The default is 0.1. */
  public StreamOptions firstChunk(double seconds) {
    firstChunk = seconds;
    return this;
  }

  /** From 0.001 to 600. The default is 3. */
  public StreamOptions longestChunk(double seconds) {
    longestChunk = seconds;
    return this;
  }

  /** Computing pauses while more than this awaits the listener: 0 to 600. The default is 5. */
  public StreamOptions buffer(double seconds) {
    buffer = seconds;
    return this;
  }
}

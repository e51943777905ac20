package linnet;

/** Where and how an {@link Engine} or a {@link Model} runs. */
public final class LoadOptions {
  // liblinnet_jni reads these.
  private byte[] device = Utf8.encode("cpu", "the device");
  private int threads;
  private boolean fallback = true;
  private boolean cache = true;
  private long maxWeightBytes;
  private int quality = Quality.BALANCED.code;

  public LoadOptions() {}

  /** A name from {@code linnet devices}, or "auto" for the fastest. The default is "cpu". */
  public LoadOptions device(String name) {
    device = Utf8.encode(name, "the device");
    return this;
  }

  /** From 1 to 256 of the model's own. The default, 0, shares one for each core. */
  public LoadOptions threads(int count) {
    threads = count;
    return this;
  }

  /** Whether the CPU stands in for an absent or failing device, as it does by default. */
  public LoadOptions fallback(boolean allowed) {
    fallback = allowed;
    return this;
  }

  /** Whether the cache of compiled models is read and written, as it is by default. */
  public LoadOptions cache(boolean used) {
    cache = used;
    return this;
  }

  /** Unless 0, weights are streamed, and at most so many bytes of them are in memory. */
  public LoadOptions maxWeightBytes(long bytes) {
    if (bytes < 0) {
      throw new LinnetException(Status.INVALID_ARGUMENT, "maxWeightBytes is negative: " + bytes);
    }
    maxWeightBytes = bytes;
    return this;
  }

  /** Only voices have one. The default is {@link Quality#BALANCED}. */
  public LoadOptions quality(Quality chosen) {
    quality = chosen.code;
    return this;
  }
}

package linnet;

import java.nio.ByteBuffer;

/** A row-major array in native memory. Elements are copied in and out, so it never changes. */
public final class Tensor extends Resource {
  Tensor(long handle) {
    super("tensor", handle);
  }

  /** The shape must have as many elements as there are values. No sizes make a scalar. */
  public static Tensor of(float[] values, long... shape) {
    return new Tensor(Native.tensorOf(DataType.FLOAT32.code(), shape, values));
  }

  public static Tensor of(double[] values, long... shape) {
    return new Tensor(Native.tensorOf(DataType.FLOAT64.code(), shape, values));
  }

  public static Tensor of(int[] values, long... shape) {
    return new Tensor(Native.tensorOf(DataType.INT32.code(), shape, values));
  }

  public static Tensor of(long[] values, long... shape) {
    return new Tensor(Native.tensorOf(DataType.INT64.code(), shape, values));
  }

  /** These may hold NULs. */
  public static Tensor of(String[] values, long... shape) {
    Object[] texts = new Object[values.length];
    for (int index = 0; index < texts.length; index++) {
      texts[index] = Utf8.encodeWithNuls(values[index], "a tensor's text");
    }
    return new Tensor(Native.tensorOfStrings(shape, texts));
  }

  /** Any other type, from what remains of a buffer. Its bytes are taken as little-endian. */
  public static Tensor of(DataType type, ByteBuffer bytes, long... shape) {
    return new Tensor(Native.tensorOfBytes(type.code(), shape, Native.bytesOf(bytes)));
  }

  public DataType type() {
    return DataType.of(Native.tensorType(handle()));
  }

  public synchronized long[] shape() {
    return Native.tensorShape(handle());
  }

  /** Converts from any type of number, as do the next three. Integers round and saturate. */
  public float[] toFloats() {
    return Native.tensorFloats(handle());
  }

  public double[] toDoubles() {
    return Native.tensorDoubles(handle());
  }

  public int[] toInts() {
    return Native.tensorInts(handle());
  }

  public long[] toLongs() {
    return Native.tensorLongs(handle());
  }

  /** The elements in their own type, little-endian. */
  public byte[] toBytes() {
    return Native.tensorBytes(handle());
  }

  public synchronized String[] toStrings() {
    return Utf8.decodeAll(Native.tensorStrings(handle()));
  }

  // It waits for shape() and toStrings(), since what they read dies with the handle.
  @Override
  synchronized void destroy(long closed) {
    Native.tensorDestroy(closed);
  }
}

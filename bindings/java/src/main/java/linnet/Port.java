package linnet;

import java.util.Arrays;

/** An input or output, as its model declares it. */
public final class Port {
  private final String name;
  private final DataType type;
  private final boolean isOptional;
  private final long[] shape;

  Port(String name, DataType type, boolean isOptional, long[] shape) {
    this.name = name;
    this.type = type;
    this.isOptional = isOptional;
    this.shape = shape;
  }

  public String name() {
    return name;
  }

  /** {@link DataType#UNDEFINED} for a sequence or a map, which Java cannot pass. */
  public DataType type() {
    return type;
  }

  public boolean isOptional() {
    return isOptional;
  }

  /** With -1 where a size may change between runs; null if any shape will do. */
  public long[] shape() {
    return shape == null ? null : shape.clone();
  }

  @Override
  public String toString() {
    return name + " " + type + (shape == null ? "" : Arrays.toString(shape));
  }
}

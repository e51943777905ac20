package linnet;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/**
 * Any ONNX or LEF model, compiled. Threads may share it, each with a {@link Session} of its own.
 */
public final class Model extends Resource {
  private Model(long handle) {
    super("model", handle);
  }

  /** Takes what the command line would: a path, or "owner/name", which is downloaded once. */
  public static Model load(String name) {
    return load(name, new LoadOptions());
  }

  public static Model load(String name, LoadOptions options) {
    return new Model(Native.modelLoad(Utf8.encode(name, "the name"), options));
  }

  /** Never uses the network. The file must not be rewritten in place while the model lives. */
  public static Model load(File file) {
    return load(file, new LoadOptions());
  }

  public static Model load(File file, LoadOptions options) {
    return new Model(Native.modelLoadFile(Utf8.encode(file.getPath(), "the path"), options));
  }

  /** Copies the bytes of a LEF file, or of an ONNX file without external data. */
  public static Model load(byte[] bytes, LoadOptions options) {
    return new Model(Native.modelLoadBytes(Objects.requireNonNull(bytes, "the model"), options));
  }

  /** The same for what remains of a buffer. A direct or mapped one stays off Java's heap. */
  public static Model load(ByteBuffer bytes, LoadOptions options) {
    return new Model(Native.modelLoadBytes(Native.bytesOf(bytes), options));
  }

  /** The one in use, after any fallback. */
  public synchronized String device() {
    return Utf8.decode(Native.modelDevice(handle()));
  }

  public List<Port> inputs() {
    return ports(false);
  }

  public List<Port> outputs() {
    return ports(true);
  }

  private synchronized List<Port> ports(boolean outputs) {
    Object[] ports = Native.modelPorts(handle(), outputs);
    return Collections.unmodifiableList(
        Arrays.asList(Arrays.copyOf(ports, ports.length, Port[].class)));
  }

  /** The session goes on even if the model is closed. */
  public Session newSession() {
    String[] names = outputs().stream().map(Port::name).toArray(String[] ::new);
    return new Session(Native.sessionCreate(handle()), names);
  }

  // It waits for device() and ports(), since what they read dies with the handle.
  @Override
  synchronized void destroy(long closed) {
    Native.modelDestroy(closed);
  }
}

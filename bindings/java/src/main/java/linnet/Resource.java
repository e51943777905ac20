package linnet;

import java.util.concurrent.atomic.AtomicLong;

/**
 * Native memory, which only {@link #close} frees: the garbage collector does not. Resources may be
 * closed in any order, since each keeps alive what it needs of the others.
 */
public abstract class Resource implements AutoCloseable {
  private final String kind;
  private final AtomicLong handle;

  Resource(String kind, long handle) {
    this.kind = kind;
    this.handle = new AtomicLong(handle);
  }

  /** The library checks handles, so one that another thread closes after this is only an error. */
  final long handle() {
    long value = handle.get();
    if (value == 0) throw new IllegalStateException("the " + kind + " is closed");
    return value;
  }

  abstract void destroy(long closed);

  public final boolean isClosed() {
    return handle.get() == 0;
  }

  /** Later calls throw {@link IllegalStateException}, but closing again does nothing. */
  @Override
  public final void close() {
    long value = handle.getAndSet(0);
    if (value != 0) destroy(value);
  }
}

package linnet;

import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;

/**
 * Speaks text as it is written, and gives the audio to a {@link StreamListener} as it is computed.
 *
 * <p>Closing cancels it, so call {@link #stop} first to hear everything. Closing waits for a call
 * of the listener that is under way, unless it is done by a listener; no call follows.
 */
public final class SpeechStream extends Resource {
  private final CallbackFailure listenerFailure;
  private final Object textLock = new Object();
  /** A high surrogate that awaits the next piece, or "". */
  private String halfCharacter = "";

  SpeechStream(long handle, CallbackFailure listenerFailure) {
    super("stream", handle);
    this.listenerFailure = listenerFailure;
  }

  /**
   * Adds text without waiting. It may end inside a word, or even inside a surrogate pair. A
   * sentence is spoken once the next begins. A piece that is refused is left out.
   */
  public void write(String text) {
    synchronized (textLock) {
      String joined = halfCharacter + Objects.requireNonNull(text, "the text");
      int end = joined.length();
      if (end > 0 && Character.isHighSurrogate(joined.charAt(end - 1))) end--;
      halfCharacter = ""; // one that is not completed must not spoil every later piece
      byte[] bytes = Utf8.encode(joined.substring(0, end), "the text");
      call(stream -> Native.streamWrite(stream, bytes));
      halfCharacter = joined.substring(end);
    }
  }

  /** Adds a whole document. Its timings point into it. */
  public void writeSsml(String ssml) {
    dropHalfCharacter();
    call(stream -> Native.streamWriteSsml(stream, Utf8.encode(ssml, "the SSML")));
  }

  /** Adds whole sentences of IPA. */
  public void writePhonemes(String phonemes) {
    dropHalfCharacter();
    call(stream -> Native.streamWritePhonemes(stream, Utf8.encode(phonemes, "the phonemes")));
  }

  /** Ends the text without waiting. {@link StreamListener#onEnd} follows the rest of its audio. */
  public void flush() {
    dropHalfCharacter();
    call(Native::streamFlush);
  }

  /**
   * Drops all text and audio that has not been handed over, without waiting, and clears a failure.
   * New text may be written at once.
   */
  public void cancel() {
    synchronized (textLock) {
      halfCharacter = "";
      Native.streamCancel(handle());
    }
  }

  /** Waits until the listener has had all that can be spoken so far. Interrupts do not end it. */
  public void await() {
    call(stream -> Native.streamWait(stream, -1));
  }

  /** The same, but fails with {@link Status#TIMEOUT} if the time runs out. The stream goes on. */
  public void await(long timeout, TimeUnit unit) {
    double milliseconds = Math.max(0, unit.toNanos(timeout)) / 1e6;
    call(stream -> Native.streamWait(stream, milliseconds));
  }

  /** Flushes, refuses more text, and waits until the listener has had everything. */
  public void stop() {
    dropHalfCharacter();
    call(Native::streamStop);
  }

  private void dropHalfCharacter() {
    synchronized (textLock) {
      if (halfCharacter.isEmpty()) return;
      halfCharacter = "";
    }
    Linnet.log(LogLevel.WARNING, "the text ends inside a surrogate pair, which is left out");
  }

  private void call(LongConsumer function) {
    try {
      function.accept(handle());
    } catch (LinnetException failure) {
      throw listenerFailure.explain(failure);
    }
  }

  @Override
  void destroy(long closed) {
    Native.streamDestroy(closed);
  }
}

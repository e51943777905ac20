package linnet;

import java.util.function.BiConsumer;

/** Hands a stream's events to its listener. The library holds it until the stream is closed. */
final class StreamEvents {
  private final StreamListener listener;
  final CallbackFailure failure = new CallbackFailure();
  /** Set before anything can be written, and so before the first event. */
  volatile SpeechStream stream;

  StreamEvents(StreamListener listener) {
    this.listener = listener;
  }

  void tell(BiConsumer<StreamListener, SpeechStream> event) {
    try {
      event.accept(listener, stream);
    } catch (Throwable thrown) {
      failure.remember(thrown);
      // The library sends no event for a failure of its callback.
      LinnetException told = new LinnetException(Status.RUNTIME, "the listener threw " + thrown);
      told.initCause(thrown);
      tellFailure(told);
      throw thrown;
    }
  }

  void tellFailure(LinnetException told) {
    try {
      listener.onFailure(stream, told);
    } catch (Throwable thrown) {
      Linnet.log(LogLevel.ERROR, "the listener's onFailure threw " + thrown);
    }
  }
}

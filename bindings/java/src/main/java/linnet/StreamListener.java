package linnet;

/**
 * Gets a stream's events in order, on a daemon thread of the stream's own. A method may block, as
 * in playing the audio. It may write to, flush, cancel or close a stream, but not await or stop
 * one. If it throws, the stream fails.
 */
@FunctionalInterface
public interface StreamListener {
  void onAudio(SpeechStream stream, Audio chunk);

  /** Comes before the audio that it starts in. See {@link SpeechOptions#timings}. */
  default void onTiming(SpeechStream stream, Timing timing) {}

  /** A text that was flushed has been spoken. */
  default void onEnd(SpeechStream stream) {}

  /** Computing has stopped, and all earlier audio is out of date. */
  default void onCancelled(SpeechStream stream) {}

  /** The rest of the text is dropped, and the stream's calls throw until it is cancelled. */
  default void onFailure(SpeechStream stream, LinnetException failure) {}
}

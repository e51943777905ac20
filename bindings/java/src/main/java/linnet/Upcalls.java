package linnet;

import java.util.Arrays;

/** All the Java code that liblinnet_jni calls. Its types follow the rules of {@link Native}. */
final class Upcalls {
  private Upcalls() {}

  static Object exception(int status, byte[] message) {
    LinnetException failure = new LinnetException(Status.of(status), Utf8.decode(message));
    return Linnet.PHONEMIZER_FAILURE.explain(failure);
  }

  static byte[] describe(Object thrown) {
    return Utf8.encodeMessage(thrown.toString());
  }

  static Object audio(float[] samples, int sampleRate, Object[] timings) {
    return new Audio(
        samples, sampleRate, 0, Arrays.copyOf(timings, timings.length, Timing[].class));
  }

  static Object timing(int kind, byte[] text, byte[] punctuated, long start, long end,
      int sampleRate, long codePointStart, long codePointEnd, boolean endsSentence) {
    return new Timing(Timing.Kind.of(kind), Utf8.decode(text), Utf8.decode(punctuated), start, end,
        sampleRate, codePointStart, codePointEnd, endsSentence);
  }

  static Object port(byte[] name, int type, boolean isTensor, boolean isOptional, long[] shape) {
    return new Port(
        Utf8.decode(name), isTensor ? DataType.of(type) : DataType.UNDEFINED, isOptional, shape);
  }

  static void log(int level, byte[] message) {
    Linnet.tellLogListener(LogLevel.values()[level], Utf8.decode(message));
  }

  static byte[] phonemize(byte[] text, byte[] language) {
    return Linnet.askPhonemizer(Utf8.decode(text), Utf8.decode(language));
  }

  static void onAudio(Object events, float[] samples, int sampleRate, long position) {
    Audio chunk = new Audio(samples, sampleRate, position, new Timing[0]);
    ((StreamEvents) events).tell((listener, stream) -> listener.onAudio(stream, chunk));
  }

  static void onTiming(Object events, Object timing) {
    ((StreamEvents) events).tell((listener, stream) -> listener.onTiming(stream, (Timing) timing));
  }

  static void onEnd(Object events) {
    ((StreamEvents) events).tell(StreamListener::onEnd);
  }

  static void onCancelled(Object events) {
    ((StreamEvents) events).tell(StreamListener::onCancelled);
  }

  static void onFailure(Object events, int status, byte[] message) {
    ((StreamEvents) events).tellFailure((LinnetException) exception(status, message));
  }
}

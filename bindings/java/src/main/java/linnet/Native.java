package linnet;

import java.nio.ByteBuffer;

/**
 * The functions of liblinnet_jni, which derives their signatures from its C++ types. Handles are
 * longs, text is UTF-8, and every other reference is declared as an Object.
 */
final class Native {
  static {
    System.loadLibrary("linnet_jni");
  }

  private Native() {}

  /** What remains of a buffer, as the {@code bytes} that functions here take. */
  static Object bytesOf(ByteBuffer buffer) {
    if (buffer.isDirect()) return buffer.slice();
    byte[] copy = new byte[buffer.remaining()];
    buffer.duplicate().get(copy);
    return copy;
  }

  // native/library.cpp
  static native byte[] version();
  static native long liveHandleCount();
  static native void setLogLevel(int level);
  static native void log(int level, byte[] message);
  static native void useLogListener(boolean use);
  static native void usePhonemizer(boolean use);

  // native/speech.cpp
  static native long engineLoad(byte[] voice, Object loadOptions);
  static native long engineLoadBytes(Object bytes, byte[] config, Object loadOptions);
  static native void engineDestroy(long engine);
  static native int engineSampleRate(long engine);
  static native byte[] engineDevice(long engine);
  static native Object[] engineSpeakers(long engine);
  static native Object synthesize(
      long engine, byte[] text, int format, Object speechOptions, long lexicon);
  static native byte[] preview(long engine, byte[] text, Object speechOptions, long lexicon);
  static native float[] sing(long engine, int kind, byte[] source, byte[] lyrics,
      Object songOptions, Object speechOptions, long lexicon);
  static native double songLeadIn();
  static native long lexiconLoad(byte[] path);
  static native long lexiconParse(byte[] text);
  static native void lexiconDestroy(long lexicon);
  static native void audioSave(byte[] path, float[] samples, int sampleRate);
  static native byte[] audioToWav(float[] samples, int sampleRate);

  // native/stream.cpp
  static native long streamStart(
      long engine, Object streamOptions, Object speechOptions, long lexicon, Object events);
  static native void streamWrite(long stream, byte[] text);
  static native void streamWriteSsml(long stream, byte[] ssml);
  static native void streamWritePhonemes(long stream, byte[] phonemes);
  static native void streamFlush(long stream);
  static native void streamCancel(long stream);
  static native void streamWait(long stream, double milliseconds);
  static native void streamStop(long stream);
  static native void streamDestroy(long stream);

  // native/model.cpp
  static native long modelLoad(byte[] name, Object loadOptions);
  static native long modelLoadFile(byte[] path, Object loadOptions);
  static native long modelLoadBytes(Object bytes, Object loadOptions);
  static native void modelDestroy(long model);
  static native byte[] modelDevice(long model);
  static native Object[] modelPorts(long model, boolean outputs);
  static native long sessionCreate(long model);
  static native void sessionDestroy(long session);
  static native void sessionSetSeed(long session, long seed);
  static native void sessionCancel(long session);
  static native void sessionResume(long session);
  static native long[] sessionRun(
      long session, Object[] inputNames, long[] inputs, Object[] outputNames);

  // native/tensor.cpp
  static native long tensorOf(int type, long[] shape, float[] values);
  static native long tensorOf(int type, long[] shape, double[] values);
  static native long tensorOf(int type, long[] shape, int[] values);
  static native long tensorOf(int type, long[] shape, long[] values);
  static native long tensorOfBytes(int type, long[] shape, Object bytes);
  static native long tensorOfStrings(long[] shape, Object[] texts);
  static native void tensorDestroy(long tensor);
  static native int tensorType(long tensor);
  static native long[] tensorShape(long tensor);
  static native float[] tensorFloats(long tensor);
  static native double[] tensorDoubles(long tensor);
  static native int[] tensorInts(long tensor);
  static native long[] tensorLongs(long tensor);
  static native byte[] tensorBytes(long tensor);
  static native Object[] tensorStrings(long tensor);
}

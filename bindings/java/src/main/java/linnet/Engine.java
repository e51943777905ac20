package linnet;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/** A loaded voice. Any number of threads and streams may speak with one at once. */
public final class Engine extends Resource {
  /** How much of a song's audio comes before its score's time 0. */
  public static final double SONG_LEAD_IN_SECONDS = Native.songLeadIn();

  // linnet_text_format
  private static final int PLAIN = 0;
  private static final int SSML = 1;
  private static final int PHONEMES = 2;

  // ScoreSource, in native/speech.cpp
  private static final int NOTES = 0;
  private static final int PATH = 1;
  private static final int CONTENTS = 2;

  private Engine(long handle) {
    super("engine", handle);
  }

  /** Takes a name such as "en_US-ljspeech-medium", which is downloaded once, or a path. */
  public static Engine load(String voice) {
    return load(voice, new LoadOptions());
  }

  public static Engine load(String voice, LoadOptions options) {
    return new Engine(Native.engineLoad(Utf8.encode(voice, "the voice"), options));
  }

  /** Takes a LEF file, a Piper voice, a Kokoro voice file or a staged voice's folder. */
  public static Engine load(File voice) {
    return load(voice, new LoadOptions());
  }

  public static Engine load(File voice, LoadOptions options) {
    return load(voice.getAbsolutePath(), options);
  }

  /**
   * Copies the bytes of NAME.onnx, with the text of NAME.onnx.json as {@code config}; or those of a
   * LEF file, whose own config is used if that is null.
   */
  public static Engine load(byte[] model, String config, LoadOptions options) {
    return loadBytes(Objects.requireNonNull(model, "the model"), config, options);
  }

  /** The same for what remains of a buffer. A direct or mapped one stays off Java's heap. */
  public static Engine load(ByteBuffer model, String config, LoadOptions options) {
    return loadBytes(Native.bytesOf(model), config, options);
  }

  private static Engine loadBytes(Object bytes, String config, LoadOptions options) {
    byte[] text = Utf8.encode(config == null ? "" : config, "the config");
    return new Engine(Native.engineLoadBytes(bytes, text, options));
  }

  public int sampleRate() {
    return Native.engineSampleRate(handle());
  }

  /** The one in use, after any fallback. */
  public String device() {
    return Utf8.decode(Native.engineDevice(handle()));
  }

  /** Their names, by number. One that has none is "". */
  public synchronized List<String> speakers() {
    String[] names = Utf8.decodeAll(Native.engineSpeakers(handle()));
    return Collections.unmodifiableList(Arrays.asList(names));
  }

  /** Speaks a whole text, which must have a word. To be able to cancel, use a stream. */
  public Audio synthesize(String text) {
    return synthesize(text, new SpeechOptions());
  }

  public Audio synthesize(String text, SpeechOptions options) {
    return speak(text, PLAIN, options);
  }

  public Audio synthesizeSsml(String ssml) {
    return synthesizeSsml(ssml, new SpeechOptions());
  }

  public Audio synthesizeSsml(String ssml, SpeechOptions options) {
    return speak(ssml, SSML, options);
  }

  /** Speaks IPA as espeak-ng writes it, which needs no phonemizer. */
  public Audio synthesizePhonemes(String phonemes) {
    return synthesizePhonemes(phonemes, new SpeechOptions());
  }

  public Audio synthesizePhonemes(String phonemes, SpeechOptions options) {
    return speak(phonemes, PHONEMES, options);
  }

  private Audio speak(String text, int format, SpeechOptions options) {
    byte[] bytes = Utf8.encode(text, "the text");
    return (Audio) Native.synthesize(handle(), bytes, format, options, options.lexiconHandle());
  }

  /** Sings lyrics to notes such as "C4:0.5 R:1 G4:2", whose lengths are seconds. */
  public Audio sing(String lyrics, String notes) {
    return sing(lyrics, notes, new SongOptions());
  }

  public Audio sing(String lyrics, String notes, SongOptions options) {
    Objects.requireNonNull(lyrics, "the lyrics");
    return perform(NOTES, Utf8.encode(notes, "the notes"), lyrics, options);
  }

  /** Sings a MIDI or MusicXML file. */
  public Audio singScore(File score) {
    return singScore(score, null, new SongOptions());
  }

  /** Unless {@code lyrics} is null, it takes the place of the score's. */
  public Audio singScore(File score, String lyrics, SongOptions options) {
    return perform(PATH, Utf8.encode(score.getPath(), "the path"), lyrics, options);
  }

  /** The same from such a file's bytes. */
  public Audio singScore(byte[] score) {
    return singScore(score, null, new SongOptions());
  }

  public Audio singScore(byte[] score, String lyrics, SongOptions options) {
    return perform(CONTENTS, Objects.requireNonNull(score, "the score"), lyrics, options);
  }

  private Audio perform(int kind, byte[] source, String lyrics, SongOptions options) {
    byte[] words = lyrics == null ? null : Utf8.encode(lyrics, "the lyrics");
    SpeechOptions speech = options.speech();
    float[] samples =
        Native.sing(handle(), kind, source, words, options, speech, speech.lexiconHandle());
    return new Audio(samples, sampleRate(), 0, new Timing[0]);
  }

  /** What would be said, a line for each sentence: "$42" is "forty-two dollars". */
  public String preview(String text) {
    return preview(text, new SpeechOptions());
  }

  public String preview(String text, SpeechOptions options) {
    byte[] bytes = Utf8.encode(text, "the text");
    return Utf8.decode(Native.preview(handle(), bytes, options, options.lexiconHandle()));
  }

  /** Starts a stream, which goes on even if the engine is closed. */
  public SpeechStream stream(StreamListener listener) {
    return stream(new SpeechOptions(), listener);
  }

  public SpeechStream stream(SpeechOptions options, StreamListener listener) {
    return stream(options, new StreamOptions(), listener);
  }

  public SpeechStream stream(SpeechOptions options, StreamOptions chunks, StreamListener listener) {
    StreamEvents events = new StreamEvents(Objects.requireNonNull(listener, "the listener"));
    long started = Native.streamStart(handle(), chunks, options, options.lexiconHandle(), events);
    SpeechStream stream = new SpeechStream(started, events.failure);
    events.stream = stream;
    return stream;
  }

  // It waits for speakers(), since the names die with the handle.
  @Override
  synchronized void destroy(long closed) {
    Native.engineDestroy(closed);
  }
}

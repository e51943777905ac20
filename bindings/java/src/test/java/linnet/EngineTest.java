package linnet;

import static linnet.Support.assertFails;
import static linnet.Support.assertSound;
import static linnet.Support.fixture;
import static linnet.Support.spoken;
import static linnet.Support.tinyVoice;
import static linnet.Support.waitFor;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(NativeChecks.class)
final class EngineTest {
  private static final File FILE = fixture("lef/voice-mixed.lef");

  @Test
  void hasTheLibrarysVersion() {
    assertEquals(System.getProperty("linnet.version"), Linnet.version());
  }

  @Test
  void loadsBytesAndChoosesASpeaker() throws Exception {
    byte[] bytes = Files.readAllBytes(FILE.toPath());
    LoadOptions options = new LoadOptions().quality(Quality.FAST).threads(1).cache(false);
    try (Engine engine = Engine.load(bytes, null, options)) {
      assertEquals(5, engine.speakers().size());
      assertTrue(engine.speakers().contains("anna"));
      assertSound(spoken("Well, yes.", "--voice=" + FILE, "--speaker=3", "--quality=fast"),
          engine.synthesize("Well, yes.", new SpeechOptions().speaker("3")).toPcm16());
    }
  }

  @Test
  void loadsWhatRemainsOfABuffer() throws Exception {
    byte[] bytes = Files.readAllBytes(FILE.toPath());
    int size = bytes.length + 9;
    try (Engine reference = tinyVoice()) {
      for (ByteBuffer buffer :
          Arrays.asList(ByteBuffer.allocate(size), ByteBuffer.allocateDirect(size))) {
        buffer.putInt(-1).put(bytes).flip();
        buffer.getInt();
        try (Engine engine = Engine.load(buffer.asReadOnlyBuffer(), null, new LoadOptions())) {
          assertArrayEquals(
              reference.synthesize("Hi.").samples(), engine.synthesize("Hi.").samples());
        }
      }
    }
  }

  @Test
  void usesALexicon(@TempDir Path folder) throws Exception {
    Path file = Files.write(folder.resolve("📖.txt"), Collections.singleton("SQL = sequel"));
    try (Engine engine = tinyVoice(); Lexicon parsed = Lexicon.parse("SQL = squirrel");
        Lexicon loaded = Lexicon.load(file.toFile())) {
      assertEquals("forty-two dollars", engine.preview("$42").trim());
      assertEquals("sequel", engine.preview("SQL", new SpeechOptions().lexicon(loaded)).trim());
      assertArrayEquals(engine.synthesize("squirrel").samples(),
          engine.synthesize("SQL", new SpeechOptions().lexicon(parsed)).samples());
    }
  }

  @Test
  void returnsThousandsOfTimings() {
    String text = String.join(" ", Collections.nCopies(200, "Several words."));
    SpeechOptions all = new SpeechOptions().timings(Timing.Kind.WORD, Timing.Kind.PHONEME);
    try (Engine engine = tinyVoice()) {
      List<Timing> timings = engine.synthesize(text, all).timings();
      assertEquals(400, timings.stream().filter(each -> each.kind() == Timing.Kind.WORD).count());
      assertTrue(timings.size() > 2000);
    }
  }

  @Test
  void explainsFailures(@TempDir Path folder) {
    LoadOptions defaults = new LoadOptions();
    assertFails(Status.MODEL, "", () -> Engine.load(new byte[] {1, 2, 3}, "{}", defaults));
    assertFails(
        Status.INVALID_ARGUMENT, "threads", () -> Engine.load(FILE, new LoadOptions().threads(-1)));
    assertFails(Status.INVALID_ARGUMENT, "negative", () -> defaults.maxWeightBytes(-1));
    assertFails(Status.HARDWARE, "metal",
        () -> Engine.load(FILE, new LoadOptions().device("metal").fallback(false)));
    try (Engine engine = tinyVoice()) {
      assertFails(Status.INVALID_ARGUMENT, "", () -> engine.synthesize(""));
      assertFails(Status.INVALID_ARGUMENT, "speed",
          () -> engine.synthesize("Hi", new SpeechOptions().speed(Double.NaN)));
      assertFails(Status.IO, "absent",
          () -> engine.synthesize("Hi").save(folder.resolve("absent/a.wav").toFile()));
    }
  }

  @Test
  void refusesNulls() {
    assertThrows(NullPointerException.class, () -> Engine.load(FILE, null));
    assertThrows(
        NullPointerException.class, () -> Engine.load((byte[]) null, null, new LoadOptions()));
    try (Engine engine = tinyVoice()) {
      assertThrows(NullPointerException.class, () -> engine.synthesize(null));
      assertThrows(NullPointerException.class, () -> engine.synthesize("Hi", null));
      assertThrows(NullPointerException.class, () -> engine.stream(null));
      assertThrows(NullPointerException.class,
          () -> engine.stream(new SpeechOptions(), null, new Recorder()));
    }
  }

  @Test
  void throwsOnceClosed() {
    Engine engine = tinyVoice();
    Lexicon lexicon = Lexicon.parse("a = b");
    SpeechStream stream = engine.stream(new Recorder());
    assertEquals(3, Linnet.liveHandleCount());
    lexicon.close();
    assertThrows(IllegalStateException.class,
        () -> engine.synthesize("Hi", new SpeechOptions().lexicon(lexicon)));
    engine.close();
    engine.close();
    stream.close();
    assertTrue(engine.isClosed());
    for (Executable call :
        Arrays.<Executable>asList(engine::sampleRate, engine::device, engine::speakers,
            ()
                -> engine.synthesize("Hi"),
            () -> engine.preview("Hi"), () -> engine.stream(new Recorder()))) {
      assertEquals(
          "the engine is closed", assertThrows(IllegalStateException.class, call).getMessage());
    }
    for (Executable call :
        Arrays.<Executable>asList(stream::flush, stream::cancel, stream::await, stream::stop,
            ()
                -> stream.write("Hi"),
            () -> stream.writeSsml("<speak/>"), () -> stream.writePhonemes("a"))) {
      assertEquals(
          "the stream is closed", assertThrows(IllegalStateException.class, call).getMessage());
    }
  }

  @Test
  void finishesATextThoughClosedMeanwhile() {
    Engine engine = tinyVoice();
    float[] expected = engine.synthesizePhonemes("hˈaɪ.").samples();
    Linnet.setPhonemizer((text, language) -> {
      waitFor(CompletableFuture.runAsync(engine::close));
      return "hˈaɪ.";
    });
    assertArrayEquals(expected, engine.synthesize("Hi.").samples());
    assertTrue(engine.isClosed());
  }

  @Test
  void passesOnWhatThePhonemizerThrows() {
    RuntimeException thrown = new ArithmeticException("no 🐦\0");
    Linnet.setPhonemizer((text, language) -> { throw thrown; });
    Recorder heard = new Recorder();
    try (Engine engine = tinyVoice(); SpeechStream stream = engine.stream(heard)) {
      assertSame(
          thrown, assertFails(Status.RUNTIME, "no 🐦", () -> engine.synthesize("Hi.")).getCause());
      stream.write("Hi.");
      assertSame(thrown, assertFails(Status.RUNTIME, "no 🐦", stream::stop).getCause());
      assertSame(thrown, heard.failures.get(0).getCause());
      assertNull(assertFails(Status.INVALID_ARGUMENT, "", () -> engine.synthesize("")).getCause());

      Linnet.setPhonemizer((text, language) -> null);
      assertFails(Status.RUNTIME, "the phonemizer's answer", () -> engine.synthesize("Hi."));
      Linnet.setPhonemizer((text, language) -> new String(new char[2 << 20]).replace('\0', 'a'));
      assertFails(Status.INVALID_ARGUMENT, "1 MB", () -> engine.synthesize("Hi."));
      Linnet.setPhonemizer(null);
      assertTrue(engine.synthesize("Hi.").samples().length > 0);
    }
  }

  @Test
  void logsFromNativeThreads() {
    List<String> messages = new CopyOnWriteArrayList<>();
    Linnet.setLogListener((level, message) -> {
      messages.add(level + " on " + Thread.currentThread().getName());
      throw new UnsupportedOperationException("this test expects to print this");
    });
    Recorder heard = new Recorder();
    try (Engine engine = tinyVoice(); SpeechStream stream = engine.stream(heard)) {
      stream.flush(); // a text without words draws a warning
      stream.await();
      Linnet.setLogLevel(LogLevel.ERROR);
      stream.flush();
      stream.await();
    }
    assertEquals(Collections.singletonList("WARNING on linnet"), messages);
    assertEquals(2, heard.ends.get());
  }
}

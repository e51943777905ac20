package linnet;

import static linnet.Support.assertFails;
import static linnet.Support.assertSound;
import static linnet.Support.fixture;
import static linnet.Support.join;
import static linnet.Support.tinyVoice;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** What JNI's own strings would spoil. */
@ExtendWith(NativeChecks.class)
final class TextTest {
  // Gothic letters. They are outside the BMP and, unlike emoji, are kept as a word.
  private static final String WORD = "𐌰𐌱𐌲";

  @Test
  void reachesThePhonemizerAndTimingsEvenInHalves() {
    List<String> asked = new CopyOnWriteArrayList<>();
    Linnet.setPhonemizer((text, language) -> {
      asked.add(language + " " + text);
      return "ˈɑːbə.";
    });
    String text = "😀 " + WORD + ".";
    SpeechOptions words = new SpeechOptions().timings(Timing.Kind.WORD);
    Recorder heard = new Recorder();
    try (Engine engine = tinyVoice(); SpeechStream stream = engine.stream(words, heard)) {
      Timing timing = engine.synthesize(text, words).timings().get(0);
      assertEquals(WORD, timing.text());
      assertEquals(2, timing.codePointStart());
      assertEquals(WORD, text.substring(timing.startIn(text), timing.endIn(text)));
      assertEquals("en-us " + WORD + ".", asked.get(0));

      for (char half : text.toCharArray()) stream.write(String.valueOf(half));
      stream.stop();
      assertEquals(Collections.singletonList(timing).toString(), heard.timings.toString());
    }
  }

  @Test
  void survivesInPathsAndErrors(@TempDir Path folder) throws Exception {
    Path copy = Files.copy(fixture("lef/voice-mixed.lef").toPath(), folder.resolve("🐦.lef"));
    try (Engine engine = Engine.load(copy.toFile())) {
      assertFails(Status.INVALID_ARGUMENT, "'🦜'",
          () -> engine.synthesize("Hi", new SpeechOptions().speaker("🦜")));
    }
    assertFails(Status.IO, "🦉.lef", () -> Model.load(folder.resolve("🦉.lef").toFile()));
  }

  @Test
  void survivesInTensors() {
    String[] texts = {"😀", "a\0b", "", "é"};
    try (Tensor tensor = Tensor.of(texts, 2, 2)) {
      assertArrayEquals(texts, tensor.toStrings());
    }
    assertFails(
        Status.INVALID_ARGUMENT, "lone surrogate", () -> Tensor.of(new String[] {"\uD83D"}));
  }

  @Test
  void refusesNulsAndLoneSurrogates() {
    try (Engine engine = tinyVoice()) {
      assertFails(
          Status.INVALID_ARGUMENT, "a NUL at index 2", () -> engine.synthesize("Hi\0there"));
      assertFails(Status.INVALID_ARGUMENT, "a lone surrogate at index 2",
          () -> engine.synthesize("😀\uD83D"));
      assertFails(Status.INVALID_ARGUMENT, "a lone surrogate at index 0",
          () -> engine.synthesize("\uDE00\uD83D"));
    }
    assertFails(
        Status.INVALID_ARGUMENT, "a NUL", () -> Model.load(fixture("lef/cnn.lef") + "\0.txt"));
  }

  @Test
  void leavesOutHalfACharacterOfAStream() {
    List<String> messages = new CopyOnWriteArrayList<>();
    Linnet.setLogListener((level, message) -> messages.add(message));
    Recorder heard = new Recorder();
    try (Engine engine = tinyVoice(); SpeechStream stream = engine.stream(heard)) {
      stream.write("Hi \uD83D");
      assertFails(Status.INVALID_ARGUMENT, "lone surrogate", () -> stream.write("never"));
      stream.write("there\uD83D");
      stream.stop();
      assertSound(engine.synthesize("Hi there").toPcm16(), join(heard.chunks));
    }
    assertEquals(
        Collections.singletonList("the text ends inside a surrogate pair, which is left out"),
        messages);
  }
}

package linnet;

import static linnet.Support.VOICE;
import static linnet.Support.assertSound;
import static linnet.Support.commandLine;
import static linnet.Support.join;
import static linnet.Support.spoken;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collections;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** A real voice, against the native command line. */
@ExtendWith(NativeChecks.class)
final class VoiceTest {
  private static final String TEXT = "Hello there. It costs $4.";

  private static Engine engine;
  private static short[] expected;

  @BeforeAll
  static void load() throws Exception {
    expected = spoken(TEXT);
    engine = Engine.load(VOICE);
  }

  @AfterAll
  static void close() {
    engine.close();
  }

  @Test
  void speaks() {
    Audio audio = engine.synthesize(TEXT);
    assertSound(expected, audio.toPcm16());
    assertEquals(22050, audio.sampleRate());
    assertEquals(22050, engine.sampleRate());
    assertEquals(expected.length / 22050.0, audio.seconds());
    assertEquals("cpu", engine.device());
    assertEquals(Collections.emptyList(), audio.timings());
  }

  @Test
  void streams() {
    Recorder heard = new Recorder();
    try (SpeechStream stream = engine.stream(heard)) {
      for (char letter : TEXT.toCharArray()) stream.write(String.valueOf(letter));
      stream.stop();
    }
    assertSound(expected, join(heard.chunks));
    assertTrue(heard.chunks.size() > 2);
    assertEquals(1, heard.ends.get());
  }

  @Test
  void takesEveryOption() throws Exception {
    SpeechOptions options = new SpeechOptions().speed(1.5).volume(0.7).sentenceSilence(0.05);
    options.noiseScale(0.3).noiseW(0.5).seed((1L << 40) + 7);
    assertSound(spoken("Yes. No.", "--speed=1.5", "--volume=0.7", "--sentence-silence=0.05",
                    "--noise-scale=0.3", "--noise-w=0.5", "--seed=" + ((1L << 40) + 7)),
        engine.synthesize("Yes. No.", options).toPcm16());
  }

  @Test
  void speaksSsml() throws Exception {
    String ssml = "<speak>One <mark name='😀'/><break time='300ms'/> two.</speak>";
    short[] reference = spoken("--ssml", ssml);
    SpeechOptions marks = new SpeechOptions().timings(Timing.Kind.MARK);
    Audio audio = engine.synthesizeSsml(ssml, marks);
    assertSound(reference, audio.toPcm16());
    assertEquals("😀", audio.timings().get(0).text());
    assertEquals(Timing.Kind.MARK, audio.timings().get(0).kind());

    Recorder heard = new Recorder();
    try (SpeechStream stream = engine.stream(marks, heard)) {
      stream.writeSsml(ssml);
      stream.stop();
    }
    assertSound(reference, join(heard.chunks));
    assertEquals(audio.timings().toString(), heard.timings.toString());
  }

  @Test
  void speaksPhonemesAndAsksThePhonemizer() throws Exception {
    String phonemes = "həlˈoʊ ðˈɛɹ.";
    short[] reference = spoken("--phonemes", phonemes);
    assertSound(reference, engine.synthesizePhonemes(phonemes).toPcm16());

    Linnet.setPhonemizer((text, language) -> phonemes);
    assertSound(reference, engine.synthesize("Something else.").toPcm16());
    Recorder heard = new Recorder();
    try (SpeechStream stream = engine.stream(heard)) {
      stream.write("Something else.");
      stream.flush();
      stream.await();
      assertSound(reference, join(heard.chunks));
      heard.chunks.clear();
      stream.writePhonemes(phonemes);
      stream.stop();
      assertSound(reference, join(heard.chunks));
    }
  }

  @Test
  void timesWordsAndWritesWav(@TempDir Path folder) throws Exception {
    String text = "Hi 😀 there, you.";
    Path wav = folder.resolve("native.wav");
    Path json = folder.resolve("words.json");
    commandLine(text, "-o", wav.toString(), "--timestamps", json.toString());
    Audio audio = engine.synthesize(text, new SpeechOptions().timings(Timing.Kind.WORD));

    Matcher word = Pattern.compile("\"word\": \"(\\w+)\", \"start\": ([\\d.]+), \"end\": ([\\d.]+)")
                       .matcher(new String(Files.readAllBytes(json), StandardCharsets.UTF_8));
    assertEquals(3, audio.timings().size());
    for (Timing timing : audio.timings()) {
      assertTrue(word.find());
      assertEquals(word.group(1), timing.text());
      assertEquals(word.group(1), text.substring(timing.startIn(text), timing.endIn(text)));
      assertEquals(Double.parseDouble(word.group(2)), timing.startSeconds(), 1e-3);
      assertEquals(Double.parseDouble(word.group(3)), timing.endSeconds(), 1e-3);
      assertEquals(timing.text().equals("you"), timing.endsSentence());
    }
    assertEquals("there,", audio.timings().get(1).punctuated());

    Path saved = folder.resolve("🐦.wav");
    audio.save(saved.toFile());
    byte[] bytes = audio.toWav();
    assertArrayEquals(bytes, Files.readAllBytes(saved));
    byte[] reference = Files.readAllBytes(wav);
    int header = reference.length - 2 * audio.samples().length;
    assertArrayEquals(Arrays.copyOf(reference, header), Arrays.copyOf(bytes, header));
    assertSound(samplesAfter(header, reference), samplesAfter(header, bytes));
    assertArrayEquals(samplesAfter(header, bytes), audio.toPcm16());
  }

  private static short[] samplesAfter(int header, byte[] wav) {
    short[] samples = new short[(wav.length - header) / 2];
    ByteBuffer.wrap(wav, header, wav.length - header)
        .order(ByteOrder.LITTLE_ENDIAN)
        .asShortBuffer()
        .get(samples);
    return samples;
  }

  @Test
  @Tag("full")
  void loadsPiperFilesFromMemory(@TempDir Path folder) throws Exception {
    byte[] report = commandLine("Hi", "--json", "-o", folder.resolve("hi.wav").toString());
    Matcher model = Pattern.compile("\"model\": \"([^\"]+)\"")
                        .matcher(new String(report, StandardCharsets.UTF_8));
    assertTrue(model.find());
    String config =
        new String(Files.readAllBytes(Paths.get(model.group(1) + ".json")), StandardCharsets.UTF_8);
    try (FileChannel file = FileChannel.open(Paths.get(model.group(1)));
        Engine mapped = Engine.load(
            file.map(FileChannel.MapMode.READ_ONLY, 0, file.size()), config, new LoadOptions())) {
      assertSound(expected, mapped.synthesize(TEXT).toPcm16());
    }
  }
}

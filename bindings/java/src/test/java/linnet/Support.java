package linnet;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.ShortBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.function.Executable;

/** The references that the tests compare with. */
final class Support {
  static final String VOICE = "en_US-ljspeech-medium";

  private Support() {}

  static File fixture(String name) {
    return new File(System.getProperty("linnet.fixtures"), name);
  }

  /** Five speakers with random weights: quick, where the sound does not matter. */
  static Engine tinyVoice() {
    return Engine.load(fixture("lef/voice-mixed.lef"));
  }

  static byte[] readAll(InputStream input) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    byte[] block = new byte[1 << 16];
    for (int count; (count = input.read(block)) > 0;) bytes.write(block, 0, count);
    return bytes.toByteArray();
  }

  /** What the native `linnet speak` prints. */
  static byte[] commandLine(String... arguments) throws Exception {
    return printed("speak", arguments);
  }

  private static byte[] printed(String subcommand, String... arguments) throws Exception {
    List<String> command = new ArrayList<>();
    Collections.addAll(command, System.getProperty("linnet.build") + "/linnet", subcommand);
    Collections.addAll(command, arguments);
    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    byte[] output = readAll(process.getInputStream());
    assertEquals(0, process.waitFor(), command.toString());
    return output;
  }

  /** The samples that it speaks. */
  static short[] spoken(String... arguments) throws Exception {
    return samplesOf("speak", arguments);
  }

  static short[] sung(String... arguments) throws Exception {
    return samplesOf("sing", arguments);
  }

  private static short[] samplesOf(String subcommand, String... arguments) throws Exception {
    List<String> all = new ArrayList<>(Arrays.asList(arguments));
    all.add("--raw");
    ByteBuffer bytes = ByteBuffer.wrap(printed(subcommand, all.toArray(new String[0])));
    ShortBuffer samples = bytes.order(ByteOrder.LITTLE_ENDIAN).asShortBuffer();
    short[] pcm = new short[samples.remaining()];
    samples.get(pcm);
    return pcm;
  }

  static short[] join(List<Audio> chunks) {
    ShortBuffer pcm = ShortBuffer.allocate(chunks.stream().mapToInt(c -> c.samples().length).sum());
    for (Audio chunk : chunks) {
      assertEquals(pcm.position(), chunk.position());
      pcm.put(chunk.toPcm16());
    }
    return pcm.array();
  }

  /** Where chunks are cut changes the rounding. */
  static void assertSound(short[] expected, short[] actual) {
    assertEquals(expected.length, actual.length);
    int peak = 0;
    for (int index = 0; index < expected.length; index++) {
      assertEquals(expected[index], actual[index], 2.0);
      peak = Math.max(peak, Math.abs(expected[index]));
    }
    assertTrue(peak > 1000, "it is nearly silent");
  }

  static LinnetException assertFails(Status status, String part, Executable call) {
    LinnetException failure = assertThrows(LinnetException.class, call);
    assertEquals(status, failure.status(), failure.getMessage());
    assertTrue(failure.getMessage().contains(part), failure.getMessage());
    return failure;
  }

  /** The limit only turns a hang into a failure. */
  static <T> T waitFor(CompletableFuture<T> result) {
    try {
      return result.get(2, TimeUnit.MINUTES);
    } catch (Exception failure) {
      throw new AssertionError(failure);
    }
  }
}

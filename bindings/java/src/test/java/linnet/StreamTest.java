package linnet;

import static linnet.Support.assertFails;
import static linnet.Support.assertSound;
import static linnet.Support.fixture;
import static linnet.Support.join;
import static linnet.Support.tinyVoice;
import static linnet.Support.waitFor;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(NativeChecks.class)
final class StreamTest {
  private static final String LONG_TEXT =
      "One sentence. Another sentence. A third one. And the last.";

  private static Engine engine;

  @BeforeAll
  static void load() {
    engine = tinyVoice();
  }

  @AfterAll
  static void close() {
    engine.close();
  }

  @Test
  void cutsChunksAsAskedAndOutlivesItsEngine() {
    Recorder heard = new Recorder();
    StreamOptions chunks = new StreamOptions().firstChunk(0.001).longestChunk(0.004).buffer(0);
    Engine own = tinyVoice();
    try (SpeechStream stream = own.stream(new SpeechOptions().sentenceSilence(0), chunks, heard)) {
      own.close();
      stream.write(LONG_TEXT);
      stream.stop();
      assertFails(Status.INVALID_ARGUMENT, "stopped", () -> stream.write("More."));
    }
    assertSound(engine.synthesize(LONG_TEXT, new SpeechOptions().sentenceSilence(0)).toPcm16(),
        join(heard.chunks));
    assertTrue(heard.chunks.size() > 50, "only " + heard.chunks.size());
    assertFails(Status.INVALID_ARGUMENT, "buffer",
        () -> engine.stream(new SpeechOptions(), chunks.buffer(-1), heard));
  }

  @Test
  void speaksAgainAfterAListenerCancels() {
    Recorder heard = new Recorder() {
      @Override
      public void onAudio(SpeechStream stream, Audio chunk) {
        super.onAudio(stream, chunk);
        if (cancels.get() > 0) return;
        stream.cancel();
        stream.write("Instead.");
        stream.flush();
      }
    };
    try (SpeechStream stream = engine.stream(heard)) {
      stream.write(LONG_TEXT);
      stream.await();
    }
    assertEquals(1, heard.cancels.get());
    assertEquals(1, heard.ends.get());
    assertSound(engine.synthesize("Instead.").toPcm16(), join(heard.chunks));
  }

  @Test
  void failsIfTheListenerThrowsUntilCancelled() {
    Error thrown = new AssertionError("full 🔇");
    Recorder heard = new Recorder() {
      @Override
      public void onAudio(SpeechStream stream, Audio chunk) {
        if (failures.isEmpty()) throw thrown;
        super.onAudio(stream, chunk);
      }

      @Override
      public void onFailure(SpeechStream stream, LinnetException failure) {
        super.onFailure(stream, failure);
        throw new IllegalStateException("again");
      }
    };
    List<String> messages = new CopyOnWriteArrayList<>();
    Linnet.setLogListener((level, message) -> messages.add(message));
    try (SpeechStream stream = engine.stream(heard)) {
      stream.write(LONG_TEXT);
      assertSame(thrown, assertFails(Status.RUNTIME, "full 🔇", stream::await).getCause());
      assertSame(
          thrown, assertFails(Status.RUNTIME, "full 🔇", () -> stream.write("Hi")).getCause());
      assertEquals(1, heard.failures.size());
      assertSame(thrown, heard.failures.get(0).getCause());
      assertTrue(messages.get(0).contains("again"));
      stream.cancel();
      stream.write("Hi.");
      stream.stop();
    }
    assertSound(engine.synthesize("Hi.").toPcm16(), join(heard.chunks));
  }

  @Test
  void refusesToWaitInsideAListener() {
    try (SpeechStream stream = engine.stream((own, chunk) -> own.stop())) {
      stream.write(LONG_TEXT);
      assertFails(Status.RUNTIME, "cannot wait", stream::await);
    }
  }

  @Test
  void closesInsideAListenerAndDetachesItsThread() throws Exception {
    CompletableFuture<Thread> closer = new CompletableFuture<>();
    AtomicInteger calls = new AtomicInteger();
    CompletableFuture<Void> written = new CompletableFuture<>();
    SpeechStream stream = engine.stream((own, chunk) -> {
      waitFor(written);
      calls.incrementAndGet();
      own.close();
      closer.complete(Thread.currentThread());
    });
    stream.write(LONG_TEXT);
    written.complete(null);
    Thread thread = waitFor(closer);
    assertTrue(thread.isDaemon());
    thread.join(); // a thread dies for Java only when it is detached
    assertEquals(1, calls.get());
    assertTrue(stream.isClosed());
  }

  @Test
  void closingFromAnotherThreadWaitsForTheListener() {
    CompletableFuture<Thread> entered = new CompletableFuture<>();
    AtomicInteger unfinished = new AtomicInteger();
    SpeechStream stream = engine.stream((own, chunk) -> {
      unfinished.incrementAndGet();
      entered.complete(Thread.currentThread());
      while (!own.isClosed()) Thread.yield();
      engine.synthesize(LONG_TEXT); // work that a close which did not wait would overtake
      unfinished.decrementAndGet();
    });
    stream.write(LONG_TEXT);
    Thread thread = waitFor(entered);
    assertFails(Status.TIMEOUT, "still speaking", () -> stream.await(1, TimeUnit.MILLISECONDS));
    stream.close();
    assertEquals(0, unfinished.get());
    assertFalse(thread.isAlive());
  }

  @Test
  void manyThreadsMayWriteAndClose() {
    for (int round = 0; round < 20; round++) {
      SpeechStream stream = engine.stream(new Recorder());
      List<CompletableFuture<Void>> users = new ArrayList<>();
      for (int user = 0; user < 3; user++) {
        users.add(
            CompletableFuture.runAsync(() -> useAndClose(stream), job -> new Thread(job).start()));
      }
      for (CompletableFuture<Void> user : users) waitFor(user);
      assertTrue(stream.isClosed());
    }
  }

  private static void useAndClose(SpeechStream stream) {
    try {
      stream.write(LONG_TEXT);
      stream.cancel();
      stream.write(LONG_TEXT);
      stream.flush();
      stream.await();
    } catch (IllegalStateException closedBefore) {
      assertTrue(stream.isClosed());
    } catch (LinnetException closedDuring) {
      assertEquals(Status.INVALID_ARGUMENT, closedDuring.status());
    }
    stream.close();
  }

  @Test
  void releasesTheListener() {
    Recorder heard = new Recorder();
    WeakReference<Recorder> weak = new WeakReference<>(heard);
    try (SpeechStream stream = engine.stream(heard)) {
      stream.write("Hi.");
      stream.stop();
    }
    heard = null;
    System.gc();
    assertNull(weak.get());
  }

  /** Ends in the middle of a text, with every kind of callback set and nothing closed. */
  static final class Abandoner {
    public static void main(String[] arguments) throws InterruptedException {
      CountDownLatch heard = new CountDownLatch(1);
      Linnet.setLogListener((level, message) -> {});
      Linnet.setPhonemizer((text, language) -> "hˈaɪ.");
      SpeechStream stream = Engine.load(arguments[0]).stream((own, chunk) -> heard.countDown());
      stream.write(String.join(" ", Collections.nCopies(5000, LONG_TEXT)));
      heard.await();
      if (arguments[1].equals("exit")) System.exit(0);
    }
  }

  @Test
  void letsTheJvmExit() throws Exception {
    for (String ending : Arrays.asList("return", "exit")) {
      Process process = new ProcessBuilder(System.getProperty("java.home") + "/bin/java",
          "-Xcheck:jni", "-Djava.library.path=" + System.getProperty("linnet.build"), "-cp",
          System.getProperty("java.class.path"), Abandoner.class.getName(),
          fixture("lef/voice-mixed.lef").getPath(), ending)
                            .redirectError(ProcessBuilder.Redirect.INHERIT)
                            .start();
      assertEquals(
          "", new String(Support.readAll(process.getInputStream()), StandardCharsets.UTF_8));
      assertEquals(0, process.waitFor());
    }
  }
}

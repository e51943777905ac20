package linnet;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.regex.Pattern;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Fails a test that leaks a handle or draws a warning from -Xcheck:jni. */
final class NativeChecks implements BeforeEachCallback, AfterEachCallback, AfterAllCallback {
  private static final Pattern WARNING = Pattern.compile("WARNING|Warning:|FATAL ERROR");

  private long handlesBefore;

  @Override
  public void beforeEach(ExtensionContext context) {
    assertTrue(ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-Xcheck:jni"));
    handlesBefore = Linnet.liveHandleCount();
  }

  @Override
  public void afterEach(ExtensionContext context) throws IOException {
    Linnet.setPhonemizer(null);
    Linnet.setLogListener(null);
    Linnet.setLogLevel(LogLevel.WARNING);
    assertEquals(handlesBefore, Linnet.liveHandleCount(), "open handles");
    checkLog();
  }

  @Override
  public void afterAll(ExtensionContext context) throws IOException {
    assertEquals(0, Linnet.liveHandleCount(), "open handles");
    checkLog();
  }

  private static void checkLog() throws IOException {
    byte[] bytes = Files.readAllBytes(Paths.get(System.getProperty("linnet.jvmLog")));
    String log = new String(bytes, StandardCharsets.UTF_8);
    assertFalse(WARNING.matcher(log).find(), log);
  }
}

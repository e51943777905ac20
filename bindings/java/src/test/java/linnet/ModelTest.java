package linnet;

import static linnet.Support.assertFails;
import static linnet.Support.fixture;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.function.Executable;

/** The fixtures' .npz files hold inputs, and the outputs that ONNX Runtime gives for them. */
@ExtendWith(NativeChecks.class)
final class ModelTest {
  private static ByteBuffer savedArray(String model, String name) throws IOException {
    try (ZipFile zip = new ZipFile(fixture("lef/" + model + ".npz"))) {
      byte[] npy = Support.readAll(zip.getInputStream(zip.getEntry(name + ".npy")));
      int start = 10 + ByteBuffer.wrap(npy).order(ByteOrder.LITTLE_ENDIAN).getShort(8);
      return ByteBuffer.wrap(npy, start, npy.length - start).order(ByteOrder.LITTLE_ENDIAN);
    }
  }

  private static float[] savedFloats(String model, String name) throws IOException {
    ByteBuffer bytes = savedArray(model, name);
    float[] values = new float[bytes.remaining() / Float.BYTES];
    bytes.asFloatBuffer().get(values);
    return values;
  }

  @Test
  void runsANetworkThatOutlivesItsModel() throws IOException {
    Model model = Model.load(fixture("lef/cnn.lef"));
    assertEquals("[x FLOAT32[1, 3, -1, -1]]", model.inputs().toString());
    assertArrayEquals(new long[] {1, 10}, model.outputs().get(0).shape());
    assertEquals("cpu", model.device());
    try (Session session = model.newSession();
        Tensor x = Tensor.of(savedFloats("cnn", "in.x"), 1, 3, 12, 10)) {
      model.close();
      try (Outputs outputs = session.run(Collections.singletonMap("x", x))) {
        assertEquals(Collections.singletonList("y"), outputs.names());
        assertArrayEquals(new long[] {1, 10}, outputs.get(0).shape());
        assertArrayEquals(savedFloats("cnn", "output"), outputs.get("y").toFloats(), 1e-4f);
        assertFails(Status.INVALID_ARGUMENT, "'z'", () -> outputs.get("z"));
      }
    }
  }

  @Test
  void passesScalarsStringsAndBuffers() throws IOException {
    byte[] bytes = Files.readAllBytes(fixture("lef/structures.lef").toPath());
    try (Model model = Model.load(bytes, new LoadOptions().device("reference"));
        Session session = model.newSession();
        Tensor x = Tensor.of(DataType.FLOAT32, savedArray("structures", "in.x"), 128);
        Tensor count = Tensor.of(new long[] {3});
        Tensor words = Tensor.of(new String[] {"cat", "🐕", "cat"}, 3)) {
      assertEquals("reference", model.device());
      Map<String, Tensor> inputs = new HashMap<>();
      inputs.put("x", x);
      inputs.put("count", count);
      inputs.put("words", words);
      try (Outputs outputs = session.run(inputs, "y")) {
        assertArrayEquals(savedFloats("structures", "output"), outputs.get(0).toFloats(), 1e-3f);
      }
    }
  }

  @Test
  void loadsOnnxByNameAndFromABuffer() throws IOException {
    File file = fixture("npu/mnist_cnn.onnx");
    try (FileChannel channel = FileChannel.open(file.toPath());
        Model mapped = Model.load(
            channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size()), new LoadOptions());
        Model named = Model.load(file.getPath())) {
      assertEquals(10, named.outputs().get(0).shape()[1]);
      assertEquals(named.inputs().toString(), mapped.inputs().toString());
    }
  }

  @Test
  void seedsRandomOperators() {
    try (Model model = Model.load(fixture("lef/voice-mixed.lef"));
        Session session = model.newSession(); Tensor ids = Tensor.of(new long[] {1, 7, 20}, 1, 3);
        Tensor three = Tensor.of(new long[] {3}, 1);
        Tensor scales = Tensor.of(new float[] {1, 1, 0}, 3)) {
      Map<String, Tensor> inputs = new HashMap<>();
      inputs.put("input", ids);
      inputs.put("input_lengths", three);
      inputs.put("sid", three);
      inputs.put("scales", scales);
      List<float[]> sounds = new ArrayList<>();
      for (long seed : new long[] {1, 2, 1}) {
        session.setSeed(seed);
        try (Outputs outputs = session.run(inputs)) {
          sounds.add(outputs.get(0).toFloats());
        }
      }
      assertArrayEquals(sounds.get(0), sounds.get(2));
      assertFalse(Arrays.equals(sounds.get(0), sounds.get(1)));
    }
  }

  @Test
  void goesOnAfterFailuresAndThrowsOnceClosed() {
    Model model = Model.load(fixture("lef/cnn.lef"));
    Session session = model.newSession();
    Tensor x = Tensor.of(new float[3 * 12 * 10], 1, 3, 12, 10);
    Map<String, Tensor> inputs = Collections.singletonMap("x", x);
    assertFails(Status.INVALID_ARGUMENT, "'x'", () -> session.run(Collections.emptyMap()));
    assertFails(Status.INVALID_ARGUMENT, "🙈", () -> session.run(inputs, "🙈"));
    session.cancel();
    assertFails(Status.CANCELLED, "", () -> session.run(inputs));
    session.resume();
    Outputs outputs = session.run(inputs);

    x.close();
    assertThrows(IllegalStateException.class, () -> session.run(inputs));
    outputs.close();
    session.close();
    model.close();
    for (Executable call : Arrays.<Executable>asList(x::type, x::shape, x::toBytes, x::toStrings,
             outputs.get(0)::toFloats, session::cancel,
             ()
                 -> session.run(Collections.emptyMap()),
             model::inputs, model::device, model::newSession)) {
      assertThrows(IllegalStateException.class, call);
    }
  }

  @Test
  void convertsTensors() {
    try (Tensor reals = Tensor.of(new double[] {0.1, -2.5, 1e10}, 3);
        Tensor whole = Tensor.of(new int[] {1, -2}, 2, 1);
        Tensor packed = Tensor.of(DataType.INT4, ByteBuffer.wrap(new byte[] {0x78, 0x0F}), 3);
        Tensor empty = Tensor.of(new float[0], 0, 4)) {
      assertArrayEquals(new double[] {0.1, -2.5, 1e10}, reals.toDoubles());
      assertArrayEquals(new int[] {0, -2, Integer.MAX_VALUE}, reals.toInts());
      assertEquals(DataType.INT32, whole.type());
      assertArrayEquals(new byte[] {1, 0, 0, 0, -2, -1, -1, -1}, whole.toBytes());
      assertArrayEquals(new long[] {-8, 7, -1}, packed.toLongs());
      assertArrayEquals(new byte[] {0x78, 0x0F}, packed.toBytes());
      assertArrayEquals(new float[0], empty.toFloats());
      assertArrayEquals(new long[] {0, 4}, empty.shape());
    }
  }

  @Test
  void refusesWrongTensors() {
    assertFails(Status.INVALID_ARGUMENT, "", () -> Tensor.of(new float[3], 2, 2));
    assertFails(Status.INVALID_ARGUMENT, "", () -> Tensor.of(new float[1], -1));
    assertFails(
        Status.INVALID_ARGUMENT, "", () -> Tensor.of(DataType.UNDEFINED, ByteBuffer.allocate(1)));
    assertThrows(NullPointerException.class, () -> Tensor.of((float[]) null, 1));
    assertThrows(NullPointerException.class, () -> Tensor.of(new float[1], (long[]) null));
    try (Tensor text = Tensor.of(new String[] {"a"}); Tensor number = Tensor.of(new int[] {1})) {
      assertThrows(LinnetException.class, text::toFloats);
      assertThrows(LinnetException.class, text::toBytes);
      assertThrows(LinnetException.class, number::toStrings);
    }
  }
}

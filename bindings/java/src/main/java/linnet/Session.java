package linnet;

import java.util.Map;

/** The working memory of a {@link Model}. A run that starts during another one fails. */
public final class Session extends Resource {
  private final String[] allOutputs;

  Session(long handle, String[] allOutputs) {
    super("session", handle);
    this.allOutputs = allOutputs;
  }

  /**
   * Runs the model. The inputs have the declared types, and optional ones may be left out.
   *
   * @param wanted the names of the outputs; none means all, in the model's order
   */
  public Outputs run(Map<String, Tensor> inputs, String... wanted) {
    Object[] inputNames = new Object[inputs.size()];
    long[] tensors = new long[inputNames.length];
    int count = 0;
    for (Map.Entry<String, Tensor> input : inputs.entrySet()) {
      inputNames[count] = Utf8.encode(input.getKey(), "an input's name");
      tensors[count++] = input.getValue().handle();
    }
    String[] names = wanted.length == 0 ? allOutputs : wanted.clone();
    Object[] outputNames = new Object[names.length];
    for (int index = 0; index < names.length; index++) {
      outputNames[index] = Utf8.encode(names[index], "an output's name");
    }
    return new Outputs(names, Native.sessionRun(handle(), inputNames, tensors, outputNames));
  }

  /** That of random operators: equal seeds give equal runs. At first it is 0. */
  public void setSeed(long seed) {
    Native.sessionSetSeed(handle(), seed);
  }

  /**
   * Makes the run in progress, and all until {@link #resume}, fail with {@link Status#CANCELLED}.
   */
  public void cancel() {
    Native.sessionCancel(handle());
  }

  public void resume() {
    Native.sessionResume(handle());
  }

  @Override
  void destroy(long closed) {
    Native.sessionDestroy(closed);
  }
}

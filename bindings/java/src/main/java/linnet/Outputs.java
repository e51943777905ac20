package linnet;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** The results of a run, which no later run touches. Closing this closes them all. */
public final class Outputs implements AutoCloseable {
  private final List<String> names;
  private final Tensor[] tensors;

  Outputs(String[] names, long[] handles) {
    this.names = Collections.unmodifiableList(Arrays.asList(names));
    tensors = new Tensor[handles.length];
    for (int index = 0; index < handles.length; index++) {
      if (handles[index] != 0) tensors[index] = new Tensor(handles[index]);
    }
  }

  public List<String> names() {
    return names;
  }

  /** Null for an optional output that is absent. */
  public Tensor get(int index) {
    return tensors[index];
  }

  public Tensor get(String name) {
    int index = names.indexOf(name);
    if (index < 0) {
      throw new LinnetException(
          Status.INVALID_ARGUMENT, "there is no output '" + name + "', only " + names);
    }
    return tensors[index];
  }

  @Override
  public void close() {
    for (Tensor tensor : tensors) {
      if (tensor != null) tensor.close();
    }
  }
}

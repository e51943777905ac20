package linnet;

/** How a voice trades time for sound. */
public enum Quality {
  /** A clause at a time: it starts sooner, with a less natural melody. */
  FAST(-1),
  /** A sentence at a time. */
  BALANCED(0),
  /** Slower, with the same bits for any chunks and threads. */
  HIGH(1);

  final int code;

  Quality(int code) {
    this.code = code;
  }
}

package linnet;

import java.io.File;

/** Your own pronunciations, in a format of docs/text.md. Any number of engines may use one. */
public final class Lexicon extends Resource {
  private Lexicon(long handle) {
    super("lexicon", handle);
  }

  public static Lexicon load(File file) {
    return new Lexicon(Native.lexiconLoad(Utf8.encode(file.getPath(), "the path")));
  }

  public static Lexicon parse(String text) {
    return new Lexicon(Native.lexiconParse(Utf8.encode(text, "the lexicon")));
  }

  @Override
  void destroy(long closed) {
    Native.lexiconDestroy(closed);
  }
}

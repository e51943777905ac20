package linnet;

import java.nio.charset.StandardCharsets;
import java.util.Objects;

/** Text crosses JNI as bytes, since JNI's own "UTF" is not UTF-8 outside the BMP. */
final class Utf8 {
  private Utf8() {}

  /** For a C string, which a NUL would cut short. {@code what} names the text in errors. */
  static byte[] encode(String text, String what) {
    int nul = Objects.requireNonNull(text, what).indexOf('\0');
    if (nul >= 0) throw refusal(what, "a NUL", nul);
    return encodeWithNuls(text, what);
  }

  /** Java's encoder would turn a lone surrogate into a question mark. */
  static byte[] encodeWithNuls(String text, String what) {
    Objects.requireNonNull(text, what);
    for (int index = 0; index < text.length();) {
      int point = text.codePointAt(index);
      if (point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE) {
        throw refusal(what, "a lone surrogate", index);
      }
      index += Character.charCount(point);
    }
    return text.getBytes(StandardCharsets.UTF_8);
  }

  /** For a message about a failure, which must not fail in turn. */
  static byte[] encodeMessage(String message) {
    return message.replace('\0', ' ').getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }

  static String[] decodeAll(Object[] texts) {
    String[] decoded = new String[texts.length];
    for (int index = 0; index < texts.length; index++) {
      decoded[index] = decode((byte[]) texts[index]);
    }
    return decoded;
  }

  private static LinnetException refusal(String what, String fault, int index) {
    return new LinnetException(
        Status.INVALID_ARGUMENT, what + " has " + fault + " at index " + index);
  }
}

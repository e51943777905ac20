package linnet;

/** Turns text into phonemes in place of the program linnet-espeak, which phones cannot start. */
@FunctionalInterface
public interface Phonemizer {
  /**
   * Runs on whichever thread speaks, and on several at once. What it throws fails the text.
   *
   * @param text at most a sentence, with numbers spelled out where Linnet knows the language
   * @param language the voice's, as espeak-ng names it, such as "en-us"
   * @return IPA as espeak-ng writes it, with the text's punctuation. A line break after . ? or !
   *     ends a sentence, and any other ends a clause.
   */
  String phonemize(String text, String language);
}

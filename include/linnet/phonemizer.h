// Turning text into phonemes with the application's own code. base.h states the conventions.
//
// Linnet normally asks the helper program linnet-espeak. Phones and browsers cannot start one, and
// an application may prefer another phonemizer anyway. See docs/phonemes.md.
#ifndef LINNET_PHONEMIZER_H
#define LINNET_PHONEMIZER_H

#include "linnet/base.h"

#ifdef __cplusplus
extern "C" {
#endif

// Where a phonemizer puts its answer. It is valid during the callback.
typedef struct linnet_phonemes linnet_phonemes;

// `text` is at most a sentence, with its numbers and abbreviations already spelled out where Linnet
// knows the language. `language` is the voice's name for it in espeak-ng, such as "en-us". It runs
// on whichever thread speaks, and on several at once. A failure fails the text.
typedef linnet_status (*linnet_phonemizer_callback)(const char* text, const char* language,
                                                    linnet_phonemes* answer, void* user);

// Has every engine in the process ask `callback` from now on; null goes back to the helper. Other
// threads may still be inside the callback that this replaces: its `release` follows them.
LINNET_API linnet_status linnet_set_phonemizer(linnet_phonemizer_callback callback, void* user,
                                               linnet_release_callback release);

// Adds IPA as espeak-ng writes it, with the text's punctuation: "həlˈoʊ, ðˈɛɹ.". A line break after
// . ? or ! ends a sentence, and any other ends a clause. An answer may have up to 1 MB.
LINNET_API linnet_status linnet_phonemes_append(linnet_phonemes* answer, const char* phonemes);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_PHONEMIZER_H

#import <LinnetKit/LNTBase.h>

NS_ASSUME_NONNULL_BEGIN

typedef NS_OPTIONS(NSUInteger, LNTTimingKinds) {
  LNTTimingKindsWord = 1,
  LNTTimingKindsPhoneme = 2,
  LNTTimingKindsMark = 4,
} NS_SWIFT_NAME(TimingKinds);

/// When a word, a phoneme or an SSML mark is said.
NS_SWIFT_SENDABLE
NS_SWIFT_NAME(Timing)
@interface LNTTiming : NSObject {
 @private
  LNTTimingKinds _kind;
  NSString* _text;
  NSString* _punctuated;
  NSTimeInterval _start;
  NSTimeInterval _end;
  NSRange _codePoints;
  BOOL _endsSentence;
}

/// Just one of them.
@property(nonatomic, readonly) LNTTimingKinds kind;
/// The word as written, such as "$42"; the phoneme; or the mark's name.
@property(nonatomic, readonly) NSString* text;
/// A word with the punctuation around it, for subtitles; otherwise empty.
@property(nonatomic, readonly) NSString* punctuated;
/// From the start of the text's audio.
@property(nonatomic, readonly) NSTimeInterval start;
@property(nonatomic, readonly) NSTimeInterval end;
/// Whether it is the last word of a sentence.
@property(nonatomic, readonly) BOOL endsSentence;

/// Its place in the text that was spoken, markup and all. A phoneme has that of its word. If
/// `spoken` is too short, the location is NSNotFound.
- (NSRange)rangeInText:(NSString*)spoken NS_SWIFT_NAME(range(in:));

- (instancetype)init LNT_UNAVAILABLE;

@end

/// Mono sound: a whole text, or a chunk of a stream.
NS_SWIFT_SENDABLE
NS_SWIFT_NAME(Audio)
@interface LNTAudio : NSObject {
 @private
  NSData* _samples;
  NSInteger _sampleRate;
  int64_t _position;
  NSArray<LNTTiming*>* _timings;
}

/// Floats from -1 to 1.
@property(nonatomic, readonly) NSData* samples;
@property(nonatomic, readonly) NSUInteger sampleCount;
@property(nonatomic, readonly) NSInteger sampleRate;
@property(nonatomic, readonly) NSTimeInterval duration;
/// For a chunk, how many samples of its text came before.
@property(nonatomic, readonly) int64_t position;
/// Those that the options asked for, in order. A chunk has none.
@property(nonatomic, readonly) NSArray<LNTTiming*>* timings;

/// The samples as 16-bit integers.
- (NSData*)PCM16Data NS_SWIFT_NAME(pcm16Data());

/// The bytes of a 16-bit WAV file.
- (nullable NSData*)WAVDataAndReturnError:(NSError**)error NS_SWIFT_NAME(wavData());

/// Writes FLAC, MP3 or Opus if the name says so, or else WAV. It appears whole or not at all.
- (BOOL)writeToFile:(NSString*)path error:(NSError**)error NS_SWIFT_NAME(write(toFile:));

- (instancetype)init LNT_UNAVAILABLE;

@end

NS_ASSUME_NONNULL_END

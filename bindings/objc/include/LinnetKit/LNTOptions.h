// Where options are taken, nil means the defaults. The call that takes them checks their ranges.
#import <LinnetKit/LNTAudio.h>
#import <LinnetKit/LNTBase.h>

NS_ASSUME_NONNULL_BEGIN

typedef NS_ENUM(NSInteger, LNTQuality) {
  /// A clause at a time: it starts sooner, with a less natural melody.
  LNTQualityFast = -1,
  /// A sentence at a time.
  LNTQualityBalanced = 0,
  /// Slower, with the same bits for any chunks and threads.
  LNTQualityHigh = 1,
} NS_SWIFT_NAME(Quality);

/// Where and how an engine or a model runs.
NS_SWIFT_NAME(LoadOptions)
@interface LNTLoadOptions : NSObject {
 @private
  NSString* _device;
  int32_t _threads;
  BOOL _allowsFallback;
  BOOL _usesCache;
  LNTQuality _quality;
}

/// A name from `linnet devices`, or "auto" for the fastest. The default is "cpu".
@property(nonatomic, copy) NSString* device;
/// From 1 to 256 of the model's own. The default, 0, shares one for each core.
@property(nonatomic) int32_t threads;
/// Whether the CPU stands in for an absent or failing device, as it does by default.
@property(nonatomic) BOOL allowsFallback;
/// Whether the cache of compiled models is read and written, as it is by default.
@property(nonatomic) BOOL usesCache;
/// Only voices have one. The default is balanced.
@property(nonatomic) LNTQuality quality;

@end

/// How a text is spoken.
NS_SWIFT_NAME(SpeechOptions)
@interface LNTSpeechOptions : NSObject {
 @private
  NSString* _speaker;
  double _speed;
  double _volume;
  NSTimeInterval _sentenceSilence;
  double _noiseScale;
  double _noiseW;
  uint64_t _seed;
  LNTTimingKinds _timings;
  NSTimeInterval _firstChunk;
  NSTimeInterval _longestChunk;
  NSTimeInterval _buffer;
  double _pitch;
  double _formant;
}

/// One of the engine's speakers, or its number. Nil means the voice's default.
@property(nonatomic, copy, nullable) NSString* speaker;
/// From 0.1 to 10. The default is 1.
@property(nonatomic) double speed;
/// From 0 to 10. The default is 1.
@property(nonatomic) double volume;
/// In semitones, from -24 to 24. The length and the timbre stay.
@property(nonatomic) double pitch;
/// In semitones, from -12 to 12. Higher sounds like a smaller speaker.
@property(nonatomic) double formant;
/// From 0 to 60. The default is 0.2.
@property(nonatomic) NSTimeInterval sentenceSilence;
/// Variation in the sound, from 0 to 2. The default, -1, means the voice's.
@property(nonatomic) double noiseScale;
/// Variation in the rhythm, likewise.
@property(nonatomic) double noiseW;
/// Equal seeds give equal sound. The default is 0.
@property(nonatomic) uint64_t seed;
/// What is timed. By default, nothing.
@property(nonatomic) LNTTimingKinds timings;

/// A stream's chunks double in length from this, by default 0.1.
@property(nonatomic) NSTimeInterval firstChunk;
/// They stop growing at this, by default 3.
@property(nonatomic) NSTimeInterval longestChunk;
/// A stream stops computing while more than this awaits its delegate, by default 5.
@property(nonatomic) NSTimeInterval buffer;

@end

/// How a song is sung.
NS_SWIFT_NAME(SongOptions)
@interface LNTSongOptions : NSObject {
 @private
  LNTSpeechOptions* _speech;
  NSString* _part;
  int32_t _verse;
  double _transpose;
  double _tempo;
  double _vibrato;
  double _vibratoRate;
  NSTimeInterval _glide;
}

/// The speaker, seed and so on. Their speed multiplies the tempo, and their pitch adds to the
/// transposition. A song has no timings, and no silence between sentences but its rests.
@property(nonatomic, retain) LNTSpeechOptions* speech;
/// Of a score: a name, or a number from 1. Nil means the first with lyrics.
@property(nonatomic, copy, nullable) NSString* part;
/// From 1. With the default, 0, each pass through a repeat takes the next.
@property(nonatomic) int32_t verse;
/// In semitones, from -48 to 48.
@property(nonatomic) double transpose;
/// Quarter notes a minute at the start, from 10 to 1000. The default, 0, means the score's.
@property(nonatomic) double tempo;
/// Cents to either side, from 0 to 200. The default is 25.
@property(nonatomic) double vibrato;
/// In Hz, from 1 to 12. The default is 5.5.
@property(nonatomic) double vibratoRate;
/// The time from one note to the next, from 0 to 1. The default is 0.07.
@property(nonatomic) NSTimeInterval glide;

@end

NS_ASSUME_NONNULL_END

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
}

/// One of the engine's speakers, or its number. Nil means the voice's default.
@property(nonatomic, copy, nullable) NSString* speaker;
/// From 0.1 to 10. The default is 1.
@property(nonatomic) double speed;
/// From 0 to 10. The default is 1.
@property(nonatomic) double volume;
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

NS_ASSUME_NONNULL_END

#import "LNTInternal.h"

#include <math.h>

#include "linnet/audio.h"

// The index that lies `codePoints` after `index`, or NSNotFound.
static NSUInteger Advance(NSString* text, NSUInteger index, NSUInteger codePoints) {
  for (; codePoints > 0 && index < text.length; --codePoints) {
    const BOOL startsPair = ([text characterAtIndex:index] & 0xFC00) == 0xD800;
    index += startsPair ? 2 : 1;
  }
  return codePoints == 0 && index <= text.length ? index : NSNotFound;
}

@implementation LNTTiming

@synthesize kind = _kind;
@synthesize text = _text;
@synthesize punctuated = _punctuated;
@synthesize start = _start;
@synthesize end = _end;
@synthesize endsSentence = _endsSentence;

- (instancetype)initWithTiming:(const linnet_timing*)timing {
  if ((self = [super init]) == nil) return nil;
  _kind = (LNTTimingKinds)timing->kind;
  _text = [LNTString(timing->text) copy];
  _punctuated = [LNTString(timing->punctuated) copy];
  _start = timing->start_seconds;
  _end = timing->end_seconds;
  _codePoints = NSMakeRange((NSUInteger)timing->character_start,
                            (NSUInteger)(timing->character_end - timing->character_start));
  _endsSentence = timing->ends_sentence != 0;
  return self;
}

- (void)dealloc {
  LNT_RELEASE(_text);
  LNT_RELEASE(_punctuated);
  LNT_SUPER_DEALLOC();
}

- (NSRange)rangeInText:(NSString*)spoken {
  const NSUInteger start = Advance(spoken, 0, _codePoints.location);
  const NSUInteger end = Advance(spoken, start, _codePoints.length);
  return end == NSNotFound ? NSMakeRange(NSNotFound, 0) : NSMakeRange(start, end - start);
}

@end

@implementation LNTAudio

@synthesize samples = _samples;
@synthesize sampleRate = _sampleRate;
@synthesize position = _position;
@synthesize timings = _timings;

- (instancetype)initWithSamples:(NSData*)samples
                     sampleRate:(NSInteger)sampleRate
                       position:(int64_t)position
                        timings:(NSArray<LNTTiming*>*)timings {
  if ((self = [super init]) == nil) return nil;
  _samples = LNT_RETAIN(samples);
  _sampleRate = sampleRate;
  _position = position;
  _timings = [timings copy];
  return self;
}

- (void)dealloc {
  LNT_RELEASE(_samples);
  LNT_RELEASE(_timings);
  LNT_SUPER_DEALLOC();
}

- (NSUInteger)sampleCount {
  return _samples.length / sizeof(float);
}

- (NSTimeInterval)duration {
  return (double)self.sampleCount / _sampleRate;
}

- (NSData*)PCM16Data {
  const NSUInteger count = self.sampleCount;
  NSMutableData* data = [NSMutableData dataWithLength:count * sizeof(int16_t)];
  const float* samples = _samples.bytes;
  int16_t* pcm = data.mutableBytes;
  for (NSUInteger index = 0; index < count; ++index) {
    pcm[index] = (int16_t)rintf(fmaxf(-1, fminf(1, samples[index])) * INT16_MAX);
  }
  return data;
}

- (NSData*)WAVDataAndReturnError:(NSError**)error {
  linnet_tensor* bytes = NULL;
  const linnet_status status = linnet_audio_encode(
      _samples.bytes, self.sampleCount, (int32_t)_sampleRate, /*channels=*/1, NULL, &bytes);
  if (!LNTCheck(status, error)) return nil;
  NSData* data = LNTReadTensor(bytes, LINNET_DTYPE_U8, error);
  linnet_tensor_destroy(bytes);
  return data;
}

- (BOOL)writeToFile:(NSString*)path error:(NSError**)error {
  const char* name = LNTCString(path, @"the path", error);
  if (name == NULL) return NO;
  return LNTCheck(linnet_audio_write(name, _samples.bytes, self.sampleCount, (int32_t)_sampleRate,
                                     /*channels=*/1, NULL),
                  error);
}

@end

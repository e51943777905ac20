#import "LNTInternal.h"

#if __has_feature(blocks)

// Blocks need not be objects where there is no ARC.
#if __has_feature(objc_arc)
#define LNT_COPY_BLOCK(block) [(block) copy]
#define LNT_RELEASE_BLOCK(block)
#else
#define LNT_COPY_BLOCK(block) Block_copy(block)
#define LNT_RELEASE_BLOCK(block) Block_release(block)
#endif

// This file uses only what the library exports, so that a program can bring it along.
static NSError* MakeError(LNTError code, NSString* message) {
  NSDictionary* info = @{NSLocalizedDescriptionKey : message};
  return [NSError errorWithDomain:LNTErrorDomain code:code userInfo:info];
}

@interface LNTBlockDelegate : NSObject <LNTSpeechStreamDelegate> {
  LNTAudioHandler _onAudio;
  LNTTimingHandler _onTiming;
  LNTEndHandler _onEnd;
}
@end

@implementation LNTBlockDelegate

- (instancetype)initWithAudio:(LNTAudioHandler)onAudio
                       timing:(LNTTimingHandler)onTiming
                          end:(LNTEndHandler)onEnd {
  if ((self = [super init]) == nil) return nil;
  _onAudio = LNT_COPY_BLOCK(onAudio);
  _onTiming = LNT_COPY_BLOCK(onTiming);
  _onEnd = LNT_COPY_BLOCK(onEnd);
  return self;
}

- (void)dealloc {
  LNT_RELEASE_BLOCK(_onAudio);
  LNT_RELEASE_BLOCK(_onTiming);
  LNT_RELEASE_BLOCK(_onEnd);
  LNT_SUPER_DEALLOC();
}

- (void)speechStream:(LNTSpeechStream*)stream didProduceAudio:(LNTAudio*)chunk {
  if (_onAudio != NULL) _onAudio(stream, chunk);
}

- (void)speechStream:(LNTSpeechStream*)stream didProduceTiming:(LNTTiming*)timing {
  if (_onTiming != NULL) _onTiming(stream, timing);
}

- (void)speechStreamDidEndText:(LNTSpeechStream*)stream {
  if (_onEnd != NULL) _onEnd(stream, nil);
}

- (void)speechStreamDidCancel:(LNTSpeechStream*)stream {
  if (_onEnd != NULL) _onEnd(stream, MakeError(LNTErrorCancelled, @"the stream was cancelled"));
}

- (void)speechStream:(LNTSpeechStream*)stream didFailWithError:(NSError*)error {
  if (_onEnd != NULL) _onEnd(stream, error);
}

@end

@interface LNTBlockPhonemizer : NSObject <LNTPhonemizer> {
  LNTPhonemizerBlock _block;
}
@end

@implementation LNTBlockPhonemizer

- (instancetype)initWithPhonemizerBlock:(LNTPhonemizerBlock)block {
  if ((self = [super init]) == nil) return nil;
  _block = LNT_COPY_BLOCK(block);
  return self;
}

- (void)dealloc {
  LNT_RELEASE_BLOCK(_block);
  LNT_SUPER_DEALLOC();
}

- (NSString*)phonemesForText:(NSString*)text language:(NSString*)language error:(NSError**)error {
  NSString* phonemes = _block != NULL ? _block(text, language) : nil;
  if (phonemes == nil && error != NULL) *error = MakeError(LNTErrorRuntime, @"its block gave nil");
  return phonemes;
}

@end

@implementation LNTEngine (Blocks)

- (LNTSpeechStream*)streamWithOptions:(LNTSpeechOptions*)options
                              onAudio:(LNTAudioHandler)onAudio
                             onTiming:(LNTTimingHandler)onTiming
                                onEnd:(LNTEndHandler)onEnd
                                error:(NSError**)error {
  LNTBlockDelegate* delegate = [[LNTBlockDelegate alloc] initWithAudio:onAudio
                                                                timing:onTiming
                                                                   end:onEnd];
  return [self streamWithOptions:options delegate:LNT_AUTORELEASE(delegate) error:error];
}

@end

@implementation LNTLinnet (Blocks)

+ (void)setPhonemizerBlock:(LNTPhonemizerBlock)block {
  [self setPhonemizer:LNT_AUTORELEASE([[LNTBlockPhonemizer alloc] initWithPhonemizerBlock:block])];
}

@end

#endif

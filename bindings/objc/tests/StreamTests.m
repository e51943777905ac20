#import "Support.h"

#include <semaphore.h>

static NSString* const kLongText = @"One sentence. Another sentence. A third one. And the last.";

// Has only the method that a delegate must have, and does one thing to the stream at first.
@interface Recorder : NSObject <LNTSpeechStreamDelegate> {
 @public
  NSMutableData* pcm;
  int chunks;
  void (*atFirst)(LNTSpeechStream* stream);
  sem_t* whenFreed;
}
@end

@implementation Recorder

- (instancetype)init {
  if ((self = [super init]) != nil) pcm = [NSMutableData new];
  return self;
}

- (void)dealloc {
  if (whenFreed != NULL) sem_post(whenFreed);
  [pcm release];
  [super dealloc];
}

- (void)speechStream:(LNTSpeechStream*)stream didProduceAudio:(LNTAudio*)chunk {
  if (chunk.position == 0) pcm.length = 0;
  CHECK((NSUInteger)chunk.position == pcm.length / sizeof(int16_t));
  [pcm appendData:[chunk PCM16Data]];
  if (chunks++ == 0 && atFirst != NULL) atFirst(stream);
}

@end

TEST(StreamsAsTheCommandLineDoes) {
  Recorder* heard = [[Recorder new] autorelease];
  LNTSpeechStream* stream = [RealVoice() streamWithOptions:nil delegate:heard error:NULL];
  for (NSString* piece in @[ @"Hel", @"lo there. It co", @"sts $4." ])
    CHECK([stream writeText:piece error:NULL]);
  CHECK([stream stopAndReturnError:NULL]);
  CHECK_FAILS([stream writeText:@"More." error:&error], LNTErrorInvalidArgument, @"stopped");
  [stream close];
  CHECK(SoundsLike(Spoken(@[ @"Hello there. It costs $4." ]), heard->pcm));
  CHECK(heard->chunks > 2);
  CHECK([heard retainCount] == 1 && [stream retainCount] == 1);

  [stream close];
  [stream cancel];
  CHECK_FAILS([stream writeText:@"More." error:&error], LNTErrorInvalidArgument, @"closed");
  CHECK_FAILS([stream flushAndReturnError:&error], LNTErrorInvalidArgument, @"closed");
}

static void SayOtherwise(LNTSpeechStream* stream) {
  CHECK_FAILS([stream stopAndReturnError:&error], LNTErrorInvalidArgument, @"cannot wait");
  [stream cancel];
  CHECK([stream writePhonemes:@"ɪnstˈɛd." error:NULL] && [stream flushAndReturnError:NULL]);
}

TEST(SpeaksAgainAfterItsDelegateCancels) {
  LNTEngine* engine = TinyVoice();
  Recorder* heard = [[Recorder new] autorelease];
  heard->atFirst = SayOtherwise;
  LNTSpeechStream* stream = [engine streamWithOptions:nil delegate:heard error:NULL];
  CHECK([stream writeText:kLongText error:NULL] && [stream waitWithTimeout:-1 error:NULL]);
  [stream close];
  LNTAudio* expected = [engine synthesizePhonemes:@"ɪnstˈɛd." options:nil error:NULL];
  CHECK(SoundsLike([expected PCM16Data], heard -> pcm));
}

static void Raise(LNTSpeechStream* stream) {
  [NSException raise:@"Test" format:@"%@ raised", [stream class]];
}

TEST(FailsIfItsDelegateRaises) {
  Recorder* heard = [[Recorder new] autorelease];
  heard->atFirst = Raise;
  LNTSpeechStream* stream = [TinyVoice() streamWithOptions:nil delegate:heard error:NULL];
  CHECK([stream writeText:kLongText error:NULL]);
  CHECK_FAILS([stream waitWithTimeout:-1 error:&error], LNTErrorRuntime, @"LNTSpeechStream raised");
  [stream close];
}

static sem_t unowned;

static void CloseWhenUnowned(LNTSpeechStream* stream) {
  sem_wait(&unowned);
  [stream close];
}

TEST(KeepsItselfUntilItsDelegateClosesIt) {
  static sem_t freed;
  sem_init(&freed, 0, 0);
  sem_init(&unowned, 0, 0);
  @autoreleasepool {
    Recorder* heard = [[Recorder new] autorelease];
    heard->atFirst = CloseWhenUnowned;
    heard->whenFreed = &freed;
    LNTSpeechStream* stream = [TinyVoice() streamWithOptions:nil delegate:heard error:NULL];
    CHECK([stream writeText:kLongText error:NULL]);
    CHECK_FAILS([stream waitWithTimeout:0.001 error:&error], LNTErrorTimeout, @"still speaking");
  }
  CHECK(LNTLinnet.liveHandleCount >= 1 && sem_trywait(&freed) != 0);
  sem_post(&unowned);
  while (sem_wait(&freed) != 0) continue;  // a signal may interrupt it
}

TEST(KeepsNothingIfItCannotStart) {
  Recorder* heard = [[Recorder new] autorelease];
  LNTSpeechOptions* options = [[LNTSpeechOptions new] autorelease];
  options.buffer = -1;
  CHECK_FAILS([TinyVoice() streamWithOptions:options delegate:heard error:&error],
              LNTErrorInvalidArgument, @"buffer");
  CHECK([heard retainCount] == 1);
}

TEST(TellsBlocksOfEveryEvent) {
  NSMutableData* pcm = [NSMutableData data];
  NSMutableArray<NSString*>* marks = [NSMutableArray array];
  NSMutableArray<NSNumber*>* endings = [NSMutableArray array];
  LNTAudioHandler onAudio = ^(LNTSpeechStream* stream, LNTAudio* chunk) {
    CHECK(stream != nil);
    [pcm appendData:[chunk PCM16Data]];
  };
  LNTTimingHandler onTiming = ^(LNTSpeechStream* stream, LNTTiming* timing) {
    CHECK(stream != nil);
    [marks addObject:timing.text];
  };
  LNTEndHandler onEnd = ^(LNTSpeechStream* stream, NSError* error) {
    CHECK(stream != nil);
    [endings addObject:@(error.code)];
  };
  LNTEngine* engine = TinyVoice();
  LNTSpeechOptions* options = [[LNTSpeechOptions new] autorelease];
  options.timings = LNTTimingKindsMark;
  LNTSpeechStream* stream = [engine streamWithOptions:options
                                              onAudio:onAudio
                                             onTiming:onTiming
                                                onEnd:onEnd
                                                error:NULL];

  NSString* ssml = @"<speak>One <mark name='😀'/> two.</speak>";
  CHECK([stream writeSSML:ssml error:NULL] && [stream flushAndReturnError:NULL]);
  CHECK([stream waitWithTimeout:-1 error:NULL]);
  CHECK(SoundsLike([[engine synthesizeSSML:ssml options:nil error:NULL] PCM16Data], pcm));
  CHECK([marks isEqual:@[ @"😀" ]]);

  [stream cancel];
  CHECK([stream waitWithTimeout:-1 error:NULL]);

  [LNTLinnet setPhonemizerBlock:^NSString*(NSString* text, NSString* language) {
    return [text isEqual:@"Hi."] && [language isEqual:@"en-us"] ? @"hˈaɪ." : nil;
  }];
  CHECK([engine synthesizeText:@"Hi." options:nil error:NULL] != nil);
  CHECK([stream writeText:@"Unknown." error:NULL]);
  CHECK_FAILS([stream stopAndReturnError:&error], LNTErrorRuntime, @"its block gave nil");
  [stream close];
  CHECK(([endings isEqual:@[ @0, @(LNTErrorCancelled), @(LNTErrorRuntime) ]]));
}

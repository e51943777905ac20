#import "LNTInternal.h"

typedef linnet_status (*Writer)(linnet_stream* stream, const char* text);

@interface LNTSpeechStream ()
- (void)deliver:(const linnet_event*)event;
- (void)dropDelegate;
@end

// `user` is a reference to the LNTSpeechStream.
static linnet_status OnEvent(linnet_stream* stream __attribute__((unused)),
                             const linnet_event* event, void* user) {
  @autoreleasepool {
    @try {
      [(LNTSpeechStream*)LNT_BORROW(user) deliver:event];
      return LINNET_OK;
    } @catch (id exception) {
      return LNTReportException(exception);
    }
  }
}

// The delegate often holds the stream, so it cannot wait for -dealloc.
static void OnRelease(void* user) {
  @autoreleasepool {
    [(LNTSpeechStream*)LNT_BORROW(user) dropDelegate];
    LNT_LET_GO(user);
  }
}

@implementation LNTSpeechStream

- (instancetype)initWithEngine:(linnet_engine*)engine
                       options:(LNTSpeechOptions*)options
                      delegate:(id<LNTSpeechStreamDelegate>)delegate
                         error:(NSError**)error {
  if ((self = [super init]) == nil) return nil;
  _delegate = LNT_RETAIN(delegate);
  if ([self startWithEngine:engine options:options error:error]) return self;
  LNT_RELEASE(self);
  return nil;
}

- (BOOL)startWithEngine:(linnet_engine*)engine
                options:(LNTSpeechOptions*)options
                  error:(NSError**)error {
  if (_delegate == nil)
    return LNTFail(LINNET_ERROR_INVALID_ARGUMENT, @"the delegate is nil", error);
  linnet_speech_options speech;
  if (!LNTReadSpeechOptions(options, &speech, error)) return NO;
  linnet_stream_options settings = LINNET_STREAM_OPTIONS_INIT;
  settings.speech = &speech;
  if (options != nil) {
    settings.first_chunk_seconds = options.firstChunk;
    settings.longest_chunk_seconds = options.longestChunk;
    settings.buffer_seconds = options.buffer;
    settings.timings = options.timings;
  }
  void* user = LNT_KEEP(self);
  const linnet_status status =
      linnet_stream_start(engine, &settings, OnEvent, user, OnRelease, &_stream);
  if (status != LINNET_OK) LNT_LET_GO(user);
  return LNTCheck(status, error);
}

- (void)dealloc {
  LNT_RELEASE(_delegate);
  LNT_SUPER_DEALLOC();
}

- (void)dropDelegate {
  LNT_RELEASE(_delegate);
  _delegate = nil;
}

- (void)deliver:(const linnet_event*)event {
  switch (event->kind) {
    case LINNET_EVENT_AUDIO: {
      NSData* samples = [NSData dataWithBytes:event->samples length:event->count * sizeof(float)];
      LNTAudio* chunk = [[LNTAudio alloc] initWithSamples:samples
                                               sampleRate:event->sample_rate
                                                 position:event->position
                                                  timings:@[]];
      [_delegate speechStream:self didProduceAudio:LNT_AUTORELEASE(chunk)];
      break;
    }
    case LINNET_EVENT_TIMING:
      if ([_delegate respondsToSelector:@selector(speechStream:didProduceTiming:)]) {
        LNTTiming* timing = [[LNTTiming alloc] initWithTiming:event->timing];
        [_delegate speechStream:self didProduceTiming:LNT_AUTORELEASE(timing)];
      }
      break;
    case LINNET_EVENT_END:
      if ([_delegate respondsToSelector:@selector(speechStreamDidEndText:)]) {
        [_delegate speechStreamDidEndText:self];
      }
      break;
    case LINNET_EVENT_CANCELLED:
      if ([_delegate respondsToSelector:@selector(speechStreamDidCancel:)]) {
        [_delegate speechStreamDidCancel:self];
      }
      break;
    case LINNET_EVENT_FAILED:
      if ([_delegate respondsToSelector:@selector(speechStream:didFailWithError:)]) {
        NSError* error = LNTMakeError(event->status, LNTString(event->message));
        [_delegate speechStream:self didFailWithError:error];
      }
      break;
    default:  // a newer library's
      break;
  }
}

// The library checks handles, so one that another thread closes after this is only an error.
- (linnet_stream*)handleAndReturnError:(NSError**)error {
  linnet_stream* stream = __atomic_load_n(&_stream, __ATOMIC_ACQUIRE);
  if (stream == NULL) LNTFail(LINNET_ERROR_INVALID_ARGUMENT, @"the stream is closed", error);
  return stream;
}

- (BOOL)write:(NSString*)text with:(Writer)writer error:(NSError**)error {
  linnet_stream* stream = [self handleAndReturnError:error];
  const char* bytes = stream != NULL ? LNTCString(text, @"the text", error) : NULL;
  return bytes != NULL && LNTCheck(writer(stream, bytes), error);
}

- (BOOL)writeText:(NSString*)text error:(NSError**)error {
  return [self write:text with:linnet_stream_write error:error];
}

- (BOOL)writeSSML:(NSString*)ssml error:(NSError**)error {
  return [self write:ssml with:linnet_stream_write_ssml error:error];
}

- (BOOL)writePhonemes:(NSString*)phonemes error:(NSError**)error {
  return [self write:phonemes with:linnet_stream_write_phonemes error:error];
}

- (BOOL)flushAndReturnError:(NSError**)error {
  linnet_stream* stream = [self handleAndReturnError:error];
  return stream != NULL && LNTCheck(linnet_stream_flush(stream), error);
}

- (void)cancel {
  linnet_stream* stream = [self handleAndReturnError:NULL];
  if (stream != NULL) linnet_stream_cancel(stream);
}

- (BOOL)waitWithTimeout:(NSTimeInterval)timeout error:(NSError**)error {
  linnet_stream* stream = [self handleAndReturnError:error];
  return stream != NULL && LNTCheck(linnet_stream_wait(stream, timeout * 1000), error);
}

- (BOOL)stopAndReturnError:(NSError**)error {
  linnet_stream* stream = [self handleAndReturnError:error];
  return stream != NULL && LNTCheck(linnet_stream_stop(stream), error);
}

- (void)close {
  linnet_stream_destroy(__atomic_exchange_n(&_stream, NULL, __ATOMIC_ACQ_REL));
}

@end

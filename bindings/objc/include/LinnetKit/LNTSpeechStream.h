#import <LinnetKit/LNTAudio.h>
#import <LinnetKit/LNTBase.h>

NS_ASSUME_NONNULL_BEGIN

@class LNTSpeechStream;
struct linnet_stream;

/// Gets a stream's events in order, on a thread of the stream's own. A method may block, as in
/// playing the audio. It may write to, flush, cancel or close a stream, but not wait for or stop
/// one.
NS_SWIFT_NAME(SpeechStreamDelegate)
@protocol LNTSpeechStreamDelegate <NSObject>

- (void)speechStream:(LNTSpeechStream*)stream
     didProduceAudio:(LNTAudio*)chunk NS_SWIFT_NAME(speechStream(_:didProduce:));

@optional

/// Comes before the audio that it starts in.
- (void)speechStream:(LNTSpeechStream*)stream
    didProduceTiming:(LNTTiming*)timing NS_SWIFT_NAME(speechStream(_:didProduceTiming:));

/// A text that was flushed has been spoken.
- (void)speechStreamDidEndText:(LNTSpeechStream*)stream;

/// Computing has stopped, and all earlier audio is out of date.
- (void)speechStreamDidCancel:(LNTSpeechStream*)stream;

/// The rest of the text is dropped, and the stream's calls fail until it is cancelled.
- (void)speechStream:(LNTSpeechStream*)stream didFailWithError:(NSError*)error;

@end

/// Speaks text as it is written, and gives audio as it is computed. It keeps itself and its
/// delegate alive until -close, which you must call.
NS_SWIFT_SENDABLE
NS_SWIFT_NAME(SpeechStream)
@interface LNTSpeechStream : NSObject {
 @private
  struct linnet_stream* _stream;
  id<LNTSpeechStreamDelegate> _delegate;
}

/// Adds text, which may end inside a word, without waiting. A sentence is spoken once the next
/// begins. A piece that is refused is left out.
- (BOOL)writeText:(NSString*)text error:(NSError**)error NS_SWIFT_NAME(write(_:));

/// Adds a whole document. Its timings point into it.
- (BOOL)writeSSML:(NSString*)ssml error:(NSError**)error NS_SWIFT_NAME(write(ssml:));

/// Adds whole sentences of IPA.
- (BOOL)writePhonemes:(NSString*)phonemes error:(NSError**)error NS_SWIFT_NAME(write(phonemes:));

/// Ends the text without waiting. What is written next is a new text.
- (BOOL)flushAndReturnError:(NSError**)error NS_SWIFT_NAME(flush());

/// Drops all text and audio that has not been handed over, without waiting, and clears a failure.
/// New text may be written at once. It does nothing to a closed stream.
- (void)cancel;

/// Waits until the delegate has had all that can be spoken so far. If the time runs out, it fails
/// with LNTErrorTimeout and the stream goes on. A negative time is no limit.
- (BOOL)waitWithTimeout:(NSTimeInterval)timeout
                  error:(NSError**)error NS_SWIFT_NAME(wait(timeout:));

/// Flushes, refuses more text, and waits until the delegate has had everything.
- (BOOL)stopAndReturnError:(NSError**)error NS_SWIFT_NAME(stop());

/// Cancels, and lets go of the delegate. Unless a delegate calls it, it waits for a call of the
/// delegate that is under way. None follows.
- (void)close;

- (instancetype)init LNT_UNAVAILABLE;

@end

NS_ASSUME_NONNULL_END

// Blocks in place of delegates. Debian's GNUstep has none.
#import <LinnetKit/LNTEngine.h>

#if __has_feature(blocks)

NS_ASSUME_NONNULL_BEGIN

typedef void(NS_SWIFT_SENDABLE ^ LNTAudioHandler)(LNTSpeechStream* stream, LNTAudio* chunk);
typedef void(NS_SWIFT_SENDABLE ^ LNTTimingHandler)(LNTSpeechStream* stream, LNTTiming* timing);

/// `error` is nil for a text that has been spoken, LNTErrorCancelled after a cancel, or a failure.
typedef void(NS_SWIFT_SENDABLE ^ LNTEndHandler)(LNTSpeechStream* stream, NSError* _Nullable error);

/// Nil fails the text.
typedef NSString* _Nullable(NS_SWIFT_SENDABLE ^ LNTPhonemizerBlock)(NSString* text,
                                                                    NSString* language);

@interface LNTEngine (Blocks)

/// The blocks run as the methods of LNTSpeechStreamDelegate do, and are kept until -close.
- (nullable LNTSpeechStream*)streamWithOptions:(nullable LNTSpeechOptions*)options
                                       onAudio:(LNTAudioHandler)onAudio
                                      onTiming:(nullable LNTTimingHandler)onTiming
                                         onEnd:(nullable LNTEndHandler)onEnd
                                         error:(NSError**)error
    NS_SWIFT_NAME(stream(options:onAudio:onTiming:onEnd:));

@end

@interface LNTLinnet (Blocks)

/// As +setPhonemizer:, which also removes it.
+ (void)setPhonemizerBlock:(LNTPhonemizerBlock)block NS_SWIFT_NAME(setPhonemizer(using:));

@end

NS_ASSUME_NONNULL_END

#endif

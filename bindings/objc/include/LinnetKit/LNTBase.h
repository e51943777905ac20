// Errors, and what holds for the whole process.
//
// Any thread may use any object, but for the options, which each call copies. Text with a NUL or a
// lone surrogate is refused. Instance variables are in the headers only because GCC's runtime,
// which Debian's GNUstep uses, needs them there.
#import <Foundation/Foundation.h>

// GNUstep lacks these. They are the real attributes, so that clang checks them there too.
#ifndef NS_SWIFT_NAME
#define NS_SWIFT_NAME(name) __attribute__((swift_name(#name)))
#endif
#ifndef NS_SWIFT_SENDABLE
#define NS_SWIFT_SENDABLE __attribute__((swift_attr("@Sendable")))
#endif
#ifndef NS_ERROR_ENUM
#define NS_ERROR_ENUM(domain, name) \
  enum name : NSInteger name;       \
  enum __attribute__((ns_error_domain(domain))) name : NSInteger
#endif

// GNUstep defines NS_UNAVAILABLE as nothing.
#define LNT_UNAVAILABLE __attribute__((unavailable))

NS_ASSUME_NONNULL_BEGIN

FOUNDATION_EXPORT NSErrorDomain const LNTErrorDomain;

// clang-format off
/// The numbers are those of linnet_status. Later versions may add some.
typedef NS_ERROR_ENUM(LNTErrorDomain, LNTError) {
  LNTErrorInvalidArgument = 1,
  LNTErrorOutOfMemory = 2,
  LNTErrorIO = 3,
  LNTErrorNotImplemented = 4,
  LNTErrorRuntime = 5,
  LNTErrorHardware = 6,
  LNTErrorModel = 7,
  LNTErrorTimeout = 8,
  LNTErrorCancelled = 9,
} NS_SWIFT_NAME(LinnetError);
// clang-format on

/// Turns text into phonemes in place of the program linnet-espeak, which phones cannot start.
NS_SWIFT_NAME(Phonemizer)
@protocol LNTPhonemizer <NSObject>

/// Gives IPA as espeak-ng writes it, with the text's punctuation; nil fails the text. `text` is at
/// most a sentence, and `language` is espeak-ng's name for the voice's, such as "en-us". It runs on
/// whichever thread speaks, and on several at once.
- (nullable NSString*)phonemesForText:(NSString*)text
                             language:(NSString*)language
                                error:(NSError**)error NS_SWIFT_NAME(phonemes(for:language:));

@end

NS_SWIFT_NAME(Linnet)
@interface LNTLinnet : NSObject

/// Such as "0.1.0".
@property(class, readonly) NSString* version;

/// How many of the library's objects are alive. For finding leaks.
@property(class, readonly) NSUInteger liveHandleCount;

/// Keeps it, and has every engine ask it from now on. Nil goes back to linnet-espeak.
+ (void)setPhonemizer:(nullable id<LNTPhonemizer>)phonemizer;

- (instancetype)init LNT_UNAVAILABLE;

@end

NS_ASSUME_NONNULL_END

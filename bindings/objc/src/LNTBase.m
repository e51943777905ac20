#import "LNTInternal.h"

#include <string.h>

#include "linnet/phonemizer.h"

NSErrorDomain const LNTErrorDomain = @"LNTErrorDomain";

NSString* LNTString(const char* text) {
  // A message may quote a file's name or contents, which need not be UTF-8.
  const size_t length = strlen(text);
  NSString* result = [[NSString alloc] initWithBytes:text
                                              length:length
                                            encoding:NSUTF8StringEncoding];
  if (result == nil) {
    result = [[NSString alloc] initWithBytes:text length:length encoding:NSISOLatin1StringEncoding];
  }
  return LNT_AUTORELEASE(result);
}

NSError* LNTMakeError(linnet_status status, NSString* message) {
  return [NSError errorWithDomain:LNTErrorDomain
                             code:status
                         userInfo:@{NSLocalizedDescriptionKey : message}];
}

BOOL LNTFail(linnet_status status, NSString* message, NSError** error) {
  if (error != NULL) *error = LNTMakeError(status, message);
  return NO;
}

BOOL LNTCheck(linnet_status status, NSError** error) {
  if (status == LINNET_OK) return YES;
  return LNTFail(status, LNTString(linnet_last_error_message()), error);
}

static BOOL IsHighSurrogate(unichar unit) { return (unit & 0xFC00) == 0xD800; }
static BOOL IsLowSurrogate(unichar unit) { return (unit & 0xFC00) == 0xDC00; }

// Why C cannot have the text, or nil. Foundations differ in what they do with such texts.
static NSString* FaultOf(NSString* text) {
  if (text == nil) return @"is nil";
  const NSUInteger length = text.length;
  for (NSUInteger index = 0; index < length; ++index) {
    const unichar unit = [text characterAtIndex:index];
    if (unit == 0) {
      return [NSString stringWithFormat:@"has a NUL at index %lu", (unsigned long)index];
    }
    if (IsHighSurrogate(unit) && index + 1 < length &&
        IsLowSurrogate([text characterAtIndex:index + 1])) {
      ++index;
    } else if (IsHighSurrogate(unit) || IsLowSurrogate(unit)) {
      return [NSString stringWithFormat:@"has a lone surrogate at index %lu", (unsigned long)index];
    }
  }
  return nil;
}

const char* LNTCString(NSString* text, NSString* what, NSError** error) {
  NSString* fault = FaultOf(text);
  if (fault == nil) return text.UTF8String;
  LNTFail(LINNET_ERROR_INVALID_ARGUMENT, [NSString stringWithFormat:@"%@ %@", what, fault], error);
  return NULL;
}

static linnet_status Report(NSString* _Nullable message) {
  const char* text = LNTCString(message, @"the reason", NULL);
  return linnet_set_last_error(LINNET_ERROR_RUNTIME, text != NULL ? text : "it gave no reason");
}

linnet_status LNTReportException(id exception) { return Report([exception description]); }

static linnet_status Phonemize(const char* text, const char* language, linnet_phonemes* answer,
                               void* user) {
  @autoreleasepool {
    @try {
      id<LNTPhonemizer> phonemizer = LNT_BORROW(user);
      NSError* error = nil;
      NSString* phonemes = [phonemizer phonemesForText:LNTString(text)
                                              language:LNTString(language)
                                                 error:&error];
      const char* bytes = phonemes != nil ? LNTCString(phonemes, @"its answer", &error) : NULL;
      if (bytes == NULL) return Report(error.localizedDescription);
      return linnet_phonemes_append(answer, bytes);
    } @catch (id exception) {
      return LNTReportException(exception);
    }
  }
}

static void ReleasePhonemizer(void* user) {
  @autoreleasepool {
    LNT_LET_GO(user);
  }
}

@implementation LNTLinnet

+ (NSString*)version {
  return LNTString(linnet_version_string());
}

+ (NSUInteger)liveHandleCount {
  return linnet_live_handle_count();
}

+ (void)setPhonemizer:(id<LNTPhonemizer>)phonemizer {
  void* user = LNT_KEEP(phonemizer);
  const linnet_status status = phonemizer != nil
                                   ? linnet_set_phonemizer(Phonemize, user, ReleasePhonemizer)
                                   : linnet_set_phonemizer(NULL, NULL, NULL);
  if (status == LINNET_OK) return;
  LNT_LET_GO(user);
  [NSException raise:NSMallocException
              format:@"%s", linnet_last_error_message()];  // nothing else can fail
}

@end

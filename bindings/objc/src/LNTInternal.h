// What the classes share. They compile with ARC, and without it for GCC's runtime, which has none.
#import <LinnetKit/LinnetKit.h>

#include "linnet/base.h"
#include "linnet/model.h"
#include "linnet/song.h"
#include "linnet/speech.h"
#include "linnet/tensor.h"

// LNT_KEEP makes an object a callback's `user`, and LNT_LET_GO ends that.
#if __has_feature(objc_arc)
#define LNT_RETAIN(object) (object)
#define LNT_RELEASE(object) (void)(object)
#define LNT_AUTORELEASE(object) (object)
#define LNT_SUPER_DEALLOC()
#define LNT_KEEP(object) ((__bridge_retained void*)(object))
#define LNT_LET_GO(user) (void)(__bridge_transfer id)(user)
#define LNT_BORROW(user) ((__bridge id)(user))
#else
#define LNT_RETAIN(object) [(object) retain]
#define LNT_RELEASE(object) [(object) release]
#define LNT_AUTORELEASE(object) [(object) autorelease]
#define LNT_SUPER_DEALLOC() [super dealloc]
#define LNT_KEEP(object) ((void*)[(object) retain])
#define LNT_LET_GO(user) [(id)(user) release]
#define LNT_BORROW(user) ((id)(user))
#endif

NS_ASSUME_NONNULL_BEGIN

#pragma GCC visibility push(hidden)

NSString* LNTString(const char* text);
NSError* LNTMakeError(linnet_status status, NSString* message);

// Sets `error`, and gives NO.
BOOL LNTFail(linnet_status status, NSString* message, NSError** error);

// Whether the C function that has just returned `status` succeeded.
BOOL LNTCheck(linnet_status status, NSError** error);

// UTF-8 that lasts as long as the autorelease pool; or null, with an error that calls it `what`.
const char* _Nullable LNTCString(NSString* _Nullable text, NSString* what, NSError** error);

// What a C callback returns for an exception, which must not pass through the library.
linnet_status LNTReportException(id exception);

// The text in these structs lasts as long as the autorelease pool.
BOOL LNTReadLoadOptions(LNTLoadOptions* _Nullable options, linnet_model_options* model,
                        NSError** error);
BOOL LNTReadSpeechOptions(LNTSpeechOptions* _Nullable options, linnet_speech_options* speech,
                          NSError** error);
// `song` may then point to `speech`.
BOOL LNTReadSongOptions(LNTSongOptions* _Nullable options, linnet_song_options* song,
                        linnet_speech_options* speech, NSError** error);

// A tensor's elements as `dtype`.
NSData* _Nullable LNTReadTensor(const linnet_tensor* tensor, linnet_dtype dtype, NSError** error);

#pragma GCC visibility pop

@interface LNTTiming ()
- (instancetype)initWithTiming:(const linnet_timing*)timing;
@end

@interface LNTAudio ()
- (instancetype)initWithSamples:(NSData*)samples
                     sampleRate:(NSInteger)sampleRate
                       position:(int64_t)position
                        timings:(NSArray<LNTTiming*>*)timings;
@end

@interface LNTSpeechStream ()
- (nullable instancetype)initWithEngine:(linnet_engine*)engine
                                options:(nullable LNTSpeechOptions*)options
                               delegate:(id<LNTSpeechStreamDelegate>)delegate
                                  error:(NSError**)error;
@end

NS_ASSUME_NONNULL_END

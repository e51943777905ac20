#import <LinnetKit/LNTAudio.h>
#import <LinnetKit/LNTBase.h>
#import <LinnetKit/LNTOptions.h>
#import <LinnetKit/LNTSpeechStream.h>

NS_ASSUME_NONNULL_BEGIN

struct linnet_engine;

/// A loaded voice. Any number of threads and streams may speak with one at once.
NS_SWIFT_SENDABLE
NS_SWIFT_NAME(Engine)
@interface LNTEngine : NSObject {
 @private
  struct linnet_engine* _engine;
  NSInteger _sampleRate;
  NSString* _device;
  NSArray<NSString*>* _speakers;
}

/// Takes a path, or a name such as "en_US-ljspeech-medium", which is downloaded once.
- (nullable instancetype)initWithVoice:(NSString*)voice
                               options:(nullable LNTLoadOptions*)options
                                 error:(NSError**)error NS_SWIFT_NAME(init(voice:options:));

/// Copies the bytes of NAME.onnx, with the text of NAME.onnx.json as `config`; or those of a LEF
/// file, whose own config is used if that is nil.
- (nullable instancetype)initWithData:(NSData*)model
                               config:(nullable NSString*)config
                              options:(nullable LNTLoadOptions*)options
                                error:(NSError**)error NS_SWIFT_NAME(init(data:config:options:));

- (instancetype)init LNT_UNAVAILABLE;

@property(nonatomic, readonly) NSInteger sampleRate;
/// The one that it was loaded on, after any fallback.
@property(nonatomic, readonly) NSString* device;
/// Their names, by number. One that has none is empty.
@property(nonatomic, readonly) NSArray<NSString*>* speakers;

/// Speaks a whole text, which must have a word. To be able to cancel, use a stream.
- (nullable LNTAudio*)synthesizeText:(NSString*)text
                             options:(nullable LNTSpeechOptions*)options
                               error:(NSError**)error NS_SWIFT_NAME(synthesize(_:options:));

- (nullable LNTAudio*)synthesizeSSML:(NSString*)ssml
                             options:(nullable LNTSpeechOptions*)options
                               error:(NSError**)error NS_SWIFT_NAME(synthesize(ssml:options:));

/// Speaks IPA as espeak-ng writes it, which needs no phonemizer.
- (nullable LNTAudio*)synthesizePhonemes:(NSString*)phonemes
                                 options:(nullable LNTSpeechOptions*)options
                                   error:(NSError**)error
    NS_SWIFT_NAME(synthesize(phonemes:options:));

/// How much of a song's audio comes before its score's time 0.
@property(class, readonly) NSTimeInterval songLeadIn;

/// Sings lyrics to notes such as "C4:0.5 R:1 G4:2", whose lengths are seconds.
- (nullable LNTAudio*)singLyrics:(NSString*)lyrics
                           notes:(NSString*)notes
                         options:(nullable LNTSongOptions*)options
                           error:(NSError**)error NS_SWIFT_NAME(sing(_:notes:options:));

/// Sings a MIDI or MusicXML file. Unless `lyrics` is nil, it takes the place of the score's.
- (nullable LNTAudio*)singFile:(NSString*)path
                        lyrics:(nullable NSString*)lyrics
                       options:(nullable LNTSongOptions*)options
                         error:(NSError**)error NS_SWIFT_NAME(sing(file:lyrics:options:));

/// The same from such a file's bytes.
- (nullable LNTAudio*)singData:(NSData*)score
                        lyrics:(nullable NSString*)lyrics
                       options:(nullable LNTSongOptions*)options
                         error:(NSError**)error NS_SWIFT_NAME(sing(data:lyrics:options:));

/// Starts a stream, which may outlive the engine.
- (nullable LNTSpeechStream*)streamWithOptions:(nullable LNTSpeechOptions*)options
                                      delegate:(id<LNTSpeechStreamDelegate>)delegate
                                         error:(NSError**)error
    NS_SWIFT_NAME(stream(options:delegate:));

@end

NS_ASSUME_NONNULL_END

#import "LNTInternal.h"

static NSArray<LNTTiming*>* ReadTimings(const linnet_transcript* transcript, NSError** error) {
  size_t count = 0;
  if (!LNTCheck(linnet_transcript_get_timing_count(transcript, &count), error)) return nil;
  NSMutableArray<LNTTiming*>* timings = [NSMutableArray arrayWithCapacity:count];
  for (size_t index = 0; index < count; ++index) {
    linnet_timing timing = LINNET_TIMING_INIT;
    if (!LNTCheck(linnet_transcript_get_timing(transcript, index, &timing), error)) return nil;
    [timings addObject:LNT_AUTORELEASE([[LNTTiming alloc] initWithTiming:&timing])];
  }
  return timings;
}

static linnet_engine_options EngineOptions(LNTLoadOptions* options,
                                           const linnet_model_options* model) {
  linnet_engine_options result = LINNET_ENGINE_OPTIONS_INIT;
  result.model = model;
  if (options != nil) result.quality = (linnet_quality)options.quality;
  return result;
}

// The arguments that every way to sing has. It points into itself.
typedef struct {
  const char* lyrics;
  linnet_song_options options;
  linnet_speech_options speech;
} Song;

static BOOL ReadSong(NSString* lyrics, LNTSongOptions* options, Song* song, NSError** error) {
  song->lyrics = lyrics != nil ? LNTCString(lyrics, @"the lyrics", error) : NULL;
  if (lyrics != nil && song->lyrics == NULL) return NO;
  return LNTReadSongOptions(options, &song->options, &song->speech, error);
}

@implementation LNTEngine

@synthesize sampleRate = _sampleRate;
@synthesize device = _device;
@synthesize speakers = _speakers;

- (instancetype)initWithVoice:(NSString*)voice
                      options:(LNTLoadOptions*)options
                        error:(NSError**)error {
  if ((self = [super init]) == nil) return nil;
  const char* name = LNTCString(voice, @"the voice", error);
  linnet_model_options model;
  if (name != NULL && LNTReadLoadOptions(options, &model, error)) {
    const linnet_engine_options settings = EngineOptions(options, &model);
    const linnet_status status = linnet_engine_load(name, &settings, &_engine);
    if (LNTCheck(status, error) && [self readInfoAndReturnError:error]) return self;
  }
  LNT_RELEASE(self);
  return nil;
}

- (instancetype)initWithData:(NSData*)data
                      config:(NSString*)config
                     options:(LNTLoadOptions*)options
                       error:(NSError**)error {
  if ((self = [super init]) == nil) return nil;
  const char* text = config != nil ? LNTCString(config, @"the config", error) : "";
  linnet_model_options model;
  if (text != NULL && LNTReadLoadOptions(options, &model, error)) {
    const linnet_engine_options settings = EngineOptions(options, &model);
    const linnet_status status =
        linnet_engine_load_memory(data.bytes, data.length, text, &settings, &_engine);
    if (LNTCheck(status, error) && [self readInfoAndReturnError:error]) return self;
  }
  LNT_RELEASE(self);
  return nil;
}

- (BOOL)readInfoAndReturnError:(NSError**)error {
  linnet_engine_info info = LINNET_ENGINE_INFO_INIT;
  if (!LNTCheck(linnet_engine_get_info(_engine, &info), error)) return NO;
  NSMutableArray<NSString*>* speakers = [NSMutableArray array];
  for (int32_t speaker = 0; speaker < info.speaker_count; ++speaker) {
    const char* name = NULL;
    if (!LNTCheck(linnet_engine_get_speaker_name(_engine, speaker, &name), error)) return NO;
    [speakers addObject:LNTString(name)];
  }
  _sampleRate = info.sample_rate;
  _device = [LNTString(info.device) copy];
  _speakers = [speakers copy];
  return YES;
}

- (void)dealloc {
  linnet_engine_destroy(_engine);
  LNT_RELEASE(_device);
  LNT_RELEASE(_speakers);
  LNT_SUPER_DEALLOC();
}

- (LNTAudio*)synthesizeText:(NSString*)text
                    options:(LNTSpeechOptions*)options
                      error:(NSError**)error {
  return [self speak:text format:LINNET_TEXT_PLAIN options:options error:error];
}

- (LNTAudio*)synthesizeSSML:(NSString*)ssml
                    options:(LNTSpeechOptions*)options
                      error:(NSError**)error {
  return [self speak:ssml format:LINNET_TEXT_SSML options:options error:error];
}

- (LNTAudio*)synthesizePhonemes:(NSString*)phonemes
                        options:(LNTSpeechOptions*)options
                          error:(NSError**)error {
  return [self speak:phonemes format:LINNET_TEXT_PHONEMES options:options error:error];
}

- (LNTAudio*)speak:(NSString*)text
            format:(linnet_text_format)format
           options:(LNTSpeechOptions*)options
             error:(NSError**)error {
  const char* bytes = LNTCString(text, @"the text", error);
  linnet_speech_options speech;
  if (bytes == NULL || !LNTReadSpeechOptions(options, &speech, error)) return nil;
  linnet_tensor* sound = NULL;
  linnet_transcript* transcript = NULL;
  const linnet_status status = linnet_engine_synthesize_timed(
      _engine, bytes, format, options.timings, &speech, &sound, &transcript);
  if (!LNTCheck(status, error)) return nil;
  NSData* samples = LNTReadTensor(sound, LINNET_DTYPE_F32, error);
  NSArray<LNTTiming*>* timings = ReadTimings(transcript, error);
  linnet_tensor_destroy(sound);
  linnet_transcript_destroy(transcript);
  if (samples == nil || timings == nil) return nil;
  LNTAudio* audio = [[LNTAudio alloc] initWithSamples:samples
                                           sampleRate:_sampleRate
                                             position:0
                                              timings:timings];
  return LNT_AUTORELEASE(audio);
}

+ (NSTimeInterval)songLeadIn {
  return LINNET_SONG_LEAD_IN_SECONDS;
}

- (LNTAudio*)singLyrics:(NSString*)lyrics
                  notes:(NSString*)notes
                options:(LNTSongOptions*)options
                  error:(NSError**)error {
  const char* melody = LNTCString(notes, @"the notes", error);
  Song song;
  if (melody == NULL || !ReadSong(lyrics, options, &song, error)) return nil;
  linnet_tensor* sound = NULL;
  const linnet_status status =
      linnet_engine_sing(_engine, song.lyrics, melody, &song.options, &sound);
  return LNTCheck(status, error) ? [self takeSound:sound error:error] : nil;
}

- (LNTAudio*)singFile:(NSString*)path
               lyrics:(NSString*)lyrics
              options:(LNTSongOptions*)options
                error:(NSError**)error {
  const char* name = LNTCString(path, @"the path", error);
  Song song;
  if (name == NULL || !ReadSong(lyrics, options, &song, error)) return nil;
  linnet_tensor* sound = NULL;
  const linnet_status status =
      linnet_engine_sing_file(_engine, name, song.lyrics, &song.options, &sound);
  return LNTCheck(status, error) ? [self takeSound:sound error:error] : nil;
}

- (LNTAudio*)singData:(NSData*)score
               lyrics:(NSString*)lyrics
              options:(LNTSongOptions*)options
                error:(NSError**)error {
  Song song;
  if (!ReadSong(lyrics, options, &song, error)) return nil;
  linnet_tensor* sound = NULL;
  const linnet_status status = linnet_engine_sing_memory(_engine, score.bytes, score.length,
                                                         song.lyrics, &song.options, &sound);
  return LNTCheck(status, error) ? [self takeSound:sound error:error] : nil;
}

// Destroys `sound`.
- (LNTAudio*)takeSound:(linnet_tensor*)sound error:(NSError**)error {
  NSData* samples = LNTReadTensor(sound, LINNET_DTYPE_F32, error);
  linnet_tensor_destroy(sound);
  if (samples == nil) return nil;
  LNTAudio* audio = [[LNTAudio alloc] initWithSamples:samples
                                           sampleRate:_sampleRate
                                             position:0
                                              timings:@[]];
  return LNT_AUTORELEASE(audio);
}

- (LNTSpeechStream*)streamWithOptions:(LNTSpeechOptions*)options
                             delegate:(id<LNTSpeechStreamDelegate>)delegate
                                error:(NSError**)error {
  LNTSpeechStream* stream = [[LNTSpeechStream alloc] initWithEngine:_engine
                                                            options:options
                                                           delegate:delegate
                                                              error:error];
  return LNT_AUTORELEASE(stream);
}

@end

#import "LNTInternal.h"

@implementation LNTLoadOptions

@synthesize device = _device;
@synthesize threads = _threads;
@synthesize allowsFallback = _allowsFallback;
@synthesize usesCache = _usesCache;
@synthesize quality = _quality;

- (instancetype)init {
  if ((self = [super init]) == nil) return nil;
  _device = [@"cpu" copy];
  _allowsFallback = YES;
  _usesCache = YES;
  return self;
}

- (void)dealloc {
  LNT_RELEASE(_device);
  LNT_SUPER_DEALLOC();
}

@end

@implementation LNTSpeechOptions

@synthesize speaker = _speaker;
@synthesize speed = _speed;
@synthesize volume = _volume;
@synthesize pitch = _pitch;
@synthesize formant = _formant;
@synthesize sentenceSilence = _sentenceSilence;
@synthesize noiseScale = _noiseScale;
@synthesize noiseW = _noiseW;
@synthesize seed = _seed;
@synthesize timings = _timings;
@synthesize firstChunk = _firstChunk;
@synthesize longestChunk = _longestChunk;
@synthesize buffer = _buffer;

- (instancetype)init {
  if ((self = [super init]) == nil) return nil;
  const linnet_speech_options speech = LINNET_SPEECH_OPTIONS_INIT;
  _speed = speech.speed;
  _volume = speech.volume;
  _sentenceSilence = speech.sentence_silence;
  _noiseScale = speech.noise_scale;
  _noiseW = speech.noise_w;
  const linnet_stream_options stream = LINNET_STREAM_OPTIONS_INIT;
  _firstChunk = stream.first_chunk_seconds;
  _longestChunk = stream.longest_chunk_seconds;
  _buffer = stream.buffer_seconds;
  return self;
}

- (void)dealloc {
  LNT_RELEASE(_speaker);
  LNT_SUPER_DEALLOC();
}

@end

@implementation LNTSongOptions

@synthesize speech = _speech;
@synthesize part = _part;
@synthesize verse = _verse;
@synthesize transpose = _transpose;
@synthesize tempo = _tempo;
@synthesize vibrato = _vibrato;
@synthesize vibratoRate = _vibratoRate;
@synthesize glide = _glide;

- (instancetype)init {
  if ((self = [super init]) == nil) return nil;
  const linnet_song_options song = LINNET_SONG_OPTIONS_INIT;
  _speech = [[LNTSpeechOptions alloc] init];
  _vibrato = song.vibrato;
  _vibratoRate = song.vibrato_rate;
  _glide = song.glide;
  return self;
}

- (void)dealloc {
  LNT_RELEASE(_speech);
  LNT_RELEASE(_part);
  LNT_SUPER_DEALLOC();
}

@end

BOOL LNTReadLoadOptions(LNTLoadOptions* options, linnet_model_options* model, NSError** error) {
  *model = (linnet_model_options)LINNET_MODEL_OPTIONS_INIT;
  if (options == nil) return YES;
  model->threads = options.threads;
  model->no_fallback = !options.allowsFallback;
  model->flags = options.usesCache ? 0 : LINNET_MODEL_NO_CACHE;
  model->device = LNTCString(options.device, @"the device", error);
  return model->device != NULL;
}

BOOL LNTReadSpeechOptions(LNTSpeechOptions* options, linnet_speech_options* speech,
                          NSError** error) {
  *speech = (linnet_speech_options)LINNET_SPEECH_OPTIONS_INIT;
  if (options == nil) return YES;
  speech->speed = options.speed;
  speech->volume = options.volume;
  speech->pitch = options.pitch;
  speech->formant = options.formant;
  speech->sentence_silence = options.sentenceSilence;
  speech->noise_scale = options.noiseScale;
  speech->noise_w = options.noiseW;
  speech->seed = options.seed;
  if (options.speaker == nil) return YES;
  speech->speaker = LNTCString(options.speaker, @"the speaker", error);
  return speech->speaker != NULL;
}

BOOL LNTReadSongOptions(LNTSongOptions* options, linnet_song_options* song,
                        linnet_speech_options* speech, NSError** error) {
  *song = (linnet_song_options)LINNET_SONG_OPTIONS_INIT;
  if (options == nil) return YES;
  if (!LNTReadSpeechOptions(options.speech, speech, error)) return NO;
  song->speech = speech;
  song->verse = options.verse;
  song->transpose = options.transpose;
  song->tempo = options.tempo;
  song->vibrato = options.vibrato;
  song->vibrato_rate = options.vibratoRate;
  song->glide = options.glide;
  if (options.part == nil) return YES;
  song->part = LNTCString(options.part, @"the part", error);
  return song->part != NULL;
}

#import "Support.h"

// Gives one answer, or fails if it has none.
@interface FixedPhonemizer : NSObject <LNTPhonemizer> {
 @public
  NSString* answer;
  NSMutableArray<NSString*>* asked;
}
@end

@implementation FixedPhonemizer

- (NSString*)phonemesForText:(NSString*)text language:(NSString*)language error:(NSError**)error {
  [asked addObject:[NSString stringWithFormat:@"%@ %@", language, text]];
  if ([text hasPrefix:@"Raise"]) [NSException raise:@"Test" format:@"it raised"];
  NSDictionary* info = @{NSLocalizedDescriptionKey : @"no 🐦"};
  if (answer == nil) *error = [NSError errorWithDomain:@"Test" code:1 userInfo:info];
  return answer;
}

@end

TEST(SpeaksAsTheCommandLineDoes) {
  LNTEngine* engine = RealVoice();
  CHECK(engine.sampleRate == 22050 && [engine.device isEqual:@"cpu"]);
  LNTAudio* audio = [engine synthesizeText:@"It costs $4." options:nil error:NULL];
  CHECK(SoundsLike(Spoken(@[ @"It costs $4." ]), [audio PCM16Data]));
  CHECK(audio.duration == audio.sampleCount / 22050.0 && audio.timings.count == 0);

  NSString* ssml = @"<speak>One <break time='300ms'/> two.</speak>";
  audio = [engine synthesizeSSML:ssml options:nil error:NULL];
  CHECK(SoundsLike(Spoken(@[ @"--ssml", ssml ]), [audio PCM16Data]));

  audio = [engine synthesizePhonemes:@"həlˈoʊ." options:nil error:NULL];
  CHECK(SoundsLike(Spoken(@[ @"--phonemes", @"həlˈoʊ." ]), [audio PCM16Data]));
}

TEST(LoadsDataAndTakesEveryOption) {
  NSString* path = Fixture(@"lef/voice-mixed.lef");
  LNTLoadOptions* loading = [[LNTLoadOptions new] autorelease];
  loading.quality = LNTQualityFast;
  loading.threads = 1;
  loading.usesCache = NO;
  LNTEngine* engine = [[[LNTEngine alloc] initWithData:[NSData dataWithContentsOfFile:path]
                                                config:nil
                                               options:loading
                                                 error:NULL] autorelease];
  CHECK(engine.speakers.count == 5 && [engine.speakers containsObject:@"anna"]);

  LNTSpeechOptions* options = [[LNTSpeechOptions new] autorelease];
  options.speaker = @"3";
  options.speed = 0.5;
  options.volume = 0.7;
  options.pitch = 4;
  options.formant = -2;
  options.sentenceSilence = 0.05;
  options.noiseScale = 0.3;
  options.noiseW = 0.5;
  options.seed = 7;
  NSData* expected = Spoken(@[
    @"Well, yes. No.", @"--voice", path, @"--quality=fast", @"--speaker=3", @"--speed=0.5",
    @"--volume=0.7", @"--sentence-silence=0.05", @"--noise-scale=0.3", @"--noise-w=0.5",
    @"--seed=7", @"--pitch=4", @"--formant=-2"
  ]);
  LNTAudio* audio = [engine synthesizeText:@"Well, yes. No." options:options error:NULL];
  CHECK(SoundsLike(expected, [audio PCM16Data]));
}

TEST(TimesWordsAndWritesWav) {
  NSString* text = @"Hi 😀 there.";
  NSString* json = TemporaryFile(@"words.json");
  NSString* wav = TemporaryFile(@"native.wav");
  CommandLine(@[ @"speak", text, @"-o", wav, @"--timestamps", json ]);
  NSArray* words = [NSJSONSerialization JSONObjectWithData:[NSData dataWithContentsOfFile:json]
                                                   options:0
                                                     error:NULL];

  LNTSpeechOptions* options = [[LNTSpeechOptions new] autorelease];
  options.timings = LNTTimingKindsWord;
  LNTAudio* audio = [RealVoice() synthesizeText:text options:options error:NULL];
  CHECK(audio.timings.count == 2 && words.count == 2);
  for (NSUInteger index = 0; index < 2; ++index) {
    LNTTiming* timing = [audio.timings objectAtIndex:index];
    NSDictionary* word = [words objectAtIndex:index];
    CHECK([timing.text isEqual:[word objectForKey:@"word"]]);
    CHECK([timing.text isEqual:[text substringWithRange:[timing rangeInText:text]]]);
    CHECK(fabs(timing.start - [[word objectForKey:@"start"] doubleValue]) < 1e-3);
    CHECK(fabs(timing.end - [[word objectForKey:@"end"] doubleValue]) < 1e-3);
    CHECK(timing.kind == LNTTimingKindsWord && timing.endsSentence == (index == 1));
    CHECK([timing rangeInText:@"H"].location == NSNotFound);
  }

  NSString* saved = TemporaryFile(@"🐦.wav");
  CHECK([audio writeToFile:saved error:NULL]);
  NSData* bytes = [audio WAVDataAndReturnError:NULL];
  CHECK([bytes isEqual:[NSData dataWithContentsOfFile:saved]]);
  CHECK(SoundsLike([NSData dataWithContentsOfFile:wav], bytes));
}

TEST(AsksThePhonemizerAndThenLetsItGo) {
  LNTEngine* engine = TinyVoice();
  FixedPhonemizer* phonemizer = [[FixedPhonemizer new] autorelease];
  phonemizer->answer = @"ˈɑːbə.";
  phonemizer->asked = [NSMutableArray array];
  [LNTLinnet setPhonemizer:phonemizer];
  LNTAudio* audio = [engine synthesizeText:@"𐌰𐌱𐌲." options:nil error:NULL];
  CHECK(
      [audio.samples isEqual:[engine synthesizePhonemes:@"ˈɑːbə." options:nil error:NULL].samples]);
  CHECK([phonemizer->asked isEqual:@[ @"en-us 𐌰𐌱𐌲." ]]);

  CHECK_FAILS([engine synthesizeText:@"Raise." options:nil error:&error], LNTErrorRuntime,
              @"it raised");
  phonemizer->answer = nil;
  CHECK_FAILS([engine synthesizeText:@"Hi." options:nil error:&error], LNTErrorRuntime, @"no 🐦");
  [LNTLinnet setPhonemizer:nil];
  CHECK([phonemizer retainCount] == 1);
  CHECK([engine synthesizeText:@"Hi." options:nil error:NULL] != nil);
}

TEST(ExplainsFailures) {
  LNTLoadOptions* loading = [[LNTLoadOptions new] autorelease];
  loading.device = @"metal";
  loading.allowsFallback = NO;
  CHECK_FAILS([[LNTEngine alloc] initWithVoice:Fixture(@"lef/voice-mixed.lef")
                                       options:loading
                                         error:&error],
              LNTErrorHardware, @"metal");
  CHECK_FAILS([[LNTEngine alloc] initWithVoice:TemporaryFile(@"🦉.lef") options:nil error:&error],
              LNTErrorIO, @"🦉.lef");

  LNTEngine* engine = TinyVoice();
  LNTSpeechOptions* options = [[LNTSpeechOptions new] autorelease];
  options.speaker = @"🦜";
  CHECK_FAILS([engine synthesizeText:@"Hi" options:options error:&error], LNTErrorInvalidArgument,
              @"'🦜'");
  CHECK([engine synthesizeText:@"" options:nil error:NULL] == nil);

  const unichar units[] = {'a', 0, 'b'};
  NSString* nul = [NSString stringWithCharacters:units length:3];
  NSMutableString* half = [NSMutableString stringWithString:@"a😀"];
  [half deleteCharactersInRange:NSMakeRange(2, 1)];
  NSString* none = nil;
  CHECK_FAILS([engine synthesizeText:nul options:nil error:&error], LNTErrorInvalidArgument,
              @"a NUL at index 1");
  CHECK_FAILS([engine synthesizeText:half options:nil error:&error], LNTErrorInvalidArgument,
              @"a lone surrogate at index 1");
  CHECK_FAILS([engine synthesizeText:none options:nil error:&error], LNTErrorInvalidArgument,
              @"is nil");
}

TEST(RunsAModelAsTheCommandLineDoes) {
  float pixels[3 * 12 * 10];
  for (int index = 0; index < 3 * 12 * 10; ++index) pixels[index] = (float)(index % 17) / 8 - 1;
  NSData* data = [NSData dataWithBytes:pixels length:sizeof pixels];
  NSMutableData* npy = [NSMutableData dataWithBytes:"\x93NUMPY\1\0\x76\0" length:10];
  NSString* header = @"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 3, 12, 10), }";
  header = [header stringByPaddingToLength:0x76 withString:@" " startingAtIndex:0];
  [npy appendData:[header dataUsingEncoding:NSASCIIStringEncoding]];
  [npy appendData:data];
  CHECK([npy writeToFile:TemporaryFile(@"x.npy") atomically:NO]);
  NSString* path = Fixture(@"lef/cnn.lef");
  CommandLine(@[
    @"run", path, @"--input", [@"x=" stringByAppendingString:TemporaryFile(@"x.npy")], @"--output",
    [@"y=" stringByAppendingString:TemporaryFile(@"y.f32")]
  ]);

  NSArray* shape = @[ @1, @3, @12, @10 ];
  LNTTensor* x = [[[LNTTensor alloc] initWithType:LNTDataTypeFloat32
                                            shape:shape
                                             data:data
                                            error:NULL] autorelease];
  LNTModel* named = [[[LNTModel alloc] initWithName:path options:nil error:NULL] autorelease];
  LNTModel* copied = [[[LNTModel alloc] initWithData:[NSData dataWithContentsOfFile:path]
                                             options:nil
                                               error:NULL] autorelease];
  for (LNTModel* model in @[ named, copied ]) {
    CHECK([model.inputNames isEqual:@[ @"x" ]] && [model.outputNames isEqual:@[ @"y" ]]);
    CHECK_FAILS([model runWithInputs:@{} error:&error], LNTErrorInvalidArgument, @"'x'");
    LNTTensor* y = [[model runWithInputs:@{@"x" : x} error:NULL] objectForKey:@"y"];
    CHECK(y.type == LNTDataTypeFloat32 && ([y.shape isEqual:@[ @1, @10 ]]) && y.elementCount == 10);
    CHECK([[y dataAsType:y.type
                   error:NULL] isEqual:[NSData dataWithContentsOfFile:TemporaryFile(@"y.f32")]]);
  }
  CHECK(*(const double*)[x dataAsType:LNTDataTypeFloat64 error:NULL].bytes == -1);
  CHECK_FAILS([[LNTTensor alloc] initWithType:LNTDataTypeInt64 shape:shape data:data error:&error],
              LNTErrorInvalidArgument, @"bytes");
  CHECK_FAILS([[LNTModel alloc] initWithName:TemporaryFile(@"absent.onnx")
                                     options:nil
                                       error:&error],
              LNTErrorIO, @"absent.onnx");
}

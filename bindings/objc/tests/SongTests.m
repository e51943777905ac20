#import "Support.h"

static NSString* const kNotes = @"G4:0.3 E4:0.5";

// The 16-bit samples that the command line sings with the tiny voice.
static NSData* Sung(NSArray<NSString*>* arguments) {
  NSArray<NSString*>* start = @[ @"sing", @"--raw", @"--voice", Fixture(@"lef/voice-mixed.lef") ];
  return CommandLine([start arrayByAddingObjectsFromArray:arguments]);
}

TEST(SingsAsTheCommandLineDoes) {
  LNTEngine* engine = TinyVoice();
  NSData* expected = Sung(@[ @"--lyrics", @"Hel-lo", @"--notes", kNotes ]);
  LNTAudio* audio = [engine singLyrics:@"Hel-lo" notes:kNotes options:nil error:NULL];
  CHECK(SoundsLike(expected, [audio PCM16Data]));
  CHECK(fabs(audio.duration - LNTEngine.songLeadIn - 0.8) < 0.1);

  LNTSongOptions* defaults = [[LNTSongOptions new] autorelease];
  audio = [engine singLyrics:@"Hel-lo" notes:kNotes options:defaults error:NULL];
  CHECK(SoundsLike(expected, [audio PCM16Data]));
}

TEST(AScoreTakesEveryOption) {
  NSString* path = Fixture(@"scores/duet.musicxml");
  // The command has no speed or pitch, so those go into its tempo and transposition.
  NSData* expected = Sung(@[
    path, @"--part=Low", @"--verse=2", @"--transpose=2", @"--tempo=125", @"--vibrato=80",
    @"--vibrato-rate=7", @"--glide=0.2", @"--formant=1.5", @"--seed=5"
  ]);
  LNTSongOptions* options = [[LNTSongOptions new] autorelease];
  options.part = @"Low";
  options.verse = 2;
  options.transpose = 3;
  options.tempo = 100;
  options.vibrato = 80;
  options.vibratoRate = 7;
  options.glide = 0.2;
  options.speech.speed = 1.25;
  options.speech.pitch = -1;
  options.speech.formant = 1.5;
  options.speech.seed = 5;
  LNTEngine* engine = TinyVoice();
  LNTAudio* audio = [engine singFile:path lyrics:nil options:options error:NULL];
  CHECK(SoundsLike(expected, [audio PCM16Data]));

  options.verse = 0;
  NSData* bytes = [NSData dataWithContentsOfFile:path];
  audio = [engine singData:bytes lyrics:@"Come near" options:options error:NULL];
  CHECK(SoundsLike(expected, [audio PCM16Data]));
}

TEST(RefusesBadSongs) {
  LNTEngine* engine = TinyVoice();
  LNTSongOptions* wild = [[LNTSongOptions new] autorelease];
  wild.glide = NAN;
  CHECK_FAILS([engine singLyrics:@"Hel-lo" notes:kNotes options:wild error:&error],
              LNTErrorInvalidArgument, @"'glide'");
  CHECK_FAILS([engine singLyrics:@"one two three" notes:kNotes options:nil error:&error],
              LNTErrorInvalidArgument, @"3 syllables");
  CHECK_FAILS([engine singData:[NSData data] lyrics:nil options:nil error:&error],
              LNTErrorInvalidArgument, @"the score");
  CHECK_FAILS([engine singFile:TemporaryFile(@"absent.mid") lyrics:nil options:nil error:&error],
              LNTErrorIO, @"absent.mid");
}

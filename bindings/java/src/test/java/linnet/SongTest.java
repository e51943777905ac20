package linnet;

import static linnet.Support.assertFails;
import static linnet.Support.assertSound;
import static linnet.Support.fixture;
import static linnet.Support.join;
import static linnet.Support.spoken;
import static linnet.Support.sung;
import static linnet.Support.tinyVoice;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.File;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Singing, and the pitch and formant of speech, against the native command line. */
@ExtendWith(NativeChecks.class)
final class SongTest {
  private static final String VOICE = "--voice=" + fixture("lef/voice-mixed.lef");
  private static final String NOTES = "G4:0.3 E4:0.5";
  private static final File DUET = fixture("scores/duet.musicxml");

  @Test
  void singsNotes() throws Exception {
    try (Engine engine = tinyVoice()) {
      Audio audio = engine.sing("Hel-lo", NOTES);
      assertSound(sung(VOICE, "--lyrics=Hel-lo", "--notes=" + NOTES), audio.toPcm16());
      assertEquals(Engine.SONG_LEAD_IN_SECONDS + 0.8, audio.seconds(), 0.1);
    }
  }

  @Test
  void aScoreTakesEveryOption() throws Exception {
    // The command has no speed or pitch, so those go into its tempo and transposition.
    short[] expected =
        sung(DUET.getPath(), VOICE, "--part=Low", "--verse=2", "--transpose=2", "--tempo=125",
            "--vibrato=80", "--vibrato-rate=7", "--glide=0.2", "--formant=1.5", "--seed=5");
    SongOptions options = new SongOptions().part("Low").verse(2).transpose(3).tempo(100);
    options.vibrato(80).vibratoRate(7).glide(0.2);
    options.speech(new SpeechOptions().speed(1.25).pitch(-1).formant(1.5).seed(5));
    try (Engine engine = tinyVoice()) {
      assertSound(expected, engine.singScore(DUET, null, options).toPcm16());
      byte[] bytes = Files.readAllBytes(DUET.toPath());
      assertSound(expected, engine.singScore(bytes, "Come near", options.verse(0)).toPcm16());
    }
  }

  @Test
  void speechTakesAPitchAndAFormant() throws Exception {
    short[] expected = spoken("Hello.", VOICE, "--pitch=4", "--formant=-2");
    SpeechOptions options = new SpeechOptions().pitch(4).formant(-2);
    Recorder heard = new Recorder();
    try (Engine engine = tinyVoice(); SpeechStream stream = engine.stream(options, heard)) {
      assertSound(expected, engine.synthesize("Hello.", options).toPcm16());
      stream.write("Hello.");
      stream.stop();
    }
    assertSound(expected, join(heard.chunks));
  }

  @Test
  void refusesBadArguments() {
    try (Engine engine = tinyVoice()) {
      Status invalid = Status.INVALID_ARGUMENT;
      SongOptions wild = new SongOptions().vibrato(Double.NaN);
      assertFails(invalid, "'vibrato'", () -> engine.sing("Hel-lo", NOTES, wild));
      assertFails(invalid, "3 syllables", () -> engine.sing("one two three", NOTES));
      assertFails(invalid, "a NUL", () -> engine.sing("Hel-lo", NOTES + "\0"));
      assertFails(invalid, "the score", () -> engine.singScore(new byte[0]));
      assertFails(Status.IO, "absent.mid", () -> engine.singScore(new File("absent.mid")));
      assertThrows(NullPointerException.class, () -> engine.sing(null, NOTES));
    }
  }
}

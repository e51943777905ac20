"""Five songs that were written to measure singing, so no listener knows their words.

Each spans an octave and a half. Search for constants on other songs, so that these stay a test.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    start: float  # in seconds
    end: float
    pitch: int  # a MIDI number
    syllable: str  # "_" if it holds the one before


@dataclass(frozen=True)
class Song:
    name: str
    tempo: float
    lyrics: str
    tune: str  # semitones above the lowest note or R, each with :BEATS unless it lasts one

    def _steps(self) -> list[tuple[str, float]]:
        steps = (step.partition(":") for step in self.tune.split())
        return [(pitch, float(beats or 1) * 60 / self.tempo) for pitch, _, beats in steps]

    def seconds(self) -> float:
        return sum(seconds for _, seconds in self._steps())

    def notes_flag(self, lowest: int) -> str:
        return " ".join(
            f"{pitch if pitch == 'R' else lowest + int(pitch)}:{seconds:.6f}"
            for pitch, seconds in self._steps()
        )

    def notes(self, lowest: int) -> list[Note]:
        syllables = iter(self.lyrics.replace("-", " ").split())
        notes, now = [], 0.0
        for pitch, seconds in self._steps():
            if pitch != "R":
                notes.append(Note(now, now + seconds, lowest + int(pitch), next(syllables)))
            now += seconds
        return notes

    def words(self) -> str:
        return " ".join(self.lyrics.replace("-", "").replace("_", "").split())


SONGS = [
    Song(
        "march",
        112,
        "My sis-ter keeps a yel-low boat be-hind the gar-den wall. "
        "She takes it out on Sun-day nights when leaves be-gin to fall.",
        "0 5 5 9 12 14 12 9 7 5 7 9 4 0:2 R 0 5 9 12 17 19 17 14 12 10 9 7 4 5:3",
    ),
    Song(
        "waltz",
        132,
        "The ba-ker is count-ing his ap-ples and pears, "
        "while some-bod-y sleeps at the top of the stairs. "
        "The win-dow is o-pen, the cof-fee is cold.",
        "0 3 5 7 8:1.5 7:0.5 5 3 2 3 0:2 7 12 14 15 19:1.5 17:0.5 15 14 12 11 12:2 R:3 "
        "10 8 7 5 7:1.5 3:0.5 0 2 3 2 0:3",
    ),
    Song(
        "ballad",
        72,
        "Snow on the sta-_-tion, smoke in the sky, _ I left my jack-et out-side _ to dry.",
        "7 5:0.5 4:0.5 2:0.5 4:0.5 0 7 9:0.5 12:0.5 14 12:1.5 R:0.5 "
        "16 19:0.5 16:0.5 14 12 9:0.5 7:0.5 4:0.5 2 0:3",
    ),
    Song(
        "patter",
        104,
        "Sev-en lit-tle doc-tors took a tax-i to the zoo, "
        "look-ing for a pen-guin who had bor-rowed some-one's shoe. "
        "No-bod-y could find it, so they all went home for tea.",
        "5:0.5 5:0.5 9:0.5 9:0.5 12:0.5 12:0.5 9:0.5 5:0.5 7:0.5 4:0.5 0:0.5 4:0.5 5:1.5 R:0.5 "
        "9:0.5 9:0.5 12:0.5 12:0.5 17:0.5 17:0.5 19:0.5 17:0.5 16:0.5 14:0.5 12:0.5 10:0.5 9:1.5 "
        "R:0.5 10:0.75 9:0.25 7:0.5 5:0.5 4:0.5 2:0.5 0:0.5 2:0.5 4:0.5 7:0.5 10:0.5 4:0.5 5:2",
    ),
    Song(
        "leaps",
        100,
        "Bring me a lad-der and bring me a light, "
        "we have a moun-tain to paint be-fore night. "
        "Pur-ple and or-ange will do ver-y well.",
        "0 7:0.5 7:0.5 12 4:0.5 4:0.5 9 2:0.5 5:0.5 14:1.5 R:0.5 "
        "7 16:0.5 12:0.5 19 11:0.5 7:0.5 14 5:0.5 9:0.5 12:1.5 R:0.5 "
        "16 9:0.5 12:0.5 7 0:0.5 4:0.5 11 2:0.5 7:0.5 0:2",
    ),
]

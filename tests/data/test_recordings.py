"""Sounds and logs, through the commands. The models pass their input on, so it can be checked."""

import json
import math
import struct
import unittest
import wave

from program import ROOT, ProgramTest, compiles_c, npy
from tiny_models import write_case

# ramp.flac holds the values of the first test, as libsndfile wrote them.
FILES = ROOT / "tests/data/files"


def tone(hertz, rate, frames):
    return [round(16384 * math.sin(2 * math.pi * hertz * i / rate)) for i in range(frames)]


class Recordings(ProgramTest):
    def model(self, name, shape, layers=(("Activation", {"activation": "linear"}),), weights=None):
        listed = [
            {"class_name": kind, "config": {"name": f"l{i}", **config}}
            for i, (kind, config) in enumerate(layers)
        ]
        listed[0]["config"]["batch_input_shape"] = [None, *shape]
        return write_case(self.folder / name, listed, weights or {}, [[0]], [[0]])

    def signs(self):
        """Tells whether the mean of four frames is below or above zero."""
        convolution = {"filters": 2, "kernel_size": [4], "use_bias": False}
        layers = [("Conv1D", convolution), ("Flatten", {}), ("Softmax", {})]
        model = self.model("signs", [4, 1], layers, {"l0/kernel": ([4, 1, 2], [-1, 1] * 4)})
        (model / "metadata.json").write_text(json.dumps({"labels": ["low", "high"]}))
        return model

    def wav(self, name, values, rate=8000, channels=1, width=2):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(path), "wb") as file:
            file.setparams((channels, width, rate, 0, "NONE", ""))
            shifted = (struct.pack("<i", v << 16)[4 - width :] for v in values)
            file.writeframes(
                b"".join(shifted) if width > 1 else bytes(128 + v // 256 for v in values)
            )
        return path

    def values(self, *words):
        return self.report("run", *words)["outputs"][0]["values"]

    def test_every_encoding_gives_the_same_values(self):
        model, pcm = self.model("m", [16]), [256 * (7 * i - 60) for i in range(16)]
        files = [self.wav(f"{width}.wav", pcm, width=width) for width in (1, 2, 3, 4)]
        for file in [*files, FILES / "ramp.flac"]:
            self.assertEqual(self.values(model, "-i", file), [[v / 32768 for v in pcm]], file)
        self.assertEqual(self.values(model, "-i", files[1], "--input-range", "-32768,32768"), [pcm])

    def test_a_rate_is_converted_or_refused(self):
        model, file = self.model("m", [800]), self.wav("a.wav", tone(440, 44100, 4410), 44100)
        self.refused(1, "--sample-rate", "run", model, "-i", file)
        [values] = self.values(model, "-i", file, "--sample-rate", 8000)
        for value, exact in list(zip(values, tone(440, 8000, 800)))[150:-150]:
            self.assertAlmostEqual(value, exact / 32768, delta=2e-4)
        # A tone above half the new rate must vanish, and not fold back.
        file = self.wav("b.wav", tone(7000, 44100, 4410), 44100)
        [values] = self.values(model, "-i", file, "--sample-rate", 8000)
        self.assertLess(max(map(abs, values[150:-150])), 2e-4)

    def test_channels_are_mixed_repeated_or_kept_apart(self):
        stereo = self.wav("s.wav", [v * 2048 for v in (1, 3, 2, 6, 3, 9)], channels=2)
        mono = self.wav("m.wav", [2048, 4096, 6144])
        for name, shape, file, sixteenths in (
            ("mixed", [3], stereo, [2, 4, 6]),
            ("last", [3, 2], stereo, [1, 3, 2, 6, 3, 9]),
            ("first", [2, 3], stereo, [1, 2, 3, 3, 6, 9]),
            ("twice", [3, 2], mono, [1, 1, 2, 2, 3, 3]),
        ):
            values = self.values(self.model(name, shape), "-i", file)
            self.assertEqual(values, [[v / 16 for v in sixteenths]], name)
        self.refused(1, "no waveform", "run", self.model("spectra", [49, 40]), "-i", mono)

    def test_a_short_sound_is_padded_and_a_long_one_cut(self):
        words = [self.model("m", [4]), "--sample-rate", 8000, "-i"]
        self.assertEqual(self.values(*words, self.wav("a.wav", [16384])), [[0.5, 0, 0, 0]])
        report = self.report("run", *words, self.wav("b.wav", range(9)), "--hop", 2)
        self.assertEqual(
            [round(row[0] * 32768) for row in report["outputs"][0]["values"]], [0, 2, 4]
        )
        self.assertEqual([w["start"] for w in report["windows"]], [0, 0.00025, 0.0005])
        self.assertEqual(report["recording"]["unused_frames"], 1)

    def test_damaged_sounds_are_refused(self):
        words = ["run", self.model("m", [16]), "--sample-rate", 8000, "-i"]
        flac = (FILES / "ramp.flac").read_bytes()
        self.refused(1, "cut short", *words, self.write("a.flac", flac[:-6]))
        self.refused(1, "holds no sound", *words, self.wav("b.wav", []))
        self.refused(1, "neither a WAV nor a FLAC", *words, self.write("c.wav", "1,2,3"))
        self.wav("folder/a.wav", [1])
        self.write("folder/b.mp3", bytes(40))
        self.refused(1, "b.mp3", *words, "folder")

    def sounds_by_class(self):
        self.wav("clips/low/a.wav", [-9000] * 8)
        self.wav("clips/high/b.wav", [-1000] * 4 + [9000] * 8)
        self.wav("clips/high/c.wav", [9000] * 2)
        return [self.signs(), "-vi", "clips", "--sample-rate", 8000]

    def score(self, *words):
        expected = self.report("validate", *words)["outputs"][0]["expected"]
        return expected["right"], expected["total"]

    def test_windows_are_scored_each_and_a_stream_by_clip(self):
        words = self.sounds_by_class()
        self.assertEqual(self.score(*words), (5, 6))
        self.assertEqual(self.score(*words, "--stream", 1), (3, 3))
        classes = self.write("classes.csv", "high\nlow\nlow\n")
        self.assertEqual(self.score(*words, "--stream", 1, "-vo", classes), (2, 3))
        windows = self.write("x.npy", npy("f4", [3, 4, 1], [1] * 4 + [-1] * 8))
        self.assertEqual(
            self.score(words[0], "-vi", windows, "--stream", 1, "-vo", classes), (3, 3)
        )

    @compiles_c
    def test_the_emulator_resets_at_each_clip_too(self):
        self.assertEqual(
            self.score(*self.sounds_by_class(), "--stream", 1, "--mode", "target"), (3, 3)
        )

    def test_training_remembers_the_rate(self):
        words = self.sounds_by_class()
        self.ingot("train", words[0], "--data", "clips", "--sample-rate", 8000, "-o", "out")
        faster = self.wav("fast.wav", [9000] * 16, 16000)
        self.assertEqual(self.report("run", "out", "-i", faster)["samples"], 2)
        self.refused(1, "takes 8000 Hz", "run", "out", "-i", faster, "--sample-rate", 16000)
        self.ingot("generate", "out")
        self.assertIn("NETWORK_INPUT_0_SAMPLE_RATE 8000 ", (self.folder / "network.h").read_text())

    def log(self):
        rows = (f"12:00:0{i},{i},{-i},{'low' if i < 5 else 'high'}\n" for i in range(9))
        return self.write("log.csv", "Time,x,y,state\n" + "".join(rows))

    def test_a_log_is_cut_by_its_columns(self):
        last, first, log = self.model("last", [3, 2]), self.model("first", [2, 3]), self.log()
        for columns in ("y,X", "3,2"):
            report = self.report(
                "run", last, "-i", log, "--columns", columns, "--window", 3, "--hop", 5
            )
            self.assertEqual(
                report["outputs"][0]["values"], [[0, 0, -1, 1, -2, 2], [-5, 5, -6, 6, -7, 7]]
            )
            self.assertEqual(
                [(w["time"], w["line"]) for w in report["windows"]],
                [("12:00:00", 2), ("12:00:05", 7)],
            )
        self.assertEqual(
            self.values(first, "-i", log, "--columns", "x,y")[1], [3, 4, 5, -3, -4, -5]
        )
        self.assertRegex(
            self.ingot("run", last, "-i", log, "--columns", "x,y"), r"12:00:06 +8 +10 +6 -6"
        )
        array = self.write("log.npy", npy("f4", [4, 2], range(8)))
        self.assertEqual(self.values(last, "-i", array, "--hop", 1)[1], [2, 3, 4, 5, 6, 7])

    def test_a_log_that_does_not_fit_is_refused(self):
        words = ["run", self.model("m", [3, 2]), "-i"]
        self.refused(1, "headed 'z'", *words, self.log(), "--columns", "x,z")
        self.refused(1, "not --window 4", *words, self.log(), "--columns", "x,y", "--window", 4)
        self.refused(1, "no header", *words, self.write("a.csv", "1.5,2\n" * 3), "--columns", "x,y")
        self.refused(
            1, "'time'", *words, self.write("b.csv", "time,x\n" + "1.5,2\n" * 3), "--window", 3
        )
        self.refused(1, "it has 2", *words, self.write("c.csv", "1.5,2\n" * 2), "--window", 3)

    def test_no_window_reaches_across_a_change_of_label(self):
        words = ["-vi", self.log(), "--columns", "y", "--label-column", "state", "--hop", 1]
        self.assertEqual(self.score(self.signs(), *words), (2, 3))
        self.assertEqual(self.score("signs", *words[:-2], "--stream", 1), (1, 2))
        self.assertEqual(self.report("train", "signs", "--data", *words[1:])["samples"], 3)
        self.write("log.csv", self.log().read_text().replace("low", "Low", 1))
        self.refused(1, "line 2: the model has no class 'Low'", "validate", "signs", *words)


if __name__ == "__main__":
    unittest.main()

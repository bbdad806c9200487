"""--front-end gives what the two models give in turn, and a recipe's mistakes are named."""

import itertools
import json
import random
import unittest

from program import CASES, ROOT, ProgramTest, compiles_c, npy
from tiny_models import dense_case, running_sum_case

WHISTLE = ROOT / "examples/whistle"
RECIPE = json.loads((WHISTLE / "recipe.json").read_text())


def flat(values):
    return sum(map(flat, values), []) if isinstance(values, list) else [values]


class FrontEnds(ProgramTest):
    def values(self, *words):
        return flat(self.report("run", *words)["outputs"][0]["values"])

    def assert_close(self, got, wanted):
        self.assertEqual(len(got), len(wanted))
        for a, b in zip(got, wanted):
            self.assertAlmostEqual(a, b, delta=1e-4)

    def recipe(self, **changes):
        return self.write("recipe.json", json.dumps(RECIPE | changes))

    def noise(self, count):
        numbers = random.Random(1)
        samples = numbers.choices(range(-400, 400), k=count)
        return self.write("x.npy", npy("i2", [1, count], samples))

    def test_a_recipe_feeds_the_model_in_either_order_of_axes(self):
        sound, model = self.noise(16000), WHISTLE / "model"
        self.ingot("run", self.recipe(), "-i", sound, "-o", "features")
        wanted = self.values(model, "-i", "features/output_0.npy")
        for time_first in (True, False):
            joined = [model, "--front-end", self.recipe(time_first=time_first), "-i", sound]
            self.assert_close(self.values(*joined), wanted)
        self.assert_close(self.values(*joined, "--stream", 1, "--hop", 160)[-3:], wanted)

    def test_a_model_of_one_frame_runs_on_each_with_its_state(self):
        model, front = dense_case(self.folder / "dense"), running_sum_case(self.folder / "sum")
        samples = [(i * 7 % 11 - 5) / 8 for i in range(15)]
        sums = list(itertools.accumulate(samples[::2]))
        wanted = self.values(model, "-i", self.write("sums.npy", npy("f4", [1, 8], sums)))
        twice = self.write("x.npy", npy("f4", [2, 15], samples * 2))
        joined = [model, "--front-end", front, "--frame-step", 2]
        self.assert_close(self.values(*joined, "-i", twice), wanted * 2)
        hops = self.write("hops.npy", npy("f4", [4, 4], samples + [9]))
        self.assert_close(self.values(*joined, "--stream", 1, "--hop", 4, "-i", hops)[-3:], wanted)
        self.refused(1, "--frame-step 320", "analyze", model, "--front-end", front)

    def test_a_stream_lists_each_result_once_with_its_window(self):
        self.call(WHISTLE / "record.py", "clips", 1)
        clip = (self.folder / "clips/rising/0.wav").read_bytes()
        sizes = [(len(clip) + more).to_bytes(4, "little") for more in (2552, 2516)]
        longer = clip[:4] + sizes[0] + clip[8:40] + sizes[1] + clip[44:] + bytes(2560)
        words = [WHISTLE / "model", "--front-end", self.recipe(samples=15900)]
        words += ["--stream", 1, "--hop", 320, "-i", self.write("longer.wav", longer)]
        windows = [w for w in self.report("run", *words)["windows"] if w["valid"]]
        self.assertEqual([w["start_frame"] for w in windows], [0, 0, 640, 640, 1280])
        self.assertEqual(self.ingot("run", *words).count("rising"), 3)

    def test_a_centred_recipe_streams_only_without_its_padding(self):
        words = ["analyze", WHISTLE / "model", "--stream", 1, "--hop", 320, "--front-end"]
        self.refused(1, "center=False", *words, self.recipe(center=True, samples=15500))
        stream = self.report(*words, self.recipe(top_db=80))["stream"]
        self.assertEqual((stream["valid_after"], stream["period"]), (50, 1))
        self.assertIn("(Log)", stream["windowed_from"])

    def test_mistakes_are_named(self):
        mistakes = [
            ({"library": "kaldi"}, "librosa torchaudio tf.signal"),
            ({"hop_lenght": 160}, "'hop_lenght' is not supported"),
            ({"n_mels": 25}, "25 features a frame"),
            ({"n_fft": 0}, "n_fft is 0"),
            ({"win_length": 600}, "does not fit an FFT of length 512"),
            ({"fmax": 100}, "from 300 to 100 Hz"),
            ({"std": [1, 2]}, "std has 2 values"),
            ({"center": True}, "15360 to 15679 samples"),
            ({"samples": 8000}, "does not fit the model's input"),
        ]
        for changes, cause in mistakes:
            with self.subTest(cause):
                recipe = self.recipe(**changes)
                self.refused(1, cause, "analyze", WHISTLE / "model", "--front-end", recipe)
        several = CASES / "tflite/gen-signal-float/model.tflite"
        self.refused(1, "one output", "analyze", WHISTLE / "model", "--front-end", several)

    @compiles_c
    def test_a_stream_runs_on_emulated_cores(self):
        words = [WHISTLE / "model", "--front-end", self.recipe(), "--stream", 1, "--hop", 320]
        for core in ("cortex-m4", "cortex-m55"):
            on_core = ["--mode", "target", "--target", core, "-vi", self.noise(16000)]
            self.assertTrue(self.report("validate", *words, *on_core)["passed"])


if __name__ == "__main__":
    unittest.main()

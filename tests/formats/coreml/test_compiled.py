"""Compiled Core ML as users meet it: partial, damaged and unknown files, and the flags for time.

The models are copies of tests/cases/espresso/, whose results tests/cases/test_cases.py checks.
"""

import json
import os
import random
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from corpus import Array, mismatch, read_npy

CASES = Path(__file__).resolve().parents[2] / "cases/espresso"


class Espresso(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def copy(self, case):
        folder = self.scratch / "m.mlmodelc"
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(CASES / case / "model.mlmodelc", folder)

    def edited(self, case, kind, **keys):
        """A copy in which the first layer of that type has these attributes."""
        folder = self.copy(case)
        net = json.loads((folder / "model.espresso.net").read_text())
        next(layer for layer in net["layers"] if layer["type"] == kind).update(keys)
        (folder / "model.espresso.net").write_text(json.dumps(net))
        return folder

    def call(self, *words):
        return subprocess.run([os.environ["INGOT"], *map(str, words)], capture_output=True,
                              text=True, errors="replace", timeout=60)

    def said(self, *words):
        done = self.call(*words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout + done.stderr

    def figures(self, *words):
        done = self.call("analyze", *words, "--json")
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def assert_refused(self, words, *parts):
        done = self.call(*words)
        self.assertEqual(done.returncode, 1, done.stdout + done.stderr)
        for part in parts:
            self.assertIn(part, done.stderr)

    def results(self, model, inputs, *flags):
        words = [word for path in inputs for word in ("-i", path)]
        self.said("run", model, *words, "-o", self.scratch / "out", *flags)
        return read_npy(self.scratch / "out/output_0.npy")

    def assert_gives_the_answer(self, case, model, *flags):
        got = self.results(model, sorted((CASES / case).glob("input_*.npy")), *flags)
        self.assertIsNone(mismatch(got, read_npy(CASES / case / "output_0.npy"), 1e-5))

    def test_the_net_file_serves_as_the_path_under_any_name(self):
        folder = self.copy("classifier")
        self.assert_gives_the_answer("classifier", folder / "model.espresso.net")
        self.assert_gives_the_answer("classifier", f"{folder}/")
        renamed = (folder / "model.espresso.net").rename(folder / "download (1).txt")
        self.assert_gives_the_answer("classifier", renamed)

    def test_loose_files_with_another_stem(self):
        folder = self.copy("temporal")
        text = (folder / "model.espresso.net").read_text().replace("model.espresso", "a.espresso")
        (self.scratch / "a.espresso.net").write_bytes(
            b"\xef\xbb\xbf" + text.replace("/", "\\/").replace("\n", "\r\n").encode())
        for part in ("shape", "weights"):
            shutil.copy(folder / f"model.espresso.{part}", self.scratch / f"a.espresso.{part}")
        self.assert_gives_the_answer("temporal", self.scratch / "a.espresso.net")

    def test_labels_are_printed(self):
        case = CASES / "classifier"
        self.assertIn("wasp", self.said("run", case / "model.mlmodelc", "-i", case / "input_0.npy"))

    def test_a_net_without_weights_is_analysed_but_not_run(self):
        for case in ("temporal", "masked-fill", "classifier"):
            folder = self.copy(case)
            whole = self.figures(folder)
            (folder / "model.espresso.weights").unlink()
            for key in ("params", "macc"):
                self.assertEqual(self.figures(folder)[key], whole[key])
        self.assertIn("weights", self.said("analyze", folder))
        self.assert_refused(["run", folder, "-i", CASES / "classifier/input_0.npy"],
                            "model.espresso.weights", "missing")

    def test_a_net_without_shapes_asks_for_them(self):
        net = shutil.copy(self.copy("temporal") / "model.espresso.net", self.scratch / "net.json")
        self.assert_refused(["analyze", net], "frames", "--input-shape")
        self.assertEqual(self.figures(net, "--input-shape", "1x4x27")["outputs"][0]["shape"],
                         [1, 2, 1, 1])

    def test_a_lone_shape_table(self):
        table = shutil.copy(self.copy("masked-fill") / "model.espresso.shape", self.scratch / "x")
        text = self.said("analyze", table)
        for part in ("scores", "count", "2 blobs, 28 bytes", "cannot tell"):
            self.assertIn(part, text)
        self.assert_refused(["generate", table, "-o", self.scratch], "only the table")

    def test_what_is_unknown_is_refused_by_name(self):
        for case, kind, keys, part in [
            ("temporal", "activation", {"type": "warp"}, "(warp)"),
            ("temporal", "activation", {"mode": 77}, "mode = 77"),
            ("temporal", "activation", {"weights": {"slopes": 1}}, "weights.slopes"),
            ("temporal", "convolution", {"shuffle": 0}, "'shuffle'"),
            ("temporal", "convolution", {"n_parallel": 2}, "n_parallel = 2"),
            ("temporal", "convolution", {"pad_mode": 3}, "pad_mode = 3"),
            ("temporal", "convolution", {"blob_weights": 999}, "blob 999"),
            ("temporal", "convolution", {"C": 800}, "needs 38400 bytes"),
            ("temporal", "convolution", {"Nx": "3"}, "not a number"),
            ("temporal", "elementwise", {"operation": 5}, "operation = 5"),
            ("temporal", "elementwise", {"alpha": 2}, "alpha = 2"),
            ("temporal", "slice", {"bottom": "nowhere"}, "'nowhere'"),
            ("layout", "tensor_zero_pad", {"pads_6": 1}, "pads_6 = 1"),
            ("recurrent", "rnn_arch", {"arch": 2}, "arch = 2"),
            ("masked-fill", "tile", {"type": "elementwise", "operation": 0}, "depends on run-time"),
        ]:
            with self.subTest(part):
                self.assert_refused(["analyze", self.edited(case, kind, **keys)], kind, part)

    def test_what_is_only_reported_is_named(self):
        self.assertNotIn("activation with", self.said("analyze", self.copy("temporal")))
        self.assertIn("unconfirmed: activation with mode 19",
                      self.said("analyze", self.edited("temporal", "activation", mode=19)))

    def test_what_is_no_whole_model_is_told_apart(self):
        for name, content, part in [
            ("a.mlmodelc/model.mil", b"program(1.0)", "model.mil: it is cut short"),
            ("d.espresso.net", b"bvx2\x00\x01", "LZFSE"),
            ("e.mlmodelc/coremldata.bin", struct.pack("<I", 300), "type 300"),
            ("f.espresso.weights", bytes(8), "only a part"),
        ]:
            (self.scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (self.scratch / name).write_bytes(content)
            self.assert_refused(["analyze", self.scratch / name.split("/")[0]], part)

    def test_a_pipeline_runs_up_to_a_stage_that_is_no_network(self):
        folder = self.copy("pipeline")
        (folder / "model2").mkdir()
        (folder / "model2/coremldata.bin").write_bytes(struct.pack("<I", 610))
        self.assert_refused(["analyze", folder], "model2", "non-maximum suppression",
                            "--cut-output-tensors softmax_1/0")
        self.assert_gives_the_answer("pipeline", folder, "--cut-output-tensors", "softmax_1/0")

    def test_stages_still_agree_when_the_user_gives_a_shape(self):
        self.assert_gives_the_answer("pipeline", self.copy("pipeline"),
                                     "--input-shape", "image=1x1x3x4")

    def test_a_cut_leaves_out_later_layers(self):
        folder = self.edited("temporal", "activation", type="warp")
        self.assertEqual(self.figures(folder, "--cut-output-tensors", "convolution_1/0")["macc"],
                         25 * 8 * (12 + 1) + 8)
        self.assert_refused(["analyze", folder, "--cut-output-tensors", "nothing"], "'nothing'")

    def test_weights_outside_the_folder_are_not_read(self):
        weights = self.copy("temporal") / "model.espresso.weights"
        weights.symlink_to(weights.rename(self.scratch / "elsewhere"))
        self.assert_refused(["analyze", weights.parent], "model.espresso.weights")

    def test_each_file_cut_short_is_named(self):
        for name in ("model.espresso.net", "model.espresso.shape", "model.espresso.weights",
                     "coremldata.bin", "model/coremldata.bin"):
            for kept in (0, 0.5, 0.98):
                path = self.copy("classifier") / name
                path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
                self.assert_refused(["analyze", self.scratch / "m.mlmodelc"], name)

    def test_damage_never_crashes(self):
        rng = random.Random(1)
        odd = [0, -1, 1, 2, 3, 5, -7, 2**20, 2**31 - 1, -2**31, 2**62, 0.5, 1e300, "", None, [], {}]
        cases = sorted(path.parent.name for path in CASES.glob("*/case.json"))
        for trial in range(int(os.environ.get("INGOT_TRIALS", 96))):
            folder = self.copy(cases[trial % len(cases)])
            path = rng.choice(sorted(p for p in folder.rglob("*") if p.is_file()))
            if trial % 3:
                path = rng.choice(sorted(folder.rglob("*.net")))
                net = json.loads(path.read_text())
                for layer in rng.choices(net["layers"], k=2):
                    key = rng.choice(sorted(layer))
                    layer[key] = rng.choice([other[key] for other in net["layers"] if key in other]
                                            if isinstance(layer[key], str) else odd)
                path.write_text(json.dumps(net))
            else:
                data = bytearray(path.read_bytes())
                data[rng.randrange(min(len(data), 300))] = rng.randrange(256)
                path.write_bytes(data)
            done = self.call("analyze", folder)
            self.assertIn(done.returncode, (0, 1), f"trial {trial}: {done.stderr}")
            self.assertNotRegex(done.stderr, "Sanitizer|runtime error", f"trial {trial}")

    def test_split_taps_are_merged_trimmed_and_streamed(self):
        case = CASES / "temporal"
        model, rows = case / "model.mlmodelc", (3 * 4 * 8, 3 * 8 * 8, 3 * 8 * 8, 8 * 2)
        self.assertLessEqual(self.figures(model)["executed_macs"],
                             sum(row * count for row, count in zip(rows, (9, 3, 1, 1))))
        self.assertLessEqual(self.figures(model, "--stream", 2)["executed_macs"], sum(rows))
        got = self.results(model, [case / "input_0.npy"], "--stream", 2)
        windows = Array("f4", (), got.sample(26) + got.sample(53))
        self.assertIsNone(mismatch(windows, read_npy(case / "output_0.npy"), 1e-5))

    def test_an_lstm_is_refused_as_a_stream_and_keeps_its_state_instead(self):
        case = CASES / "recurrent"
        model, length = case / "model.mlmodelc", ["--input-shape", "words=5x1x1x1x1"]
        self.assert_refused(["analyze", model, *length, "--stream", 0], "rnn_arch_1", "--state")
        words, zeros = self.scratch / "words.raw", self.scratch / "zeros.raw"
        words.write_bytes(struct.pack("<2f", 3, 5))
        zeros.write_bytes(bytes(24))
        fresh = self.results(model, [words, zeros, zeros])
        for k in (1, 2):
            first = read_npy(self.scratch / f"out/output_{k}.npy").sample(0)
            (self.scratch / f"{k}.raw").write_bytes(bytes(12) + first)
        by_hand = self.results(model, [words, self.scratch / "1.raw", self.scratch / "2.raw"])
        tied = self.results(model, [words], "--state", "rnn_arch_2/1=h_in",
                            "--state", "rnn_arch_2/2=c_in")
        self.assertIsNone(mismatch(tied, by_hand, 1e-6))
        self.assertIsNotNone(mismatch(tied, fresh, 1e-3))


if __name__ == "__main__":
    unittest.main()

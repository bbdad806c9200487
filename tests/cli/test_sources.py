"""No command replaces a file that it reads, by whatever name the file is reached."""

import os
import shutil
import unittest

from program import MODEL, ProgramTest
from tiny_models import dense_case

DATA = ["-i", "m/input_0.npy", "--targets", "m/output_0.npy", "--loss", "mse"]


class Sources(ProgramTest):
    def setUp(self):
        super().setUp()
        dense_case(self.folder / "m")

    def spared(self, *words):
        def contents():
            return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

        before = contents()
        self.refused(1, "which this command reads", *words)
        self.assertEqual(contents(), before)

    def test_a_page_over_the_model(self):
        shutil.copy(MODEL, self.folder / "m.tflite")
        os.link(self.folder / "m.tflite", self.folder / "hard")
        (self.folder / "soft").symlink_to("m.tflite")
        for page in ("m.tflite", "./m/../m.tflite", "new/../m.tflite", "hard", "soft"):
            self.spared("analyze", "m.tflite", "--html", page)
        self.spared("analyze", "soft", "--html", "m.tflite")
        self.spared("analyze", "m", "--html", "m/weights.bin")

    def test_training_is_refused_before_it_starts(self):
        (self.folder / "link").symlink_to("m")
        for folder in ("m", "link"):
            self.spared("train", "m", *DATA, "--epochs", "10000000", "-o", folder)

    def test_a_mean_over_a_participant_or_the_base(self):
        dense_case(self.folder / "other")
        self.spared("average", "m", "other", "-o", "other")
        self.spared("average", "m", "m", "--base", "other", "-o", "other")

    def test_results_over_the_samples(self):
        shutil.copy(self.folder / "m/input_0.npy", self.folder / "output_0.npy")
        self.spared("run", "m", "-i", "output_0.npy", "-o", ".")
        self.ingot("validate", "m", "--workspace", "w")
        self.spared("validate", "m", "-vi", "w/network_val_io.npz", "--workspace", "w")

    def test_code_over_the_model(self):
        shutil.copy(MODEL, self.folder / "network.weights")
        self.spared("generate", "network.weights", "--weights-file")

    def test_an_earlier_result_is_replaced(self):
        for _ in range(2):
            self.ingot("run", "m", "-i", "m/input_0.npy", "-o", "m")


if __name__ == "__main__":
    unittest.main()

"""--input-mean and --input-std, on a model whose outputs are the channels of one pixel."""

import unittest

from program import ROOT, ProgramTest, png

PIXEL = ROOT / "tests/formats/tflite/models/labelled.tflite"


class Normalisation(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("a.png", png(1, (255, 51, 0)))

    def assert_becomes(self, expected, *flags):
        values = self.report("run", PIXEL, "-i", "a.png", *flags)["outputs"][0]["values"][0]
        self.assertEqual([round(value, 4) for value in values], expected)

    def test_fractions_are_of_pixels_up_to_one(self):
        self.assert_becomes([2, -1, -6], "--input-mean", ".5,.4,.6", "--input-std", ".25,.2,.1")
        self.assert_becomes([1, -0.6, -1], "--input-mean", "0.5", "--input-std", "0.5")

    def test_larger_numbers_are_of_pixels_up_to_255(self):
        self.assert_becomes([1, -0.6, -1], "--input-mean", "127.5", "--input-std", "127.5")
        self.assert_becomes([155, -59, -120], "--input-mean", "100,110,120")
        self.assert_becomes([1, 0.2, 0], "--input-std", "255")

    def test_a_range_comes_first(self):
        self.assert_becomes([-0.5, -1.3, -1.5], "--input-range", "-1,1", "--input-mean", "2",
                            "--input-std", "2")  # fmt: skip

    def test_the_header_has_them(self):
        self.ingot("generate", PIXEL, "--input-mean", "8,16,32", "--input-std", "4")
        header = (self.folder / "network.h").read_text()
        self.assertRegex(header, r"PIXEL_OFFSET \{-2\.0*f, -4\.0*f, -8\.0*f\}")

    def test_what_is_unclear_is_refused(self):
        run = ["run", PIXEL, "-i", "a.png"]
        self.refused(1, "add --input-range", *run, "--input-mean", "0", "--input-std", "1")
        self.refused(1, "add --input-range", *run, "--input-mean", "127", "--input-std", "0.008")
        self.refused(2, "--input-std 0: expected a number", *run, "--input-std", "0")
        self.refused(2, "one for each of 3 or 4", *run, "--input-mean", "1,2")
        self.refused(1, "3 numbers", *run, "--input-mean", "2,2,2", "--input-std", "2,2,2,2")
        self.refused(1, "has 3 channels", *run, "--input-mean", "2,3,4,5")


if __name__ == "__main__":
    unittest.main()

""".mlmodel and .mlpackage as users meet them: packed, partial, damaged, and with flags.

The models are copies of tests/cases/coreml/, whose results tests/cases/test_cases.py checks, and
small networks that are written here.
"""

import os
import random
import re
import shutil
import struct
import unittest
import zipfile

from corpus import mismatch, read_npy
from program import CASES, INGOT, ProgramTest, npy

SOURCES = CASES / "coreml"
INSIDE = "Data/com.apple.CoreML"


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *values):
    """Once for each value. A float is a float32."""
    def encoded(value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, float):
            return varint(number << 3 | 5) + struct.pack("<f", value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(data)) + data
    return b"".join(map(encoded, values))


def layer(kind, inputs, outputs, parameters=b""):
    blobs = field(2, *inputs.split()) + field(3, *outputs.split())
    return field(1, blobs + field(kind, parameters))


def weights(number, *values):
    return field(number, field(1, *map(float, values)))


def model(kind, body, shape=(1,)):
    """From x to y."""
    features = [field(1, name) + field(3, field(5, field(1, *shape))) for name in "xy"]
    interface = field(1, features[0]) + field(10, features[1])
    return field(1, 4) + field(2, interface) + field(kind, body)


def network(shape, *layers, ranked=True):
    return model(500, b"".join(layers) + field(5, int(ranked)), shape)


def constant(name, value):
    return layer(1070, "", name, field(1, 1) + weights(2, value))


class Sources(ProgramTest):
    def copy(self, case):
        source = next((SOURCES / case).glob("model.*"))
        copy = self.folder / f"{case}{source.suffix}"
        shutil.rmtree(copy, ignore_errors=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, copy)
        return copy

    def zipped(self, *paths, under=""):
        with zipfile.ZipFile(self.folder / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("__MACOSX/._model.mlmodel", b"\0\5\26\7")
            for path in paths:
                for member in [path, *path.rglob("*")]:
                    archive.write(member, under + str(member.relative_to(path.parent)))
        return self.folder / "download.zip"

    def assert_gives_the_answer(self, case, path):
        self.call(INGOT, "run", path, "-i", case / "input_0.npy", "-o", "out")
        got = read_npy(self.folder / "out/output_0.npy")
        self.assertIsNone(mismatch(got, read_npy(case / "output_0.npy"), 1e-4))

    def results(self, content, values, *flags):
        data = self.write("x.npy", npy("f4", [len(values)], values))
        self.call(INGOT, "run", self.write("m", content), "-i", data, "-o", "out", *flags)
        return read_npy(self.folder / "out/output_0.npy").values()

    def test_every_way_to_name_a_package(self):
        package = self.copy("pipeline")
        for path in (f"{package}/", package / "Manifest.json", package / INSIDE / "model.mlmodel",
                     self.zipped(package, under="models/")):
            self.assert_gives_the_answer(SOURCES / "pipeline", path)

    def test_the_other_forms_zipped(self):
        case = SOURCES / "keras-cnn-nn"
        self.assert_gives_the_answer(case, self.zipped(case / "model.mlmodel"))
        case = CASES / "espresso/classifier"
        self.assert_gives_the_answer(case, self.zipped(case / "model.mlmodelc"))
        self.refused(1, "several models", "analyze",
                     self.zipped(self.copy("pipeline"), self.copy("state")))

    def test_the_manifest_says_where_the_model_is(self):
        package = self.copy("pipeline")
        (package / INSIDE).rename(package / "Data/other")
        manifest = package / "Manifest.json"
        self.refused(1, "model.mlmodel is missing", "analyze", package)
        manifest.write_text(manifest.read_text().replace("com.apple.CoreML/", "other/"))
        self.assert_gives_the_answer(SOURCES / "pipeline", package)
        manifest.write_text(manifest.read_text().replace("other/", "../../"))
        self.refused(1, "outside the model's folder", "analyze", package)

    def test_without_weights_it_is_analysed_but_not_run(self):
        for case in ("classifier", "palette-ios18", "sparse-int8-ios18"):
            package = self.copy(case)
            whole, path = self.report("analyze", package), package / INSIDE / "weights/weight.bin"
            run = ["run", package, "-i", SOURCES / case / "input_0.npy"]
            path.write_bytes(path.read_bytes()[:200])
            self.refused(1, "weight.bin is cut short", *run)
            path.write_text("version https://git-lfs.github.com/spec/v1\n")
            self.refused(1, "git lfs pull", *run)
            path.unlink()
            self.refused(1, "'weights/weight.bin' is missing", *run)
            self.assertEqual(self.report("analyze", package)["macc"], whole["macc"])

    def test_labels(self):
        for case in ("classifier", "classifier-nn"):
            said = self.ingot("run", self.copy(case), "-i", SOURCES / case / "input_0.npy")
            self.assertRegex(said, "cat|dog|hen|fox|none")

    def test_hard_swish_is_one_operator(self):
        for case in ("classifier", "classifier-nn"):
            dump = self.ingot("analyze", self.copy(case), "--dump")
            self.assertIn("hard_swish", dump)
            self.assertNotIn("select", dump)

    def test_quantised_layers_run_in_int8(self):
        dump = self.ingot("analyze", self.copy("int8-activations"), "--dump")
        self.assertEqual(len(re.findall(r"= conv .*-> int8", dump)), 3)

    def test_functions(self):
        package = self.copy("two-functions")
        outputs = [self.report("analyze", package, *flags)["outputs"]
                   for flags in ([], ["--function", "score"], ["--function", "embed"])]
        self.assertEqual(outputs[0], outputs[1])
        self.assertNotEqual(outputs[0], outputs[2])
        self.refused(1, "'embed'", "analyze", package, "--function", "rank")
        self.refused(1, "--function", "analyze", self.copy("bilstm-nn"), "--function", "main")

    def test_sizes_are_those_that_the_model_allows(self):
        package = self.copy("unet-flexible")
        self.assertEqual(self.report("analyze", package)["inputs"][0]["shape"], [1, 2, 16, 16])
        self.refused(1, "it takes [1, 2, 16, 16], [1, 2, ", "analyze", package,
                     "--input-shape", "1x2x16x99999")
        self.refused(1, "not converted for", "analyze", self.copy("legacy-rnn"),
                     "--input-shape", "7x1x2x1x1")

    def test_compressed_weights_stay_small(self):
        for case, most in [("palette-ios18", 0.6), ("blockwise-ios18", 0.5), ("quantized-nn", 0.5),
                           ("compressed-ios16", 0.5)]:
            sizes = [self.report("analyze", self.copy(case), "--target", "cortex-m4", *flags)
                     ["weights_bytes"] for flags in ([], ["-c", "none"])]
            self.assertLess(sizes[0], most * sizes[1], case)

    def test_a_loop_of_a_network(self):
        """y = x, and then y = 2 y + 1 while i < 3, where the 1 is added only if i is not 0."""
        test = layer(825, "i", "more", field(2, 3.0))
        body = (layer(231, "y", "y", field(1, 2.0))
                + layer(605, "i", "", field(1, layer(230, "y", "y", field(1, 1.0))))
                + layer(230, "i", "i", field(1, 1.0)))
        content = network([2], constant("i", 0), layer(600, "x", "y"),
                          layer(615, "", "", field(2, "more") + field(3, test) + field(4, body)))
        self.assertEqual(self.results(content, [1, 2]), [11, 19])

    def test_uneven_pieces_and_ranks(self):
        content = network([5], layer(975, "x", "a b", field(2, 2)),
                          layer(1125, "b", "c", field(1, 0)), layer(980, "c a", "y", field(1, -1)))
        self.assertEqual(self.results(content, [1, 2, 3, 4, 5]), [4, 5, 1, 2, 3])

    def test_layers_on_five_axes(self):
        for kind, parameters, wanted in [
            (301, field(1, 1), [1, 3, 2, 4]),
            (310, field(1, 0, 3, 2, 1), [1, 3, 2, 4]),
            (300, field(1, 1, 2, 2) + field(2, 1), [1, 3, 2, 4]),
            (280, field(1, 7) + field(3, 2), [3, 4]),
            (350, field(1, -1) + field(2, 2) + field(4, 2), [2, 4]),
            (220, field(1, 7) + field(2, 2.5), [2.5, 2.5, 3, 4]),
            (250, field(1, 2) + weights(2, 10, 20), [11, 12, 23, 24]),
            (340, field(1, 2), [1, 2, 3, 4] * 2),
        ]:
            with self.subTest(kind):
                content = network([2, 1, 2], layer(kind, "x", "y", parameters), ranked=False)
                self.assertEqual(self.results(content, [1, 2, 3, 4]), wanted)

    def test_what_cannot_run_is_named(self):
        relu = network([1], layer(130, "x", "y", field(10, b"")))
        for content, cause in [
            (network([1], layer(500, "x", "y", field(10, "Swish"))), "the class 'Swish'"),
            (network([1], layer(1190, "x", "y")), "(randomUniformLike)"),
            (network([1], layer(1999, "x", "y")), "(type 1999)"),
            (network([1], layer(660, "x", "y", field(9, 1))), "field numbered 9"),
            (network([1], layer(660, "x x", "y")), "cannot have 2 inputs"),
            (network([2], layer(140, "x", "y", field(1, 2) + field(2, 1) + weights(20, 1))),
             "4 bytes of data"),
            (model(200, field(1, field(1, model(2002, b""), model(400, b"")))),
             "part of Apple's operating system"),
            (model(202, field(1, relu, model(610, b""))), "--cut-output-tensors y"),
            (relu[:-3], "the Core ML file is damaged or cut short"),
        ]:
            with self.subTest(cause):
                self.refused(1, cause, "analyze", self.write("m", content))
        self.assertEqual(self.results(model(202, field(1, relu, model(610, b""))), [-1, 2],
                                      "--cut-output-tensors", "y"), [0, 2])

    def test_deep_nesting_is_refused(self):
        pipeline, branches = network([1], layer(600, "x", "y")), b""
        for _ in range(40):
            pipeline = model(202, field(1, pipeline))
            branches = layer(605, "x", "", field(1, branches))
        self.refused(1, "nested too deeply", "analyze", self.write("m", pipeline))
        self.refused(1, "nest deeper", "analyze", self.write("m", network([1], branches)))

    def test_damage_never_crashes(self):
        rng = random.Random(1)
        cases = sorted(path.parent.name for path in SOURCES.glob("*/case.json"))
        for trial in range(int(os.environ.get("INGOT_TRIALS", 160))):
            copy = self.copy(cases[trial % len(cases)])
            path = copy / INSIDE / "model.mlmodel" if copy.is_dir() else copy
            if copy.is_dir() and trial % 7 == 0:
                path = rng.choice(sorted(p for p in copy.rglob("*") if p.is_file()))
            data = bytearray(path.read_bytes())
            small = [k for k in range(1, len(data)) if data[k] < 9 and data[k - 1] < 32]
            at = rng.choice(small) if small and trial % 3 else rng.randrange(len(data))
            data[at] = rng.choice([0, 1, 2, 3, 5, 127, rng.randrange(256)])
            path.write_bytes(data)
            self.survives("analyze", copy)


if __name__ == "__main__":
    unittest.main()

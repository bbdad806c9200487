"""`train`, `average` and `generate --train`, as users run them."""

import json
import math
import random
import signal
import statistics
import struct
import subprocess
import time
import unittest
import zipfile

from corpus import mismatch, read_npy
from program import INGOT, MODEL, ROOT, WARNINGS, ProgramTest, compiles_c, npy, png
from training import RUNS, layer, read_weights, unpack_run, write_model


class Training(ProgramTest):
    def perceptron(self, name="net", before=(), shape=(3,), fill=None, **head):
        """3 inputs, 4 hidden units and 2 classes."""
        numbers = random.Random(1)
        shapes = {"a/kernel": [3, 4], "a/bias": [4], "b/kernel": [4, 2], "b/bias": [2]}
        weights = {
            key: (
                s,
                [numbers.uniform(-1, 1) if fill is None else fill for _ in range(math.prod(s))],
            )
            for key, s in shapes.items()
        }
        layers = [
            layer("InputLayer", "x", batch_input_shape=[None, *shape]),
            *before,
            layer("Dense", "a", units=4, activation="tanh"),
            layer("Dropout", "drop", rate=0.2),
            layer("Dense", "b", **{"units": 2, "activation": "softmax", **head}),
        ]
        return write_model(self.folder / name, layers, weights)

    def points(self, count=20):
        numbers = random.Random(2)
        rows = [[numbers.uniform(-1, 1) for _ in range(3)] for _ in range(count)]
        self.write("x.npy", npy("f4", [count, 3], sum(rows, [])))
        self.write("y.npy", npy("i4", [count], [int(row[0] > 0) for row in rows]))
        return ["-i", "x.npy", "--targets", "y.npy", "--batch-size", 6]

    def contents(self, folder):
        return {path.name: path.read_bytes() for path in (self.folder / folder).iterdir()}

    def assert_close(self, got, wanted, tolerance):
        self.assertEqual(len(got), len(wanted))
        for a, b in zip(got, wanted):
            self.assertLessEqual(abs(a - b), tolerance * max(abs(b), 1e-3), (got, wanted))


class LikeKeras(Training):
    def test_losses_and_saved_models_match_fit(self):
        for name in sorted(path.stem for path in RUNS.iterdir()):
            with self.subTest(name):
                folder = self.folder / name
                words, run = unpack_run(name, folder)
                out = folder / "out"
                report = self.report("train", *words, "--epochs", 3, "--no-shuffle", "-o", out)
                self.assertEqual(len(report["losses"]), 9)
                self.assert_close([e["loss"] for e in report["epochs"]], run["losses"], 1e-4)
                for saved in out / "model.json", out / words[0].name:
                    self.ingot("run", saved, "-i", *sorted(folder.glob("x?.npy")), "-o", folder)
                    got, wanted = read_npy(folder / "output_0.npy"), read_npy(folder / "after.npy")
                    self.assertIsNone(mismatch(got, wanted, 1e-4))

    def test_a_version_1_checkpoint_goes_on_to_the_same_model(self):
        """The file is from this run, stopped after its first epoch."""
        words, run = unpack_run("batch-statistics-keras2", self.folder)
        (self.folder / "out").mkdir()
        self.write("out/checkpoint.ingot", (RUNS.parent / "version-1.checkpoint").read_bytes())
        flags = ["--epochs", 3, "--no-shuffle", "-o", "out", "--resume"]
        report = self.report("train", *words, *flags)
        self.assert_close([e["loss"] for e in report["epochs"]], run["losses"][1:], 1e-4)
        self.ingot("run", "out/model.json", "-i", *sorted(self.folder.glob("x?.npy")), "-o", ".")
        got, wanted = (read_npy(self.folder / name) for name in ("output_0.npy", "after.npy"))
        self.assertIsNone(mismatch(got, wanted, 1e-4))

    def test_threads_change_nothing(self):
        words, _ = unpack_run("batch-statistics-keras2", self.folder)
        losses = [self.report("train", *words, "--threads", n)["losses"] for n in (1, 3)]
        self.assert_close(*losses, 1e-6)


class Loop(Training):
    def test_resuming_gives_the_unbroken_result(self):
        words = [self.perceptron(), *self.points(), "--decay-rate", 0.5, "--decay-steps", 3]
        whole = self.report("train", *words, "--epochs", 3, "-o", "whole")
        first = self.report("train", *words, "--steps", 5, "-o", "parts")
        rest = self.report("train", *words, "--epochs", 3, "-o", "parts", "--resume")
        self.assertEqual(first["losses"] + rest["losses"], whole["losses"])
        self.assertEqual(self.contents("parts"), self.contents("whole"))

    def test_a_kill_leaves_a_checkpoint_to_resume_from(self):
        words = ["train", self.perceptron(), *self.points(), "-o", "out"]
        command = [INGOT, *words, "--epochs", 100000, "--checkpoint-seconds", 0]
        checkpoint = self.folder / "out/checkpoint.ingot"
        with subprocess.Popen([str(word) for word in command], cwd=self.folder) as process:
            while not checkpoint.exists() and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(signal.SIGKILL)
        data = checkpoint.read_bytes()
        step = struct.unpack_from("<i", data, 16 + struct.unpack_from("<I", data, 12)[0])[0]
        resumed = self.report(*words, "--steps", step + 2, "--resume")
        self.assertEqual(resumed["losses"], self.report(*words, "--steps", step + 2)["losses"][-2:])

    def test_checkpoints_that_do_not_fit_are_refused(self):
        words = ["train", self.perceptron(), *self.points(), "-o", "out"]
        self.refused(1, "checkpoint.ingot", *words, "--resume")
        self.ingot(*words)
        self.refused(1, "seed 42, and this run has 7", *words, "--resume", "--seed", 7)
        self.refused(1, "made with model", *words, "--resume", "--train-last", 1)
        self.refused(1, "already at step 4", *words, "--resume", "--steps", 2)
        data = (self.folder / "out/checkpoint.ingot").read_bytes()
        for cause, bad in (
            ("damaged", data[:-9] + b"?" + data[-8:]),
            ("damaged", data[:40]),
            ("its version is 2", data[:8] + b"\2" + data[9:]),
            ("not a checkpoint", b""),
        ):
            self.write("out/checkpoint.ingot", bad)
            self.refused(1, cause, *words, "--resume")

    def test_a_loss_that_is_not_finite_overwrites_nothing(self):
        words = ["train", self.perceptron(activation="linear"), *self.points(), "--loss", "mse"]
        self.ingot(*words, "-o", "out")
        before = self.contents("out")
        wild = ["--optimizer", "sgd", "--learning-rate", 1e12, "--epochs", 5]
        self.refused(1, "not finite at step", *words, *wild, "-o", "out")
        self.assertEqual(self.contents("out"), before)

    def test_a_new_run_keeps_an_earlier_checkpoint(self):
        words = ["train", self.perceptron(), *self.points(), "-o", "out"]
        made = []
        for flags in [3], [2, "--checkpoint-seconds", 0], [1]:
            self.ingot(*words, "--epochs", *flags)
            made.append(self.contents("out")["checkpoint.ingot"])
        self.ingot(*words, "--epochs", 2, "--resume")
        kept = [data for name, data in sorted(self.contents("out").items()) if "point-" in name]
        self.assertEqual(kept, made[:2])

    def test_an_unwritable_folder_is_found_before_training(self):
        words = ["train", self.perceptron(activation="linear"), *self.points(), "--loss", "mse"]
        diverging = ["--optimizer", "sgd", "--learning-rate", 1e12, "--epochs", 5]
        self.refused(1, "x.npy/out: cannot write", *words, *diverging, "-o", "x.npy/out")
        for name in "weights.bin", "checkpoint.ingot":
            (self.folder / name / name).mkdir(parents=True)
            self.refused(1, f"{name}: cannot write", *words, *diverging, "-o", name)

    def test_the_seed_decides_order_and_dropout(self):
        words = ["train", self.perceptron(), *self.points()]
        for flags in ["--no-shuffle"], ["--dropout", 0]:
            runs = [self.report(*words, *flags, "--seed", seed)["losses"] for seed in (1, 1, 2)]
            self.assertEqual(runs[0], runs[1])
            self.assertNotEqual(runs[0], runs[2])

    def test_held_out_samples_are_scored_by_the_saved_model(self):
        words = [self.perceptron(), *self.points(), "--validation-split", 0.25, "-o", "out"]
        report = self.report("train", *words)
        self.ingot("run", "out", "-i", "x.npy", "-o", ".")
        scores = read_npy(self.folder / "output_0.npy").values()
        labels = read_npy(self.folder / "y.npy").values()
        right = [scores[2 * i + labels[i]] for i in range(15, 20)]
        epoch = report["epochs"][0]
        self.assertEqual((report["samples"], len(report["losses"])), (15, 3))
        self.assertAlmostEqual(epoch["validation_loss"], -sum(map(math.log, right)) / 5, 5)
        self.assertAlmostEqual(epoch["validation_accuracy"], sum(p > 0.5 for p in right) / 5, 5)

    def test_frozen_layers_stay_as_they_are(self):
        net = self.perceptron()
        report = self.report("train", net, *self.points(), "--train-last", 1, "-o", "out")
        before, after = read_weights(net), read_weights(self.folder / "out")
        self.assertEqual(report["trained_values"], 10)
        self.assertEqual([k for k in before if before[k] != after[k]], ["b/kernel", "b/bias"])

    def test_refusals(self):
        net, data = self.perceptron(), self.points()
        self.refused(1, "format 'tflite' cannot be trained", "train", MODEL, *data)
        self.refused(1, "but 2 layers have weights", "train", net, *data, "--train-last", 3)
        self.refused(1, "give -i and --targets", "train", net, "-i", "x.npy")
        self.refused(
            1, "choose with --loss", "train", self.perceptron("raw", activation="linear"), *data
        )
        noisy = self.perceptron("noisy", [layer("GaussianNoise", "noise", stddev=0.1)])
        self.refused(1, "'noise' (GaussianNoise)", "train", noisy, *data)
        self.assertEqual(len(self.report("train", noisy, *data, "--inexact")["left_out"]), 1)
        self.write("y.npy", npy("i4", [20], [0] * 19 + [2]))
        self.refused(1, "sample 19 has the class 2", "train", net, *data)
        self.write("y.npy", npy("i4", [18], [0] * 18))
        self.refused(1, "does not hold targets for 20 samples", "train", net, *data)
        (net / "shard.bin").unlink()
        self.refused(1, "'shard.bin'", "train", net, *data)


class Data(Training):
    def test_folders_of_images_name_a_new_head(self):
        net = self.perceptron(before=[layer("GlobalAveragePooling2D", "pool")], shape=(4, 4, 3))
        colours = {"red": (250, 0, 0), "green": (0, 250, 0), "blue": (0, 0, 250)}
        for name, colour in colours.items():
            (self.folder / "photos" / name).mkdir(parents=True)
            for size in 3, 5, 8, 9:
                self.write(f"photos/{name}/{size}.png", png(size, colour))
        words = ["train", net, "--data", "photos/", "--input-range", "0,1", "-o", "out"]
        self.refused(1, "give --classes 3", *words)
        flags = ["--classes", 3, "--epochs", 40, "--learning-rate", 0.1, "--validation-split", 0.2]
        self.assertEqual(self.report(*words, *flags)["epochs"][-1]["validation_accuracy"], 1)
        text = self.ingot("run", "out", "-i", "photos/green/3.png", "--input-range", "0,1")
        self.assertLess(text.index("green"), min(text.index("red"), text.index("blue")))
        text = self.ingot("validate", "out", "-vi", "photos", "--input-range", "0,1")
        self.assertIn("12 of 12 right", text)
        self.write("photos/stray.png", png(2, (0, 0, 0)))
        self.refused(1, "stray.png: lies in no class's folder", *words, "--classes", 3)

    def test_a_table_gives_the_same_however_it_is_saved(self):
        rows = [("0.5", "no", "1", "-1"), ("-0.25", "yes", "2", "0.5"), ("1.5", "yes", "0", "0")]
        plain = "p,kind,q,r\n" + "".join(",".join(row) + "\n" for row in rows)
        european = "\ufeff" + plain.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
        indexed = "".join(f"{i - 1 if i else ''},{s}\n" for i, s in enumerate(plain.splitlines()))
        numbered = plain.replace("no", "0").replace("yes", "1").split("\n", 1)[1]
        self.write("x.npy", npy("f4", [3, 3], [float(v) for r in rows for v in (r[0], *r[2:])]))
        self.write("y.npy", npy("f4", [3, 2], [1, 0, 0, 1, 0, 1]))
        words = ["train", self.perceptron(), "--epochs", 2]
        wanted = self.report(*words, "-i", "x.npy", "--targets", "y.npy")["losses"]
        for text, column in (plain, "kind"), (european, "kind"), (indexed, "kind"), (numbered, 2):
            table = ["--data", self.write("t.csv", text), "--label-column", column]
            self.assertEqual(self.report(*words, *table)["losses"], wanted, text)
        self.refused(1, "no column 'sort'", *words, "--data", "t.csv", "--label-column", "sort")
        self.refused(1, "--label-column", *words, "--data", "t.csv")
        self.write("t.csv", plain.replace("no", ""))
        self.refused(1, "line 2 has no label", *words, "--data", "t.csv", "--label-column", "kind")

    def test_a_model_keeps_the_order_of_its_labels(self):
        net = self.perceptron()
        (net / "metadata.json").write_text(json.dumps({"labels": ["yes", "no"]}))
        words = ["train", net, "--data", "t.csv", "--label-column", "kind", "-o", "out"]
        self.write("t.csv", "p,q,r,kind\n1,2,3,no\n")
        self.ingot(*words, "--epochs", 20, "--learning-rate", 0.1)
        self.write("x.npy", npy("f4", [1, 3], [1, 2, 3]))
        self.ingot("run", "out", "-i", "x.npy", "-o", ".")
        self.assertGreater(read_npy(self.folder / "output_0.npy").values()[1], 0.9)
        self.write("t.csv", "p,q,r,kind\n1,2,3,maybe\n")
        self.refused(1, "no class 'maybe'", *words)


class Names(Training):
    ROWS = [(1.5, 0.5, -1, "#1 grade"), (-1, 0.25, 2, "reject")] * 6

    def table(self, name, header, order=(0, 1, 2, 3), rows=ROWS):
        lines = [header.split(","), *rows]
        return self.write(name, "".join(",".join(str(r[k]) for k in order) + "\n" for r in lines))

    def train(self, net, data, *flags):
        flags = ["--learning-rate", 0.1, "--epochs", 20, *flags]
        return self.report("train", net, "--data", data, "--label-column", "kind", *flags)

    def sigmoid(self, activation="sigmoid"):
        dense = layer("Dense", "d", units=1, activation=activation, batch_input_shape=[None, 3])
        weights = {"d/kernel": ([3, 1], [0.1, 0.2, 0.3]), "d/bias": ([1], [0])}
        return write_model(self.folder / activation, [dense], weights)

    def accuracy(self, *words):
        return self.ingot("validate", *words).split(" right")[0].split("\n")[-1]

    def test_columns_are_remembered(self):
        data = self.table("t.csv", "p,q,r,kind", (3, 0, 1, 2))
        self.assertEqual(self.train(self.perceptron(), data, "-o", "out")["samples"], 12)
        self.ingot("average", "out", "out", "-o", "mean")
        results = [
            self.report("run", "mean", "-i", self.table("x.csv", "p,q,r,kind", order))["outputs"]
            for order in ((0, 1, 2), (2, 3, 1, 0))
        ]
        self.assertEqual(*results)
        self.refused(1, "headed 'q'", "run", "out", "-i", self.table("x.csv", "p,z,r,kind"))
        self.assertEqual(self.accuracy("out", "-vi", data, "-vo", data), "12 of 12")
        self.train("net", self.table("u.csv", "p,q,r,kind", (2, 1, 0, 3)), "-o", "other")
        self.refused(1, "names its columns otherwise", "average", "net", "out", "other", "-o", "m")

    def test_a_header_of_numbers_is_no_sample(self):
        net, data = self.perceptron(), self.table("t.csv", "400,450,500,kind")
        self.assertEqual(self.train(net, data)["samples"], 12)
        self.refused(1, "a header or a sample", "train", net, "--data", data, "--label-column", 4)
        data = self.write("t.csv", "0,1,2,3\n5,0,7,9\n4,1,2,2\n")
        self.refused(1, "a header or a sample", "train", net, "--data", data, "--label-column", 2)

    def test_a_resumed_run_keeps_classes_and_columns_in_place(self):
        net, data = self.perceptron(), self.table("t.csv", "p,q,r,kind")
        self.train(net, data, "-o", "whole")
        self.train(net, data, "-o", "parts", "--steps", 3)
        self.train(net, self.table("u.csv", "p,q,r,kind", (2, 0, 3, 1)), "-o", "parts", "--resume")
        self.assertEqual(self.contents("parts"), self.contents("whole"))
        data.write_text(data.read_text().replace("#1 grade", "top"))
        words = ["train", net, "--data", data, "--label-column", "kind", "-o", "parts", "--resume"]
        self.refused(1, "no class 'top'", *words)

    def test_a_keras_archive_carries_its_labels(self):
        words, _ = unpack_run("recurrent-keras3", self.folder)
        labels = ["sound", "faulty"]
        with zipfile.ZipFile(words[0]) as old, zipfile.ZipFile(self.folder / "m.keras", "w") as new:
            for name in old.namelist():
                data = old.read(name)
                if name == "metadata.json":
                    data = json.dumps({**json.loads(data), "labels": labels})
                new.writestr(name, data)
        self.ingot("average", words[0], "m.keras", "-o", "out")
        self.assertEqual(self.report("analyze", "out/model.keras")["outputs"][0]["labels"], labels)

    def test_a_sigmoid_has_two_classes(self):
        net, data = self.sigmoid(), self.table("t.csv", "p,q,r,kind")
        self.train(net, data, "-o", "out")
        for labels in data, self.write("y.csv", "0\n1\n" * 6):
            self.assertEqual(self.accuracy("out", "-vi", data, "-vo", labels), "12 of 12")
        self.write("y.csv", "1\n2\n" * 6)
        self.refused(1, "2 is not a class", "validate", "out", "-vi", data, "-vo", "y.csv")
        self.refused(1, "has the label 2", "train", "out", "-i", data, "--targets", "y.csv")
        one_class = self.table("u.csv", "p,q,r,kind", rows=self.ROWS[1::2])
        self.assertEqual(self.train("out", one_class)["epochs"][0]["accuracy"], 1)
        for label in -1, "#N/A", "NaN":
            self.table("u.csv", "p,q,r,kind", rows=[(1, 2, 3, 1), (3, 2, 1, label)])
            self.refused(1, "label", "train", net, "--data", "u.csv", "--label-column", "kind")

    def test_a_logit_changes_class_at_zero(self):
        """The outputs are -0.3 and 0.3."""
        data = self.table("t.csv", "p,q,r,kind", rows=[(0, 0, -1, "no"), (0, 0, 1, "yes")])
        flags = ["--loss", "binary_crossentropy", "--from-logits", "--learning-rate", 1e-6]
        for activation, flags in ("linear", flags), ("sigmoid", flags[-2:]):
            words = [self.sigmoid(activation), "--data", data, "--label-column", "KIND"]
            self.ingot("train", *words, *flags, "-o", "out")
            self.assertEqual(self.accuracy("out", "-vi", data, "-vo", data), "2 of 2")

    def test_a_class_too_many_is_shown(self):
        data = self.table("t.csv", "p,q,r,kind", rows=[*self.ROWS, (1, 2, 3, "Reject")])
        words = ["train", self.perceptron(), "--data", data, "--label-column", "kind"]
        self.refused(1, "'Reject' 'reject'", *words)

    def test_an_archive_is_trained_on_its_training_split(self):
        def archive(**counts):
            with zipfile.ZipFile(self.folder / "d.npz", "w") as file:
                for split, n in counts.items():
                    file.writestr(f"x_{split}.npy", npy("f4", [n, 3], [0.5] * 3 * n))
                    file.writestr(f"y_{split}.npy", npy("i4", [n], [1] * n))
            return ["train", "net", "-i", "d.npz", "--targets", "d.npz"]

        self.perceptron()
        self.assertEqual(self.report(*archive(test=3, train=7))["samples"], 7)
        self.refused(1, "name it 'x_train'", *archive(test=3, training=7))
        self.assertEqual(self.report(*archive(test=3, strain=7))["samples"], 3)


class Averaging(Training):
    def mean(self, *words):
        self.ingot("average", *words, "-o", "out")
        return sum(read_weights(self.folder / "out").values(), [])

    def test_plain_weighted_and_clipped(self):
        base, near, far = (self.perceptron(f"m{v}", fill=v) for v in (1, 1.125, 5))
        self.assertEqual(self.mean(base, far), [3] * 26)
        self.assertEqual(self.mean(base, far, "--counts", "30,10"), [2] * 26)
        clipped = self.mean(near, far, "--base", base, "--clip", 1)
        self.assert_close(clipped, [1 + (0.125 + 26**-0.5) / 2] * 26, 1e-6)

    def test_noise_is_fresh_and_has_its_deviation(self):
        wide = [layer("Dense", "d", units=100, use_bias=False, batch_input_shape=[None, 100])]
        net = write_model(self.folder / "net", wide, {"d/kernel": ([100, 100], [1] * 10000)})
        first, second = (self.mean(net, "--base", net, "--noise", 0.5) for _ in range(2))
        self.assertNotEqual(first, second)
        # Each bound is over seven standard errors.
        self.assertAlmostEqual(statistics.fmean(first), 1, delta=0.04)
        self.assertAlmostEqual(statistics.pstdev(first), 0.5, delta=0.03)

    def test_refusals(self):
        net, out = self.perceptron(), ["-o", "out"]
        self.ingot("train", net, *self.points(), "--classes", 3, "-o", "wider")
        self.refused(1, "has 'b/kernel' [4, 3] where", "average", net, "wider", *out)
        self.refused(1, "format 'tflite'", "average", net, MODEL, *out)
        self.refused(1, "not finite", "average", net, self.perceptron("nan", fill=math.nan), *out)
        self.refused(1, "expected 2 numbers", "average", net, net, "--counts", "1", *out)
        self.refused(1, "--base", "average", net, net, "--clip", 1, *out)
        self.assertNotIn("out", self.files())

    def test_what_tfjs_lacks_is_named(self):
        words, _ = unpack_run("recurrent-keras3", self.folder)
        notes = self.report("average", words[0], "-o", "out")["notes"]
        self.assertTrue(any("'gru" in note and "reset_after" in note for note in notes), notes)

    def test_keras_3_is_saved_in_the_dialect_of_tfjs(self):
        model = ROOT / "tests/cases/keras/autoencoder-keras3/model.zip"
        self.assertEqual(self.report("average", model, "-o", "out")["notes"], [])
        saved = json.loads((self.folder / "out/model.json").read_text())
        layers = saved["modelTopology"]["model_config"]["config"]["layers"]
        self.assertEqual(layers[0]["config"]["batch_input_shape"], [None, 12, 12, 1])
        self.assertEqual(layers[2]["inbound_nodes"], [[["encoder", 1, 0, {}]]])


ON_DEVICE = """
#include "net.h"
#include "net_predict.h"
#include <string.h>
static _Alignas(NET_ARENA_ALIGN) unsigned char arena[NET_ARENA_BYTES];
static _Alignas(NET_PREDICT_ARENA_ALIGN) unsigned char other[NET_PREDICT_ARENA_BYTES];
%s
static int differs(float got, float want) { return !(got - want < 1e-4f && want - got < 1e-4f); }
void bench_setup(void) { net_reset(arena); }
void bench_run(void) {}
int bench_check(void) {
    int faults = 0;
    for (int step = 0; step < 4; step++) {
        memset(arena + NET_STATE_BYTES, 0x5a, NET_ARENA_BYTES - NET_STATE_BYTES);
        memcpy(net_input_0(arena), x + step %% 2 * NET_INPUT_0_COUNT, NET_INPUT_0_BYTES);
        memcpy(net_input_1(arena), y + step %% 2 * NET_INPUT_1_COUNT, NET_INPUT_1_BYTES);
        faults += differs(net_train_step(arena), losses[step]);
    }
    net_predict_reset(other);
    memcpy(net_predict_input_0(other), x, NET_PREDICT_INPUT_0_BYTES);
    memcpy(net_predict_input_1(other), net_weights(arena), NET_WEIGHTS_BYTES);
#ifdef NET_STATISTICS_BYTES
    memcpy(net_predict_input_2(other), net_statistics(arena), NET_STATISTICS_BYTES);
#endif
    net_predict_run(other);
    for (int i = 0; i < 3; i++) faults += differs(net_predict_output_0(other)[i], after[i]);
    return faults;
}
#ifndef __arm__
int main(void) { bench_setup(); return bench_check(); }
#endif
"""


@compiles_c
class Generated(Training):
    def prepare(self, target, *flags):
        """Four steps over six samples, here and as C."""
        model = unpack_run("batch-statistics-keras2", self.folder)[0][0]
        x = read_npy(self.folder / "x0.npy").values()[: 6 * 72]
        y = [float(c == k) for c in read_npy(self.folder / "y0.npy").values()[:6] for k in range(3)]
        data = ["-i", self.write("x.npy", npy("f4", [6, 6, 6, 2], x)), "--no-shuffle"]
        data += ["--targets", self.write("y.npy", npy("f4", [6, 3], y)), "--steps", 4]
        losses = self.report("train", model, *data, "--batch-size", 3, "-o", "out", *flags)[
            "losses"
        ]
        self.ingot("run", "out", "-i", "x.npy", "-o", ".")
        arrays = {
            "x": x,
            "y": y,
            "losses": losses,
            "after": read_npy(self.folder / "output_0.npy").values(),
        }
        lines = [
            f"static const float {k}[] = {{{', '.join(f'{v:e}f' for v in a)}}};"
            for k, a in arrays.items()
        ]
        self.write("main.c", ON_DEVICE % "\n".join(lines))
        self.ingot(
            "generate", model, "--train", "--batch-size", 3, "-n", "net", "--target", target, *flags
        )
        return ["main.c", "net.c", "net_predict.c"]

    def test_the_step_on_this_machine(self):
        sources = self.prepare("generic", "--train-last", 3, "--optimizer", "adam")
        self.call("cc", "-std=c11", *WARNINGS, *sources, "-lm", "-o", "main")
        self.call("./main")

    def test_the_step_on_an_emulated_cortex_m4(self):
        self.call(ROOT / "tools/cortex-m/measure", "--cpu", "cortex-m4", *self.prepare("cortex-m4"))

    def test_flags_that_do_not_fit(self):
        self.refused(1, "add --train", "generate", self.perceptron(), "--learning-rate", 0.1)
        self.refused(1, "--self-test does not go with", "generate", "net", "--train", "--self-test")


if __name__ == "__main__":
    unittest.main()

"""A model's losses and optimiser act as in its framework, or are refused by name."""

import json
import unittest

from check_runs import fault
from program import INGOT, ROOT, ProgramTest, npy
from training import layer, read_weights, write_model


class Recipes(ProgramTest):
    def test_stored_runs_match_fit(self):
        archives = sorted((ROOT / "tests/train/recipes").iterdir())
        self.assertTrue(archives)
        for archive in archives:
            with self.subTest(archive.stem):
                self.assertIsNone(fault(INGOT, archive, self.folder / archive.stem))

    def test_a_setting_that_is_not_acted_on_is_refused_and_a_flag_replaces_it(self):
        dense = layer("Dense", "d", units=2, use_bias=False, batch_input_shape=[None, 1])
        net = write_model(self.folder / "net", [dense], {"d/kernel": ([1, 2], [1, 2])})
        model = json.loads((net / "model.json").read_text())
        words = ["train", net, "-i", self.write("x.npy", npy("f4", [1, 1], [1]))]
        words += ["--targets", self.write("y.npy", npy("f4", [1, 2], [0, 1]))]

        def loss(name, **config):
            return {"loss": {"class_name": name, "config": config}}

        def optimizer(name, **config):
            return {"optimizer_config": {"class_name": name, "config": config}}

        for cause, recipe in (
            ("'reduction'", loss("MeanSquaredError", reduction="sum")),
            ("'from_logits'", loss("MeanSquaredError", from_logits=True)),
            ("'ignore_class'", loss("SparseCategoricalCrossentropy", ignore_class=0)),
            ("'axis'", loss("CategoricalCrossentropy", axis=0)),
            ("'e', which is no output", {"loss": {"e": "mse"}}),
            ("no output a loss", {"loss": {"d": None}}),
            ("2 entries", {"loss": ["mse", "mae"]}),
            ("'use_ema'", optimizer("Adam", use_ema=True)),
            ("'amsgrad'", optimizer("SGD", amsgrad=True)),
            ("'clipnorm'", optimizer("SGD", clipnorm="1")),
            ("'centered'", optimizer("RMSProp", learningRate=0.1, centered=True)),
            ("'Mine>Adam'", optimizer("Mine>Adam")),
            ("'novelty'", {"novelty": 1}),
        ):
            with self.subTest(cause):
                model["trainingConfig"] = {"loss": "mse", **recipe}
                (net / "model.json").write_text(json.dumps(model))
                self.refused(1, cause, *words)
                report = self.report(*words, "--loss", "mae", "--optimizer", "sgd")
                self.assertEqual(report["losses"], [1])


class LongSums(ProgramTest):
    """One step at rate 1, with equal terms in each sum: a running sum would be off by 1e-3."""

    def step(self, layers, weights, x, y, batch):
        net = write_model(self.folder / "net", layers, weights)
        words = ["-i", self.write("x.npy", x), "--targets", self.write("y.npy", y), "-o", "out"]
        words += ["--loss", "mse", "--optimizer", "sgd", "--learning-rate", 1]
        report = self.report("train", net, *words, "--batch-size", batch)
        return report["losses"][0], read_weights(self.folder / "out")

    def test_a_depthwise_kernel_and_its_bias(self):
        shape, count = [2, 100, 1501, 2], 2 * 100 * 1501 * 2
        conv = layer(
            "DepthwiseConv2D", "d", kernel_size=[1, 1], batch_input_shape=[None, *shape[1:]]
        )
        weights = {"d/depthwise_kernel": ([1, 1, 2, 1], [0, 0]), "d/bias": ([2], [0, 0])}
        x, y = (npy("f4", shape, [value] * count) for value in (0.7, 0.3))
        loss, after = self.step([conv], weights, x, y, 2)
        self.assertAlmostEqual(loss, 0.09, delta=1e-6)
        self.assertAlmostEqual(after["d/depthwise_kernel"][1], 0.21, delta=1e-5)
        self.assertAlmostEqual(after["d/bias"][1], 0.3, delta=1e-5)

    def test_a_token_that_is_everywhere(self):
        count = 300000
        table = layer("Embedding", "e", input_dim=2, output_dim=1, batch_input_shape=[None, count])
        x, y = npy("i4", [1, count], [1] * count), npy("f4", [1, count, 1], [0.3] * count)
        _, after = self.step([table], {"e/embeddings": ([2, 1], [5, 0])}, x, y, 1)
        self.assertEqual(after["e/embeddings"][0], 5)
        self.assertAlmostEqual(after["e/embeddings"][1], 0.6, delta=5e-5)

    def test_batch_statistics(self):
        count = 300000
        norm = layer("BatchNormalization", "n", momentum=0, batch_input_shape=[None, count, 1])
        roles = "gamma", "beta", "moving_mean", "moving_variance"
        x = npy("f4", [1, count, 1], [0.7, 0.1] * (count // 2))
        _, after = self.step([norm], {f"n/{role}": ([1], [1]) for role in roles}, x, x, 1)
        self.assertAlmostEqual(after["n/moving_mean"][0], 0.4, delta=5e-6)
        self.assertAlmostEqual(after["n/moving_variance"][0], 0.09, delta=1e-6)


if __name__ == "__main__":
    unittest.main()

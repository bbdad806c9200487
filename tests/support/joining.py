"""A logistic regression as a DISCO task, and tests that run ingot against it."""

import math
import random
import subprocess
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from disco import Federation, Json, Mock, initial_payload, values_of
from message_pack import Extension, pack
from program import INGOT, ProgramTest

Row = Sequence[float]  # the inputs, then the target
START = [0.1, -0.2, 0.3]
SGD = {"class_name": "SGD", "config": {"learningRate": 0.5}}


def model_of(weights: Sequence[float] = START, optimizer: Json = SGD, **config: Any) -> bytes:
    width = len(weights) - 1
    config = {"name": "d", "units": 1, "activation": "sigmoid"} | config
    layer = {"class_name": "Dense", "config": config | {"batch_input_shape": [None, width]}}
    topology = {"class_name": "Sequential", "config": {"name": "s", "layers": [layer]}}
    artifacts = {
        "modelTopology": topology | {"keras_version": "tfjs-layers 4.20.0"},
        "trainingConfig": {"loss": "binary_crossentropy", "optimizer_config": optimizer},
        "weightSpecs": [
            {"name": "d/kernel", "shape": [width, 1], "dtype": "float32"},
            {"name": "d/bias", "shape": [1], "dtype": "float32"},
            {"name": "iter", "shape": [], "dtype": "int32", "group": "optimizer"},
        ],
        "weightData": Extension(0x1A, array("f", [*weights, 0]).tobytes()),
    }
    return pack([0, artifacts])


def task_of(width: int = 2, name: str = "t", **changes: Any) -> Json:
    settings = {"scheme": "federated", "tensorBackend": "tfjs", "dataType": "tabular"}
    counts = {"epochs": 3, "roundDuration": 1, "batchSize": 100, "validationSplit": 0}
    columns = {"inputColumns": [f"x{i}" for i in range(width)], "outputColumns": ["y"]}
    return {"id": name, "trainingInformation": settings | counts | columns | changes}


def predict(weights: Sequence[float], row: Row) -> float:
    return 1 / (1 + math.exp(-sum(w * x for w, x in zip(weights, [*row[:-1], 1]))))


def gradient(weights: Sequence[float], rows: Sequence[Row]) -> list[float]:
    terms = [[(predict(weights, r) - r[-1]) * x for x in [*r[:-1], 1]] for r in rows]
    return [sum(column) / len(rows) for column in zip(*terms)]


def step(weights: Sequence[float], rows: Sequence[Row]) -> list[float]:
    return [w - 0.5 * g for w, g in zip(weights, gradient(weights, rows))]


def samples(count: int, width: int = 2, seed: int = 1) -> list[list[float]]:
    """The class is the sign of the sum."""
    generator = random.Random(seed)
    inputs = [[round(generator.gauss(0, 1), 3) for _ in range(width)] for _ in range(count)]
    return [[*row, int(sum(row) > 0)] for row in inputs]


ROWS = samples(10)


class JoinTest(ProgramTest):
    def serve(
        self,
        task: Json | None = None,
        model: bytes = model_of(),
        kind: type[Federation] = Federation,
        keys: Path | None = None,
        **rules: Any,
    ) -> Mock:
        mock = Mock([task or task_of()], model, kind(initial_payload(model), **rules), keys)
        self.addCleanup(mock.stop)
        return mock

    def table(self, rows: Sequence[Row] = ROWS, name: str = "data.csv") -> Path:
        header = [f"x{i}" for i in range(len(rows[0]) - 1)] + ["y"]
        return self.write(name, "".join(",".join(map(str, r)) + "\n" for r in [header, *rows]))

    def words(self, mock: Mock, *more: object, data: Path | None = None) -> list[object]:
        task = mock.tasks[0]["id"]
        return ["join", mock.url, "--task", task, "--data", data or self.table(), *more]

    def start(self, *words: object) -> subprocess.Popen[bytes]:
        command = [str(word) for word in (INGOT, *words)]
        quiet = subprocess.DEVNULL
        client = subprocess.Popen(command, cwd=self.folder, stdout=quiet, stderr=quiet)
        self.addCleanup(client.wait)
        self.addCleanup(client.kill)
        return client

    def fails(self, cause: str, *words: object) -> str:
        said = self.call(INGOT, *words, status=1).stderr
        self.assertIn(cause, said.partition("ingot: error: ")[2])
        self.assertNotRegex(said, "[\x00-\x09\x0b-\x1f\x7f-\x9f]")
        return said

    def uploads(self, mock: Mock) -> list[list[float]]:
        return [values_of(message["payload"]) for message in mock.federation.sent()]

    def saved(self, folder: str = "out") -> list[float]:
        return list(array("f", (self.folder / folder / "weights.bin").read_bytes()))

    def assert_near(self, got: Sequence[float], wanted: Sequence[float]) -> None:
        self.assertEqual(len(got), len(wanted))
        self.assertLess(max(abs(a - b) for a, b in zip(got, wanted)), 1e-5)

#!/usr/bin/env python3
"""Write log.csv and model.onnx. Needs numpy, scikit-learn, onnx and skl2onnx.

The logs are made up: gravity, a swing that depends on the activity, and noise. The model is trained
on another log than the one that is written.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper
from skl2onnx import to_onnx  # type: ignore
from sklearn.ensemble import RandomForestClassifier  # type: ignore

HERE = Path(__file__).resolve().parent
RATE, WINDOW = 25, 50
SWINGS = {"still": (0.0, 0.0), "walk": (1.8, 0.3), "shake": (5.0, 1.1)}  # in Hz and g


def record(random: Any, activity: str, rows: int) -> Any:
    hertz, size = np.array(SWINGS[activity]) * random.uniform(0.7, 1.3, 2)
    phase = 2 * np.pi * hertz * np.arange(rows)[:, None] / RATE + random.uniform(0, 6, 3)
    return [0, 0, 1] + size * np.sin(phase) * [1, 0.5, 0.8] + random.normal(0, 0.03, (rows, 3))


def write_log(random: Any) -> None:
    lines = ["time,ax,ay,az,battery,activity"]
    for activity in SWINGS:
        for x, y, z in record(random, activity, 4 * RATE):
            lines.append(f"{(len(lines) - 1) / RATE:.2f},{x:.3f},{y:.3f},{z:.3f},3.9,{activity}")
    (HERE / "log.csv").write_text("\n".join(lines) + "\n")


def write_model(random: Any) -> None:
    """The features, each axis' variance, are nodes of the model: no one writes them again in C."""
    labels = [*SWINGS] * 40
    windows = np.array([record(random, label, WINDOW) for label in labels], "f4")
    forest = RandomForestClassifier(10, random_state=0).fit(windows.var(axis=1), labels)
    options = {"zipmap": False}
    model = to_onnx(forest, windows[:1, 0], options=options, target_opset=17)
    nodes = [
        helper.make_node("ReduceMean", ["window"], ["mean"], axes=[1]),
        helper.make_node("Sub", ["window", "mean"], ["swing"]),
        helper.make_node("Mul", ["swing", "swing"], ["squares"]),
        helper.make_node("ReduceMean", ["squares"], ["X"], axes=[1], keepdims=0),
        *model.graph.node,
    ]
    window = helper.make_tensor_value_info("window", onnx.TensorProto.FLOAT, [1, WINDOW, 3])
    graph = helper.make_graph(nodes, "motion", [window], model.graph.output)
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=9)
    helper.set_model_props(model, {"sample_rate": str(RATE)})
    onnx.save(model, HERE / "model.onnx")


if __name__ == "__main__":
    write_log(np.random.default_rng(1))
    write_model(np.random.default_rng(2))

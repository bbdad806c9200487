"""Builds an ONNX model node by node, with ONNX Runtime's value for each tensor as it goes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


class Unfit(Exception):
    """The operator does not take these inputs."""


def port(name: str, like: Any = None) -> Any:
    if like is None:
        return helper.make_empty_tensor_value_info(name)
    element = helper.np_dtype_to_tensor_dtype(like.dtype)
    return helper.make_tensor_value_info(name, element, like.shape)


class Model:
    def __init__(self, seed: int = 0, opset: int = 17) -> None:
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes: list[Any] = []
        self.values: dict[str, Any] = {}
        self.inputs: list[str] = []
        self.constants: list[str] = []
        self.outputs: list[str] = []
        self.tolerance = 1e-4
        self.slow_to_compile = False  # hundreds of steps, so the tests do not compile its C

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def between(self, low: int, high: int) -> int:
        if high < low:
            raise Unfit
        return int(self.random.integers(low, high + 1))

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.random.random() < probability)

    def shape(self, name: str) -> list[int]:
        return list(self.values[name].shape)

    def noise(self, shape: Sequence[int]) -> Any:
        return np.asarray(self.random.uniform(-1, 1, shape), "f4")

    def name(self, value: Any) -> str:
        name = f"t{len(self.values)}"
        self.values[name] = value
        return name

    def input(self, shape: Sequence[int], value: Any = None) -> str:
        self.inputs.append(self.name(2 * self.noise(shape) if value is None else value))
        self.values[self.inputs[-1]] = np.asarray(self.values[self.inputs[-1]])
        return self.inputs[-1]

    def constant(self, value: Any) -> str:
        """Python's floats become float32 and its integers int64."""
        array = np.asarray(value)
        self.constants.append(self.name(array.astype("f4") if array.dtype == "f8" else array))
        return self.constants[-1]

    def proto(self, nodes: list[Any], inputs: list[str], outputs: list[Any]) -> Any:
        stored = [numpy_helper.from_array(self.values[name], name) for name in self.constants]
        ports = [port(name, self.values[name]) for name in inputs]
        graph = helper.make_graph(nodes, "model", ports, outputs, stored)
        opsets = {"": self.opset, "com.microsoft": 1, "ai.onnx.ml": 1}
        imports = [helper.make_opsetid(*pair) for pair in opsets.items()]
        return helper.make_model(graph, opset_imports=imports, ir_version=9)

    def run(self, proto: Any) -> Any:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
        return session.run(None, {p.name: self.values[p.name] for p in proto.graph.input})

    def several(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        """An input is a tensor's name, None if it is left out, or else a constant."""
        names = [x if isinstance(x, str) else "" if x is None else self.constant(x) for x in inputs]
        while names and not names[-1]:
            names.pop()
        outputs = [self.name(None) for _ in range(count)]
        domain, _, kind = kind.rpartition(".")
        node = helper.make_node(kind, names, outputs, domain=domain, **attributes)
        known = [n for n, v in self.values.items() if v is not None and n not in self.constants]
        try:
            results = self.run(self.proto([node], known, list(map(port, outputs))))
        except Exception as error:
            raise Unfit(str(error)) from error
        self.values.update(zip(outputs, map(np.asarray, results)))
        self.nodes.append(node)
        return outputs

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, kind, *inputs, **attributes)[0]

    def forget(self, node_count: int) -> None:
        del self.nodes[node_count:]

    def write_case(self, folder: Path, note: str = "") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        ports = [port(name, self.values[name]) for name in self.outputs]
        proto = self.proto(self.nodes, self.inputs, ports)
        onnx.save(proto, folder / "model.onnx")
        for stem, names in ("input", self.inputs), ("output", self.outputs):
            for k, name in enumerate(names):
                np.save(folder / f"{stem}_{k}.npy", self.values[name][None])
        case = {
            "model": "model.onnx",
            "origin": "generated: random weights",
            "oracle": f"ONNX Runtime {onnxruntime.__version__}, CPU, graph optimisation off",
            "tolerance": self.tolerance,
            "note": note,
        }
        if self.slow_to_compile:
            case["slow_to_compile"] = True
        (folder / "case.json").write_text(json.dumps(case, indent=1) + "\n")

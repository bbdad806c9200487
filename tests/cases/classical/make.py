#!/usr/bin/env python3
"""Write the cases of this folder that no converter made. Needs numpy, onnx and onnxruntime; and for
the exported detector, torch and torchvision.

ONNX Runtime's answers are put in ingot's form: a string becomes its place among the labels, and a
list of detections is padded, with its count as a further output.
"""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

HERE = Path(__file__).resolve().parent
RANDOM = np.random.default_rng(0)
NAMES = ["idle", "walk", 'run "fast"']
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
VALUES = np.array([-1, -0.0, 0, 0.5, 1, 2], "f4")  # few, so that features often meet thresholds


def node(kind: str, inputs: str, outputs: str, **attributes: Any) -> Any:
    domain, _, kind = kind.rpartition(".")
    domain = "ai.onnx.ml" if domain else ""
    return helper.make_node(kind, inputs.split(), outputs.split(), domain=domain, **attributes)


def constant(name: str, value: Any, kind: Any = None) -> Any:
    return node("Constant", "", name, value=numpy_helper.from_array(np.array(value, kind)))


def reals(count: int, low: float = -1) -> list[float]:
    return [float(value) for value in RANDOM.uniform(low, 1, count)]


def model(nodes: list[Any], inputs: dict[str, Any], outputs: str, version: int = 3) -> Any:
    ports = [helper.make_tensor_value_info(name, 1, x.shape[1:]) for name, x in inputs.items()]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", version)]
    graph = helper.make_graph(nodes, "model", ports, results)
    return helper.make_model(graph, opset_imports=imports, ir_version=9)


def in_fixed_form(results: list[Any], capacity: int) -> list[Any]:
    if capacity:
        count = len(results[0])
        fills = [(r, [(0, capacity - count)] + [(0, 0)] * (r.ndim - 1)) for r in results]
        padded = [np.pad(r, by, constant_values=-(r.dtype.kind == "i")) for r, by in fills]
        return [*padded, np.array([count], "i4")]
    return [np.vectorize(NAMES.index)(r) if r.dtype == object else r for r in results]


def write(name: str, proto: Any, spec: dict[str, Any]) -> Path:
    folder = HERE / name
    folder.mkdir(exist_ok=True)
    onnx.save(proto, folder / "model.onnx")
    (folder / "case.json").write_text(json.dumps({"model": "model.onnx", **spec}, indent=1) + "\n")
    return folder


def write_case(name: str, proto: Any, inputs: dict[str, Any], capacity: int = 0) -> None:
    oracle = f"ONNX Runtime {onnxruntime.__version__}, CPU"
    folder = write(name, proto, {"origin": "generated", "oracle": oracle, "tolerance": 1e-4})
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    feeds = (dict(zip(inputs, sample)) for sample in zip(*inputs.values()))
    answers = [in_fixed_form(session.run(None, feed), capacity) for feed in feeds]
    for stem, arrays in ("input", inputs.values()), ("output", zip(*answers)):
        for k, array in enumerate(arrays):
            np.save(folder / f"{stem}_{k}.npy", np.array(array))


def features(rows: int) -> dict[str, Any]:
    return {"x": RANDOM.choice([*VALUES, np.nan, np.inf], (48, rows, 3)).astype("f4")}


def listed_trees(prefix: str, targets: int, low: float = -1) -> dict[str, Any]:
    """Three full trees of seven branches, and one that is a leaf."""
    nodes = [(tree, i) for tree in range(3) for i in range(15)] + [(3, 0)]
    is_leaf = [i >= 7 or tree == 3 for tree, i in nodes]
    votes = [(*at, k) for at, leaf in zip(nodes, is_leaf) if leaf for k in range(targets)]
    return {
        "nodes_treeids": [tree for tree, _ in nodes],
        "nodes_nodeids": [i for _, i in nodes],
        "nodes_modes": ["LEAF" if leaf else f"BRANCH_{RANDOM.choice(MODES)}" for leaf in is_leaf],
        "nodes_featureids": RANDOM.integers(0, 3, len(nodes)),
        "nodes_values": RANDOM.choice(VALUES, len(nodes)),
        "nodes_missing_value_tracks_true": RANDOM.integers(0, 2, len(nodes)),
        "nodes_truenodeids": [0 if leaf else 2 * i + 1 for (_, i), leaf in zip(nodes, is_leaf)],
        "nodes_falsenodeids": [0 if leaf else 2 * i + 2 for (_, i), leaf in zip(nodes, is_leaf)],
        **{f"{prefix}_{key}": v for key, v in zip(("treeids", "nodeids", "ids"), zip(*votes))},
        f"{prefix}_weights": [weight / 4 for weight in reals(len(votes), low)],
    }


def machine(classes: int, kernel: str) -> dict[str, Any]:
    return {
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.5, 3.0],
        "support_vectors": reals(2 * classes * 3),
        "coefficients": reals(2 * classes * (classes - 1)),
        "rho": reals(classes * (classes - 1) // 2),
    }


def class_names() -> None:
    """Each kind of classifier with named classes, and every test and aggregate of a tree."""
    trees, three, two = "ml.TreeEnsembleClassifier", NAMES, NAMES[:2]
    duels = {"vectors_per_class": [2, 2, 2], "classlabels_strings": three, **machine(3, "POLY")}
    duel = {"vectors_per_class": [3, 1], "classlabels_ints": [5, -2], **machine(2, "SIGMOID")}
    boosted = {"post_transform": "LOGISTIC", "base_values": [0.1], **listed_trees("class", 1)}
    nodes = [
        node(trees, "x", "label scores", classlabels_strings=three, **listed_trees("class", 3)),
        node(trees, "x", "a b", classlabels_strings=two, **listed_trees("class", 1, low=0)),
        node(trees, "x", "c d", classlabels_int64s=[7, 3], **boosted),
        node(
            "ml.Imputer", "x", "known", imputed_value_floats=reals(3), replaced_value_float=np.nan
        ),
        node("ml.Imputer", "known", "z", imputed_value_floats=[3.0], replaced_value_float=np.inf),
        node("ml.SVMClassifier", "z", "e f", prob_a=[-2.0] * 3, prob_b=reals(3), **duels),
        node("ml.SVMClassifier", "z", "g h", **duel),
        node("ml.SVMRegressor", "z", "i", n_supports=4, **machine(2, "RBF")),
        node("ArgMax", "z", "best", axis=1, keepdims=0),
        constant("names", NAMES, object),
        node("ml.ArrayFeatureExtractor", "names best", "picked"),
        node("Cast", "picked", "j", to=onnx.TensorProto.STRING),
    ]
    for kind in ("SUM", "AVERAGE", "MIN", "MAX"):
        more = {"aggregate_function": kind, "base_values": reals(2), **listed_trees("target", 2)}
        nodes += [node("ml.TreeEnsembleRegressor", "x", kind, n_targets=2, **more)]
    inputs = features(2)
    outputs = "label scores a b c d e f g h i j SUM AVERAGE MIN MAX"
    write_case("class-names", model(nodes, inputs, outputs), inputs)


def newer_operators() -> None:
    """TreeEnsemble, with sets and shared leaves, and the encoders."""

    def tensor(values: Any, kind: Any = "f4") -> Any:
        return numpy_helper.from_array(np.array(values, kind))

    ensemble = {
        "n_targets": 2,
        "tree_roots": [0, 3],
        "nodes_modes": tensor([6, 1, 6, 2, 5], "u1"),
        "nodes_featureids": [0, 1, 2, 2, 0],
        "nodes_splits": tensor([0, 0.5, 0, 0, 1]),
        "nodes_missing_value_tracks_true": [0, 1, 0, 1, 0],
        "nodes_truenodeids": [1, 0, 2, 4, 4],
        "nodes_trueleafs": [0, 1, 1, 0, 1],
        "nodes_falsenodeids": [2, 1, 3, 0, 5],
        "nodes_falseleafs": [0, 1, 1, 1, 1],
        "membership_values": tensor([-1, 1, 2, np.nan, 1, np.nan]),
        "leaf_targetids": [0, 1, 0, 1, 1, 1],
        "leaf_weights": tensor(reals(6)),
    }
    keys = {"keys_tensor": tensor([2, np.nan, 0.5]), "values_int64s": [4, 1, 9], "default_int64": 3}
    nodes = [
        node("ml.TreeEnsemble", "x", "a", **ensemble),
        node("ml.TreeEnsemble", "x", "b", aggregate_function=0, post_transform=3, **ensemble),
        node("ml.LabelEncoder", "x", "c", **keys),
        node("ml.OneHotEncoder", "c", "d", cats_int64s=[9, 1, 3]),
        node(
            "ml.LabelEncoder",
            "c",
            "e",
            keys_int64s=[1, 9],
            values_strings=NAMES[:2],
            default_string=NAMES[2],
        ),
        node("ml.LabelEncoder", "e", "f", keys_strings=NAMES[1:], values_floats=[2.5, 7.0]),
        node("ml.Binarizer", "f", "g", threshold=2.5),
    ]
    inputs = features(1)
    write_case("newer-operators", model(nodes, inputs, "a b c d e f g", 5), inputs)


def candidates(count: int, classes: int) -> dict[str, Any]:
    """From a sample with no good score to one with many, and one whose boxes are all alike."""
    boxes = RANDOM.uniform(0.2, 0.6, (6, 1, count, 4))
    boxes[-1] = boxes[-1, 0, 0]
    gains = np.array([0.3, 0.55, 0.6, 0.7, 1, 1]).reshape(-1, 1, 1, 1)
    scores = RANDOM.uniform(0, 1, (6, 1, classes, count)) * gains
    return {"boxes": boxes.astype("f4"), "scores": scores.astype("f4")}


def suppression(*more: Any) -> list[Any]:
    numbers = [constant("most", [4]), constant("iou", [0.4], "f4"), constant("least", [0.5], "f4")]
    kept = node("NonMaxSuppression", "boxes scores most iou least", "kept", center_point_box=1)
    return [*numbers, kept, *more]


def few_detections() -> None:
    """A suppression that does not fill its capacity, and the gathers after it."""
    nodes = suppression(
        constant("image_and_box", [0, 2]),
        constant("one", [1]),
        node("Gather", "kept image_and_box", "places", axis=1),
        node("GatherND", "boxes places", "found"),
        node("GatherND", "scores kept", "score"),
        node("Unsqueeze", "score one", "column"),
        node("Gather", "kept one", "class", axis=1),
        node("Cast", "class", "real_class", to=1),
        node("Concat", "found column real_class", "rows", axis=1),
    )
    inputs = candidates(20, 2)
    write_case("few-detections", model(nodes, inputs, "kept rows"), inputs, capacity=8)


def exported_detections() -> None:
    """As PyTorch exports a YOLO's last steps: a mask, a suppression, and padding to a length."""
    import torch  # type: ignore
    import torchvision  # type: ignore

    class Detections(torch.nn.Module):
        def forward(self, boxes: Any, scores: Any) -> Any:
            best, classes = scores[0].max(dim=0)
            corners = torch.cat([boxes[0, :, :2], boxes[0, :, :2] + boxes[0, :, 2:]], dim=1)
            good = best > 0.5
            corners, best, classes = corners[good], best[good], classes[good]
            apart = corners + classes.view(classes.shape[0], 1).expand(classes.shape[0], 4) * 2
            kept = torchvision.ops.nms(apart, best, 0.4)[:5]
            rows = torch.cat([corners[kept], best[kept].view(-1, 1)], dim=1)
            return torch.nn.functional.pad(rows, (0, 0, 0, 5 - rows.shape[0]))

    inputs, file = candidates(20, 2), io.BytesIO()
    sample = tuple(torch.tensor(x[3]) for x in inputs.values())
    torch.onnx.export(Detections(), sample, file, input_names=list(inputs), dynamo=False)
    write_case("exported-detections", onnx.load_from_string(file.getvalue()), inputs)


def refusals() -> None:
    circle = listed_trees("target", 1)
    circle["nodes_truenodeids"][1] = 0
    nodes = [node("ml.TreeEnsembleRegressor", "x", "y", n_targets=1, **circle)]
    write("refused-circle", model(nodes, features(1), "y"), {"refuse": "lead in a circle"})
    mean = suppression(node("Cast", "kept", "x", to=1), node("ReduceMean", "x", "y", axes=[0]))
    message = "number of detections depends on run-time data"
    write("refused-mean-of-detections", model(mean, candidates(20, 2), "y"), {"refuse": message})


if __name__ == "__main__":
    for maker in class_names, newer_operators, few_detections, exported_detections, refusals:
        maker()

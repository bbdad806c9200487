"""Stored training runs, and small TF.js models to train."""

import json
import struct
from pathlib import Path
from typing import Any

from check_runs import unpack
from program import ROOT

RUNS = ROOT / "tests/train/runs"


def unpack_run(name: str, folder: Path) -> tuple[list[object], dict[str, Any]]:
    return unpack(RUNS / f"{name}.zip", folder)


def read_weights(folder: Path) -> dict[str, list[float]]:
    """Of a TF.js model with one shard of floats."""
    group = json.loads((folder / "model.json").read_text())["weightsManifest"][0]
    data = (folder / group["paths"][0]).read_bytes()
    values, weights = list(struct.unpack(f"<{len(data) // 4}f", data)), {}
    for entry in group["weights"]:
        count = 1
        for size in entry["shape"]:
            count *= size
        weights[entry["name"]], values = values[:count], values[count:]
    return weights


def layer(class_name: str, name: str, **config: Any) -> dict[str, Any]:
    return {"class_name": class_name, "config": {"name": name, **config}}


def write_model(
    folder: Path, layers: list[Any], weights: dict[str, tuple[list[int], list[float]]]
) -> Path:
    """A Sequential TF.js model. Returns its folder."""
    folder.mkdir()
    entries = [{"name": name, "shape": shape} for name, (shape, _) in weights.items()]
    manifest = [{"paths": ["shard.bin"], "weights": entries}]
    topology = layer("Sequential", "model", layers=layers)
    (folder / "model.json").write_text(
        json.dumps({"modelTopology": topology, "weightsManifest": manifest})
    )
    values = [value for _, part in weights.values() for value in part]
    (folder / "shard.bin").write_bytes(struct.pack(f"<{len(values)}f", *values))
    return folder

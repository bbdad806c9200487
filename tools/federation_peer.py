#!/usr/bin/env python3
"""Times a round of `ingot join` beside the same work in tfjs, and gives the peaks of memory.

    tools/federation_peer.py INGOT MODEL.json [--samples N] [--batch N] [--held-out SHARE]
                             [--no-peer]

MODEL is a TF.js layers model of float32 weights that classifies pictures, of which only the last
layer is trained. The server is the tests' mock, on loopback. The peer needs node, and
@tensorflow/tfjs on $NODE_PATH; it only trains, and sends nothing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PEER = """
const tf = require("@tensorflow/tfjs"), fs = require("fs");
const [folder, samples, batchSize] = process.argv.slice(1);
const artifacts = JSON.parse(fs.readFileSync(folder + "/artifacts.json"));
artifacts.weightData = new Uint8Array(fs.readFileSync(folder + "/weights.bin")).buffer;
tf.loadLayersModel(tf.io.fromMemory(artifacts)).then(model => {
    model.compile({loss: "categoricalCrossentropy", optimizer: "adam"});
    const x = tf.randomUniform([+samples, ...model.inputs[0].shape.slice(1)]);
    const y = tf.oneHot(tf.zeros([+samples], "int32"), model.outputs[0].shape[1]);
    return model.fit(x, y, {batchSize: +batchSize, verbose: 0});
});
"""


def freeze(layers: list[dict[str, Any]]) -> None:
    for layer in layers:
        layer["config"]["trainable"] = False
        freeze(layer["config"].get("layers", []))


def read_model(path: Path) -> tuple[dict[str, Any], bytes]:
    saved = json.loads(path.read_text())
    topology = {k: v for k, v in saved["modelTopology"].items() if k != "training_config"}
    freeze(topology.get("model_config", topology)["config"]["layers"][:-1])
    groups = saved["weightsManifest"]
    specs = [spec for group in groups for spec in group["weights"]]
    data = b"".join((path.parent / name).read_bytes() for g in groups for name in g["paths"])
    return {"modelTopology": topology, "weightSpecs": specs}, data


def measure(name: str, folder: Path, *words: object) -> None:
    """GNU time is between, since a forked child would inherit this process's peak."""
    command = ["time", "-o", folder / "time", "-f", "%U %S %M", *words]
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=True)
    user, system, peak = map(float, (folder / "time").read_text().split())
    print(f"{name}: {user + system:.2f} CPU seconds, {peak * 1024 / 1e6:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ingot")
    parser.add_argument("model", type=Path)
    parser.add_argument("--samples", type=int, default=8)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--held-out", type=float, default=0, help="by ingot alone")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    os.environ["INGOT"] = options.ingot
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
    from disco import Federation, Mock, initial_payload
    from joining import task_of
    from message_pack import Extension, pack
    from program import png

    analysis = subprocess.check_output([options.ingot, "analyze", options.model, "--json"])
    (_, height, width, _), (_, classes) = (
        json.loads(analysis)[side][0]["shape"] for side in ("inputs", "outputs")
    )
    artifacts, data = read_model(options.model)
    optimizer = {"class_name": "Adam", "config": {"learningRate": 0.001}}
    training = {"loss": "categorical_crossentropy", "optimizer_config": optimizer}
    model = pack([0, artifacts | {"trainingConfig": training, "weightData": Extension(0x1A, data)}])
    pictures = {"IMAGE_H": height, "IMAGE_W": width, "LABEL_LIST": list(map(str, range(classes)))}
    task = task_of(dataType="image", epochs=1, batchSize=options.batch, **pictures)
    task["trainingInformation"]["validationSplit"] = options.held_out
    mock = Mock([task], model, Federation(initial_payload(model)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data/0").mkdir(parents=True)
        for k in range(options.samples):
            (folder / f"data/0/{k}.png").write_bytes(png(width, [k * 37 % 256, 90, 200]))
        flags = ["--task", "t", "--data", folder / "data", "-o", folder / "out"]
        measure("ingot", folder, options.ingot, "join", mock.url, *flags)
        if not options.no_peer:
            (folder / "artifacts.json").write_text(json.dumps(artifacts))
            (folder / "weights.bin").write_bytes(data)
            measure("tfjs", folder, "node", "-e", PEER, folder, options.samples, options.batch)


if __name__ == "__main__":
    main()

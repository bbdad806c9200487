#!/usr/bin/env python3
"""Time and peak memory up to the first result, for ingot, TensorFlow Lite and ONNX Runtime.

    host_startup.py INGOT CASE... [--rounds N] [--pause SECONDS]

ingot's figures are those of `ingot run` on one sample, from its spawning until it prints. A peer's
are taken in a fresh Python process, from the model's path to its first result: starting Python and
importing the peer, which cost far more, are left out. They take turns, and each figure is a median.
The status is 1 unless ingot is quicker and smaller than every peer. Needs GNU time, tensorflow and
onnxruntime; see README.md.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from corpus import Case, find_cases

PEERS = {".tflite": "xnnpack", ".onnx": "onnxruntime"}

Figures = tuple[float, float]  # milliseconds and MiB


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def peer_runner(model: Path, sample: Any) -> Callable[[], Any]:
    """The function returns the engine, so that freeing it is not timed."""
    if model.suffix == ".tflite":
        import tensorflow as tf

        def run_tflite() -> Any:
            interpreter = tf.lite.Interpreter(str(model), num_threads=1)
            interpreter.allocate_tensors()
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample)
            interpreter.invoke()
            return interpreter

        return run_tflite
    import onnxruntime

    def run_onnx() -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model, options)
        session.run(None, {session.get_inputs()[0].name: sample})
        return session

    return run_onnx


def be_peer(model: Path, sample: Path) -> None:
    run = peer_runner(model, np.load(sample))
    resident, start = kilobytes("VmRSS"), time.perf_counter()
    engine = run()
    print(json.dumps([(time.perf_counter() - start) * 1e3, (kilobytes("VmHWM") - resident) / 1024]))
    del engine


def peer_figures(model: Path, sample: Path) -> Figures:
    command = [sys.executable, __file__, "--peer", str(model), str(sample)]
    printed = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    milliseconds, mebibytes = json.loads(printed)
    return milliseconds, mebibytes


def ingot_figures(command: list[str]) -> Figures:
    """GNU time sees the peak but adds a process, so the clock gets a run of its own."""
    done = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True)
    reader, writer = os.pipe()
    output = [(os.POSIX_SPAWN_DUP2, writer, 1)]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ, file_actions=output)
    os.close(writer)
    with open(reader, "rb") as printed:
        printed.read(1)
        milliseconds = (time.perf_counter() - start) * 1e3
        printed.read()
    os.waitpid(child, 0)
    return milliseconds, int(done.stderr.split()[-1]) / 1024


def compare(ingot: Path, case: Case, sample: Path, rounds: int, pause: float) -> bool:
    """Whether ingot's medians are below every peer's."""
    np.save(sample, np.load(case.files("input")[0])[0])
    command = [str(word) for word in (ingot, "run", case.model, "-i", sample, *case.arguments)]
    contenders: dict[str, Callable[[], Figures]] = {"ingot": partial(ingot_figures, command)}
    for model in (case.model, *case.folder.glob("twin.*")):
        if model.suffix in PEERS:
            contenders[PEERS[model.suffix]] = partial(peer_figures, model, sample)
    tries: dict[str, list[Figures]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            time.sleep(pause)
            tries[name].append(contender())
    print(case.name)
    medians = {name: np.median(figures, axis=0) for name, figures in tries.items()}
    for name, (milliseconds, mebibytes) in medians.items():
        times = [figures[0] for figures in tries[name]]
        print(
            f"  {name:12}{milliseconds:7.1f} ms ({min(times):.1f} to {max(times):.1f})"
            f"{mebibytes:7.1f} MiB"
        )
    own = medians.pop("ingot")
    return all((own < peer).all() for peer in medians.values())


def main() -> None:
    if sys.argv[1:2] == ["--peer"]:
        be_peer(Path(sys.argv[2]), Path(sys.argv[3]))
        return
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ingot", type=Path)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--pause", type=float, default=0, help="idle seconds before each try")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder) / "sample.npy"
        leads = [
            compare(options.ingot.resolve(), case, sample, options.rounds, options.pause)
            for case in find_cases(options.cases)
        ]
    sys.exit(not all(leads))


if __name__ == "__main__":
    main()

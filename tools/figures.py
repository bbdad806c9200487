#!/usr/bin/env python3
"""Hold ingot's figures against the peers' and against the bars. Exit status 0 if every bar is met.

    figures.py INGOT CORPUS TABLE

CORPUS is a folder of cases with the subfolders tflite/ and st-reports/. TABLE is one of:

    m4        estimated Cortex-M4 cycles and flash at -O time
    m55       Cortex-M55 instructions at -O time
    balanced  at the default -O: less RAM than ST's -O time, and no slower
    ram       RAM at -O ram, as linked for a Cortex-M4 (input included, stack not)
    st        RAM and MACC against ST's reports (ours at -O ram; theirs at ST's default or -O time)

Outputs are checked wherever code is run.
"""

from __future__ import annotations

import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from corpus import Case, Failure, call, find_cases
from emulate import cycles, emulate

Row = tuple[str, float, float | None, float]  # what, ours, the best peer's, the bar (at most)

# case: (best published on a real board, bar).
# The peer is ST X-CUBE-AI, but for Plumerai's cycles on mlperf-ad.
M4_CYCLES = {
    "mlperf-kws": (5_180_000, 4_300_000),
    "mlperf-vww": (10_670_000, 7_200_000),
    "mlperf-resnet": (19_820_000, 18_000_000),
    "mlperf-ad": (486_000, 550_000),
    "ds-resnet-int8": (None, 2_900_000),
    "ds-resnet": (None, 5_500_000),
}
M4_FLASH = {
    "mlperf-kws": (68_750, 50_000),
    "mlperf-vww": (103_792, 92_000),
    "mlperf-resnet": (133_037, 110_000),
    "mlperf-ad": (287_537, 287_000),
}
# case: (TFLite Micro + CMSIS-NN, bar)
M55_INSTRUCTIONS = {
    "mlperf-kws": (1_724_323, 1_000_000),
    "mlperf-vww": (6_134_850, 2_300_000),
    "mlperf-resnet": (4_512_933, 2_700_000),
    "mlperf-ad": (63_297, 52_000),
    "ds-resnet-int8": (2_074_881, 800_000),
    "ds-resnet": (6_400_000, 2_000_000),
}
ST_TIME_RAM = {"mlperf-kws": 22_272, "mlperf-vww": 58_624, "mlperf-resnet": 56_672}
# case: (lowest published, bar)
LEAST_RAM = {
    "ds-resnet": (37_120, 22_000),
    "mlperf-kws": (16_000, 8_000),
    "mlperf-resnet": (21_104, 19_000),
    "mlperf-vww": (40_960, 30_000),
    "mlperf-ad": (768, 768),
}
INT8_EDGES = ["--input-data-type", "int8", "--output-data-type", "int8"]
EXACT_MACC = {
    "mlperf-ad01",
    "mlperf-kws",
    "mlperf-resnet8",
    "mlperf-sww",
    "har-conv1d-int8",
    "yolo-nano-int8",
}


def tflite(corpus: Path, name: str) -> Case:
    return find_cases([corpus / "tflite" / name])[0]


def analyze(ingot: Path, case: Case, *flags: str) -> dict:
    return json.loads(
        call(
            ingot, "analyze", case.model, "--json", "--target", "cortex-m4", *case.arguments, *flags
        )
    )


def m4(ingot: Path, corpus: Path) -> Iterator[Row]:
    for name, (peer, bar) in M4_CYCLES.items():
        got = emulate(ingot, tflite(corpus, name), "cortex-m4", ["-O", "time"])
        yield f"{name} cycles", cycles(ingot, tflite(corpus, name), "-O", "time"), peer, bar
        yield f"{name} stack", got["stack"], None, 1024
        if name in M4_FLASH:
            yield f"{name} flash", got["flash"], *M4_FLASH[name]


def m55(ingot: Path, corpus: Path) -> Iterator[Row]:
    for name, limits in M55_INSTRUCTIONS.items():
        yield f"{name} instructions", emulate(
            ingot, tflite(corpus, name), "cortex-m55", ["-O", "time"]
        )["instructions"], *limits


def balanced(ingot: Path, corpus: Path) -> Iterator[Row]:
    for name, peer in ST_TIME_RAM.items():
        got = emulate(ingot, tflite(corpus, name), "cortex-m4", [])
        yield f"{name} RAM", got["ram"], peer, 0.7 * peer
        best = M4_CYCLES[name][0]
        yield f"{name} cycles", cycles(ingot, tflite(corpus, name)), best, best or 0


def ram(ingot: Path, corpus: Path) -> Iterator[Row]:
    for name, limits in LEAST_RAM.items():
        got = emulate(ingot, tflite(corpus, name), "cortex-m4", ["-O", "ram"])
        yield f"{name} RAM", got["ram"], *limits
        yield f"{name} stack", got["stack"], None, 1024
    yield "mobilenet-v2-int8 RAM", analyze(ingot, tflite(corpus, "mobilenet-v2-int8"), "-O", "ram")[
        "ram_bytes"
    ], None, 230_000


def st(ingot: Path, corpus: Path) -> Iterator[Row]:
    shares = []
    for case in find_cases([corpus / "st-reports"]):
        theirs, name = case.spec["st"], case.folder.name
        edges = INT8_EDGES if "qdq" in name else []  # as ST does by default
        ours = analyze(ingot, case, "-O", "ram", *edges)
        total = theirs.get("ram_total_bytes", theirs["activations_bytes"])
        shares.append(ours["ram_bytes"] / total)
        yield f"{name} RAM", ours["ram_bytes"], total, total + 16  # room for alignment
        if name in EXACT_MACC:
            yield f"{name} MACC, distance from ST's", abs(ours["macc"] - theirs["macc"]), None, 0
    yield "RAM in % of ST's, geometric mean", 100 * statistics.geometric_mean(shares), None, 45


def main() -> int:
    tables = {table.__name__: table for table in (m4, m55, balanced, ram, st)}
    if len(sys.argv) != 4 or sys.argv[3] not in tables:
        sys.exit(__doc__)
    short = []
    try:
        for what, ours, peer, bar in tables[sys.argv[3]](
            Path(sys.argv[1]).resolve(), Path(sys.argv[2])
        ):
            versus = f"peer {peer:>12,.0f}  {peer / ours:5.2f}x" if peer and ours else ""
            verdict = "ok   " if ours <= bar else "SHORT"
            print(f"{what:44} {ours:>12,.0f}  bar {bar:>12,.0f}  {verdict} {versus}", flush=True)
            short += [f"{what} {ours:,.0f} > {bar:,.0f}"] * (ours > bar)
    except Failure as failure:
        short.append(str(failure))
    print("; ".join(short) or "every bar is met")
    return bool(short)


if __name__ == "__main__":
    sys.exit(main())

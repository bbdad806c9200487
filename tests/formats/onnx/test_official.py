"""ONNX's own tests, from Debian's libonnx-testdata: each passes, but for those that
official_refused.txt lists, which are refused by name.

The tests pass everything as inputs. Where a shape, an axis or a scale is among them, all inputs but
the first are made constants, and failing that all. INGOT_CASES=resize,lstm runs some of them, and
prints why they were refused.
"""

import math
import os
import struct
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpus import Array, read_npy

DATA = Path("/usr/share/libonnx-testdata/data")
SUITES = ("node", "pytorch-converted", "pytorch-operator", "simple")
REFUSED = set(Path(__file__).with_name("official_refused.txt").read_text().split())
PARTS = os.environ.get("INGOT_CASES", "").split(",")
KINDS = {1: "f4", 2: "u1", 3: "i1", 5: "i2", 6: "i4", 7: "i8", 9: "b1", 10: "f2", 11: "f8"}


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value - (value >> 63 << 64), at


def fields(data):
    """A protocol buffer, as lists of integers or bytes by field number."""
    found, at = {}, 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at) if tag & 7 in (0, 2) else (4 if tag & 7 == 5 else 8, at)
        if tag & 7:
            value, at = data[at : at + value], at + value
        found.setdefault(tag >> 3, []).append(value)
    return found


def read_tensor(path):
    message = fields(path.read_bytes())
    kind = KINDS[message[2][0]]
    data = b"".join(message.get(9, []) + message.get(4, []) + message.get(10, []))
    for packed in message.get(5, []) + message.get(7, []):
        at = 0
        while at < len(packed):
            value, at = varint(packed, at)
            data += value.to_bytes(8, "little", signed=True)[: int(kind[1])]
    return Array(kind, tuple(message.get(1, [])), data)


def write_npy(path, array):
    if array.kind in ("f2", "f8"):
        array = Array("f4", array.shape, struct.pack(f"<{len(array.values())}f", *array.values()))
    header = (
        repr({"descr": "<" + array.kind, "fortran_order": False, "shape": array.shape}).encode()
        + b"\n"
    )
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + array.data)


def input_names(model):
    graph = fields(fields(model.read_bytes())[7][0])
    constants = {fields(tensor)[8][0] for tensor in graph.get(5, [])}
    names = [fields(port)[1][0] for port in graph.get(11, [])]
    return [name.decode() for name in names if name not in constants]


def with_idle_input(model, scratch):
    """`ingot run` wants samples, so a model with no inputs left gets one that nothing reads."""

    def field(number, data):
        size = bytes(len(data) >> shift & 127 | 128 for shift in (0, 7, 14)) + b"\0"
        return bytes([number << 3 | 2]) + size + data

    port = field(1, b"idle") + field(2, field(1, b"\x08\x01" + field(2, b"")))
    graph = fields(model.read_bytes())[7][0] + field(11, port)
    (scratch / "idle.onnx").write_bytes(model.read_bytes() + field(7, graph))
    write_npy(scratch / "idle.npy", Array("f4", (), bytes(4)))
    return scratch / "idle.onnx", "-i", scratch / "idle.npy"


def departure(got, want):
    """Why `got` is not `want`, by the suite's own tolerance; or None."""
    if got.shape[1:] != want.shape or got.kind != (want.kind if want.kind[0] != "f" else "f4"):
        return f"{got.kind}{got.shape[1:]}, expected {want.kind}{want.shape}"
    for a, b in zip(got.values(), want.values()):
        close = want.kind[0] == "f" and math.isfinite(b) and abs(a - b) <= 1e-7 + 1e-3 * abs(b)
        if not (a == b or close or (a != a and b != b)):
            return f"{a}, expected {b}"
    return None


def existing_rows(rows, count_file):
    """Detections fill a fixed capacity, up to a count that is a further output."""
    count = read_npy(count_file).values()[0] if count_file.exists() else rows.shape[1]
    size = len(rows.data) // rows.shape[1]
    return Array(rows.kind, (1, count, *rows.shape[2:]), rows.data[: count * size])


def ingot(*words):
    return subprocess.run(
        [os.environ["INGOT"], *map(str, words)], capture_output=True, text=True, timeout=120
    )


def refusal(done):
    is_named = done.returncode == 1 and "error: " in done.stderr
    is_fault = "internal" in done.stderr or "Sanitizer" in done.stderr
    return "refused" if is_named and not is_fault else "wrong", done.stderr


def outcome(folder):
    """'passed', 'refused' or 'wrong', and the reason."""
    model, data = folder / "model.onnx", folder / "test_data_set_0"
    with tempfile.TemporaryDirectory() as temporary:
        scratch, names = Path(temporary), input_names(model)
        try:
            for k in range(len(names)):
                write_npy(scratch / f"{k}.npy", read_tensor(data / f"input_{k}.pb"))
            wanted = [
                read_tensor(data / f"output_{k}.pb")
                for k in range(len(list(data.glob("output_*"))))
            ]
        except (KeyError, TypeError, IndexError, OverflowError):
            done = ingot("analyze", model)
            if done.returncode == 0:
                return "wrong", "it is accepted, with data of a type that ingot lacks"
            return refusal(done)
        for variable in sorted({len(names), min(1, len(names)), 0}, reverse=True):
            words = [("-i", scratch / f"{k}.npy") for k in range(variable)]
            words += [
                ("--input-value", f"{names[k]}={scratch}/{k}.npy")
                for k in range(variable, len(names))
            ]
            source = [model] if variable else with_idle_input(model, scratch)
            done = ingot("run", *source, "-o", scratch, *(word for pair in words for word in pair))
            if done.returncode != 1 or "--input-value" not in done.stderr:
                break
        if done.returncode:
            return refusal(done)
        for k, want in enumerate(wanted):
            got = read_npy(scratch / f"output_{k}.npy")
            if "nonmaxsuppression" in folder.name:
                got = existing_rows(got, scratch / f"output_{len(wanted)}.npy")
            if why := departure(got, want):
                return "wrong", f"output {k}: {why}"
    return "passed", ""


class Official(unittest.TestCase):
    def test_each_passes_unless_it_is_listed(self):
        folders = [f for suite in SUITES for f in sorted((DATA / suite).iterdir())]
        names = {f: str(f.relative_to(DATA)) for f in folders}
        self.assertLessEqual(REFUSED, set(names.values()))
        folders = [f for f in folders if any(part in f.name for part in PARTS)]
        if PARTS == [""] and os.environ.get("INGOT_SANITIZED"):
            folders = folders[::4]
        self.assertTrue(folders)
        faults = []
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for folder, (kind, why) in zip(folders, pool.map(outcome, folders)):
                expected = "refused" if names[folder] in REFUSED else "passed"
                if kind != expected:
                    faults.append(f"{names[folder]}: {kind}, not {expected}: {why.strip()}")
                elif kind == "refused" and PARTS != [""]:
                    print(f"{names[folder]}: {why.strip()}")
        self.assertFalse(faults, "\n" + "\n".join(faults))


if __name__ == "__main__":
    unittest.main()

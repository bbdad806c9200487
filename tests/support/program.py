"""Running the program under test, and the C that it generates, in a folder that lasts one test."""

import json
import os
import struct
import subprocess
import tempfile
import unittest
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corpus import TYPECODES, read_npy

INGOT = Path(os.environ["INGOT"])
ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/ds-resnet"
MODEL = EXAMPLE / "model.tflite"
CASES = ROOT / "tests/cases"
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
compiles_c = unittest.skipIf(
    os.environ.get("INGOT_SANITIZED"), "the release build prints the same C"
)


def npy(kind: str, shape: Sequence[int], values: Sequence[float]) -> bytes:
    header = f"{{'descr': '<{kind}', 'fortran_order': False, 'shape': {tuple(shape)}}}\n".encode()
    data = struct.pack(f"<{len(values)}{TYPECODES[kind]}", *values)
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


def png(size: int, colour: Sequence[int]) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        checksum = zlib.crc32(kind + data)
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", checksum)

    rows = (b"\0" + bytes(colour) * size) * size
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", size, size, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def sample_header(case: Path) -> str:
    """C for a float case's samples, back to back: sample_inputs, sample_outputs and SAMPLES."""
    arrays = {side: read_npy(case / f"{side}_0.npy") for side in ("input", "output")}
    lines = [
        f"static const float sample_{side}s[] = {{{', '.join(f'{v:.9e}f' for v in a.values())}}};"
        for side, a in arrays.items()
    ]
    return "\n".join([f"#define SAMPLES {arrays['input'].shape[0]}", *lines, ""])


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def call(self, *words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = [str(word) for word in words]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}{done.stderr}")
        return done

    def ingot(self, *words: object) -> str:
        done = self.call(INGOT, *words)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def report(self, *words: object, status: int = 0) -> Any:
        return json.loads(self.call(INGOT, *words, "--json", status=status).stdout)

    def refused(self, status: int, cause: str, *words: object) -> None:
        done = self.call(INGOT, *words, status=status)
        self.assertTrue(done.stderr.startswith("ingot: error: "), done.stderr)
        self.assertIn(cause, done.stderr)
        self.assertEqual(done.stdout, "")

    def survives(self, *words: object) -> None:
        """On a damaged file, ingot may succeed or refuse."""
        command = [str(word) for word in (INGOT, *words)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, timeout=60)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        self.assertNotRegex(done.stderr, b"Sanitizer|runtime error|internal fault")

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def files(self, folder: str = ".") -> set[str]:
        return {path.name for path in (self.folder / folder).iterdir()}

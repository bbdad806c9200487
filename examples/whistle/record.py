#!/usr/bin/env python3
"""Stands in for a microphone: writes clips of made-up whistles, in a folder for each class.

    record.py FOLDER [CLIPS_A_CLASS] [SEED]
"""

import math
import random
import struct
import sys
import wave
from pathlib import Path

RATE = 16000
OCTAVES_A_SECOND = {"falling": -1.5, "rising": 1.5, "steady": 0.0}


def whistle(octaves: float, numbers: random.Random) -> bytes:
    """One second of 16-bit PCM."""
    pitch, loudness = numbers.uniform(900, 2000), numbers.uniform(2000, 12000)
    phase, samples = 0.0, []
    for i in range(RATE):
        phase += 2 * math.pi * pitch * 2 ** (octaves * (i / RATE - 0.5)) / RATE
        samples.append(round(loudness * math.sin(phase) + 600 * (numbers.random() - 0.5)))
    return struct.pack(f"<{RATE}h", *samples)


def main(folder: str, count: str = "4", seed: str = "0") -> None:
    numbers = random.Random(int(seed))
    for name, octaves in OCTAVES_A_SECOND.items():
        (Path(folder) / name).mkdir(parents=True, exist_ok=True)
        for i in range(int(count)):
            with wave.open(f"{folder}/{name}/{i}.wav", "wb") as clip:
                clip.setparams((1, 2, RATE, RATE, "NONE", ""))
                clip.writeframes(whistle(octaves, numbers))


if __name__ == "__main__":
    main(*sys.argv[1:])

#!/usr/bin/env python3
"""Writes the arrays and images that test_samples.c reads. Needs NumPy and Pillow.

Beside each image NAME lies NAME.npy: what Pillow makes of it, as 4x5 RGB from 0 to 255.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

HERE = Path(__file__).parent


def write_arrays() -> None:
    ramp = np.arange(12).reshape(2, 2, 3)
    types = {"f2": "<f2", "big-f8": ">f8", "big-i2": ">i2", "u8": "<u8"}
    np.savez_compressed(
        HERE / "ramps.npz",
        fortran=np.asfortranarray(ramp.astype("f4")),
        transposed=ramp.transpose(0, 2, 1).copy(),
        negative=(-ramp).astype("i1"),
        complex=ramp.astype("c8"),
        **{name: ramp.astype(code) for name, code in types.items()},
    )
    np.savez_compressed(HERE / "pair.npz", y_test=np.array([2, 0]), x_test=ramp)


def save(image: Image.Image, name: str, **options: object) -> None:
    image.save(HERE / name, **options)
    upright = ImageOps.exif_transpose(Image.open(HERE / name))
    if upright.mode.startswith("I"):
        planes = [Image.fromarray(np.asarray(upright, "f4") / 257)] * 3
    else:
        planes = [plane.convert("F") for plane in upright.convert("RGB").split()]
    resized = [np.asarray(plane.resize((5, 4), Image.BILINEAR)) for plane in planes]
    np.save(HERE / f"{name}.npy", np.stack(resized, -1))


def write_images() -> None:
    random = np.random.default_rng(1)
    rgba = Image.fromarray(random.integers(0, 256, (7, 11, 4), "u1"))
    rgb = rgba.convert("RGB")
    save(rgba, "alpha.png")
    save(rgb.quantize(9), "palette.png", bits=4)
    save(rgb.convert("1"), "bits.png")
    save(Image.fromarray(random.integers(0, 65536, (3, 2), "u2")), "grey16.png")
    save(rgb.convert("L"), "grey.jpg", optimize=True)
    save(rgb.convert("CMYK"), "cmyk.jpg", optimize=True)
    for turn in range(2, 9):
        exif = Image.Exif()
        exif[0x112] = turn
        save(rgb, f"turn{turn}.jpg", exif=exif, progressive=turn == 2, optimize=True)
        if turn == 6:
            save(rgb, "turn6.png", exif=exif)


if __name__ == "__main__":
    write_arrays()
    write_images()

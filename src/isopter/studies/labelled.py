"""What the pupil studies share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.random import Generator

from isopter.contour.fourier import fit_polygons
from isopter.contour.masks import rasterise
from isopter.io.media.images import read_labelled
from isopter.io.output import claim, whole_file, whole_files
from isopter.simulate.eyes.images import draw_image

RENDERED = 100
_SIDE_PX = 192
_OPEN = 0.8  # of the pupil visible


def labelled_images(
    images: Path | None, masks: Path | None, rng: Generator
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Name, image and mask: the user's own, or else rendered open eyes."""
    if images and masks:
        yield from ((path.name, image, mask) for path, image, mask in read_labelled(images, masks))
        return
    for number in range(RENDERED):
        while (eye := draw_image(rng, _SIDE_PX, _SIDE_PX)).visible < _OPEN:
            pass
        yield (
            f"rendered {number}",
            eye.pixels,
            rasterise(fit_polygons(eye.outline_px[None], 32), eye.pixels.shape)[0],
        )


def save_figure(figure: Figure, path: Path) -> None:
    with whole_file(path) as scratch:
        figure.savefig(scratch, dpi=110)


@contextmanager
def study_files(
    out: Path, study: str, stems: Iterable[str], inputs: Iterable[Path | None], seed: int, overwrite: bool
) -> Iterator[None]:
    """Claim a figure and a table for each stem. Without real ``inputs`` the seed says what was studied."""
    outputs = [out / f"{stem}.{suffix}" for stem in stems for suffix in ("csv", "png")]
    given = [path for path in inputs if path]
    with claim(outputs, f"study {study}", given or [f"seed={seed}"], overwrite=overwrite), whole_files():
        yield

"""Labelled pictures for the pupil networks: rendered eyes, views of real frames, and scenes with no eye."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from isopter.simulate.eyes import edits
from isopter.simulate.eyes.canvas import blur, log_uniform, rotation
from isopter.simulate.eyes.edits import OUTLINE_POINTS, Picture
from isopter.simulate.eyes.images import EyeImage, draw_image
from isopter.simulate.eyes.scenery import clutter, draw_artificial_eye, texture
from isopter.training.pupil_real import RealFrame

SIDE_PX = 160
_LEAST_VISIBLE = 0.35  # behind more lid than this, the right answer is "no pupil"
_LEAST_EDGE = 0.3  # of the outline, along which the edge must show
_LEAST_CONTRAST = 1.2  # grey levels
_LEAST_RADIUS_PX = 1.6
_ANY_OPENING = (0.0, 2.0)
_NO_OUTLINE = np.full((OUTLINE_POINTS, 2), np.nan)

Examples = dict[str, np.ndarray]


def _of_image(image: EyeImage) -> Picture:
    outline = image.outline_px[:: len(image.outline_px) // OUTLINE_POINTS]
    opening = (image.opening, image.opening) if np.isfinite(image.opening) else (0.5, 1.2)
    return Picture(image.pixels.astype(np.float32), outline, image.visible, opening, image.blur_px)


def _view_of(frame: RealFrame, rng: Generator) -> Picture:
    """A random part of a real frame, turned and mirrored."""
    size = np.array(frame.image.shape[::-1])
    picture = Picture(frame.image, frame.outline_px, frame.visible, _ANY_OPENING)
    zoom = SIDE_PX / np.sqrt(size.prod())
    middle = size * rng.uniform(0.15, 0.85, 2)
    if np.isnan(picture.center[0]) or rng.random() < 0.08:
        zoom *= log_uniform(rng, 0.9, 4)
    else:
        if rng.random() < 0.45:
            zoom *= log_uniform(rng, 0.5 if rng.random() < 0.2 else 0.9, 1.5)
        else:
            zoom = max(
                zoom, min(log_uniform(rng, 8, 20 if rng.random() < 0.8 else 40) / picture.radius_px, 2)
            )
        middle = picture.center + rng.uniform(-0.35, 0.35, 2) * SIDE_PX / zoom
    stretch = log_uniform(rng, 1, 1.1 if rng.random() < 0.7 else 1.4)
    turn = rng.uniform(0, 7) if rng.random() < 0.2 else rng.normal(0, 0.15)
    squeeze = rotation(rng.uniform(0, 7))
    matrix = rotation(turn) * [rng.choice([-1, 1]), 1] @ (squeeze * [stretch, 1 / stretch]) @ squeeze.T * zoom
    offset = (SIDE_PX - 1) / 2 - matrix @ middle
    picture.outline_px = frame.outline_px @ matrix.T + offset
    image = frame.image
    if (shrink := int(1.3 / zoom)) > 1:
        image = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        matrix, offset = matrix * shrink, offset + matrix.sum(axis=1) * (shrink - 1) / 2
    border = cv2.BORDER_REPLICATE if rng.random() < 0.7 else cv2.BORDER_CONSTANT
    affine, fill = np.column_stack([matrix, offset]), (rng.uniform(0, 120),)
    view = cv2.warpAffine(image, affine, (SIDE_PX, SIDE_PX), None, cv2.INTER_CUBIC, border, fill)
    picture.levels = view.astype(np.float32)
    if frame.visible == 0:
        picture.opening = (0.0, 0.12)
    elif frame.visible > 0.9:
        picture.opening = (0.45, 1.1)
    return picture


def _harden(picture: Picture, rng: Generator, strength: float) -> None:
    """Apply each edit by chance, more often with more ``strength``."""
    degraded, first = rng.random() < 0.7 * strength, rng.random() < 0.35
    if degraded and first:
        edits.degrade(picture, rng)
    if not picture.visible <= _LEAST_VISIBLE and picture.radius_px > 2.5:
        whole = not picture.visible < 0.9
        if rng.random() < 0.08 + 0.3 * strength:
            dilation = log_uniform(rng, 0.5, 1.55) if whole and strength > 0.5 else 1.0
            edits.reshape_pupil(
                picture, rng, dilation=dilation, irregular=dilation == 1 or rng.random() < 0.2
            )
        if whole and picture.level(0.6) < picture.level(1.35) - 4:
            if rng.random() < 0.3 * strength:
                edits.repaint_pupil(picture, rng)
            elif rng.random() < 0.22 * strength:
                edits.darken_iris(picture, rng)
        for edit, chance in ((edits.add_glare, 0.2), (edits.add_hairs, 0.1), (edits.lower_lid, 0.15)):
            if rng.random() < chance * strength:
                edit(picture, rng)
    if rng.random() < (0.35 if picture.radius_px < 5 else 0.1):
        edits.surround(picture, rng)
    if degraded and not first:
        edits.degrade(picture, rng)


def _shows_pupil(picture: Picture) -> bool:
    """Whether enough of the pupil's edge is between the lids, in the frame, and not burnt out or black."""
    if picture.visible <= _LEAST_VISIBLE or not picture.radius_px > max(
        _LEAST_RADIUS_PX, 1.3 * picture.blur_px
    ):
        return False
    levels = blur(picture.levels, max(0.06 * picture.radius_px, 0.6))
    rise = picture.ring(1.25, levels) - picture.ring(0.72, levels)
    return bool(max(np.mean(rise > _LEAST_CONTRAST), np.mean(rise < -_LEAST_CONTRAST)) > _LEAST_EDGE)


def _seen_outline(picture: Picture) -> np.ndarray:
    """Where the blurred edge has half its contrast, which is where people mark it.

    To first order that is the outline smoothed along its length by the same blur: σ² / 2r further in.
    """
    points = picture.outline_px @ [1, 1j]
    frequency = np.fft.fftfreq(len(points)) / abs(points - np.roll(points, 1)).mean()
    seen = np.fft.ifft(np.fft.fft(points) * np.exp(-2 * (np.pi * frequency * picture.blur_px) ** 2))
    return np.column_stack([seen.real, seen.imag])


def _example(rng: Generator, real: Sequence[RealFrame], real_share: float) -> dict[str, object]:
    iris, own, kind = np.full((2, 3), np.nan), False, rng.random()
    if from_real := rng.random() < real_share:
        frame = real[int(rng.integers(len(real)))]
        picture, own = _view_of(frame, rng), frame.own
        if frame.disguised:
            edits.degrade(picture, rng)
        if not own:
            _harden(picture, rng, 1.0)
    elif kind < 0.1:
        scene = clutter(rng, SIDE_PX) if kind < 0.08 else texture(rng, SIDE_PX)
        picture = Picture(scene, _NO_OUTLINE, 0.0, _ANY_OPENING)
        _harden(picture, rng, 1.0)
    elif kind < 0.125:
        picture = _of_image(draw_artificial_eye(rng, SIDE_PX))
        _harden(picture, rng, 0.5)
    else:
        image = draw_image(rng, SIDE_PX, SIDE_PX, harsh=True)
        picture, iris = _of_image(image), np.asarray(image.iris_px)
        _harden(picture, rng, 0.25)
    picture.levels = np.clip(picture.levels + 0.5, 0, 255) // 1
    has_outline = np.isfinite(picture.center[0])
    return {
        "pixels": picture.levels.astype(np.uint8),
        "outline_px": _seen_outline(picture),
        "iris_px": iris,
        "shown": _shows_pupil(picture),
        "eye": np.nan if own and not has_outline else has_outline,
        "visible": picture.visible,
        "opening": picture.opening,
        "blur_px": max(picture.blur_px, 0.6),
        "model_labelled": from_real and not own,
    }


def draw_examples(seed: Sequence[int], count: int, real: Sequence[RealFrame], real_share: float) -> Examples:
    """``count`` examples as columns: uint8 ``pixels``, and float32 labels, NaN where not known."""
    rng = np.random.default_rng(seed)
    with np.errstate(invalid="ignore"):  # a picture with no eye has an outline of NaN
        rows = [_example(rng, real, real_share if real else 0) for _ in range(count)]
    return {
        name: np.array([row[name] for row in rows], np.uint8 if name == "pixels" else np.float32)
        for name in rows[0]
    }


_worker: list[tuple[Sequence[RealFrame], float]] = []


def start_worker(real: Sequence[RealFrame], real_share: float) -> None:
    """Give a process the real frames once, rather than with each of its jobs."""
    cv2.setNumThreads(1)
    _worker.append((real, real_share))


def draw_in_worker(seed: Sequence[int], count: int) -> Examples:
    return draw_examples(seed, count, *_worker[0])

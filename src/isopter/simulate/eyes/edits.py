"""Changes that make a square picture of an eye harder to read, whether it is rendered or real."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from isopter.simulate.eyes.canvas import Canvas, blur, log_uniform, rotation, step
from isopter.simulate.eyes.scenery import clutter, pixel_canvas, write_text

OUTLINE_POINTS = 64
_TURN = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
_UNMOVED_RADII = 2.6  # dilating a pupil moves nothing beyond this


@dataclass(eq=False)
class Picture:
    """Grey levels and what is known of them. Each edit changes both, in place."""

    levels: np.ndarray  # float32 (side, side)
    outline_px: np.ndarray  # (OUTLINE_POINTS, 2) at even steps of the ellipse's angle; NaN with no eye
    visible: float
    opening: tuple[float, float]  # the least and the most that it can be
    blur_px: float = 0.0  # by which the edge has been blurred since it was outlined

    @property
    def canvas(self) -> Canvas:
        return pixel_canvas(len(self.levels))

    @property
    def center(self) -> np.ndarray:
        return self.outline_px.mean(axis=0)

    @property
    def shape(self) -> np.ndarray:
        """The matrix that maps the unit circle to the pupil's ellipse."""
        return self.outline_px.T @ CIRCLE * (2 / OUTLINE_POINTS)

    @property
    def radius_px(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.shape))))

    def around_pupil(self) -> tuple[np.ndarray, np.ndarray]:
        """Every pixel's place where the pupil is the unit circle."""
        return self.canvas.local(self.center, np.linalg.inv(self.shape), 1e4)[1:]

    def ring(self, size: float, levels: np.ndarray | None = None) -> np.ndarray:
        """Grey levels along the outline scaled by ``size``, NaN outside the picture."""
        x, y = (self.center + (self.outline_px - self.center) * size).astype(np.float32).T[:, None]
        levels = self.levels if levels is None else levels
        return cv2.remap(levels, x, y, cv2.INTER_LINEAR, borderValue=(np.nan,))[0]

    def level(self, size: float) -> float:
        ring = self.ring(size)
        return float(np.median(ring[np.isfinite(ring)] if np.isfinite(ring).any() else self.levels))

    def cover(self, share: np.ndarray, level: float | np.ndarray) -> None:
        self.levels += share * (level - self.levels)


def reshape_pupil(picture: Picture, rng: Generator, *, dilation: float, irregular: bool) -> None:
    """Stretch the iris along its radii."""
    harmonic = rng.choice([3, 4, 5, 6], 2, p=[0.33, 0.32, 0.3, 0.05])
    waves = rng.uniform(0.04, 0.16, 2) * [irregular, irregular and rng.random() < 0.25]
    phase = rng.uniform(0, 7, 2)

    def stretch(angle: np.ndarray) -> np.ndarray:
        first, second = (waves[i] * np.cos(harmonic[i] * angle + phase[i]) for i in range(2))
        return dilation * (1 + (first + second))

    center, shape = picture.center, picture.shape
    u, v = picture.around_pupil()
    radius, edge = np.hypot(u, v) + 1e-6, stretch(np.arctan2(v, u))
    outer = 1 + (radius - edge) * (_UNMOVED_RADII - 1) / (_UNMOVED_RADII - edge)
    ratio = np.where(radius < edge, 1 / edge, np.where(radius < _UNMOVED_RADII, outer / radius, 1))
    x, y = (
        (c + (z - c) * ratio).astype(np.float32) for z, c in zip(picture.canvas.grid, center, strict=True)
    )
    picture.levels = cv2.remap(picture.levels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    u, v = np.linalg.inv(shape) @ (picture.outline_px - center).T
    picture.outline_px = center + (picture.outline_px - center) * stretch(np.arctan2(v, u))[:, None]


def repaint_pupil(picture: Picture, rng: Generator) -> None:
    """Make a dark pupil bright, or nearly as light as the iris."""
    pupil, iris = picture.level(0.6), picture.level(1.35)
    mask = np.zeros([4 * side for side in picture.levels.shape], np.uint8)
    cv2.fillPoly(mask, [(picture.outline_px * 64 + 16).astype(np.int32)], (255,), cv2.LINE_8, 4)
    sharp = cv2.resize(mask, picture.levels.shape, interpolation=cv2.INTER_AREA) * np.float32(1 / 255)
    share = blur(sharp, log_uniform(rng, 0.2, 1.2))
    bright = rng.random() < 0.6
    level = (
        iris + (255 - iris) * rng.uniform(0.25, 0.98) ** 1.5
        if bright
        else iris + (pupil - iris) * rng.uniform(0.15, 0.6)
    )
    if rng.random() < 0.5:
        picture.levels += share * (level - pupil)
    else:
        picture.cover(share, np.maximum(picture.levels, level) if rng.random() < 0.5 else level)


def darken_iris(picture: Picture, rng: Generator) -> None:
    """Bring the iris close to the pupil's own level, so that its outer edge is the stronger."""
    pupil = picture.level(0.6)
    share = step(log_uniform(rng, 1.35, 3.5) - np.hypot(*picture.around_pupil()), log_uniform(rng, 0.05, 0.8))
    share *= picture.levels < 2 * picture.level(1.35) + 20  # glints stay
    picture.cover(share * rng.uniform(0.4, 0.85), pupil)


def add_glare(picture: Picture, rng: Generator) -> None:
    """A reflection as large as much of the pupil."""
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        place = picture.center + picture.shape @ rotation(rng.uniform(0, 7))[0] * rng.uniform(0, 1.3)
        stretch = 1 if rng.random() < 0.6 else rng.uniform(1, 1.6)
        shape = (
            rotation(rng.uniform(0, 7)) * [stretch, 1 / stretch] * picture.radius_px * rng.uniform(0.2, 0.85)
        )
        spot = np.zeros_like(picture.levels)
        picture.canvas.add_spot(spot, place, shape, 1.0, rng.choice([0, 0, 0, 1]))
        level = 255.0 if rng.random() < 0.8 else 255 - rng.random() * (255 - picture.level(1.35))
        picture.cover(blur(spot, log_uniform(rng, 0.01, 0.2) * picture.radius_px), level)


def add_window(picture: Picture, rng: Generator) -> None:
    """A window mirrored in the cornea. What it covers of the pupil no longer counts as visible."""
    shape = rotation(rng.uniform(0, 7)) * rng.uniform(0.5, 1.5, 2) * picture.radius_px
    pane = np.zeros_like(picture.levels)
    place = picture.center + picture.shape @ rng.normal(0, 0.6, 2)
    picture.canvas.add_spot(pane, place, shape, 1, rng.random())
    bars = picture.canvas.noise(rng, 0.4 * picture.radius_px, 6)
    pane *= step(bars + rng.uniform(1, 3), 0.3)
    iris = picture.level(1.35)
    picture.cover(blur(pane, 0.03 * picture.radius_px), 255 - (255 - iris) * rng.uniform(0, 0.7) ** 2)
    inside = np.hypot(*picture.around_pupil()) < 1
    picture.visible *= 1 - float(pane[inside].sum()) / max(int(inside.sum()), 1)


def lower_lid(picture: Picture, rng: Generator) -> None:
    """Draw a lid across the pupil: flat, or the skin from further away."""
    turn = rotation(rng.normal(0, 0.15) + rng.choice([0, 0, 0, np.pi, rng.uniform(0, 7)]))
    radius, height, bend = picture.radius_px, rng.uniform(-1.1, 0.9), rng.uniform(-0.03, 0.14)
    _, u, v = picture.canvas.local(picture.center, turn / radius, 1e4)
    below = v - height - bend * u * u
    skin: float | np.ndarray = min(picture.level(3) * log_uniform(rng, 0.7, 2.5), 255)
    if rng.random() < 0.6:
        shift = np.column_stack([np.eye(2), turn[1] * radius * (max(height, -0.5) + rng.uniform(1.6, 3))])
        skin = cv2.warpAffine(picture.levels, shift, picture.levels.shape, borderMode=cv2.BORDER_REPLICATE)
    picture.cover(step(-below, log_uniform(rng, 0.04, 0.5)), skin)
    if rng.random() < 0.6:
        margin = step(log_uniform(rng, 0.04, 0.25) - abs(below), 1.5 / radius) * rng.uniform(0.3, 0.9)
        picture.cover(margin, picture.level(0.6) * rng.uniform(0.3, 1))
    x, y = turn @ (picture.outline_px - picture.center).T / radius
    widths = np.roll(x, -1) - np.roll(x, 1)
    left = float(np.maximum(y, height + bend * x * x) @ widths / (y @ widths))
    picture.visible = max(picture.visible + left - 1, 0)
    picture.opening = (0.0, min(picture.opening[1], 0.3 + 0.6 * left))


def add_hairs(picture: Picture, rng: Generator) -> None:
    """Lashes or whiskers across the pupil."""
    count, radius = int(log_uniform(rng, 1, 30)), picture.radius_px
    middle = picture.center + rng.normal(0, 1.2 * radius, (count, 2))
    half = (rotation(rng.uniform(0, 7))[0] + rng.normal(0, 0.3, (count, 2))) * radius * rng.uniform(0.5, 2.5)
    curves = np.stack(
        [middle - half, middle + rng.normal(0, 0.15 * radius, (count, 2)), middle + half], axis=1
    )
    ink = blur(picture.canvas.strokes(curves, radius * log_uniform(rng, 0.03, 0.15)), rng.uniform(0.2, 1))
    picture.cover(
        ink * rng.uniform(0.5, 1), picture.level(rng.choice([0.6, 2.5])) * log_uniform(rng, 0.4, 1.6)
    )


def surround(picture: Picture, rng: Generator) -> None:
    """Put the eye behind an aperture, in goggles or in a room."""
    side = len(picture.levels)
    known = np.isfinite(picture.center[0])
    center = picture.center if known else rng.uniform(0.3, 0.7, 2) * side
    reach = max(log_uniform(rng, 0.15, 0.6) * side, 3.2 * picture.radius_px if known else 0)
    shape = np.diag(1 / (reach * rng.uniform([1, 0.8], [1.6, 1.1])))
    _, u, v = picture.canvas.local(center + rng.uniform(-0.25, 0.25, 2) * reach, shape, 1e4)
    distance = np.hypot(u, v) if rng.random() < 0.6 else np.maximum(abs(u), abs(v))
    outside = clutter(rng, side) if rng.random() < 0.5 else float(rng.choice([0, 16, rng.uniform(0, 255)]))
    picture.cover(step(distance - 1, log_uniform(rng, 0.01, 0.3)), outside)
    if rng.random() < 0.15:
        plain = picture.levels.copy()
        write_text(picture.levels, rng, rng.choice([0, 255]))
        picture.cover(distance < 0.7, plain)


def degrade(picture: Picture, rng: Generator) -> None:
    """Pass the picture through another camera: its blur, light, exposure, noise and compression."""
    levels = picture.levels
    if rng.random() < 0.35:
        radius = picture.radius_px if np.isfinite(picture.center[0]) else 10
        sigma = log_uniform(rng, 0.03, 0.16) * radius
        levels, picture.blur_px = blur(levels, sigma), float(np.hypot(picture.blur_px, sigma))
    if rng.random() < 0.4:
        levels = levels * np.exp(rng.uniform(0, 0.5) * picture.canvas.noise(rng, rng.uniform(40, 150)))
    if rng.random() < 0.1:  # a shadow with a sharp edge
        levels = levels * (1 - rng.uniform(0.2, 0.7) * step(picture.canvas.noise(rng, 150), 0.1))
    gain = log_uniform(rng, 0.2, 0.6) if rng.random() < 0.3 else log_uniform(rng, 0.7, 1.6)
    levels = (np.clip(levels / 255, 1e-5, 1) ** log_uniform(rng, 0.6, 1.6)) * (255 * gain)
    levels += rng.uniform(-12, 40) * gain
    grain = blur(rng.standard_normal(levels.shape, np.float32), rng.uniform(0, 0.8))
    pixels = np.clip(levels + grain * (gain * log_uniform(rng, 0.3, 10)) + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        _, encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 95))])
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    picture.levels = pixels.astype(np.float32)

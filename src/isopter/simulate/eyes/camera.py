"""Light, lens and sensor: from reflectance to an 8-bit frame."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from isopter.simulate.eyes.anatomy import Anatomy
from isopter.simulate.eyes.canvas import Canvas, blur, log_uniform


@dataclass(frozen=True, eq=False)
class Camera:
    """Levels are shares of white."""

    light: float | np.ndarray = 0.6  # the level of skin, at each pixel or everywhere
    blur_px: float = 0.6
    smear_px: tuple[int, int] = (1, 1)  # motion blur, odd numbers
    gamma: float = 0.8
    black: float = 0.02
    noise: float = 0.008
    grain_px: float = 0.0
    sharpening: float = 0.0
    jpeg_quality: int | None = None


def draw_camera(rng: Generator, canvas: Canvas, eye: Anatomy) -> Camera:
    """Any camera, from one that shows only the darkest greys to one that burns out the skin."""
    gamma = rng.uniform(0.5, 1.15)
    pupil_radius_px = eye.pupil_radius * canvas.scale
    burnt = rng.random() < 0.12 and eye.pupil_level < eye.iris_level and not eye.mouse
    if burnt:
        skin = rng.uniform(0.4, 0.85) ** (1 / gamma) / eye.iris_level
    else:
        skin = log_uniform(rng, 0.35 if eye.mouse else 0.12, 1) ** (1 / gamma)
    unevenness = rng.uniform(0, 0.45) * canvas.noise(rng, rng.uniform(3, 8))
    unevenness -= unevenness.mean()
    x, y = canvas.grid
    unevenness -= np.minimum((x * x + y * y) * log_uniform(rng, 0.001, 0.08), rng.uniform(0.5, 3))
    smear = 1 + 2 * int(rng.uniform(0, 0.25) * pupil_radius_px) if rng.random() < 0.1 else 1
    iris = min(skin * eye.iris_level, 1) ** gamma
    return Camera(
        light=skin * np.exp(unevenness),
        blur_px=max(rng.uniform(0.2, 0.8), log_uniform(rng, 0.012, 0.18) * pupil_radius_px),
        smear_px=(smear, 1) if rng.random() < 0.5 else (1, smear),
        gamma=gamma,
        black=rng.uniform(-0.4 * iris, 0) if rng.random() < 0.15 else log_uniform(rng, 0.005, 0.25),
        noise=iris * log_uniform(rng, 0.006, 0.09),
        grain_px=rng.uniform(0, 0.8),
        sharpening=rng.uniform(0.3, 1.5) if rng.random() < 0.15 else 0.0,
        jpeg_quality=int(rng.integers(35, 95)) if rng.random() < 0.4 else None,
    )


def expose(scene: np.ndarray, camera: Camera, rng: Generator) -> np.ndarray:
    # The tone curve comes before the blur, so that an edge lies at half contrast, where people mark it.
    image = blur(np.maximum(scene * camera.light, 1e-5) ** camera.gamma, camera.blur_px)
    if camera.smear_px != (1, 1):
        image = cv2.blur(image, camera.smear_px)
    image = image * (1 - camera.black) + camera.black
    grain = blur(rng.random(image.shape, np.float32) - 0.5, camera.grain_px)
    image = np.clip(image + grain * (camera.noise * 12**0.5), 0, 1)
    if camera.sharpening:
        image = np.maximum(image + camera.sharpening * (image - blur(image, 1.2)), 0)
    frame = cv2.convertScaleAbs(image, alpha=255)
    if camera.jpeg_quality is None:
        return frame
    _, encoded = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, camera.jpeg_quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))

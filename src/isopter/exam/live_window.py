"""A window that shows a camera's frames with their contours."""

import time
from collections.abc import Sequence

import numpy as np
import polars as pl
import pyglet

from isopter.contour.fourier import Contours
from isopter.errors import InputError
from isopter.plot.overlay import draw_overlay

pyglet.options.shadow_window = False  # so that importing this module needs no display

_PERIOD_S = 1 / 30  # drawing more often would only take time from the detector
_SIZE_PX = 800, 640
_STATUS_PX = 32


def _status(row: dict) -> str:
    eye = f"{row['eye']}: " if row["eye"] else ""
    if row["major"] is None:
        return eye + ("blink" if row["blink"] else "no pupil")
    size = f"{row['diameter_mm']:.2f} mm" if "diameter_mm" in row else f"{row['major']:.1f} px"
    return f"{eye}{size}, confidence {row['confidence']:.2f}"


class PupilWindow:
    def __init__(self) -> None:
        try:
            self._window = pyglet.window.Window(
                *_SIZE_PX, caption="isopter: Escape stops", resizable=True, vsync=False
            )
        except Exception as error:  # each platform and driver has errors of its own, with no common base
            raise InputError(f"no window could be opened ({error}); give `window=False`") from error
        self._label = pyglet.text.Label(x=10, y=_STATUS_PX // 2, anchor_y="center", font_size=12)
        self._texture: pyglet.image.Texture | None = None
        self._drawn_s, self._open = -np.inf, True
        self._window.push_handlers(on_close=self._stop, on_key_press=self._on_key)

    def _stop(self) -> bool:
        self._open = False
        return True

    def _on_key(self, symbol: int, modifiers: int) -> bool:
        return symbol == pyglet.window.key.ESCAPE and self._stop()

    def __call__(self, image: np.ndarray, contours: Sequence[Contours], rows: pl.DataFrame) -> bool:
        """Show a frame, if it is time to. False once the user has asked to stop."""
        if time.perf_counter() - self._drawn_s >= _PERIOD_S:
            self._window.dispatch_events()
            coefficients = np.concatenate([each.coefficients for each in contours])
            self._label.text = "     ".join([f"{rows['time_s'][0]:.1f} s", *map(_status, rows.to_dicts())])
            self._draw(draw_overlay(image, coefficients, [False] * len(contours)))
            self._drawn_s = time.perf_counter()
        return self._open

    def _draw(self, picture: np.ndarray) -> None:
        height, width = picture.shape[:2]
        if self._texture is None:  # the frames of one camera have one size
            self._texture = pyglet.image.Texture.create(width, height)
        self._texture.blit_into(
            pyglet.image.ImageData(width, height, "RGB", picture[::-1].tobytes()), 0, 0, 0
        )
        room = self._window.width, max(self._window.height - _STATUS_PX, 1)
        zoom = min(room[0] / width, room[1] / height)
        x, y = (room[0] - zoom * width) / 2, _STATUS_PX + (room[1] - zoom * height) / 2
        self._window.clear()
        self._texture.blit(x, y, width=zoom * width, height=zoom * height)
        self._label.draw()
        self._window.flip()

    def close(self) -> None:
        self._window.close()

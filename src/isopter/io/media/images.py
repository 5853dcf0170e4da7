"""Images, masks, and folders of them matched by name."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from isopter.data.frame import has_colour
from isopter.errors import InputError
from isopter.io.media.levels import to_8_bits
from isopter.io.media.pixels import MAX_FRAME_SIDE_PX, check_frame_size, to_grey
from isopter.io.output import whole_file
from isopter.io.text import check_file

IMAGE_SUFFIXES = (
    ".png",
    ".apng",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".bmp",
    ".pgm",
    ".ppm",
    ".pnm",
    ".webp",
    ".jp2",
)
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM", "WEBP", "JPEG2000")
_SOFT_EDGE_PX = 7  # grey that is wider than this is another class, not the pupil's edge


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def list_files(folder: Path) -> list[Path]:
    """What lies directly in a folder, with frame2 before frame10. Hidden files are left out."""
    if not folder.is_dir():
        raise InputError(
            f"{folder}: {'this is a file, not a folder' if folder.exists() else 'no such folder'}"
        )
    return in_natural_order(path for path in folder.iterdir() if not path.name.startswith("."))


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    def key(path: Path) -> list[str | int]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name))]

    return sorted(sorted(paths), key=key)


def list_images(folder: Path) -> list[Path]:
    if not (paths := list(filter(is_image, list_files(folder)))):
        raise InputError(f"{folder}: the folder holds no images ({' '.join(IMAGE_SUFFIXES)})")
    return paths


@contextmanager
def _errors(path: Path) -> Iterator[None]:
    check_file(path)
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path}: the frame size is over the limit of {MAX_FRAME_SIDE_PX} px a side"
        ) from error
    except (OSError, EOFError, ValueError, TypeError, SyntaxError, cv2.error) as error:
        raise InputError(f"{path}: the image cannot be read ({str(error).strip()})") from error


def _open(path: Path) -> Image.Image:
    with warnings.catch_warnings(action="ignore"):
        return Image.open(path, formats=_FORMATS)


def image_kind(path: Path) -> Literal["single", "stack", "animation"]:
    """From the header alone, so that an image past the limit is refused before it fills the memory."""
    # OpenCV reads more kinds of TIFF than Pillow, and has the last word.
    with _errors(path), suppress(UnidentifiedImageError), _open(path) as image:
        check_frame_size(path, *image.size)
        if getattr(image, "is_animated", False) and image.format in ("TIFF", "PNG", "WEBP"):
            return "stack" if image.format == "TIFF" else "animation"
    return "single"


def page_count(path: Path) -> int:
    """Of a stack or an animation. A PNG may hold a poster for viewers that cannot play it."""
    with _errors(path), _open(path) as image:
        return getattr(image, "n_frames", 1) - bool(image.info.get("default_image"))


def raw_pages(path: Path, numbers: Iterable[int] | None = None) -> Iterator[tuple[np.ndarray, float]]:
    """Each page of an image, or the numbered ones: grey or RGB at its own depth, and its duration in s."""
    if image_kind(path) == "single":
        with _errors(path):
            cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
            pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if pixels is None:
            raise InputError(f"{path}: this is not an image, or it is cut off or damaged")
        check_frame_size(path, *pixels.shape[1::-1])
        yield pixels if pixels.ndim == 2 else np.ascontiguousarray(pixels[..., ::-1]), 0.0
        return
    with _errors(path), _open(path) as image:
        poster = bool(image.info.get("default_image"))
        for number in count() if numbers is None else numbers:
            try:
                image.seek(number + poster)
            except EOFError:
                return
            check_frame_size(path, *image.size)
            plain = image.mode[0] in "IF" or image.mode in ("L", "RGB")
            pixels = np.asarray(image if plain else image.convert("RGB"))
            yield pixels, image.info.get("duration", 0) / 1000


def _still(pixels: np.ndarray, colour: bool) -> np.ndarray:
    image = to_8_bits(pixels)
    return image if colour and has_colour(image) else to_grey(image)


def read_pages(path: Path, *, colour: bool = False) -> Iterator[np.ndarray]:
    """Each page of an image (a TIFF may have many), as ``read_image`` gives one."""
    return (_still(pixels, colour) for pixels, _ in raw_pages(path))


def _only_page(path: Path) -> np.ndarray:
    if image_kind(path) != "single":
        raise InputError(f"{path}: this is a stack of images; save each one as its own file")
    return next(raw_pages(path))[0]


def read_image(path: Path, *, colour: bool = False) -> np.ndarray:
    """An image of any depth, upright, as uint8: grey, or with ``colour`` RGB if it has any."""
    return _still(_only_page(path), colour)


def read_mask(path: Path) -> np.ndarray:
    """The share of each pixel that the pupil covers. The pupil is the mask's brightest value."""
    image = _only_page(path)
    image = image if image.ndim == 2 else to_grey(image.astype(np.float32))
    cover = image.astype(np.float32) / (float(image.max()) or 1.0)
    if (cover[[0, 0, -1, -1], [0, -1, 0, -1]] > 0.5).all():
        raise InputError(
            f"{path}: the background is white; a mask must be white on the pupil and black elsewhere"
        )
    grey = ((cover > 0.1) & (cover < 0.9)).astype(np.uint8)
    if cv2.erode(grey, np.ones((_SOFT_EDGE_PX, _SOFT_EDGE_PX), np.uint8)).any():
        raise InputError(
            f"{path}: it has grey regions; a mask must be white on the pupil and black elsewhere"
        )
    return cover


def match_key(name: str) -> str:
    """What the names of an image and its mask share: eye1 for eye1.jpg, Eye1.png and eye1_mask.png."""
    return re.sub(r"[-_. ]mask$", "", Path(name).stem.casefold())


def index_images(folder: Path) -> dict[str, Path]:
    """A folder's images by ``match_key``."""
    index: dict[str, Path] = {}
    for path in list_images(folder):
        if (other := index.setdefault(match_key(path.name), path)) != path:
            raise InputError(
                f"{folder}: {other.name} and {path.name} have the same name, so neither can be matched"
            )
    return index


def read_labelled(
    image_folder: Path, mask_folder: Path, *, colour: bool = False
) -> Iterator[tuple[Path, np.ndarray, np.ndarray]]:
    """Each mask with the image of its name, as (the image's path, image, mask). Other images are left out."""
    images, masks = index_images(image_folder), index_images(mask_folder)
    if strays := [path for key, path in masks.items() if key not in images]:
        raise InputError(f"{strays[0]}: {image_folder} has no image of this name ({len(strays)} such masks)")
    for key, path in masks.items():
        image, mask = read_image(images[key], colour=colour), read_mask(path)
        if image.shape[:2] != mask.shape:
            sizes = ["{1}x{0}".format(*array.shape) for array in (mask, image)]
            raise InputError(f"{path}: the mask is {sizes[0]} px and its image {sizes[1]} px")
        yield images[key], image, mask


def write_png(image: np.ndarray, path: Path) -> None:
    """A mask (bool), a grey image or an RGB one."""
    pixels = image.astype(np.uint8) * 255 if image.dtype == bool else image
    with whole_file(path) as scratch:
        scratch.write_bytes(
            cv2.imencode(".png", pixels if pixels.ndim == 2 else pixels[..., ::-1])[1].tobytes()
        )

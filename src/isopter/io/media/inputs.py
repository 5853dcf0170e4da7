"""What the paths given to ``isopter pupil`` are: videos, Neon recordings, numbered images or stills."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from isopter.errors import InputError
from isopter.io.media.images import image_kind, is_image, list_files
from isopter.io.media.numbering import sequences
from isopter.io.media.video import VIDEO_SUFFIXES
from isopter.io.trackers.neon import VideoPart, eye_video_parts, is_neon

# pages: an animation, or a TIFF stack with times. sequence: numbered images with times. images: stills.
Kind = Literal["video", "neon", "pages", "sequence", "images"]
_THUMBNAIL = re.compile(
    r"(?<![a-z])(thumb(nail)?|poster|preview|cover|folder|fanart)s?(?![a-z])|thumb(nail)?$", re.IGNORECASE
)


class Item(NamedTuple):
    path: Path
    label: str  # for the column ``source``: the file's name, after its folders where names clash
    stem: str  # for the files made from it


@dataclass(frozen=True)
class Footage:
    """One unit of work. Only stills have more than one item, and only a sequence has ``images``."""

    kind: Kind
    items: tuple[Item, ...]
    images: tuple[Path, ...] = ()

    @property
    def path(self) -> Path:
        if self.images:
            return self.images[0].parent
        return self.items[0].path if len(self.items) == 1 else self.items[0].path.parent

    @property
    def files(self) -> list[Path]:
        """Every file that its rows depend on."""
        if self.kind != "neon":
            return list(self.images) or [item.path for item in self.items]
        videos = [part.path for part in neon_parts(self.path)]
        others = [*(video.with_suffix(".time") for video in videos), videos[0].with_name("calibration.bin")]
        others += sorted(videos[0].parent.glob("eye_state ps*.raw"))
        return [*videos, *filter(Path.is_file, others)]


def _items(paths: Sequence[Path]) -> dict[Path, Item]:
    """Name each path by as many of its last parts as tell it from the others."""
    depths = dict.fromkeys(paths, 1)
    while True:
        labels = {path: "/".join(path.parts[1:][-depth:]) for path, depth in depths.items()}
        uses = Counter(label.casefold() for label in labels.values())
        clashing = {
            p for p, label in labels.items() if uses[label.casefold()] > 1 and depths[p] < len(p.parts)
        }
        if not clashing:
            break
        folders = {path.parent for path in clashing if is_image(path)}  # a folder's images are named alike
        depths = {p: d + (p in clashing or (is_image(p) and p.parent in folders)) for p, d in depths.items()}
    stems = {
        p: label if p.is_dir() else str(PurePosixPath(label).with_suffix("")) for p, label in labels.items()
    }
    uses = Counter(stem.casefold() for stem in stems.values())
    return {
        path: Item(
            path,
            labels[path].encode(errors="replace").decode(),  # a table holds only valid text
            stem if uses[stem.casefold()] == 1 else labels[path],
        )
        for path, stem in stems.items()
    }


def neon_parts(path: Path) -> list[VideoPart]:
    """The eye video of a Neon recording, or the one part of it that ``path`` is; otherwise nothing."""
    if path.is_dir():
        return eye_video_parts(path) if is_neon(path) else []
    if path.with_suffix(".time").is_file() and is_neon(path.parent):
        with suppress(InputError):  # a video copied out of its recording is a plain video
            return [part for part in eye_video_parts(path.parent) if part.path == path]
    return []


def _contents(folder: Path) -> list[Path]:
    files = list_files(folder)
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]
    if not (found := [*videos, *filter(is_neon, files), *filter(is_image, files)]):
        raise InputError(f"{folder}: the folder holds no videos or images")
    return found


def _without_thumbnails(
    folder: Path, kinds: dict[Path, Kind], warn: Callable[[str], None]
) -> dict[Path, Kind]:
    """Beside videos, an image is one by its name. So are all, if there are no more of them than of videos."""
    images = [path for path, kind in kinds.items() if kind == "images"]
    if not (videos := kinds.keys() - images):
        return kinds
    names = {name.casefold() for path in videos for name in (path.stem, path.name)}
    named = {path for path in images if path.stem.casefold() in names or _THUMBNAIL.search(path.stem)}
    unnamed = set(images) - named if len(images) <= len(videos) else set()
    kept = set(kinds)
    for guessed in (named, unnamed):  # told apart, so that a real still is not hidden among the thumbnails
        if left_out := [path for path in images if path in guessed and _kind_of_image(path) == "single"]:
            warn(f"{folder}: left out {_some(left_out)} beside the videos; name an image to have it read")
            kept.difference_update(left_out)
    return {path: kind for path, kind in kinds.items() if path in kept}


def _some(paths: Sequence[Path]) -> str:
    return paths[0].name + (f" and {len(paths) - 1:,} more" if paths[1:] else "")


def _kind_of_image(path: Path) -> str:
    with suppress(InputError, OSError):  # reading it will say what is wrong
        if path.suffix.lower() in (".png", ".apng", ".webp", ".tif", ".tiff"):
            return image_kind(path)
    return "single"


def _kind(path: Path, timed: bool) -> Kind:
    if not is_image(path) or path.is_dir():
        return "neon" if neon_parts(path) else "video"
    return "pages" if _kind_of_image(path) in ("animation", timed and "stack") else "images"


def _as_sequences(
    folder: Path, images: Sequence[Path], warn: Callable[[str], None]
) -> dict[Path, list[Path]]:
    """A folder's only sequence has the folder's name."""
    found = sequences(images)
    if not (videos := {name: paths for name, paths in found.items() if len(paths) > 1 or len(images) == 1}):
        raise InputError(f"{folder}: its images are not numbered, so they have no order in time")
    if strays := [paths[0] for name, paths in found.items() if name not in videos]:
        warn(f"{folder}: left out {_some(strays)}, which the numbering does not include")
    if len(videos) == 1:
        return {folder: videos.popitem()[1]}
    warn(
        f"{folder}: its images are read as {len(videos):,} videos ({_some([*videos])}), each from time 0; "
        "if they are one, number them in one run"
    )
    return videos


@contextmanager
def _complaining(complain: Callable[[str], None]) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        complain(str(error))


def find_footage(
    inputs: Iterable[Path],
    warn: Callable[[str], None],
    complain: Callable[[str], None],
    *,
    timed: bool = False,
) -> list[Footage]:
    """Sort distinct, absolute inputs. A folder's stills are one unit, or with ``timed`` one video."""
    groups: dict[tuple[Kind, Path], dict[Path, None]] = defaultdict(dict)
    for given in inputs:
        with _complaining(complain):
            if not given.exists():
                raise InputError(f"{given}: no such file or folder")
            kinds: dict[Path, Kind] = {}
            for path in _contents(given) if given.is_dir() and not is_neon(given) else [given]:
                with _complaining(complain):
                    kinds[path] = _kind(path, timed)
            for path, kind in _without_thumbnails(given, kinds, warn).items():
                groups[kind, path.parent if kind == "images" else path][path] = None
    units: list[tuple[Kind, list[Path], list[Path]]] = []
    for (kind, place), paths in groups.items():
        if kind == "images" and timed:
            with _complaining(complain):
                videos = _as_sequences(place, [*paths], warn)
                units += [("sequence", [name], images) for name, images in videos.items()]
        else:
            units.append((kind, list(paths), []))
    items = _items([path for _, paths, _ in units for path in paths])
    return [
        Footage(kind, tuple(items[path] for path in paths), tuple(images)) for kind, paths, images in units
    ]

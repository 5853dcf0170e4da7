"""Score the detector on real images that it was not fitted to, and draw confidence against IoU.

Needs the real data. With scikit-image installed, its photographs serve as frames with no pupil.
"""

import argparse
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from real_eyes import DATA, labelled, off_centre

import isopter
from isopter.contour.masks import rasterise
from isopter.training.pupil_real import public_frames

NOT_SCENES = (
    "chelsea",
    "phantom",
    "cell",
    "chessboard",
    "logo",
    "color",
    "horse",
)  # a cat's eyes, and drawings


def overlap(contours, masks):
    drawn = [rasterise(contours.coefficients[i : i + 1], mask.shape)[0] for i, mask in enumerate(masks)]
    return np.array([(a & b).sum() / (a | b).sum() for a, b in zip(drawn, masks, strict=True)])


def warped(image, mask, rng):
    """Push the pupil's edge in and out by a third to fifth harmonic of 5 to 15% of the radius."""
    center = np.argwhere(mask).mean(axis=0)
    offsets = np.indices(mask.shape) - center[:, None, None]
    wave = np.cos(rng.integers(3, 6) * np.arctan2(*offsets) + rng.uniform(0, 7)) * rng.uniform(0.05, 0.15)
    rows, columns = (center[:, None, None] + offsets / (1 + wave)).astype(np.float32)
    return [
        cv2.remap(a, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        for a in (image, mask * 1.0)
    ]


def rescaled(image, mask, diameter_px):
    zoom = diameter_px / np.sqrt(4 / np.pi * mask.sum())
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return [cv2.resize(a, None, fx=zoom, fy=zoom, interpolation=method) for a in (image, mask * 1.0)]


def cut(image, mask, margin_radii, sides):
    """Crop so that the frame ends this many radii from the pupil's centre, on the first sides."""
    row, column = np.argwhere(mask).mean(axis=0)
    margin = margin_radii * np.sqrt(mask.sum() / np.pi)
    edges = [max(round(edge), 0) for edge in (column - margin, column + margin, row - margin, row + margin)]
    left, right, top, bottom = edges[:sides] + [None] * (4 - sides)
    return image[top:bottom, left:right], mask[top:bottom, left:right]


def hard_edits(image, mask, rng):
    """The image made hard in each of six ways, by code that training does not share."""
    (row, column), radius = np.argwhere(mask).mean(axis=0), np.sqrt(mask.sum() / np.pi)
    y, x = (np.indices(mask.shape) - np.array([row, column])[:, None, None]) / radius
    soft = cv2.GaussianBlur(mask * 1.0, (0, 0), 1)
    pupil, iris = np.median(image[mask]), np.median(image[~mask & (np.hypot(x, y) < 1.5)])
    turn, lid = rng.uniform(0, 7), y - 0.08 * x**2 - rng.uniform(-0.5, 0)
    glint = np.hypot(x - 0.7 * np.cos(turn), y - 0.7 * np.sin(turn)) < rng.uniform(0.4, 0.65)
    glint = cv2.GaussianBlur(glint * 1.0, (0, 0), 1.5)
    edits = {
        "bright pupil": image + soft * (rng.uniform(170, 240) - image),
        "inverted": 255 - image,
        "half the contrast": image + soft * (iris - pupil) / 2,
        "large glint": image + glint * (255 - image),
        "half behind a lid": np.where(lid > 0, image, np.where(lid > -0.1, pupil, np.percentile(image, 90))),
        "noisy": image + rng.normal(0, abs(iris - pupil) / 3, image.shape),
    }
    return {name: (np.clip(edit + 0.5, 0, 255).astype(np.uint8), mask) for name, edit in edits.items()}


def score(detector, name, pairs):
    """Print a row, and return each image's confidence, IoU and whether it was reported."""
    masks = [mask > 0.5 for _, mask in pairs]
    contours = detector.detect([image for image, _ in pairs])
    iou, ratio = overlap(contours, masks), contours.area / [mask.sum() for mask in masks]
    print(
        f"{name}: n {len(iou)}, IoU {iou.mean():.3f}, reported {contours.found.mean():.1%}, "
        f"wrong {np.mean(iou[contours.found] < 0.5):.1%}, median area {np.nanmedian(ratio) - 1:+.1%}, "
        f"median confidence {np.median(contours.confidence):.3f}"
    )
    return np.column_stack([contours.confidence, iou, contours.found])


def stills(detector, rng):
    whole, mice = (list(zip(*labelled(name), strict=True)) for name in ("human", "mouse"))
    human = list(zip(*off_centre(*zip(*whole, strict=True)), strict=True))
    sets = {
        "human, off centre": human,
        "mouse": mice,
        "human, irregular": [warped(*pair, rng) for pair in whole[::5]],
        "human, 6 px pupil": [rescaled(*pair, 6) for pair in whole[::5]],
        "human, 12 px pupil": [rescaled(*pair, 12) for pair in whole[::5]],
        "human, 150 px pupil": [rescaled(*pair, 150) for pair in whole[::5]],
        "human, pupil fills the frame": [cut(*pair, 1.4, 4) for pair in whole[::5]],
        "human, pupil cut by the edge": [cut(*pair, 0.6, 1) for pair in whole[::5]],
        "human, turned 90 degrees": [(np.rot90(image), np.rot90(mask)) for image, mask in human[::5]],
    }
    plain = [score(detector, name, pairs) for name, pairs in sets.items()]
    edited = [hard_edits(*pair, rng) for pair in human[2::5] + mice]
    hard = np.concatenate([score(detector, name, [each[name] for each in edited]) for name in edited[0]])
    _, iou, found = hard.T
    print(f"hard edits: n {len(iou)}, reported {found.mean():.1%}, wrong {np.mean(iou[found > 0] < 0.5):.1%}")
    return {"as recorded": np.concatenate(plain[:2]), "hard edits": hard}


def sameness(detector, name, images, rng):
    """How often the size stays within 5% of that in the plain image. A miss counts against it."""
    plain = detector.detect(images)
    images, plain = (
        [image for image, found in zip(images, plain.found, strict=True) if found],
        plain[plain.found],
    )
    crops = []
    for image, (x, y), diameter in zip(images, plain.center, plain.diameter, strict=True):
        height = diameter / rng.uniform(0.35, 0.55)
        top, left = max(round(y - height / 2), 0), max(round(x - height * 2 / 3), 0)
        crops.append(image[top : top + round(height), left : left + round(height * 4 / 3)])
    changes = {"crop": crops, "shift": [i[3:, 3:] for i in images], "inversion": [255 - i for i in images]}
    within = {
        k: np.mean(abs(detector.detect(v).diameter / plain.diameter - 1) < 0.05) for k, v in changes.items()
    }
    print(f"{name}, n {len(images)}, size within 5%:", ", ".join(f"{k} {v:.1%}" for k, v in within.items()))


def photographs(rng):
    """Whole photographs with no resolvable pupil, and parts of them."""
    if not (package := find_spec("skimage")):
        return []
    paths = [p for p in (Path(package.origin).parent / "data").iterdir() if p.suffix in (".png", ".jpg")]
    images = [cv2.imread(str(p), 0) for p in sorted(paths) if not p.name.startswith(NOT_SCENES)]
    parts = []
    for image in images * 10:
        height, width = (np.array(image.shape) * rng.uniform(0.3, 0.9)).astype(int)
        top, left = rng.integers(0, np.array(image.shape) - [height, width])
        parts.append(image[top : top + height, left : left + width])
    return images + parts


def no_pupil(detector, rng):
    images = labelled("human")[0][::3]
    noise = rng.normal(rng.uniform(0, 255, (100, 1, 1)), rng.uniform(0, 60, (100, 1, 1)), (100, 192, 192))
    sets = {
        "lashes": [image[:55] for image in images],
        "skin": [image[150:] for image in images],
        "noise and blank": [*noise.clip(0, 255).astype(np.uint8), np.zeros((192, 192), np.uint8)],
        "photographs": photographs(rng),
    }
    for name, frames in sets.items():
        print(f"{name}: a pupil in {detector.detect(frames).found.sum()} of {len(frames)}")


def draw_confidence(curves, path):
    figure = Figure(figsize=(4.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot([0.6, 1], [0.6, 1], color="0.7", linewidth=1)
    for (name, points), marker in zip(curves.items(), "os", strict=True):
        points = points[points[:, 2] > 0]
        bins = np.digitize(points[:, 0], [0.8, 0.88, 0.92, 0.95, 0.97, 0.985])
        means = np.array([points[bins == b, :2].mean(axis=0) for b in np.unique(bins)])
        counts = np.unique(bins, return_counts=True)[1]
        cells = (f"{c:.2f} {iou:.2f} (n {n})" for (c, iou), n in zip(means, counts, strict=True))
        print(f"{name}, confidence and IoU:", ", ".join(cells))
        axes.plot(*means.T, marker=marker, label=name)
    axes.set(xlabel="Confidence", ylabel="Mean IoU")
    axes.legend()
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--figure", default="confidence.png")
    options = parser.parse_args()
    detector, rng = isopter.PupilDetector(model=options.model), np.random.default_rng(1)
    draw_confidence(stills(detector, rng), options.figure)
    scanner = [frame for frame in public_frames(DATA) if "scanner/open" in frame.name]
    for name, held in (("held-out people", True), ("people trained on", False)):
        sameness(
            detector, f"scanner, {name}", [frame.image for frame in scanner if frame.held_out == held], rng
        )
    sameness(detector, "human", labelled("human")[0][::3], rng)
    no_pupil(detector, rng)


if __name__ == "__main__":
    main()

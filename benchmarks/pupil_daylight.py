"""Real and rendered eyes, tinted brown, blue and green, with and without a window mirrored in the cornea.

Needs the real data. Training shares none of this code.
"""

import argparse
from itertools import pairwise

import cv2
import numpy as np
from real_eyes import labelled

import isopter
from isopter.contour.fourier import fit_polygons
from isopter.contour.masks import rasterise
from isopter.simulate.eyes.images import draw_image

IRISES = {"brown": (1, 0.62, 0.35), "blue": (0.62, 0.82, 1), "green": (0.8, 1, 0.65)}
SKIN, SKY = np.array([1, 0.76, 0.64]), np.array([0.82, 0.92, 1])
SIZE = 0.1  # a diameter further off than this is wrong
COVERED = (0, 0.25, 0.5, 0.7, 1)  # of the pupil


def around(mask):
    """Each pixel's x and y from the pupil's centre, in its radii."""
    offsets = np.indices(mask.shape) - np.argwhere(mask).mean(axis=0)[:, None, None]
    return offsets[::-1] / np.sqrt(mask.sum() / np.pi)


def soft(mask, sigma_px):
    return cv2.GaussianBlur(mask * 1.0, (0, 0), sigma_px)[..., None]


def tinted(image, mask, iris):
    """The pupil and the glints stay grey."""
    hue = SKIN + soft(np.hypot(*around(mask)) < 2.6, 3) * (IRISES[iris] - SKIN)
    return image[..., None] * (hue + soft(mask | (image > 240), 1) * (1 - hue))


def with_window(image, mask, rng):
    """A bowed pane of sky with bars and lashes, beside the fainter room. Also the share that it covers."""
    x, y = around(mask) - rng.uniform(-1.1, 1.1, (2, 1, 1))
    turn, (wide, tall) = rng.normal(0, 0.3), rng.uniform([0.6, 0.5], [1.6, 1.1])
    u, v = (x * np.cos(turn) + y * np.sin(turn)) / wide, (y * np.cos(turn) - x * np.sin(turn)) / tall
    pane = (abs(u) ** 3 + abs(v) ** 3 < 1) & (v < rng.uniform(0.4, 1))
    bars = (abs(u - rng.uniform(-1, 1)) < 0.05) | (np.sin(14 * u + 3 * v) > 0.6) & (
        v < rng.uniform(-1.2, -0.2)
    )
    room = (u * rng.choice([-1, 1]) > rng.uniform(0, 1)) & (np.hypot(x, y) < 3)
    iris = np.median(image[~mask & (np.hypot(*around(mask)) < 1.5)])
    light = soft(pane & ~bars, 0.8) * rng.uniform(150, 350) + soft(room, 1) * rng.uniform(0, 0.5) * iris
    return image + light * SKY, pane[mask].mean()


def eyes(rng):
    """Grey images and their masks."""
    human = list(zip(*labelled("human"), strict=True))
    drawn = [draw_image(rng, 200, 200) for _ in range(700)]
    masks = rasterise(fit_polygons(np.array([each.outline_px for each in drawn])), (200, 200))
    rendered = [
        (each.pixels, mask)
        for each, mask in zip(drawn, masks, strict=True)
        if each.visible > 0.9 and mask.sum() > 200 and np.median(each.pixels[mask]) < np.median(each.pixels)
    ]
    return {"real": human, "rendered": rendered}


def size_errors(detector, images, masks):
    """NaN where no contour is reported."""
    contours = detector.detect([np.clip(image + 0.5, 0, 255).astype(np.uint8) for image in images])
    return np.sqrt(contours.area / [mask.sum() for mask in masks]) - 1


def describe(name, errors):
    reported, wrong = np.isfinite(errors).sum(), (abs(errors) > SIZE).sum()
    print(f"{name}: n {len(errors)}, reported {reported}, of which {wrong} are over {SIZE:.0%} off in size")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    detector, rng = isopter.PupilDetector(model=parser.parse_args().model), np.random.default_rng(2)
    for source, pairs in eyes(rng).items():
        masks = [mask for _, mask in pairs]
        describe(f"{source}, grey", size_errors(detector, [image for image, _ in pairs], masks))
        errors, covered = [], []
        for iris in IRISES:
            images = [tinted(*pair, iris) for pair in pairs]
            describe(f"{source}, {iris}", size_errors(detector, images, masks))
            images, shares = zip(
                *(with_window(*pair, rng) for pair in zip(images, masks, strict=True)), strict=True
            )
            errors, covered = np.r_[errors, size_errors(detector, images, masks)], np.r_[covered, shares]
        for least, most in pairwise(COVERED):
            rows = (covered >= least) & ((covered < most) | (most == 1))
            describe(f"{source}, a window over {least:.0%} to {most:.0%}", errors[rows])


if __name__ == "__main__":
    main()

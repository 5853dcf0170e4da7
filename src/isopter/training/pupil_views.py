"""What the networks see of a batch of examples: the views of ``isopter.pupil``, made in torch at random.

Nothing here waits for the device or copies to it, so a step of training can be replayed as a CUDA graph.
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from isopter.pupil import rays
from isopter.simulate.eyes.edits import CIRCLE, OUTLINE_POINTS
from isopter.training.pupil_examples import SIDE_PX

_INVERTED = 0.12
_CONSTANTS = {
    "circle": CIRCLE,
    "radii": rays.RADII,
    "basis": rays.BASIS,
    "products": rays.PRODUCTS,
    "grid": rays.GRID,
    "directions": rays.DIRECTIONS,
}


@cache
def constant(name: str, device: torch.device) -> Tensor:
    return torch.tensor(_CONSTANTS[name], dtype=torch.float32, device=device)


def uniform(like: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """A random number for each row."""
    return low + (high - low) * torch.rand(len(like), device=like.device)


def log_uniform(like: Tensor, low: float, high: float) -> Tensor:
    return uniform(like, math.log(low), math.log(high)).exp()


def matrices(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    return torch.stack([a, b, c, d], 1).reshape(-1, 2, 2)


def determinant(matrix: Tensor) -> Tensor:
    return matrix[:, 0, 0] * matrix[:, 1, 1] - matrix[:, 0, 1] * matrix[:, 1, 0]


def radius_px(ellipses: Tensor) -> Tensor:
    return determinant(ellipses).abs().sqrt()


def product(left: Tensor, right: Tensor) -> Tensor:
    """Of small matrices, at full precision: a GPU's own matrix product keeps three digits."""
    return (left[..., None] * right[..., None, :, :]).sum(-2)


def choose(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    """Row by row."""
    return torch.where(condition.reshape(-1, *[1] * (chosen.ndim - 1)), chosen, other)


@dataclass(frozen=True)
class Batch:
    """Examples, regraded, each with the square window that the locators see."""

    labels: dict[str, Tensor]
    levels: Tensor  # (n, 1, side, side)
    pupils: Tensor  # (n, 2, 3) ellipses; a small circle far outside where there is no eye
    outlines: Tensor  # (n, 2, points)
    window: Tensor  # (n, 2, 3): maps the square from −1 to 1 to pixels
    cropped: Tensor  # (n,): whether the rays too end at the window

    @classmethod
    def of(cls, labels: dict[str, Tensor]) -> "Batch":
        levels = labels["pixels"].float().div_(255).flatten(1)
        gamma, gain = log_uniform(levels, 0.75, 1.33)[:, None], 255 * uniform(levels, 0.7, 1.05)[:, None]
        inverted = (uniform(levels) < _INVERTED).float()[:, None]
        levels.add_(1e-6).log_().mul_(gamma).exp_().mul_(gain * (1 - 2 * inverted)).add_(255 * inverted)
        levels.addcmul_(torch.randn_like(levels[:1]), 1.5 * uniform(levels)[:, None] ** 3).clamp_(
            0, 255
        ).round_()
        circle = constant("circle", levels.device)
        outlines = labels["outline_px"].mT
        outlines = torch.where(outlines.isnan(), 4 * circle.T - SIDE_PX, outlines)
        pupils = torch.cat([product(outlines, circle) * (2 / OUTLINE_POINTS), outlines.mean(2, True)], 2)

        kind, middle = uniform(levels), (SIDE_PX - 1) / 2
        tight = (kind < 0.15) & (labels["shown"] > 0) & (radius_px(pupils) > 7)
        half = SIDE_PX / 2 / torch.where(kind > 0.85, log_uniform(kind, 1.3, 2.2), uniform(kind, 1, 1.25))
        half = torch.where(tight, (radius_px(pupils) * log_uniform(kind, 1.3, 3.5)).clamp(max=middle), half)
        room, shift = (SIDE_PX / 2 - half)[:, None], 2 * torch.rand_like(pupils[:, :, 2]) - 1
        near = pupils[:, :, 2] - middle + shift * (half - radius_px(pupils))[:, None] * 0.7
        center = middle + choose(tight, near.clamp(-room, room), shift * room)
        across, down = half * (uniform(kind) - 0.5).sign(), half * (uniform(kind) - 0.1).sign()
        zero = torch.zeros_like(half)
        axes = matrices(across, zero, zero, down)
        window = torch.cat([axes, center[:, :, None]], 2)
        shape = (-1, 1, SIDE_PX, SIDE_PX)
        return cls(labels, levels.reshape(shape), pupils, outlines, window, tight | (uniform(kind) < 0.25))

    def in_window(self, points: Tensor) -> Tensor:
        """(n, 2, k) pixels → places in the window, from −1 to 1."""
        inverse = self.window[:, :, :2].mT / determinant(self.window).abs()[:, None, None]
        return product(inverse, points - self.window[:, :, 2:])

    def overview(self, side_px: int) -> Tensor:
        """As ``overview.shrink`` and ``overview.overview_features``."""
        halves = 2 if 2 * side_px <= SIDE_PX else 1
        steps = (torch.arange(side_px * halves, device=self.levels.device) * 2 + 1) / (side_px * halves) - 1
        places = self.window.diagonal(0, 1, 2)[:, :, None] * steps + self.window[:, :, 2:]
        places = places.clamp(0, SIDE_PX - 1.001).reshape(-1, 2, side_px, halves)
        pixel, share = places.long(), places.frac() / halves
        weights = places.new_zeros(len(places), 2, side_px, SIDE_PX)
        weights.scatter_add_(3, pixel, 1 / halves - share).scatter_add_(3, pixel + 1, share)
        return overview_features((weights[:, 1:] @ self.levels @ weights[:, :1].mT).round())

    def sample_rays(self, ellipses: Tensor) -> Tensor:
        """As ``rays.sample_rays``, for k ellipses in each example: (k × n, 2, 3) → (k × n, radii, rays)."""
        count = len(self.levels)
        grid = constant("grid", ellipses.device)
        points = ellipses[:, :, :1] * grid[0] + ellipses[:, :, 1:2] * grid[1] + ellipses[:, :, 2:]
        points = points.reshape(-1, count, 2, grid.shape[1]).permute(1, 0, 3, 2)
        places = (points + 0.5) * (2 / SIDE_PX) - 1
        shrink = (radius_px(ellipses) / rays.SAMPLED_RADIUS_PX).reshape(-1, count).T[:, :, None]
        samples = functional.grid_sample(self.levels, places, padding_mode="border", align_corners=False)[
            :, 0
        ]
        for factor in (2, 4):
            small = functional.avg_pool2d(self.levels, factor)
            coarser = functional.grid_sample(small, places, padding_mode="border", align_corners=False)[:, 0]
            samples = torch.where(shrink >= factor, coarser, samples)
        center = choose(
            self.cropped, self.window[:, :, 2], torch.full_like(self.window[:, :, 2], (SIDE_PX - 1) / 2)
        )
        half = torch.where(self.cropped, radius_px(self.window), SIDE_PX / 2) - 0.5
        outside = (points - center[:, None, None]).abs().amax(3) > half[:, None, None]
        samples = samples.masked_fill(outside, math.nan).transpose(0, 1)
        return samples.reshape(-1, 2, len(rays.RADII), rays.RAYS).mean(1)


def overview_features(small: Tensor) -> Tensor:
    """(n, 1, height, width) whole grey levels → the locator's features."""
    levels = small.flatten(1)
    above = levels - levels.amin(1, True)
    logarithm = (above + 4).log()
    logarithm = logarithm - logarithm.mean(1, True)
    logarithm = logarithm / (logarithm.square().mean(1, True).sqrt() + 0.05)
    index = above.long()
    counts = levels.new_zeros(len(levels), 256).scatter_add_(1, index, torch.ones_like(levels)).cumsum(1)
    ranks = ((counts - counts[:, :1]) * 255 / (counts[:, -1:] - counts[:, :1]).clamp(min=1)).round()
    features = torch.stack([logarithm, ranks.gather(1, index) / 64 - 2], 2)
    return features.reshape(-1, *small.shape[2:], 2).permute(0, 3, 1, 2)


def ray_features(samples: Tensor) -> Tensor:
    """As ``rays.ray_features``."""
    near = samples[:, : rays.NEAR : 2, ::2].flatten(1)
    known = near.isfinite().sum(1, True)
    ranks = torch.cat([known * 2 // 10, known * 7 // 10], 1)
    dark, light = near.nan_to_num(1e4).sort(1).values.gather(1, ranks)[:, :, None, None].unbind(1)
    scaled = (samples - (dark + light) / 2) * (2 / (light - dark + 1))
    scaled = (scaled / (1 + scaled.abs()).sqrt()).clamp(-3, 3).nan_to_num(0)
    relative = ((samples + 4) / (dark + 4)).log().clamp(-5, 5).nan_to_num(-2)
    return torch.cat([scaled, relative], 1).permute(1, 2, 0)

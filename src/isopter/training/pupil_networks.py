"""EFNet: a locator that looks at the whole frame, and a refiner that looks along rays."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from isopter.pupil.rays import RADIAL_MODES, RADII, RAYS


def as_tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.asarray(array, np.float32))


def _size(tensor: Tensor) -> int:
    """The first dimension as a constant, so that the exported network does not compute it."""
    return int(tensor.shape[0])


def _convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, a=0.5)
    return nn.Sequential(layer, nn.ReLU(inplace=True))


class Locator(nn.Module):
    """(n, 2, height, width) → (n, 6, height / 4, width / 4): a score, an offset and a shape for each cell."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_convolution(2, 16, 2, 4), _convolution(16, 32, 2))
        self.middle = nn.Sequential(_convolution(32, 48, 2), _convolution(48, 48))
        self.coarse = nn.Sequential(_convolution(48, 64, 2), _convolution(64, 64), _convolution(64, 64))
        self.from_coarse = nn.Conv2d(64, 48, 1)
        self.from_middle = nn.Sequential(_convolution(48, 48), nn.Conv2d(48, 32, 1))
        self.merge = nn.Sequential(_convolution(32, 32, size=1), _convolution(32, 16))
        self.head = nn.Conv2d(16, 6, 1)

    def forward(self, features: Tensor) -> Tensor:
        fine = self.fine(features)
        middle = self.middle(fine)
        middle = middle + functional.interpolate(self.from_coarse(self.coarse(middle)), middle.shape[2:])
        return self.head(
            self.merge(fine + functional.interpolate(self.from_middle(middle), scale_factor=2.0))
        )


class _Dense(nn.Linear):
    """A linear layer on (channels, anything), which needs no transposition around ``_Around``."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias[:, None], self.weight, x)


class _Around(nn.Module):
    """A circular convolution over all the rays. Neighbouring channels share a kernel, which is faster."""

    def __init__(self, reach: float, kernels: int = 16) -> None:
        super().__init__()
        ray = torch.arange(RAYS)
        widths = torch.linspace(0.3, reach, kernels)[:, None]
        bell = torch.exp(-0.5 * (torch.minimum(ray, RAYS - ray) / widths) ** 2)
        self.kernel = nn.Parameter(bell / bell.sum(1, keepdim=True) * (1 + 0.3 * torch.randn(kernels, RAYS)))
        self.lags = (ray - ray[:, None]) % RAYS

    def forward(self, x: Tensor) -> Tensor:
        mixed = x.reshape(_size(self.kernel), -1, RAYS) @ self.kernel[:, self.lags]
        return mixed.reshape(_size(x), -1)


class Refiner(nn.Module):
    """Ray features → where each ray meets the edge, how far to trust that, and the pupil as a whole.

    Every ray goes through the same weights, so turning the image turns the answer.
    """

    def __init__(self, width: int = 64, hidden: int = 96, blocks: int = 4) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            _Dense(2 * len(RADII), hidden), _Around(1.2), nn.ReLU(inplace=True), _Dense(hidden, width)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(_Around(reach), _Dense(width, hidden), nn.ReLU(inplace=True), _Dense(hidden, width))
            for reach in torch.linspace(3, 9, blocks).tolist()
        )
        self.mix = nn.Sequential(_Dense(width, hidden), nn.ReLU(inplace=True))
        self.ray_head = _Dense(hidden, len(RADII) + 1)
        self.pool = nn.Sequential(_Dense(hidden, hidden), nn.ReLU(inplace=True))
        self.head = _Dense(hidden, 3 + RADIAL_MODES)
        self.mode_of_term = (torch.arange(1 + 2 * RADIAL_MODES) + 1) // 2

    def scores(self, features: Tensor) -> tuple[Tensor, ...]:
        """The outputs of ``forward``, the last two as logits, and (n, rays, radii) logits of the edge."""
        x = self.stem(features.transpose(1, 2).reshape(2 * len(RADII), -1))
        for block in self.blocks:
            x = x + block(x)
        x = self.mix(x)
        rays = self.ray_head(x).T.reshape(-1, RAYS, len(RADII) + 1)
        whole = self.head(self.pool(x.reshape(_size(x), -1, RAYS).mean(2))).T
        edge = rays[:, :, 1:]
        radii = (edge.softmax(2) * torch.from_numpy(RADII)).sum(2)  # onnxruntime is slow at matrix @ vector
        weights = torch.exp(4 * torch.tanh(rays[:, :, 0] / 4))
        stiffness = torch.exp(9 * torch.tanh(whole[:, 2:] / 4) + 1)[:, self.mode_of_term]
        return radii, weights, stiffness, whole[:, 0], whole[:, 1], edge

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        radii, weights, stiffness, confidence, visible, _ = self.scores(features)
        return radii, weights, stiffness, confidence.sigmoid(), visible.sigmoid()

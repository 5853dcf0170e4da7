"""Copies of the locators that reckon in bytes, and are two to three times as fast.

A locator only proposes, so its rounding does not reach a contour. The refiners stay as they are.
"""

import logging
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from onnxruntime.quantization import QuantType, quantize_static

from isopter.io.output import whole_file
from isopter.pupil import overview
from isopter.pupil.model import LOCATOR_SIDES_PX, network_path, quantised_path
from isopter.training.pupil_examples import draw_examples

# The first and the last layer would double the error, and gain no time.
_EXACT = ["/fine/fine.0/fine.0.0/Conv", "/fine/fine.0/fine.0.1/Relu", "/head/Conv"]


def write_quantised(folder: Path, name: str, count: int) -> None:
    """Of the locator ``name`` in ``folder``. Each layer's range is measured on ``count`` rendered eyes."""
    images = draw_examples([0, 0, 2], count, [], 0)["pixels"]
    small = np.array([overview.shrink(image, LOCATOR_SIDES_PX[name]) for image in images])
    feeds = ({"features": each[None]} for each in overview.overview_features(small))
    logging.disable(logging.WARNING)  # advice on models of other kinds
    try:
        with whole_file(quantised_path(folder, name)) as scratch:
            quantize_static(
                network_path(folder, name),
                scratch,
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
                nodes_to_exclude=_EXACT,
                per_channel=True,
                reduce_range=True,  # processors without VNNI would overflow on weights of 8 bits
                activation_type=QuantType.QUInt8,
            )
    finally:
        logging.disable(logging.NOTSET)

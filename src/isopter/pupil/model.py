"""A pupil model: a folder of ONNX networks."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import InferenceSession

from isopter.errors import InputError
from isopter.pupil.overview import LARGE_SIDE_PX, SIDE_PX

SHIPPED = Path(__file__).with_name("efnet")
QUICK_NETWORKS = ("locator", "refiner")
NETWORKS = (*QUICK_NETWORKS, "locator-large", "refiner-large")
LOCATOR_SIDES_PX = {"locator": SIDE_PX, "locator-large": LARGE_SIDE_PX}
FORMAT_VERSION = "2"
CONFIDENCE_FILE = "confidence.json"
WEIGHTS = ("refiners", "spread", "locator", "overlap_constant", "pupil_constant", "glare", "shown_constant")
VERSION_KEY = "isopter_pupil_format"
_PROVIDERS = ("CUDAExecutionProvider", "DmlExecutionProvider", "CPUExecutionProvider")


@dataclass(frozen=True)
class Locator:
    network: InferenceSession
    side_px: int  # of the view that it was trained on
    channels: int = 8  # of its answer


@dataclass(frozen=True)
class Refiner:
    network: InferenceSession
    reach: int  # how many of ``rays.RADII`` it reads


@dataclass(frozen=True)
class Model:
    """The quick networks settle plain frames, and the large ones the rest."""

    version: str
    locator: Locator
    large_locator: Locator
    refiner: Refiner
    large_refiner: Refiner
    eye_finder: Locator
    lid_reader: Locator
    confidence_weights: np.ndarray


def network_path(model: Path, name: str) -> Path:
    return model / f"{name}.onnx"


def quantised_path(model: Path, name: str) -> Path:
    """Of a locator's faster copy, which is run in its place. Training goes on from the original."""
    return model / f"{name}.int8.onnx"


def stored_networks(model: Path) -> tuple[str, ...]:
    large = any(network_path(model, name).exists() for name in NETWORKS if name not in QUICK_NETWORKS)
    return NETWORKS if large else QUICK_NETWORKS


def _open(model: Path, name: str, threads: int, versions: tuple[str, ...]) -> InferenceSession:
    """Load one network, on a GPU if onnxruntime has one."""
    path = network_path(model, name)
    if not path.is_file():
        raise InputError(
            f"{model}: no {path.name} here; a pupil model is the folder that 'train pupil' wrote"
        )
    path = faster if (faster := quantised_path(model, name)).is_file() else path
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [provider for provider in _PROVIDERS if provider in onnxruntime.get_available_providers()]
    try:
        session = InferenceSession(path.read_bytes(), options, providers)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"{path}: not a readable ONNX network ({error})") from error
    if _version(session) not in versions:
        raise InputError(
            f"{path}: its pupil model format is {_version(session)}, not {' or '.join(versions)}"
        )
    return session


def _version(session: InferenceSession) -> str:
    return session.get_modelmeta().custom_metadata_map.get(VERSION_KEY, "missing")


def confidence_path(model: Path) -> Path:
    """A model that was not calibrated on real frames is judged as the shipped one is."""
    return path if (path := model / CONFIDENCE_FILE).exists() else SHIPPED / CONFIDENCE_FILE


def _weights(model: Path) -> np.ndarray:
    path = confidence_path(model)
    try:
        stored = json.loads(path.read_bytes())
        return np.array([float(stored[name]) for name in WEIGHTS])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: it must give a number for each of {', '.join(WEIGHTS)}") from error


def open_model(folder: Path, threads: int) -> Model:
    """Where a model has no large networks, its quick ones do all the work.

    Shut eyes are always found and read by the shipped locators. No laboratory's labels show them, so
    fine-tuning would let that skill drift, and format 1 never had it.
    """
    version = _version(first := _open(folder, "locator", threads, ("1", FORMAT_VERSION)))
    locator = Locator(first, SIDE_PX, 6 if version == "1" else 8)

    def open_refiner(name: str) -> Refiner:
        network = _open(folder, name, threads, (version,))
        return Refiner(network, network.get_inputs()[0].shape[0] // 2)

    large_locator = locator
    large_refiner = refiner = open_refiner("refiner")
    if stored_networks(folder) == NETWORKS:
        large_locator = Locator(_open(folder, "locator-large", threads, (version,)), LARGE_SIDE_PX)
        large_refiner = open_refiner("refiner-large")
    for_lids = [locator, large_locator]
    if folder != SHIPPED:
        for_lids = [
            Locator(_open(SHIPPED, name, threads, (FORMAT_VERSION,)), side_px)
            for name, side_px in LOCATOR_SIDES_PX.items()
        ]
    eye_finder, lid_reader = for_lids
    return Model(
        version, locator, large_locator, refiner, large_refiner, eye_finder, lid_reader, _weights(folder)
    )

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from isopter.cli.batch import Overwrite
from isopter.cli.console import complain, progress
from isopter.errors import require_extra


class Network(StrEnum):
    locator = "locator"
    refiner = "refiner"


def command(
    out: Annotated[Path, Option(help="The folder for the model; give it to 'isopter pupil --model'.")],
    images: Annotated[Path | None, Option(help="A folder of your own images, to fine-tune on.")] = None,
    labels: Annotated[
        Path | None,
        Option(
            "--labels",
            "--masks",
            help="A folder of masks (white on the whole pupil) or of LabelMe files, or a COCO file. "
            "Default: the JSON files among the images.",
        ),
    ] = None,
    real: Annotated[
        Path | None, Option(help="The public frames that the model card lists, for training afresh.")
    ] = None,
    start: Annotated[
        Path | None, Option(help="A model to continue from. With --images: the shipped one.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Steps of training.")] = None,
    rendered: Annotated[int | None, Option(min=1, help="How many examples to draw.")] = None,
    only: Annotated[
        Network | None, Option(help="Train only the networks that find the pupil, or that outline it.")
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Train afresh without the large networks: an hour on one core.")
    ] = False,
    seed: Annotated[int, Option(min=0, help="Makes the run repeatable.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune the pupil networks on your own images, or train them afresh.

    Fine-tuning takes a minute or two, and prints the IoU on a held-out fifth of the images before and after.
    Training afresh needs a GPU to take minutes rather than days.

    Example: isopter train pupil --images hard-frames --out my-model
    """
    require_extra("train", "torch", "onnx")
    from isopter.training.pupil import train_pupil

    done = train_pupil(
        out,
        images=images,
        labels=labels,
        real=real,
        start=start,
        steps=steps,
        rendered=rendered,
        only=only,
        quick=quick,
        seed=seed,
        overwrite=overwrite,
        progress=progress,
    )
    if not math.isnan(done.iou_after):
        print(
            f"held-out IoU: {done.iou_before:.3f} before, {done.iou_after:.3f} after "
            f"({done.held_out} images held out, {done.trained_on} trained on)"
        )
        if images and round(done.iou_after, 3) < round(done.iou_before, 3):
            complain(
                f"fine-tuning made the model worse on the {done.held_out} held-out images, so keep to the "
                "model that it started from. Check that each label belongs to its image, marks the whole "
                "pupil and nothing else, and follows the same edge as the others. If they do, label more "
                "images, or try another `seed`: a few held-out images give a noisy score"
            )
    elif images:
        print(f"no held-out IoU: {done.trained_on} images are too few to hold one out")
    print(out)

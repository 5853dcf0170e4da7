"""Time the detector beside PuReST and PuRe, on one core. Needs the extra `bench` and the real data."""

import time

import cv2
import numpy as np
from cheshm.pupil_detectors import PuRe, PuReST
from real_eyes import labelled, neon_eyes

import isopter

ROUNDS = 7


def race(frames, **runners):
    """Milliseconds a frame: the best of several rounds, in which the runners take turns."""
    best = dict.fromkeys(runners, np.inf)
    for _ in range(ROUNDS):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], (time.perf_counter() - start) * 1000 / frames)
    (_, ours), *others = best.items()
    ratios = [f"{name} takes {ms / ours:.1f} times as long" for name, ms in others]
    print(*(f"{name} {ms:.3f} ms" for name, ms in best.items()), *ratios, sep="; ")


def purest(clip):
    tracker = PuReST.PuReST()
    return [tracker.detect(frame) for frame in clip]


def main():
    cv2.setNumThreads(1)
    detector = isopter.PupilDetector(threads=1)
    clips = neon_eyes()
    print("Neon video, 192 x 192")
    race(
        sum(map(len, clips)),
        track=lambda: [detector.track(clip) for clip in clips],
        PuReST=lambda: [purest(clip) for clip in clips],
    )
    for name, images in (("Neon frames", clips[1][::4]), ("eyes/human", np.array(labelled("human")[0]))):
        print(f"{name}, each on its own")
        race(
            len(images),
            detect=lambda images=images: detector.detect(images),
            PuRe=lambda images=images: [PuRe.detect_pupil(image) for image in images],
        )
    tracker, times_ms = detector.tracker(), []
    for frame in clips[1]:
        start = time.perf_counter()
        tracker(frame[None])
        times_ms.append((time.perf_counter() - start) * 1000)
    print(
        "One live frame: median {:.2f} ms, 95th percentile {:.2f} ms".format(
            *np.percentile(times_ms, [50, 95])
        )
    )


if __name__ == "__main__":
    main()

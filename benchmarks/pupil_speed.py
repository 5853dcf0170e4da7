"""Time the detector beside PuReST and PuRe, on one core. Needs the extra `bench` and the real data."""

import os
import time

import cv2
import numpy as np
from cheshm.pupil_detectors import PuRe, PuReST
from real_eyes import clips, grey, labelled

import isopter

ROUNDS = 3


def race(name, frames, ours, theirs):
    """Print and return how many times as fast we are, in CPU time: the best of rounds taken in turns."""
    best = [np.inf, np.inf]
    for _ in range(ROUNDS):
        for place, (run, images) in enumerate(((ours, frames), (theirs, grey(frames)))):
            start = time.process_time()
            run(images)
            best[place] = min(best[place], (time.process_time() - start) * 1000 / len(frames))
    print(f"{name}: {best[0]:.3f} ms against {best[1]:.3f} ms, {best[1] / best[0]:.1f} times as fast")
    return best[1] / best[0]


def purest(frames):
    return list(map(PuReST.PuReST().detect, frames))


def pure(images):
    return list(map(PuRe.detect_pupil, images))


def main():
    cv2.setNumThreads(1)
    # The peers bring their own OpenCV, whose idle threads would spin on a free core and be charged to them.
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    detector, ratios = isopter.PupilDetector(threads=1), {}
    print("track, beside PuReST")
    for name, clip in clips():
        ratios.setdefault(name.split(",")[0], []).append(race(name, clip, detector.track, purest))
    logs = [np.log(each).mean() for each in ratios.values()]
    print(f"geometric mean over the videos {np.exp(np.mean(logs)):.1f}, least {np.exp(min(logs)):.1f}")
    print("detect, beside PuRe")
    race("Neon frames", clip[::4], detector.detect, pure)
    race("eyes/human", np.array(labelled("human")[0]), detector.detect, pure)
    tracker, times_ms = detector.tracker(), []
    for frame in clip:
        start = time.thread_time()
        tracker(frame[None])
        times_ms.append((time.thread_time() - start) * 1000)
    median, high = np.percentile(times_ms, [50, 95])
    print(f"One live frame: median {median:.2f} ms, 95th percentile {high:.2f} ms")


if __name__ == "__main__":
    main()

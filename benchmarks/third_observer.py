"""A third family of simulated people, for scoring. No parameter is fitted to it.

It decides once whether a dot is seen, and again only when the dot or the eye has moved. Its latencies are
reciprocal-normal and follow Piéron's law. It has what the other two lack: a dot whose worth changes with
eccentricity, corrective saccades that cannot be called off, and a tracker that lags and drifts.
"""

import math
from collections import deque

import numpy as np

from isopter.field.sensitivity import DOT_ADVANTAGE_DB, PIVOT_DEG, dot_db
from isopter.simulate.retina import Retina, seeing_sd_db

COMMITTED_S = 0.1
SCREEN = 20 + 11j  # the part of it that is searched


class ThirdObserver:
    def __init__(self, field, rng, *, dot_offset_db=0.0, open_eye="tested"):
        self.rng, self.retina = rng, Retina(field, rng, open_eye)
        self._advantage_db = rng.normal(DOT_ADVANTAGE_DB + dot_offset_db, 1)
        self.db_per_deg, self.tiring = rng.normal(0, 0.04), rng.uniform(0, 1)
        self.latency_s = rng.uniform(0.16, 0.24) + 0.001 * max(field.age_years - 40, 0)
        self.dim_s, self.spread = rng.uniform(0.08, 0.25), rng.uniform(0.12, 0.22)
        self.lapses, self.guess_hz = rng.uniform(0.01, 0.06), rng.uniform(0, 0.12)
        self.gain, self.staircases = rng.uniform(0.85, 0.97), rng.uniform(0.05, 0.35)
        self.patience_s, self.blink_hz = rng.uniform(0.6, 1.3), rng.uniform(0.1, 0.3)
        self.offset, self.drift = self.scatter(), 0.008 * self.scatter()
        self.tracker_gain, self.noise_deg = rng.normal(1, 0.04), rng.uniform(0.03, 0.2)
        self.readings = deque([0j], maxlen=int(rng.integers(1, 4)))
        self.eye, self.dot, self.needed_db = 0j, 0j, 0.0
        self.plan = self.flight = None  # when and whither; launch, duration, origin and goal
        self.now_s = self.seen_s = self.looked_s = self.shut_until_s = self.away_until_s = 0.0
        self.must_look = self.sees = True

    def scatter(self):
        return complex(*self.rng.normal(size=2))

    def watch(self, frames):
        time_s, x, y, contrast = (
            frames[name].to_numpy() for name in ("time_s", "target_x_deg", "target_y_deg", "contrast")
        )
        columns = time_s.tolist(), (x + 1j * y).tolist(), dot_db(contrast, self._advantage_db).tolist()
        gaze = np.array([self.step(*row) for row in zip(*columns, strict=True)])
        gaze = self.tracker_gain * gaze + self.offset + self.drift * time_s
        return np.column_stack([gaze.real, gaze.imag]) + self.rng.normal(0, self.noise_deg, (len(x), 2))

    def step(self, now_s, dot, needed_db):
        step_s, self.now_s, rng = now_s - self.now_s, now_s, self.rng
        if abs(dot - self.dot) > 2 or abs(needed_db - self.needed_db) > 1:
            self.must_look, self.sees = True, False
            if self.plan and self.plan[0] > now_s + COMMITTED_S:
                self.plan = None
            if rng.random() < self.lapses * (1 + self.tiring * now_s / 120):
                self.away_until_s = now_s + rng.uniform(0.4, 1.4)
        self.dot, self.needed_db = dot, needed_db
        blink, guess = rng.random(2) < step_s * np.array([self.blink_hz, self.guess_hz])
        if blink:
            self.shut_until_s = now_s + rng.uniform(0.1, 0.25)
        if self.flight:
            self.fly()
        elif self.plan and now_s >= self.plan[0]:
            self.launch(self.plan[1])
        elif now_s > max(self.shut_until_s, self.away_until_s) and not self.plan:
            self.decide(guess)
        self.readings.append(complex(math.nan, math.nan) if now_s < self.shut_until_s else self.eye)
        return self.readings[0]

    def decide(self, guess):
        rng, retinal = self.rng, self.dot - self.eye
        if self.must_look or self.now_s - self.looked_s > (0.15 if self.sees else 0.7):
            sensitivity_db = self.retina.smooth_db(retinal) - 0.7 * self.tiring * self.now_s / 60
            margin_db = sensitivity_db + self.db_per_deg * (abs(retinal) - PIVOT_DEG) - self.needed_db
            felt_db = margin_db + seeing_sd_db(sensitivity_db) * rng.normal()
            self.must_look, self.looked_s, self.sees = False, self.now_s, felt_db > 0
            if self.sees and abs(retinal) > 1.2:
                median_s = self.latency_s + 0.003 * abs(retinal) + self.dim_s * 10 ** (-0.07 * felt_db)
                median_s *= 0.65 if abs(retinal) < 3 else 1 + 0.1 * self.tiring * self.now_s / 60
                self.plan = self.now_s + median_s / max(1 + self.spread * rng.normal(), 0.3), self.dot
        if self.sees:
            self.seen_s = self.now_s
        if not self.plan and (guess or self.now_s - self.seen_s > self.patience_s):
            goal = complex(SCREEN.real * rng.uniform(-1, 1), SCREEN.imag * rng.uniform(-1, 1))
            self.plan, self.seen_s = (self.now_s + 0.1, goal), self.now_s - self.patience_s + 0.45

    def launch(self, goal):
        way, rng = goal - self.eye, self.rng
        stairs = abs(way) > 8 and rng.random() < self.staircases
        way *= (rng.uniform(0.45, 0.75) if stairs else self.gain) + 0.05 * self.scatter()
        duration_s = 0.023 + 0.0025 * abs(way)
        self.flight = self.now_s, duration_s, self.eye, self.eye + way
        falls_short = abs(goal - self.eye - way) > 1.5
        self.plan = (self.now_s + duration_s + rng.uniform(0.11, 0.2), goal) if falls_short else None

    def fly(self):
        launch_s, duration_s, origin, goal = self.flight
        phase = min((self.now_s - launch_s) / duration_s, 1)
        self.eye = origin + (goal - origin) * (1 - math.cos(math.pi * phase)) / 2
        if phase == 1:
            self.flight, self.must_look = None, self.must_look or abs(goal - origin) > 3

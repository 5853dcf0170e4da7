"""A fourth family of simulated people, for scoring. It was written without sight of isopter's models.

Readiness to move builds up while the dot is above a threshold that wanders. Sensitivity is bilinear between
the locations. The tracker lags, drifts and shears, and the lid drags its reading down around a blink.
"""

from collections import deque
from math import cos, exp, hypot, pi, sin, sqrt

import numpy as np

from isopter.field import grid
from isopter.field.sensitivity import normal_db

XY = grid.locations_deg()  # as a right eye sees them
BLIND_DB = -8.0  # where a Humphrey reads 0 dB or less; stray light still gives a bright dot away at times


class Retina:
    """One eye's sensitivity at any place: bilinear in dB, with a fovea and a blind spot."""

    def __init__(self, deviation, age, eye, rng):
        s = normal_db(XY, age) + deviation
        s = np.where(s <= 0, BLIND_DB, s)
        nodes = np.stack(np.meshgrid(np.arange(-33, 34, 6), np.arange(-27, 28, 6), indexing="ij"), -1)
        far = np.linalg.norm(nodes[:, :, None] - XY, axis=-1)
        near = far <= far.min(-1, keepdims=True) + 0.1
        outside = np.hypot(nodes[..., 0], nodes[..., 1]) > 20
        self.table = ((near * s).sum(-1) / near.sum(-1) - 0.3 * far.min(-1) * outside).tolist()
        self.fovea = s[np.hypot(*XY.T) < 5].max() + 1.5  # the fovea is spared longest
        self.side = 1 if eye == "right" else -1
        self.spot = rng.normal(15.5, 1.1), rng.normal(-1.5, 0.9)
        self.radii = rng.normal(2.75, 0.3), rng.normal(3.6, 0.4)

    def __call__(self, x, y):
        x *= self.side
        u, v = min(max((x + 33) / 6, 0), 10.999), min(max((y + 27) / 6, 0), 8.999)
        i, j = int(u), int(v)
        u, v, a, b = u - i, v - j, self.table[i], self.table[i + 1]
        s = (1 - u) * (a[j] * (1 - v) + a[j + 1] * v) + u * (b[j] * (1 - v) + b[j + 1] * v)
        s += (self.fovea - s) * exp(-(x * x + y * y) / 3) - 0.4 * max(hypot(x, y) - 35, 0)
        r = hypot((x - self.spot[0]) / self.radii[0], (y - self.spot[1]) / self.radii[1])
        return s if r > 1.2 else BLIND_DB + (s - BLIND_DB) * max(r - 0.8, 0) / 0.4


class FourthObserver:
    """`watch(frames)` gives the tracker's gaze. `open_eye` is "tested", "other" or "both"."""

    def __init__(self, field, rng, *, dot_offset_db=0.0, open_eye="tested", rate_hz=120):
        self.rng, age, eye = rng, field.age_years, field.eye
        tested = Retina(field.deviation_db, age, eye, rng)
        other = Retina(np.full(52, rng.normal(0, 1)), age, "left" if eye == "right" else "right", rng)
        self.eyes = {"tested": [tested], "other": [other], "both": [tested, other]}[open_eye]
        self.offset, self.dt = dot_offset_db, 1 / rate_hz

        def about(median, spread):
            return median * exp(rng.normal(0, spread))

        self.latency = about(0.165 + 0.001 * max(age - 30, 0), 0.12)  # s, for a bright dot near the fovea
        self.slowing, self.jitter = about(0.25, 0.25), about(0.17, 0.2)  # s added at threshold; log SD
        self.gain, self.stairs = rng.normal(0.91, 0.035), min(about(0.08, 0.7), 0.4)
        self.pursuit, self.tolerance = rng.uniform(0.05, 0.55), about(0.7, 0.25)
        self.fos = about(1, 0.15)  # times Henson's SD
        self.guess, self.patience = min(about(0.07, 0.8), 0.4), about(1.0, 0.35)
        self.lapse_hz, self.blink_hz = about(0.02, 0.7), min(about(0.17, 0.6), 0.5)
        self.fatigue_db, self.fatigue_slow = about(0.25, 0.5) / 60, about(0.025, 0.5) / 60  # each second
        angle, size = rng.uniform(0, 2 * pi), rng.uniform(0.5, 2.0)
        self.bias = size * np.array([cos(angle), sin(angle)])
        self.warp = np.diag(rng.normal(1, [0.04, 0.06])) + rng.normal(0, 0.015, (2, 2)) * (1 - np.eye(2))
        self.drift, self.noise = rng.normal(0, 0.3, 2) / 60, about(0.09, 0.7)
        self.pipe = deque([(0.0, 0.0)] * round(rng.uniform(0.004, 0.025) * rate_hz))  # the tracker's delay
        self.wander = np.zeros(2)

        self.x = self.y = self.t = 0.0
        self.past = deque([(0.0, 0.0)] * (round(0.09 * rate_hz) + 2), maxlen=round(0.09 * rate_hz) + 2)
        self.z, self.pace, self.ready = rng.normal(), 1.0, 0.0  # threshold noise; the decision's speed, level
        self.locked, self.seen_at, self.last_seen = True, 0.0, (0.0, 0.0)
        self.search_at = self.plan = self.flight = None
        self.blink = (-1.0, -1.0)
        self.away_until = self.landed = -1.0

    def _margin(self, dx, dy, contrast):
        """By how many dB the dot is above this moment's threshold."""
        if contrast <= 0:
            return -99.0
        each = [eye(dx, dy) for eye in self.eyes]
        s = max(each) + (len(each) - 1) * 1.5 * exp(-(max(each) - min(each)) / 4) - self.fatigue_db * self.t
        sd = min(self.fos * exp(3.27 - 0.081 * s), 6.0 if s > 0 else max(6 + 0.25 * s, 3))
        return s + sd * self.z - (19 - 10 * np.log10(contrast) - self.offset)

    def _launch(self, x, y, aimed):
        rng, dx, dy = self.rng, x - self.x, y - self.y
        size = hypot(dx, dy)
        gain = rng.normal(self.gain + 0.03 - 0.003 * size - 0.02 * (dy > 0.7 * size), 0.07)
        if aimed and size > 5 and rng.random() < self.stairs * size / 12:
            gain *= rng.uniform(0.5, 0.8)
        across, (ex, ey) = rng.normal(0, 0.05), rng.normal(0, 0.15, 2)
        dx, dy = gain * dx - across * dy + ex, gain * dy + across * dx + ey
        self.flight = (self.t, 0.023 + 0.0025 * hypot(dx, dy), self.x, self.y, dx, dy)
        if size > 3:
            self.z = 0.5 * self.z + 0.866 * rng.normal()
        self.plan, self.ready, self.pace = None, 0.0, exp(rng.normal(0, self.jitter))

    def _search(self):
        rng = self.rng
        if hypot(self.x - self.last_seen[0], self.y - self.last_seen[1]) > 4 and rng.random() < 0.4:
            self._launch(*self.last_seen, False)
        else:
            angle, size = rng.uniform(0, 2 * pi), rng.gamma(4, 2.3)
            x, y = 0.7 * self.x + size * cos(angle), 0.7 * self.y + 0.7 * size * sin(angle)
            self._launch(min(max(x, -23), 23), min(max(y, -13), 13), False)
        self.search_at = self.t + 0.2 + rng.gamma(3, 0.08)

    def _step(self, tx, ty, contrast, n, u):
        rng, t, dt = self.rng, self.t, self.dt
        if hypot(tx - self.past[-1][0], ty - self.past[-1][1]) > 1.5:  # a jump: the dot must be found anew
            self.z, self.pace = rng.normal(), exp(rng.normal(0, self.jitter))
            self.ready, self.locked = 0.0, False
        self.past.append((tx, ty))
        self.z += -self.z * dt / 3 + sqrt(2 * dt / 3) * n[0]
        if t > self.blink[1] + 0.3 and u[0] < self.blink_hz * (1 + t / 600) * dt:
            self.blink = (t, t + 0.18 * exp(rng.normal(0, 0.35)))
        if u[1] < self.lapse_hz * (1 + t / 180) * dt:
            self.away_until = t + 0.9 * exp(rng.normal(0, 0.5))
        self.x, self.y = self.x + 0.15 * sqrt(dt) * n[1], self.y + 0.15 * sqrt(dt) * n[2]

        if self.flight:  # nothing is seen in a saccade
            start, length, x, y, dx, dy = self.flight
            p = min((t - start) / length, 1.0)
            self.x, self.y = x + dx * p * p * (3 - 2 * p), y + dy * p * p * (3 - 2 * p)
            if p == 1:
                self.flight, self.landed = None, t
            return
        if self.plan and t >= self.plan[0]:  # it was past the point of no return
            self._launch(*self.plan[1:], True)
            return
        if t < self.blink[1] or t < self.away_until:
            return
        distance = hypot(tx - self.x, ty - self.y)
        margin = self._margin(tx - self.x, ty - self.y, contrast)
        if margin <= 0:
            self.ready *= 1 - dt / 0.15
            self.locked = self.locked and t - self.seen_at < 0.2
            if self.search_at is None:
                early = rng.random() < self.guess
                wait = rng.uniform(0.25, 0.65) if early else self.patience * exp(rng.normal(0, 0.3))
                self.search_at = t + wait
            elif t >= self.search_at and not self.plan:
                self._search()
            return
        self.seen_at = t
        if self.locked:
            self.search_at = None
            vx, vy = self.past[1][0] - self.past[0][0], self.past[1][1] - self.past[0][1]
            if distance < 5 and hypot(vx, vy) < 1.5:
                self.x, self.y = self.x + self.pursuit * vx, self.y + self.pursuit * vy
            if distance < 3:
                self.last_seen = (tx, ty)
        if self.plan:
            return
        if self.locked:  # a corrective or catch-up saccade
            latency = self.latency * (0.7 if distance > 2 else 0.95) + 0.5 * self.slowing * exp(-margin / 3)
        else:
            latency = self.latency + 0.003 * distance + self.slowing * exp(-margin / 3)
        latency *= self.pace * (1 + self.fatigue_slow * t)
        self.ready = min(self.ready + dt / max(latency - 0.07, 0.02), 1.0)
        if self.ready >= 1:
            self.locked, self.search_at = True, None
            if distance > self.tolerance or u[2] < 1.2 * dt:  # or a microsaccade
                self.plan = (t + 0.07 - dt, tx, ty)

    def watch(self, frames):
        columns = ("time_s", "target_x_deg", "target_y_deg", "contrast")
        time_s, xs, ys, contrasts = (frames[name].to_list() for name in columns)
        count, rng = len(time_s), self.rng
        normal, uniform, out = rng.normal(size=(count, 3)).tolist(), rng.random((count, 3)).tolist(), []
        for t, x, y, contrast, n, u in zip(time_s, xs, ys, contrasts, normal, uniform, strict=True):
            self.t = t
            self._step(x, y, contrast, n, u)
            start, end = self.blink
            if start + 0.02 <= t < end:
                self.pipe.append((np.nan, np.nan))
            else:  # the lid drags the pupil's centre down on either side of a blink
                self.pipe.append((self.x, self.y - 2.0 * (start <= t < end + 0.02)))
            out.append(self.pipe.popleft())
        self.wander += rng.normal(0, 0.025 * sqrt(count * self.dt), 2)
        gaze = np.array(out) @ self.warp + self.bias + self.wander + np.outer(time_s, self.drift)
        gaze += rng.normal(0, self.noise, gaze.shape) * (1 + np.linalg.norm(gaze, axis=1)[:, None] / 30)
        gaze[rng.random(count) < 0.003] = np.nan
        return gaze

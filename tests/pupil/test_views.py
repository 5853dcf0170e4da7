import numpy as np
import pytest

from isopter.pupil import rays
from isopter.pupil.findings import Findings


@pytest.mark.parametrize("radius", [4, 20, 50])
def test_rays_read_the_pixels_they_claim_to(radius):
    ramp = np.tile(np.arange(251, dtype=np.uint8), (240, 1))
    samples = rays.sample_rays([ramp], np.array([[[radius, 0, 120.3], [0, radius, 110.0]]]))[0]
    expected = 120.3 + radius * rays.RADII[:, None] * np.cos(rays.ANGLES) * np.cos(rays.ANGLES[1] / 4)
    inside = np.isfinite(samples)
    assert inside[rays.RADII < 2].all()
    assert inside.all() == (radius < 50)
    rounding = {4: 0, 20: 0.5, 50: 0.5}[radius]  # of the halved image to whole grey levels
    assert samples[inside] == pytest.approx(expected[inside] + rounding, abs=0.1)


def test_rays_of_no_weight_do_not_bend_the_contour():
    radii = 1.1 + 0.2 * np.cos(rays.ANGLES)
    weights = np.ones(rays.RAYS)
    radii[:10], weights[:10] = 0.3, 0
    stiffness = np.r_[np.zeros(5), np.full(10, 1e3)]
    series = rays.fit_radii(radii[None], weights[None], stiffness[None])
    assert series[0] == pytest.approx([1.1, 0.2, *np.zeros(13)], abs=1e-4)


def test_the_next_guess_is_the_shifted_circle():
    radii = 0.3 * np.cos(rays.ANGLES) + np.sqrt(0.8**2 - (0.3 * np.sin(rays.ANGLES)) ** 2)
    series = np.linalg.lstsq(rays.BASIS, radii)[0]
    findings = Findings.empty(1)
    findings.ellipses[:], findings.series[:] = [[10, 0, 50], [0, 10, 40]], series
    assert findings.fitted_ellipses()[0] == pytest.approx(np.array([[8, 0, 53], [0, 8, 40]]), abs=0.01)

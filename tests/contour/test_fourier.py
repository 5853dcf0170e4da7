import doctest

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from isopter.contour import fourier, overlap, statistics
from isopter.contour.fourier import Contours, evaluate, fit_polygons, fit_smooth, transform
from isopter.contour.interpolation import interpolate
from isopter.contour.masks import fit_masks, rasterise
from isopter.contour.overlap import iou
from isopter.errors import InputError


def turn(count):
    return np.linspace(0, 2 * np.pi, count, endpoint=False)


def ellipse(a, b, angle_deg=0.0, center=(0, 0), count=2000):
    z = (a * np.cos(turn(count)) + 1j * b * np.sin(turn(count))) * np.exp(1j * np.radians(angle_deg))
    return np.column_stack([z.real, z.imag]) + center


def flower(depth, petals=3, count=400):
    t = turn(count)
    return 10 * (1 + depth * np.cos(petals * t + 1))[:, None] * np.column_stack([np.cos(t), np.sin(t)])


@pytest.mark.parametrize("module", [fourier, overlap, statistics])
def test_examples_in_docstrings(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted and not outcome.failed


@given(st.floats(0.2, 0.95), st.floats(-89, 89), st.floats(-1e6, 1e6), st.integers(0, 1999), st.booleans())
def test_an_ellipse_is_its_first_mode_from_any_start(ratio, angle, offset, start, backwards):
    points = np.roll(ellipse(10, 10 * ratio, angle, (offset, 3)), start, axis=0)[:: -1 if backwards else 1]
    contours = Contours.exact(fit_polygons(points[None]))
    assert np.abs(contours.coefficients[0, 6:]).max() < 1e-4
    assert contours.coefficients[0, 3] == pytest.approx(contours.coefficients[0, 4], abs=1e-4)
    assert contours.axes[0] == pytest.approx([20, 20 * ratio], abs=1e-3)
    assert contours.angle_deg[0] == pytest.approx(angle, abs=0.01)
    assert contours.center[0] == pytest.approx([offset, 3], abs=1e-4)
    assert contours.irregularity[0] < 1e-4
    assert contours.ellipse().coefficients == pytest.approx(contours.coefficients[:, :6], abs=1e-3)


def test_nothing_flips_as_an_ellipse_passes_through_a_circle():
    rows = fit_polygons(np.array([ellipse(10, b, 30) for b in np.linspace(9.9, 10.1, 11)]))
    assert np.abs(np.diff(rows, axis=0)).max() < 0.02


def test_nothing_jumps_as_a_shape_stops_being_a_star():
    disc = ellipse(10, 6, count=300)
    bent = [disc + np.outer(disc[:, 0] ** 2, [0, bend]) for bend in np.linspace(0.05, 0.2, 61)]
    assert np.abs(np.diff(fit_polygons(np.array(bent)), axis=0)).max() < 0.4


def test_area_and_centroid_are_those_of_the_curve():
    contours = Contours.exact(fit_polygons((flower(0.2) + flower(0.3, 2) @ [[1, 0.4], [0, 1]])[None]))
    polygon = shapely.Polygon(contours.points(5000)[0])
    assert contours.area[0] == pytest.approx(polygon.area, rel=1e-5)
    assert contours.center[0] == pytest.approx(polygon.centroid.coords[0], abs=1e-4)


def test_irregularity_is_the_rms_of_the_ripple():
    assert Contours.exact(fit_polygons(flower(0.1)[None])).irregularity[0] == pytest.approx(0.0707, abs=1e-3)


@pytest.mark.parametrize("bite", [shapely.Point(6, 0).buffer(8), shapely.box(2, 3, 20, 5)])
def test_shapes_that_are_not_stars(bite):
    points = np.array(shapely.Point(0, 0).buffer(10).difference(bite).exterior.coords)
    assert iou(points, evaluate(fit_polygons(points[None]), 256)[0]) > 0.98


def test_a_polygon_without_area_gives_no_contour():
    line = np.column_stack([np.arange(400.0), 2 * np.arange(400.0)])
    rows = fit_polygons(np.array([line, 0 * line, line * np.nan, flower(0.1)]))
    assert Contours.exact(rows).found.tolist() == [False, False, False, True]
    with pytest.raises(InputError, match="shape"):
        fit_polygons(line)


def test_transform_moves_every_point():
    rows, matrix = fit_polygons(flower(0.2)[None]), np.array([[1, 2], [-0.5, 3]])
    assert evaluate(transform(rows, matrix, np.array([4, 5]))) == pytest.approx(
        evaluate(rows) @ matrix.T + [4, 5]
    )


@pytest.mark.parametrize("radius", [3, 10, 40])
def test_masks_give_subpixel_contours_without_area_bias(radius):
    centers = 50 + np.random.default_rng(0).random((30, 2))
    y, x = np.mgrid[:100, :110]
    masks = np.array([np.hypot(x - cx, (y - cy) / 0.8) < radius for cx, cy in centers])
    contours = Contours.exact(fit_masks(masks))
    assert contours.area == pytest.approx(masks.sum(axis=(1, 2)), rel=0.01)
    assert contours.area.mean() == pytest.approx(0.8 * np.pi * radius**2, rel=0.012)
    assert np.abs(contours.center - centers).mean() < 0.1


def test_a_mask_may_be_soft_holed_speckled_or_empty():
    y, x = np.mgrid[:40, :40]
    mask = np.clip(8.5 - np.hypot(x - 20.3, y - 17.6), 0, 1)
    mask[17:19, 20:22], mask[2, 2] = 0, 1
    contours = Contours.exact(fit_masks([mask, 0 * mask]))
    assert contours.center[0] == pytest.approx([20.3, 17.6], abs=0.02)
    assert contours.diameter[0] == pytest.approx(16, abs=0.03)
    assert not contours.found[1]


@pytest.mark.parametrize("center", [(15.2, 12.7), (-2.1, 1.3), (31.4, 27.2), (99, 99)])
def test_rasterise_marks_the_pixel_centres_inside(center):
    rows = fit_polygons((flower(0.3) + center)[None])
    y, x = np.mgrid[:26, :32]
    assert (
        rasterise(rows, (26, 32))[0] == shapely.contains_xy(shapely.Polygon(evaluate(rows, 512)[0]), x, y)
    ).all()


def test_interpolation_is_linear_in_time_and_bridges_nothing():
    rows = fit_polygons(np.array([ellipse(r, r) for r in (10, 20, np.nan, 10, 10)]))
    times = [-1, 0.25, 1, 1.5, 3, 5, 10]
    result = interpolate(Contours.exact(rows), np.array([0, 1, 2, 3, 9]), np.array(times), longest_gap_s=2)
    assert result.diameter == pytest.approx(
        [np.nan, 25, 40, np.nan, 20, np.nan, np.nan], abs=1e-3, nan_ok=True
    )
    assert result.confidence.tolist() == [0, 1, 1, 0, 1, 0, 0]


@pytest.mark.parametrize("ripple", [0, 0.05, 0.2])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_smooth_curve_gives_the_coefficients_of_its_dense_polygon(ripple, direction):
    def curve(count):
        t = direction * np.arange(count) * 2 * np.pi / count + 0.4
        z = (1 + 0.2 * np.cos(t) + ripple * np.sin(5 * t) + ripple / 2 * np.cos(3 * t)) * np.exp(1j * t)
        return (20 * z + (5 + 3j) * z.conj() + 4000 - 300j)[None]

    dense = curve(5000)
    expected = fit_polygons(np.stack([dense.real, dense.imag], axis=2))
    assert fit_smooth(curve(64)) == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("count", [8, 12, 64])
def test_points_on_an_ellipse_give_its_size_however_few_and_uneven_they_are(count):
    t = (np.arange(count) + np.random.default_rng(0).uniform(-0.2, 0.2, count)) * 2 * np.pi / count
    points = np.column_stack([300 + 20 * np.cos(t), 200 + 15 * np.sin(t)])
    contours = Contours.from_points([points, points[::-1], points * np.nan])
    assert contours.found.tolist() == [True, True, False]
    np.testing.assert_allclose(contours.axes[:2], [[40, 30]] * 2, rtol=0.005)
    np.testing.assert_allclose(contours.center[:2], [[300, 200]] * 2, atol=0.1)
    closed = Contours.from_points([np.vstack([points, points[:1]])])
    np.testing.assert_allclose(closed.diameter, contours.diameter[0])


@pytest.mark.parametrize("points", [np.zeros((5, 2)), np.zeros((1, 2, 2)), "points", [[[0, 1], [2]]]])
def test_points_of_the_wrong_shape_are_refused(points):
    with pytest.raises(InputError, match="`points`"):
        Contours.from_points(points)


def test_the_lids_stay_with_their_rows():
    circles = np.tile([5.0, 5, 2, 0, 0, 2], (2, 1))
    both = Contours(circles, np.ones(2), np.ones(2), np.array([0.8, 0.1]), np.array([False, True]))
    table = Contours.concatenate([both[::-1].ellipse(), Contours.exact(circles[:1])]).to_table()
    assert table["opening"].to_list() == [0.1, 0.8, None]
    assert table["blink"].to_list() == [1, 0, 0]

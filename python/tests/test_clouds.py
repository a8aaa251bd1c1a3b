"""`knn` and `farthest_points`, on plain arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mortree import PointTree, farthest_points, knn


def brute_force(points, queries, k, max_distance=np.inf):
    distances = np.linalg.norm(points[..., None, :, :] - queries[..., None, :], axis=-1)
    distances[distances > max_distance] = np.inf
    distances = np.concatenate([distances, np.full((*distances.shape[:-1], k), np.inf)], -1)
    ids = np.argsort(distances, kind="stable")[..., :k]
    distances = np.take_along_axis(distances, ids, -1)
    return distances, np.where(np.isfinite(distances), ids, -1)


@pytest.mark.parametrize("batch", [(), (1,), (3,), (0,)])
@pytest.mark.parametrize(("n", "k"), [(0, 1), (5, 8), (300, 1), (300, 16), (300, 40), (5000, 2)])
def test_the_nearest_match_brute_force(fw, rng, batch, n, k):
    # Whole coordinates make ties, and distances that are exactly the limit.
    points, queries = (rng.integers(0, 12, (*batch, size, 3)).astype("f") for size in (n, 70))
    for limit in (np.inf, 2.0):
        found = knn(fw.array(points), fw.array(queries), k, limit, displacements=True)
        distances, ids = brute_force(points, queries, k, limit)
        assert_array_equal(fw.numpy(found.ids), ids, strict=True)
        assert_allclose(fw.numpy(found.distances), distances, rtol=1e-6)
        lengths = np.linalg.norm(fw.numpy(found.displacements), axis=-1)
        assert_allclose(lengths, np.where(ids >= 0, distances, 0), rtol=1e-6)


def test_without_queries_each_point_finds_itself_unless_it_is_excluded(fw, rng):
    points = rng.random((2, 50, 2))
    expected = brute_force(points, points, 4)[1]
    assert_array_equal(fw.numpy(knn(fw.array(points), k=4).ids), expected)
    assert_array_equal(
        fw.numpy(knn(fw.array(points), k=3, exclude_self=True).ids), expected[..., 1:]
    )


def test_cells_and_systems_are_searched_as_a_tree_does(fw, rng):
    points, queries, cells = (
        rng.random((60, 3)),
        rng.normal(size=(8, 3)),
        np.eye(3) * [[[1]], [[2]]],
    )
    tree = PointTree(points, cell=cells, starts=[0, 30, 60])
    distances, ids = tree.query(queries, 5, starts=[0, 4, 8])
    options = {"k": 5, "cell": fw.array(cells), "shifts": True, "displacements": True}
    ragged = knn(
        fw.array(points), fw.array(queries), starts=[0, 30, 60], query_starts=[0, 4, 8], **options
    )
    assert_array_equal(fw.numpy(ragged.ids), ids)
    assert_array_equal(fw.numpy(ragged.distances), distances)
    ways = points[ids] - queries[:, None] + fw.numpy(ragged.shifts) @ np.repeat(cells, 4, 0)
    assert_allclose(fw.numpy(ragged.displacements), ways, atol=1e-12)
    batched = knn(fw.array(points.reshape(2, 30, 3)), fw.array(queries.reshape(2, 4, 3)), **options)
    assert_array_equal(fw.numpy(batched.ids), ids.reshape(2, 4, 5) % 30)


def test_a_cell_of_fcc_has_twelve_nearest_images(fw):
    atoms = fw.array(np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0.0]]))
    options = {"k": 12, "cell": np.eye(3) * 2, "exclude_self": True}
    assert_array_equal(fw.numpy(knn(atoms, all_images=True, **options).distances), 2**0.5)
    assert (fw.numpy(knn(atoms, **options).ids) >= 0).sum() == 4 * 3


def test_queries_in_float64_are_not_rounded(fw):
    points = fw.array(np.array([[2**24, 0], [2**24 + 2, 0]], np.float32))
    distances, ids = knn(points, fw.array(np.array([[2**24 + 1.25, 0]])))
    assert (fw.numpy(distances).item(), fw.numpy(ids).item()) == (0.75, 1)


@pytest.mark.parametrize("n", [1, 40, 5000])
def test_farthest_points_match_a_plain_loop(fw, rng, n):
    clouds = rng.integers(0, 5, (2, n, 3)).astype("f")
    expected = np.full((2, 150), -1)
    for cloud, picks in zip(clouds, expected, strict=True):
        gaps = np.full(n, np.inf)
        for turn in range(min(n, 150)):
            picks[turn] = pick = gaps.argmax()
            gaps = np.minimum(gaps, np.square(cloud - cloud[pick]).sum(1))
            gaps[pick] = -1
    assert_array_equal(fw.numpy(farthest_points(fw.array(clouds), 150)), expected, strict=True)
    assert_array_equal(fw.numpy(farthest_points(fw.array(clouds[1]), 7)), expected[1, :7])


CLOUDS = np.zeros((2, 5, 3))


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("points must have the shape", lambda: knn(np.zeros(3))),
        ("points must have the shape", lambda: farthest_points(np.zeros((2, 4)), 1)),
        (r"queries must have the shape \(2, q, 3\)", lambda: knn(CLOUDS, CLOUDS[0])),
        ("queries must have the shape", lambda: knn(CLOUDS, CLOUDS[..., :2])),
        ("k must be", lambda: knn(CLOUDS, k=0)),
        ("count must be", lambda: farthest_points(CLOUDS, -1)),
        ("max_distance must be", lambda: knn(CLOUDS, max_distance=-1)),
        ("exclude_self needs", lambda: knn(CLOUDS, CLOUDS[:, :2], exclude_self=True)),
        ("starts divides one cloud", lambda: knn(CLOUDS, starts=[0, 10])),
        ("query_starts", lambda: knn(CLOUDS[0], CLOUDS[0], starts=[0, 5])),
        ("cell is for 3 systems", lambda: knn(CLOUDS, cell=np.stack([np.eye(3)] * 3))),
        ("points: point 0", lambda: knn(CLOUDS + np.inf)),
        ("points: point 0", lambda: farthest_points(CLOUDS + np.inf, 1)),
    ],
)
def test_bad_input_is_named(message, call):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_bad_point_on_a_gpu_leaves_nan_and_is_raised_by_the_next_call(gpu):
    for n in (5, 5000):
        points = np.random.default_rng(0).random((n, 3))
        points[3, 1] = np.nan
        assert np.isnan(gpu.numpy(knn(gpu.array(points)).distances)).all()
        with pytest.raises(ValueError, match=r"an earlier call.* point 3"):
            knn(gpu.array(CLOUDS))

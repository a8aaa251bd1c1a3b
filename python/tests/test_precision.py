"""No answer depends on digits that a conversion has dropped."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from mortree import MeshTree, PointTree

SURVEY = np.array([500_000, 5_400_000, 0])


@pytest.mark.parametrize("m", [2, 3])
@pytest.mark.parametrize("strays", [0, 20])
def test_queries_at_survey_coordinates_keep_their_digits(fw, rng, m, strays):
    points, x = (rng.random((2, 500, 3)) * 40 + SURVEY)[..., :m]
    points[:strays] = 0
    points = points.astype(np.float32)
    tree = PointTree(fw.array(points))
    for _ in range(2):
        theirs = cKDTree(points)
        for given in (fw.array(x), x.tolist()):
            assert_allclose(fw.numpy(tree.query(given, 3)[0]), theirs.query(x, 3)[0], rtol=1e-12)
            assert list(tree.query_ball_point(given, 2)) == list(theirs.query_ball_point(x, 2))
        points = points + np.float32(1)
        tree.refit(fw.array(points))
    assert_array_equal(fw.numpy(tree.data), points, strict=True)


def test_a_mesh_at_survey_coordinates_is_asked_with_every_digit(fw, cube):
    mesh = MeshTree(fw.array((cube[0] + SURVEY).astype(np.float32)), fw.array(cube[1]))
    x = fw.array(np.add(SURVEY, [[0.5, -0.1, 0.5], [0.5, 0.1, 0.5]]))
    assert_allclose(fw.numpy(mesh.signed_distance(x)), [0.1, -0.1], rtol=1e-6)
    assert_allclose(fw.numpy(mesh.closest_point(x).distance), [0.1, 0.1], rtol=1e-6)
    assert_allclose(fw.numpy(mesh.raycast(x, [0, 1, 0]).t), [0.1, 0.9], rtol=1e-6)
    assert fw.numpy(mesh.contains(x)).tolist() == [False, True]


@pytest.mark.parametrize(
    ("offset", "dtype"), [(0, np.float32), (SURVEY, np.float64)], ids=["origin", "survey"]
)
def test_a_float32_tree_becomes_float64_for_points_that_need_it(fw, cube, offset, dtype):
    vertices, faces = fw.array(cube[0].astype(np.float32)), fw.array(cube[1])
    moved = cube[0] * 0.3 + offset
    for method in ("refit", "rebuild"):
        tree, mesh = PointTree(vertices, boxsize=1e7), MeshTree(vertices, faces)
        getattr(tree, method)(fw.array(moved))
        getattr(mesh, method)(fw.array(moved), *[faces][: method == "rebuild"])
        for found in (tree.data, mesh.vertices):
            assert_array_equal(fw.numpy(found), moved.astype(dtype), strict=True)
        assert tree.boxsize.tolist() == [1e7] * 3
        assert_array_equal(fw.numpy(mesh.faces), cube[1])
        assert fw.numpy(tree.query(moved[:1].tolist())[0]).dtype == dtype


def test_integers_that_would_be_rounded_are_refused(fw):
    exact = np.array([[0, 2**60, 0], [0, 2**60 + 256, 0], [1, 0, 0]])
    tree = PointTree(fw.array(exact))
    assert fw.numpy(tree.query(k=[2])[0])[0] == 256
    for build in (PointTree, tree.rebuild, tree.refit, lambda x: MeshTree(x, [[0, 1, 2]])):
        with pytest.raises(ValueError, match=f"integers that float64 cannot hold.*{2**60 + 1}"):
            build(fw.array(exact + 1))


@pytest.mark.parametrize("label", ["jax-cpu", "jax-gpu"])
def test_jax_without_64_bits_neither_rounds_nor_wraps_integers(framework, label, cube):
    fw = framework(label)
    fw.module.config.update("jax_enable_x64", False)
    try:
        with pytest.raises(ValueError, match="data has integers that float32 cannot hold"):
            PointTree(fw.array(np.array([[0, 2**24 + 1]], np.int32)))
        with pytest.raises(ValueError, match="index out of range"):
            MeshTree(fw.array(cube[0].astype(np.float32)), [[0, 1, 2**32 + 2]])
    finally:
        fw.module.config.update("jax_enable_x64", True)

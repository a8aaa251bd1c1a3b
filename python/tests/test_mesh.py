import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mortree import MeshTree


@pytest.fixture(scope="module")
def torus():
    pytest.importorskip("rtree")
    return pytest.importorskip("trimesh").creation.torus(1, 0.4, 16, 8)


def on_triangles(mesh, ids, uv):
    return np.einsum("ij,ijk->ik", np.column_stack([1 - uv.sum(1), uv]), mesh.triangles[ids])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rays_agree_with_trimesh(fw, rng, torus, dtype):
    origins, directions = rng.uniform(-1, 1, (2, 200, 3)).astype(dtype)
    mesh = MeshTree(fw.array(torus.vertices.astype(dtype)), fw.array(torus.faces))
    t, ids, uv = map(fw.numpy, mesh.raycast(fw.array(origins), fw.array(directions)))
    assert (t.dtype, ids.dtype, uv.shape) == (dtype, np.int32, (200, 2))
    assert_array_equal(ids, torus.ray.intersects_first(origins, directions))
    hit = ids >= 0
    assert 0 < hit.sum() < 200
    assert_array_equal(np.isfinite(t), hit)
    points = origins[hit] + t[hit, None] * directions[hit]
    assert_allclose(points, on_triangles(torus, ids[hit], uv[hit]), atol=1e-5)
    occluded = fw.numpy(mesh.occluded(fw.array(origins), fw.array(directions)))
    assert_array_equal(occluded, hit, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_normals_agree_with_trimesh(fw, rng, torus, dtype):
    rays = [fw.array(each) for each in rng.uniform(-1, 1, (2, 10, 20, 3)).astype(dtype)]
    mesh = MeshTree(fw.array(torus.vertices.astype(dtype)), fw.array(torus.faces))
    hits = mesh.raycast(*rays, normal=True)
    for found, expected in zip(hits, mesh.raycast(*rays), strict=True):
        assert_array_equal(fw.numpy(found), fw.numpy(expected), strict=True)
    ids = fw.numpy(hits.triangle)
    assert 0 < (ids >= 0).sum() < 200
    expected = np.where(ids[..., None] >= 0, torus.face_normals[ids], 0).astype(dtype)
    assert_allclose(fw.numpy(hits.normal), expected, atol=1e-5, strict=True)


def test_distances_agree_with_trimesh(fw, rng, torus):
    x = rng.uniform(-1, 1, (200, 3)) * [1.5, 1.5, 0.6]
    mesh = MeshTree(fw.array(torus.vertices), fw.array(torus.faces))
    point, distance, ids, uv = map(fw.numpy, mesh.closest_point(fw.array(x)))
    expected, expected_distance, _ = torus.nearest.on_surface(x)
    assert_allclose(point, expected, atol=1e-9)
    assert_allclose(distance, expected_distance, atol=1e-9)
    assert_allclose(point, on_triangles(torus, ids, uv), atol=1e-12)
    inside = torus.contains(x)
    assert 0 < inside.sum() < 200
    assert_array_equal(fw.numpy(mesh.contains(fw.array(x))), inside, strict=True)
    signed = fw.numpy(mesh.signed_distance(fw.array(x)))
    assert_array_equal(signed, np.where(inside, -distance, distance))


def test_rays_broadcast_and_keep_to_their_limits(fw, cube):
    mesh = MeshTree(fw.array(cube[0]), cube[1].tolist())
    directions = fw.array([[[0, 0, 1], [0, 0, 2]], [[0, 0, -1], [0, 0, 4]]])
    origin = [0.25, 0.5, -1]
    assert fw.numpy(mesh.raycast(origin, directions).t).tolist() == [[1, 0.5], [np.inf, 0.25]]
    hits = mesh.raycast(origin, directions, tmin=0.3, tmax=fw.array([0.9, 0.5]))
    assert fw.numpy(hits.t).tolist() == [[np.inf, 0.5], [np.inf, 0.5]]
    assert fw.numpy(hits.uv).shape == (2, 2, 2)
    assert fw.numpy(mesh.occluded(origin, [0, 0, 1], tmax=0.5)).tolist() is False


def test_a_limit_on_distance(fw, cube):
    mesh, x = MeshTree(*map(fw.array, cube)), [[0.5, 0.5, 0.5], [1.25, 0.5, 0.5], [3, 0, 0]]
    assert fw.numpy(mesh.signed_distance(x, 0.25)).tolist() == [-np.inf, 0.25, np.inf]
    near = mesh.closest_point(x, max_distance=0.25)
    assert_array_equal(fw.numpy(near.point), [[np.nan] * 3, [1, 0.5, 0.5], [np.nan] * 3])
    assert (fw.numpy(near.triangle) == -1).tolist() == [True, False, True]


@pytest.mark.parametrize("is_used_first", [False, True])
def test_refit_moves_every_query(fw, cube, is_used_first):
    mesh = MeshTree(*map(fw.array, cube))

    def answers():
        x = [0.5, 0.5, 1.5]
        found = mesh.raycast(x, [0, 0, -1]).t, mesh.closest_point(x).distance
        return [fw.numpy(each).item() for each in (*found, mesh.signed_distance(x))]

    if is_used_first:
        assert answers() == [0.5, 0.5, 0.5]
    mesh.refit(fw.array(cube[0] * 4))
    assert answers() == [1.5, 0.5, -0.5]
    assert_array_equal(fw.numpy(mesh.vertices), cube[0] * 4)
    assert_array_equal(fw.numpy(mesh.faces), cube[1])


def test_rebuild_takes_any_new_mesh(fw, rng, cube, torus):
    x = fw.array(rng.uniform(-1, 1, (50, 3)))
    mesh, none = MeshTree(*map(fw.array, cube)), np.empty((0, 3))

    def answers(of):
        return of.vertices, of.faces, of.raycast(x, x).t, of.signed_distance(x)

    for arrays in (cube, (torus.vertices, torus.faces), (none, none), (cube[0], cube[1][:, ::-1])):
        vertices, faces = map(fw.array, arrays)
        mesh.rebuild(vertices * 2, faces)
        mesh.refit(vertices)
        assert len(mesh) == len(faces)
        for found, expected in zip(answers(mesh), answers(MeshTree(vertices, faces)), strict=True):
            assert_array_equal(fw.numpy(found), fw.numpy(expected), strict=True)


def test_the_first_ray_sees_the_mesh_as_it_was_built(cube):
    vertices, faces = cube[0], cube[1].astype(np.int32)
    mesh = MeshTree(vertices, faces)
    vertices[:], faces[:] = np.nan, -1
    assert mesh.raycast([0.5, 0.25, 3], [0, 0, -1]).t == 2


def test_empty_meshes_and_queries(fw, cube):
    none = fw.array(np.empty((0, 3)))
    empty = MeshTree(none, none)
    assert fw.numpy(empty.raycast([0, 0, 0], [1, 0, 0]).triangle) == -1
    assert fw.numpy(empty.signed_distance([0, 0, 0])) == np.inf
    mesh = MeshTree(*map(fw.array, cube))
    assert fw.numpy(mesh.raycast(none, none).uv).shape == (0, 2)
    assert fw.numpy(mesh.closest_point(none).point).shape == (0, 3)
    assert fw.numpy(mesh.contains(none)).dtype == bool


@pytest.mark.parametrize("index", [8, -1, 2**32, -(2**32)])
def test_an_index_out_of_range(fw, cube, index):
    vertices, faces = cube
    faces[5, 0] = index
    with pytest.raises(ValueError, match="faces: triangle 5 has a vertex index out of range"):
        MeshTree(fw.array(vertices), fw.array(faces))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_ray_has_the_hit_that_it_has_among_many(rng, cube, dtype):
    mesh = MeshTree(cube[0].astype(dtype), cube[1])
    origins, directions = rng.uniform(-1, 2, (2, 60, 3)).astype(dtype)
    directions[0], origins[1] = 0, np.nan
    hits = mesh.raycast(origins, directions, 0.1, 1.5)
    for row in (*range(60), slice(7, 8)):
        one = mesh.raycast(origins[row], directions[row], 0.1, 1.5)
        for alone, among_many in zip(one, hits, strict=True):
            np.testing.assert_array_equal(alone, among_many[row], strict=True)

"""What goes in, what is refused, and threads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mortree import MeshTree, PointTree, farthest_points, knn, neighbor_list

GRID = np.random.default_rng(2).integers(0, 100, (200, 3))


def nearest(points):
    return PointTree(np.array(points, np.float64)).query(k=3)[1]


def overwrite(array):
    """Unless it is read-only, or of JAX."""
    with suppress(ValueError, TypeError):
        array[...] = 0


def in_records(array):
    records = np.zeros(len(array), [("tag", "u1"), ("position", "f8", 3)])
    records["position"] = array
    return records["position"]


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


FORMS = {
    "list": lambda a: a.tolist(),
    "fortran": np.asfortranarray,
    "sliced": lambda a: np.repeat(np.repeat(a, 2, 0), 2, 1)[::2, ::2],
    "backwards": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": lambda a: np.frombuffer(a.tobytes()).reshape(a.shape),
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": in_records,
    "objects": lambda a: a.astype(object),
    "long double": lambda a: a.astype(np.longdouble),
    "dlpack": OnlyDlpack,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array(form):
    given = FORMS[form](GRID.astype(np.float64))
    distances, ids = PointTree(given).query(given, 3)
    assert distances.dtype == np.float64
    assert_array_equal(ids, nearest(GRID))


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_with_no_tree(form):
    def search(given):
        points, cell = given(GRID.astype(np.float64)), given(np.diag([100.0, 90, 110]))
        cutoffs = given(np.array([[10.0, 20, 5], [20, 15, 25], [5, 25, 30]]))
        return (
            *neighbor_list(points, cutoffs, cell, types=GRID[:, 0] % 3),
            *knn(points, given(GRID + 0.25), 3, cell=cell),
            farthest_points(points, 20),
        )

    for found, expected in zip(search(FORMS[form]), search(np.asarray), strict=True):
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", [">i4", ">i8", "u1", "u8"])
def test_any_integers_divide_a_batch(fw, dtype):
    points, batch = fw.array(GRID), np.arange(200) // 50
    expected = fw.numpy(neighbor_list(points, 20, batch=batch).edge_index)
    for name, array in {"batch": batch, "starts": 50 * np.arange(5)}.items():
        pairs = neighbor_list(points, 20, **{name: array.astype(dtype)})
        assert_array_equal(fw.numpy(pairs.edge_index), expected)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("f2", "f4"), ("f4", "f4"), ("f8", "f8"), ("u1", "f8"), ("i4", "f8"), ("i8", "f8")],
)
def test_precision(fw, dtype, expected):
    tree = PointTree(fw.array(GRID.astype(dtype)))
    distances, ids = map(fw.numpy, tree.query(fw.array(GRID), 3))
    assert distances.dtype == expected
    assert_array_equal(ids, nearest(GRID))


def test_strided_arrays_of_any_framework(fw):
    wide = fw.array(np.tile(GRID.astype(np.float32), 2))
    for view in (wide[:, 3:], fw.array(GRID.T.astype(np.float32)).T):
        assert_array_equal(fw.numpy(PointTree(view).query(view, 3)[1]), nearest(GRID))
    if fw.name != "torch":
        assert_array_equal(fw.numpy(PointTree(wide[::-1, :3]).query(k=3)[1]), nearest(GRID[::-1]))


def test_results_outlive_their_tree_and_later_calls(fw):
    tree = PointTree(fw.array(GRID))
    ids, listed = tree.query(k=3)[1], tree.neighbors(20)[1]
    expected = fw.numpy(listed).copy()
    tree.rebuild(fw.array(GRID[::-1]))
    tree.query(k=3), tree.neighbors(20)
    del tree
    assert_array_equal(fw.numpy(ids), nearest(GRID))
    assert_array_equal(fw.numpy(listed), expected)


@pytest.mark.parametrize(
    "options", [{}, {"boxsize": 7}, {"boxsize": [[7], [200]], "starts": [0, 50, 200]}], ids=str
)
@pytest.mark.parametrize("m", [2, 3])
def test_data_is_the_trees_own(fw, options, m):
    points = GRID[:, :m] + 0.1
    given = fw.array(points)
    tree = PointTree(given, **options)
    for array in (given, tree.data):
        overwrite(array)
    assert_array_equal(fw.numpy(tree.data), points, strict=True)
    tree.refit(tree.data[:, [1, 0, 2][:m]])
    assert_array_equal(fw.numpy(tree.data), points[:, [1, 0, 2][:m]])


def test_vertices_and_faces_are_the_trees_own(fw, cube):
    vertices, faces = cube[0], cube[1].astype(np.int32)
    given = fw.array(vertices), fw.array(faces)
    mesh = MeshTree(*given)
    for array in (*given, mesh.vertices, mesh.faces):
        overwrite(array)
    assert_array_equal(fw.numpy(mesh.vertices), vertices, strict=True)
    assert_array_equal(fw.numpy(mesh.faces), faces, strict=True)


def test_numpy_attributes_are_read_only_and_gathered_once():
    for tree, name in ((TREE, "data"), (MESH, "vertices"), (MESH, "faces")):
        assert not getattr(tree, name).flags.writeable
        assert getattr(tree, name) is getattr(tree, name)


def test_a_query_that_is_not_finite_finds_nothing():
    tree = PointTree(GRID)
    assert tree.query([np.nan, 0, 0]) == (np.inf, tree.n)
    assert tree.query_ball_point([np.inf, 0, 0], 1000) == []


TREE = PointTree(GRID)
BATCH = PointTree(GRID, starts=[0, 50, 200])
MESH = MeshTree(GRID, [[0, 1, 2]])
X = [[0, 0, 0], [1, 1, 1]]
REFUSED = [
    ("data", lambda: PointTree(np.zeros((5, 4)))),
    ("data", lambda: PointTree([1, 2, 3])),
    ("data", lambda: PointTree([[1, 2], [3]])),
    ("data", lambda: PointTree([["a", "b"]])),
    ("data", lambda: PointTree(None)),
    ("data", lambda: PointTree(GRID * 1j)),
    ("data", lambda: PointTree(np.broadcast_to(np.zeros(3), (2**31, 3)))),
    ("data", lambda: PointTree([[0, np.inf]])),
    ("data", lambda: TREE.refit(GRID[1:])),
    ("data", lambda: TREE.rebuild(GRID[:, :2])),
    ("leafsize", lambda: PointTree(GRID, 0)),
    ("compact_nodes", lambda: PointTree(GRID, 32, 1.0)),
    ("copy_data", lambda: PointTree(GRID, 32, True, 1)),
    ("balanced_tree", lambda: PointTree(GRID, 32, True, False, [1, 1, 1])),
    ("boxsize", lambda: PointTree(GRID, boxsize=[1, 2])),
    ("boxsize", lambda: PointTree(GRID, boxsize=-1)),
    ("boxsize", lambda: PointTree(GRID, boxsize=1, cell=np.eye(3))),
    ("boxsize", lambda: TREE.refit(GRID, boxsize=100)),
    ("cell", lambda: PointTree(GRID, cell=np.eye(2))),
    ("cell", lambda: PointTree(GRID, cell=np.ones((3, 3)))),
    ("cell", lambda: PointTree(GRID, cell=[np.eye(3)] * 2)),
    ("pbc", lambda: PointTree(GRID, pbc=True)),
    ("pbc", lambda: PointTree(GRID, cell=np.eye(3), pbc=[True, False])),
    ("starts", lambda: PointTree(GRID, starts=[0, 100])),
    ("starts", lambda: PointTree(GRID, starts=[0, 2**32 + 5, 200])),
    ("starts", lambda: PointTree(GRID, starts=[0.0, 200.0])),
    ("starts", lambda: BATCH.query(X)),
    ("starts", lambda: BATCH.query(starts=[0, 50, 200])),
    ("starts", lambda: BATCH.rebuild(GRID[1:])),
    ("starts", lambda: TREE.query(X, starts=[0, 1, 2])),
    ("x", lambda: TREE.query([1, 2])),
    ("x", lambda: TREE.query(1.0)),
    ("x", lambda: MESH.closest_point([[1, 2]])),
    ("k", lambda: TREE.query(X, 0)),
    ("k", lambda: TREE.query(X, 1.5)),
    ("k", lambda: TREE.query(X, [0, 1])),
    ("p", lambda: TREE.query(X, p=1)),
    ("p", lambda: TREE.query_ball_point(X, 1, p=np.inf)),
    ("p", lambda: TREE.query_pairs(1, 3)),
    ("workers", lambda: TREE.query(X, workers=0)),
    ("distance_upper_bound", lambda: TREE.query(X, distance_upper_bound=-1)),
    ("r", lambda: TREE.neighbors(np.nan)),
    ("r", lambda: TREE.neighbors([1, 2])),
    ("r", lambda: TREE.query_ball_point(X, [1, -1])),
    ("exclude_self", lambda: PointTree(X).query(GRID, exclude_self=True)),
    ("exclude_self", lambda: BATCH.query(X, exclude_self=True, starts=[0, 1, 2])),
    ("half", lambda: PointTree(X).neighbors(1, x=[X, X], half=True)),
    ("output_type", lambda: TREE.query_pairs(1, output_type="list")),
    ("max_neighbors", lambda: TREE.neighbors(1, max_neighbors=-1)),
    ("eps", lambda: TREE.cluster(-1)),
    ("min_points", lambda: TREE.cluster(1, 0)),
    ("eps", lambda: PointTree(GRID, boxsize=100).cluster(1e4)),
    ("r", lambda: PointTree(GRID, boxsize=[100, 0, 0]).neighbors(np.inf)),
    ("r", lambda: PointTree(GRID, boxsize=100).neighbors([1, 1e4], x=X)),
    ("vertices", lambda: MeshTree(GRID[:, :2], [[0, 1, 2]])),
    ("vertices", lambda: MeshTree(GRID * np.nan, [[0, 1, 2]])),
    ("vertices", lambda: MESH.refit(GRID[1:])),
    ("faces", lambda: MeshTree(GRID, [[0, 1, 2, 3]])),
    ("faces", lambda: MeshTree(GRID, [[0.0, 1.0, 2.0]])),
    ("faces", lambda: MESH.rebuild(GRID, [0, 1, 2])),
    ("origins", lambda: MESH.raycast([0, 0], X)),
    ("directions", lambda: MESH.raycast(X, GRID)),
    ("tmax", lambda: MESH.occluded(X, X, tmax=[1, 2, 3])),
    ("tmax", lambda: MESH.raycast(X, X, tmax=None)),
    ("max_distance", lambda: MESH.signed_distance(X, -1)),
]


@pytest.mark.parametrize(("name", "call"), REFUSED, ids=[name for name, _ in REFUSED])
def test_an_error_names_its_argument(name, call):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        call()


def test_the_queries_of_a_list_are_given_by_name():
    for arguments in ((X, 1), (1, X)):
        with pytest.raises(TypeError, match=r"neighbors\(r, x=points\)"):
            TREE.neighbors(*arguments)


def test_a_result_that_cannot_fit_is_a_memory_error():
    with pytest.raises(MemoryError):
        TREE.query(np.zeros((100_000, 3)), 2**31 - 1)


def test_threads_share_a_tree_while_it_is_rebuilt(fw, rng, cube):
    points = fw.array(rng.random((5000, 3)))
    box = [fw.array(each) for each in cube]
    tree, mesh = PointTree(points), MeshTree(*box)
    calls = [
        lambda: tree.query(points, 4)[1],
        lambda: tree.neighbors(0.05)[1],
        lambda: tree.rebuild(points) or tree.cluster(0.03),
        lambda: mesh.raycast(points, points).t,
        lambda: mesh.rebuild(*box) or mesh.signed_distance(points),
        lambda: tree.data,
    ]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda call: fw.numpy(call()), calls * 6))
    for i, call in enumerate(calls):
        assert_array_equal(results[i :: len(calls)], [fw.numpy(call())] * 6)


def test_the_gil_is_released(rng):
    tree, ticks, is_done = PointTree(rng.random((100_000, 3))), [], threading.Event()

    def tick():
        while not is_done.wait(0.001):
            ticks.append(time.perf_counter())

    thread = threading.Thread(target=tick)
    thread.start()
    start = time.perf_counter()
    tree.query(k=32, workers=1)
    end = time.perf_counter()
    is_done.set()
    thread.join()
    margin = (end - start) / 4
    assert any(start + margin < each < end - margin for each in ticks)


def test_every_row_of_a_large_array_is_converted(fw, rng):
    """More rows than a pass has threads on a GPU, and not a whole number of the CPU's runs."""
    count = 2**20 + 77
    points = 4 * rng.random((count, 2), np.float32) - 1
    assert_array_equal(fw.numpy(PointTree(fw.array(points), boxsize=1).data), points)

    ends = PointTree(fw.array(np.array([[-2, 0], [4, 0]], np.float32)))
    on_line = np.column_stack([np.where(points[:, 0] > 1, 3, -1), np.zeros(count)])
    ids = ends.query(fw.array(on_line.astype(np.float32)))[1]
    assert_array_equal(fw.numpy(ids), points[:, 0] > 1)

    floor = np.array([[-9, -9, 0], [99, -9, 0], [-9, 99, 0]], np.float32)
    heights = np.arange(count, dtype=np.float32) % 1000 + 1
    origins, down = np.column_stack([points, heights]), np.array([0, 0, -1], np.float32)
    hits = MeshTree(fw.array(floor), [[0, 1, 2]]).raycast(fw.array(origins), fw.array(down))
    np.testing.assert_allclose(fw.numpy(hits.t), heights, rtol=1e-5)

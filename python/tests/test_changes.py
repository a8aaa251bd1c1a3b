"""Refits and rebuilds: what they keep, what a failure leaves, and the pickles that follow."""

import itertools
import pickle
import sys
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mortree import MeshTree, PointTree

ENDS = np.array([[0.125, 0, 0], [0.875, 0, 0], [0.5, 0.5, 0.125], [0.5, 0.5, 0.875]])
"""Points 0 and 1 are neighbours through the sides in x, and 2 and 3 through those in z."""


def near_pairs(tree):
    return sorted(tree.query_pairs(0.3))


@pytest.mark.parametrize("cell", [{"boxsize": 1}, {"cell": np.eye(3)}], ids=list)
@pytest.mark.parametrize("pbc", [False, [0, 0, 0]], ids=str)
def test_a_cell_after_none_is_periodic(fw, cell, pbc):
    points = fw.array(ENDS)
    opened = PointTree(points, boxsize=1)
    opened.rebuild(points, pbc=pbc)
    for tree in (opened, PointTree(points, pbc=pbc), PointTree(points, boxsize=1, pbc=pbc)):
        assert near_pairs(tree) == []
        with pytest.raises(ValueError, match="a refit cannot add"):
            tree.refit(points, **cell)
        tree.rebuild(points, **cell)
        assert near_pairs(tree) == [(0, 1), (2, 3)]


def test_a_slab_stays_one_in_a_new_cell():
    tree = PointTree(ENDS, boxsize=2, pbc=[True, True, False])
    tree.rebuild(ENDS, boxsize=1)
    assert near_pairs(tree) == [(0, 1)]


def test_a_pickle_behaves_as_its_tree_after_any_changes():
    changes = [
        ("rebuild", {}),
        ("rebuild", {"pbc": False}),
        ("rebuild", {"pbc": [True, False, False]}),
        ("rebuild", {"boxsize": 1}),
        ("rebuild", {"boxsize": 0}),
        ("rebuild", {"boxsize": [0, 1, 1]}),
        ("rebuild", {"boxsize": [[1], [0]], "starts": [0, 2, 4]}),
        ("refit", {"cell": np.eye(3)}),
    ]

    def after(tree, method, options):
        with suppress(ValueError):
            getattr(tree, method)(ENDS, **options)
        return repr((near_pairs(tree), tree.cell, tree.pbc, tree.starts))

    for sequence in itertools.product(changes, repeat=3):
        tree = PointTree(ENDS)
        for change in sequence:
            copy = pickle.loads(pickle.dumps(tree))
            assert after(copy, *change) == after(tree, *change), sequence


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_pickles_of_the_first_release_open_whole(request):
    if np.lib.NumpyVersion(np.__version__) < "1.26.1":
        pytest.skip("they hold arrays of NumPy 2")
    stored = pickle.loads((request.path.parent / "pickles/0.1.0.pickle").read_bytes())
    tree, slab, batch, mesh, found = stored.values()
    assert_array_equal(tree.data, ENDS.astype(np.float32), strict=True)
    assert (tree.leafsize, tree.cell) == (2, None)
    assert (slab.boxsize.tolist(), near_pairs(slab)) == ([1, 1, 0], [(0, 1)])
    slab.rebuild(ENDS, boxsize=1)
    assert near_pairs(slab) == [(0, 1)]
    assert (batch.boxsize.tolist(), batch.starts.tolist()) == ([[1, 1], [2, 0]], [0, 2, 4])
    assert_array_equal(batch.data, ENDS[:, :2], strict=True)
    assert_array_equal(mesh.vertices, ENDS, strict=True)
    assert mesh.faces.tolist() == [[0, 1, 2], [1, 2, 3]]
    assert (found.ids.tolist(), found.distances.tolist()) == ([1, 0], [0.25, 0.25])


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (ENDS[:3] * [[1], [np.nan], [1]], {"pbc": False}, "data: point 1 .* not finite"),
        (np.full((900, 3), np.inf), {}, "data: point 0 .* not finite"),
        (ENDS * 2, {"cell": np.ones((3, 3))}, "singular"),
        (ENDS * 2, {"cell": [np.eye(3), np.ones((3, 3))], "starts": [0, 2, 4]}, "singular"),
    ],
)
def test_a_failed_rebuild_leaves_the_points_as_they_were(fw, points, options, message):
    tree = PointTree(fw.array(ENDS + 1), boxsize=1)
    for _ in range(2):
        tree.rebuild(fw.array(ENDS))
        with pytest.raises(ValueError, match=message):
            tree.rebuild(fw.array(points), **options)
        assert_array_equal(fw.numpy(tree.data), ENDS)
        assert (tree.n, tree.boxsize.tolist(), tree.starts) == (4, [1, 1, 1], None)
        assert near_pairs(tree) == [(0, 1), (2, 3)]


def test_a_failed_refit_of_points_is_not_answered_from(fw):
    tree = PointTree(fw.array(ENDS))
    for update in (tree.refit, tree.rebuild):
        assert_array_equal(fw.numpy(tree.data), ENDS)
        with pytest.raises(ValueError, match=r"data: point 2 .* not finite"):
            tree.refit(fw.array(ENDS * [[1], [1], [np.nan], [1]]))
        for use in (tree.query, lambda: tree.data):
            with pytest.raises(RuntimeError, match="refit or rebuild failed"):
                use()
        update(fw.array(ENDS))
        assert_array_equal(fw.numpy(tree.query()[1]), np.arange(4))


@pytest.mark.parametrize("is_used_first", [False, True])
def test_a_failed_change_leaves_a_mesh_as_it_was(fw, cube, is_used_first):
    vertices, faces = map(fw.array, cube)
    broken = cube[0] * 4
    broken[7] = np.nan

    def answers(mesh):
        x = [0.5, 0.25, 0.5]
        found = mesh.signed_distance(x), mesh.raycast(x, [0, 0, 1]).t, mesh.closest_point(x).point
        return [fw.numpy(each).tolist() for each in (*found, mesh.vertices, mesh.faces)]

    for change, message in [
        (lambda of: of.rebuild(vertices, [[0, 1, 8]]), "faces: triangle 0 .* out of range"),
        (lambda of: of.rebuild(fw.array(broken), faces), "vertices: .* not finite"),
        (lambda of: of.refit(fw.array(broken)), "vertices: .* not finite"),
    ]:
        mesh = MeshTree(vertices, faces)
        if is_used_first:
            answers(mesh)
        with pytest.raises(ValueError, match=message):
            change(mesh)
        assert (len(mesh), answers(mesh)) == (12, answers(MeshTree(vertices, faces)))


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
def test_a_change_that_runs_out_of_memory_leaves_the_tree_as_it_was(run_python):
    """Each change gets more and more room, so that it fails at each of its allocations in turn."""
    printed = run_python(
        """
        import resource, numpy as np, mortree
        rng = np.random.default_rng(0)
        few, many = rng.random((3000, 3)), rng.random((60_000, 3))
        faces = np.arange(60_000, dtype=np.int32)[:, None] // 3 * 3 + np.arange(3, dtype=np.int32)
        tree, box = mortree.PointTree(few), mortree.PointTree(few, boxsize=1)
        mesh, large = mortree.MeshTree(few, faces[:3000]), mortree.MeshTree(many, faces[::3])

        def of_points(tree):
            return tree.data, tree.query(few[:9], 3)[0]

        def of_mesh(mesh):
            return mesh.vertices, mesh.signed_distance(few[:9]), mesh.raycast(few[:9], few[:9]).t

        moved, unlimited = many + 1, resource.getrlimit(resource.RLIMIT_AS)
        for changed, answers, change in [
            (tree, of_points, lambda: tree.rebuild(many)),
            (box, of_points, lambda: box.rebuild(many, boxsize=2)),
            (mesh, of_mesh, lambda: mesh.rebuild(many, faces)),
            (large, of_mesh, lambda: large.refit(moved)),
        ]:
            before = answers(changed)
            for failures in range(999):
                with open("/proc/self/statm") as sizes:
                    used = int(sizes.read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + (1 + failures << 19), unlimited[1]))
                try:
                    change()
                    break
                except MemoryError:
                    pass
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, unlimited)
                assert all(map(np.array_equal, answers(changed), before))
            print(failures > 0 and not np.array_equal(answers(changed)[0], before[0]))
        """,
        OMP_NUM_THREADS="1",
        MALLOC_MMAP_THRESHOLD_="65536",
    )
    assert printed.split() == ["True"] * 4


def test_a_rebuild_that_is_too_large_for_the_gpu_leaves_the_tree_as_it_was(framework):
    fw = framework("torch-gpu")
    torch, tree = fw.module, PointTree(fw.array(ENDS), boxsize=1)
    torch.cuda.set_per_process_memory_fraction(0.1, fw.place)
    try:
        with pytest.raises((MemoryError, RuntimeError), match=r"(?i)out of memory"):
            tree.rebuild(fw.array(ENDS[:1]).expand(2**30, 3))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, fw.place)
    assert near_pairs(tree) == [(0, 1), (2, 3)]

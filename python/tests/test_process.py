"""The module among the rest of a process: other libraries, forks, Ctrl-C and the exit."""

import importlib.util
import re
import shutil
import subprocess
import sys

import pytest

from mortree import _core

PRELUDE = """
    import os, signal, sys, threading, time
    import numpy as np
    rng = np.random.default_rng(0)
    points = rng.random((40_000, 3))
"""

FORKED = """
    def in_child(work):
        child = os.fork()
        if child == 0:
            signal.alarm(30)
            os._exit(0 if work() else 1)
        return os.waitpid(child, 0)[1] == 0

    def repeat(work):
        def loop():
            while True:
                work()

        threading.Thread(target=loop, daemon=True).start()
"""

needs_torch = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="no torch")
with_and_without_fork_handlers = pytest.mark.parametrize(
    "environment",
    [{}, {"KMP_INIT_AT_FORK": "FALSE"}],  # As scikit-learn sets it.
)


def test_the_module_needs_no_newer_libgomp_than_torch_brings():
    """That of PyTorch 2.5 and 2.6 ends at OMP_4.5 and GOMP_4.5."""
    if sys.platform != "linux" or not shutil.which("objdump"):
        pytest.skip("no objdump for ELF")
    headers = subprocess.check_output(["objdump", "-p", _core.__file__], text=True)
    if "libgomp" not in headers:
        pytest.skip("built with another OpenMP")
    needed = re.findall(r"\bG?OMP_(\d+)\.(\d+)", headers)
    assert max((int(major), int(minor)) for major, minor in needed) <= (4, 5)


@needs_torch
@pytest.mark.parametrize("modules", ["torch, mortree", "mortree, torch"])
def test_the_module_imports_and_forks_beside_torch(run_python, modules):
    program = """
        tree = mortree.PointTree(torch.from_numpy(points))
        expected = tree.query(k=2)[1].numpy()
        print(in_child(lambda: np.array_equal(tree.query(points, 2, workers=2)[1], expected)))
    """
    assert run_python(f"import {modules}", PRELUDE, FORKED, program) == "True"


@needs_torch
@with_and_without_fork_handlers
def test_a_child_can_import_the_module_after_its_parent_has_used_openmp(run_python, environment):
    program = """
        import torch
        torch.rand(1_000_000).exp()

        def work():
            import mortree
            return (mortree.PointTree(points).query()[1] == np.arange(len(points))).all()

        print(in_child(work), in_child(lambda: work() and in_child(work)))
    """
    assert run_python(PRELUDE, FORKED, program, **environment) == "True True"


@with_and_without_fork_handlers
def test_children_and_grandchildren_can_use_threads(run_python, environment):
    program = """
        import mortree
        tree = mortree.PointTree(points)
        expected = tree.query(k=2)[1]

        def work():
            tree.rebuild(points)
            return np.array_equal(tree.query(k=2, workers=3)[1], expected)

        print(in_child(lambda: work() and in_child(work) and work()), work())
    """
    assert run_python(PRELUDE, FORKED, program, **environment) == "True True"


def test_a_fork_gets_whole_trees_while_other_threads_change_them(run_python):
    program = """
        import mortree
        faces = np.arange(3000).reshape(-1, 3)
        tree, mesh = mortree.PointTree(points), mortree.MeshTree(points, faces)
        repeat(lambda: (tree.rebuild(points[:30_000]), tree.rebuild(points), tree.refit(points)))
        repeat(lambda: (mesh.rebuild(points, faces), mesh.raycast(points[0], points[0])))
        repeat(lambda: tree.query(points[:1000]))

        def work():
            is_whole = np.array_equal(tree.query()[1], np.arange(len(tree)))
            tree.rebuild(points)
            return is_whole and mesh.closest_point(points[0]).distance == 0

        print(all(in_child(work) for _ in range(10)))
    """
    assert run_python(PRELUDE, FORKED, program) == "True"


@pytest.mark.parametrize(
    "work",
    [
        "tree.query(points[0])",
        "tree.query(k=8)",
        "tree.rebuild(points)",
        "tree.neighbors(1, max_neighbors=0)",
        "mortree.load(path)",
    ],
)
def test_the_exit_is_clean_with_daemon_threads_in_calls(run_python, root, work):
    program = f"""
        import mortree
        tree, path = mortree.PointTree(points), {str(root / "data/knot.ply")!r}

        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)  # For the calls to return while the interpreter ends.

        sys.modules["lingering"] = Lingering()
        repeat(lambda: {work})
        repeat(lambda: {work})
        time.sleep(0.05)
        print("done")
    """
    assert run_python(PRELUDE, FORKED, program) == "done"


def test_the_exit_is_clean_with_a_daemon_thread_on_the_gpu(run_python, framework):
    framework("cupy-gpu")
    program = """
        import cupy, mortree
        tree = mortree.PointTree(cupy.asarray(points))
        repeat(lambda: tree.neighbors(0.05))
        time.sleep(0.5)
        print("done")
    """
    assert run_python(PRELUDE, FORKED, program) == "done"


CTRL_C = """
    import mortree

    def press_ctrl_c_soon():
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

    def is_stopped(work):
        try:
            press_ctrl_c_soon()
            work()
        except KeyboardInterrupt:
            return True
"""

ENDLESS = {
    "query": "tree.query(np.zeros((1_000_000, 3)))",
    "lists": "tree.query_ball_point(np.zeros((1_000_000, 3)), 1, return_length=True)",
    "cluster": "tree.cluster(1.4, min_points=245_000)",
    "closest": "mesh.closest_point(many)",
    "inside": "mesh.contains(many)",
    "rays": "mesh.raycast([0.9, 0.9, -1], np.broadcast_to([0.0, 0, 1], (1_000_000, 3)))",
    "lock": "(threading.Thread(target=tree.query, args=(np.zeros((10**6, 3)),), daemon=True)"
    ".start(), time.sleep(0.02), tree.rebuild(points))",
}


@pytest.mark.parametrize("work", ENDLESS.values(), ids=ENDLESS)
def test_ctrl_c_stops_a_call_that_would_outlast_the_test(run_python, work):
    """Each query meets every point of a sphere, or every triangle of a pile."""
    program = f"""
        sphere = rng.normal(size=(500_000, 3))
        sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
        corners = np.eye(3, 3, -1) + rng.random((100_000, 3, 3)) * 1e-3
        tree = mortree.PointTree(sphere)
        mesh = mortree.MeshTree(corners.reshape(-1, 3), np.arange(300_000).reshape(-1, 3))
        many = np.broadcast_to([0.9, 0.9, 0], (1_000_000, 3))
        print(is_stopped(lambda: {work}))
        assert tree.query(sphere[7]) == (0, 7)
        assert mesh.raycast([0.2, 0.2, -1], [0, 0, 1])
    """
    assert run_python(PRELUDE, CTRL_C, program) == "True"


def test_ctrl_c_in_a_rebuild_leaves_one_tree_or_the_other(run_python):
    program = """
        tree, mesh = mortree.PointTree(points), mortree.MeshTree(points, [[0, 1, 2]])

        def forever(change, *counts):
            while True:
                for count in counts:
                    change(count)

        many = rng.random((6_000_000, 3))
        many[: len(points)] = points
        faces = np.arange(len(many), dtype=np.int32).reshape(-1, 3)
        for counts in ([len(many)], [9000, 30_000], [9000, 30_000]):
            assert is_stopped(lambda: forever(lambda n: tree.rebuild(many[:n], boxsize=n), *counts))
            assert np.array_equal(tree.data, many[: tree.n])
            assert tree.boxsize is None or tree.boxsize[0] == tree.n
            assert tree.query(points[7]) == (0, 7)
            assert is_stopped(
                lambda: forever(lambda n: mesh.rebuild(many[:n], faces[: n // 3]), *counts)
            )
            assert np.array_equal(mesh.faces, faces[: len(mesh)])
            assert mesh.closest_point(points[1]).distance == 0
        print("done")
    """
    assert run_python(PRELUDE, CTRL_C, program, OMP_NUM_THREADS="1") == "done"


def test_a_handler_of_ctrl_c_may_use_the_tree_and_let_the_call_finish(run_python):
    program = """
        tree, handled = mortree.PointTree(points), []
        signal.signal(signal.SIGINT, lambda *_: handled.append(tree.rebuild(points)))
        press_ctrl_c_soon()
        counts = tree.query_ball_point(points[:20_000], 2, return_length=True)
        while not handled:
            time.sleep(0.01)
        print(len(handled), (counts == len(points)).all())
    """
    assert run_python(PRELUDE, CTRL_C, program, OMP_NUM_THREADS="1") == "1 True"

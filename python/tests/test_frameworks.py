"""What is particular to PyTorch, CuPy and JAX: devices, streams and memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mortree import MeshTree, PointTree

POINTS = np.random.default_rng(3).random((20_000, 3), np.float32)
NEAREST = PointTree(POINTS).query(k=4)[1]


class Streams:
    """The same few things for PyTorch and CuPy."""

    def __init__(self, fw):
        self.fw, self.cuda = fw, fw.module.cuda

    def new(self):
        if self.fw.name == "torch":
            return self.cuda.stream(self.cuda.Stream(self.fw.place))
        return self.cuda.Stream(non_blocking=True)

    def delay(self):
        """Keeps the current stream busy for some 50 ms."""
        if self.fw.name == "torch":
            return self.cuda._sleep(10**8)
        spin = "for (long long start = clock64(); clock64() - start < 100000000;) {}"
        kernel = self.fw.module.RawKernel(f'extern "C" __global__ void spin() {{ {spin} }}', "spin")
        return kernel((1,), (1,), ())

    def is_busy(self):
        if self.fw.name == "torch":
            return not self.cuda.current_stream().query()
        return not self.cuda.get_current_stream().done

    def wait(self):
        (self.cuda.synchronize if self.fw.name == "torch" else self.fw.place.synchronize)()

    def used_bytes(self):
        if self.fw.name == "torch":
            return self.cuda.memory_allocated()
        return self.fw.module.get_default_memory_pool().used_bytes()


@pytest.fixture(params=["torch-gpu", "cupy-gpu"])
def streams(request, framework):
    fw = framework(request.param)
    with fw.module.cuda.device(fw.place) if fw.name == "torch" else fw.place:
        yield Streams(fw)


def test_calls_are_queued_on_the_current_stream(streams):
    fw = streams.fw
    source, points, x = fw.array(POINTS), fw.array(POINTS * 0), fw.array(POINTS * 0)
    streams.wait()
    with streams.new():
        streams.delay()
        points += source
        tree = PointTree(points)
        # A first allocation on a stream, or a first use of a kernel, may wait for the device.
        tree.query(x, 4)[1] + 0
        streams.delay()
        x += source
        ids = tree.query(x, 4)[1]
        assert streams.is_busy()
        assert_array_equal(fw.numpy(ids + 0), NEAREST)


def test_a_rebuild_follows_a_query_on_another_stream(streams):
    fw = streams.fw
    points, other = fw.array(POINTS), fw.array(POINTS[::-1])
    streams.wait()
    tree = PointTree(points)
    with streams.new():
        tree.query(points, 4)
        streams.delay()
        ids = tree.query(points, 4)[1]
    with streams.new():
        tree.rebuild(other)
        rebuilt = tree.query(points)[1]
    streams.wait()
    assert_array_equal(fw.numpy(ids), NEAREST)
    assert_array_equal(fw.numpy(rebuilt), np.arange(len(POINTS))[::-1])


def test_a_tree_is_not_reused_while_another_stream_reads_it(streams):
    fw = streams.fw
    points, other = fw.array(POINTS), fw.array(POINTS[::-1])
    streams.wait()
    tree = PointTree(points)
    with streams.new():
        tree.query(points, 4)
        streams.delay()
        ids = tree.query(points, 4)[1]
    del tree
    PointTree(other)  # It gets the same blocks from the framework.
    streams.wait()
    assert_array_equal(fw.numpy(ids), NEAREST)


def test_memory_is_the_frameworks_and_goes_back(streams, cube):
    points = streams.fw.array(POINTS)
    before = streams.used_bytes()
    tree, mesh = PointTree(points), MeshTree(points, cube[1].tolist())
    assert streams.used_bytes() > before + POINTS.nbytes
    results = [tree.query(k=4), tree.neighbors(0.05), mesh.raycast(points, points), tree.data]
    mesh.rebuild(points, cube[1][:5].tolist())
    results += [mesh.raycast(points, points, normal=True), mesh.vertices, mesh.faces]
    del tree, mesh, results
    assert streams.used_bytes() == before


def test_a_result_can_be_dropped_while_it_is_read(gpu):
    tree = PointTree(gpu.array(POINTS))
    sums = [tree.query(k=4, exclude_self=i % 2)[1].sum() for i in range(20)]
    assert [int(each) for each in sums[::2]] == [NEAREST.sum()] * 10


def test_running_out_of_memory_leaves_the_tree_usable(gpu):
    tree = PointTree(gpu.array(POINTS))
    with pytest.raises((MemoryError, RuntimeError), match=r"(?i)out of memory"):
        tree.query(k=2**30)
    assert_array_equal(gpu.numpy(tree.query(k=4)[1]), NEAREST)


def test_a_capture_is_refused(framework):
    fw = framework("cupy-gpu")
    tree = PointTree(fw.array(POINTS))
    with fw.place, fw.module.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="cannot be captured"):
            tree.query()
        stream.end_capture()


def test_the_wrong_device_is_named(gpu, cube):
    tree = PointTree(gpu.array(POINTS))
    with pytest.raises(ValueError, match="x is on the CPU, but the tree is on GPU"):
        tree.query(POINTS)
    with pytest.raises(ValueError, match=r"x is on GPU \d+, but the tree is on the CPU"):
        PointTree(POINTS).query(gpu.array(POINTS))
    with pytest.raises(ValueError, match="data is on the CPU"):
        tree.refit(POINTS)
    with pytest.raises(ValueError, match="r is on the CPU"):
        tree.neighbors(POINTS[:, 0])
    with pytest.raises(ValueError, match="faces is on the CPU"):
        MeshTree(gpu.array(cube[0]), cube[1])


@pytest.mark.parametrize("name", ["numpy", "torch", "cupy", "jax"])
def test_results_are_in_the_framework_of_the_queries(fw, framework, name):
    if name == ("numpy" if fw.is_gpu else "cupy"):
        pytest.skip(f"{name} has no arrays on this device")
    asking = framework(f"{name}-{'gpu' if fw.is_gpu else 'cpu'}")
    ids = PointTree(fw.array(POINTS)).query(asking.array(POINTS), 4)[1]
    assert_array_equal(asking.numpy(ids), NEAREST)


@pytest.mark.parametrize("label", ["torch-cpu", "torch-gpu"])
def test_tensors(framework, label):
    fw = framework(label)
    points = fw.array(POINTS).requires_grad_()
    tree = PointTree(points)
    assert not tree.data.requires_grad
    distances, ids = tree.query(points * 1, 4)
    assert distances.requires_grad
    assert_array_equal(fw.numpy(ids), NEAREST)
    short = points.bfloat16()
    assert PointTree(short).query(short)[0].dtype == fw.module.float32
    for refused in (points.to("meta"), points.to_sparse()):
        with pytest.raises(ValueError, match="data"):
            PointTree(refused)


@pytest.mark.parametrize("label", ["jax-cpu", "jax-gpu"])
@pytest.mark.filterwarnings("error")
def test_jax_without_64_bits(framework, label, cube):
    fw = framework(label)
    jax = fw.module
    jax.config.update("jax_enable_x64", False)
    try:
        tree, expected = PointTree(fw.array(POINTS)), PointTree(POINTS)
        assert_array_equal(fw.numpy(tree.query(k=4)[1]), NEAREST.astype(np.int32), strict=True)
        offsets = expected.neighbors(0.02)[0].astype(np.int32)
        assert_array_equal(fw.numpy(tree.neighbors(0.02)[0]), offsets, strict=True)
        assert tree.query_pairs(0.02) == expected.query_pairs(0.02)
        mesh = MeshTree(fw.array(cube[0].astype(np.uint8)), fw.array(cube[1].astype(np.uint8)))
        assert fw.numpy(mesh.signed_distance([0.5, 0.5, 0.5])) == np.float32(-0.5)
        staged = jax.jit(lambda x: tree.query(x, 4)[1])(fw.array(POINTS))
        assert_array_equal(fw.numpy(staged), NEAREST.astype(np.int32), strict=True)
    finally:
        jax.config.update("jax_enable_x64", True)

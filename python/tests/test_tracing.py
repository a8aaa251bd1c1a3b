"""A tracer gives the right value or an error, and never the example's answer for a later input."""

import gc
import io
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mortree import MeshTree, PointTree, VerletList, farthest_points, knn, neighbor_list

EXAMPLE, LATER = np.random.default_rng(4).random((2, 30, 3), np.float32)
FACES = np.arange(30).reshape(10, 3).tolist()

# jit.trace warns of each conversion that comes before the refusal.
pytestmark = pytest.mark.filterwarnings("ignore")


def every_operator(fw):
    """A function of positions, which gives one number for each operator of fixed shape."""
    tree, mesh = PointTree(fw.array(EXAMPLE), boxsize=1.0), MeshTree(fw.array(EXAMPLE), FACES)
    cell, verlet = fw.array(np.eye(3, dtype="f")), VerletList(0.3, 0.1, capacity=400)

    def use(x):
        pairs = neighbor_list(
            x, 0.4 * cell[0, 0] + 0 * x[0, 0], cell, pbc=(True, False, True), capacity=400
        )
        nearest = knn(x[None], k=3, displacements=True)
        hits = mesh.raycast(x, cell[2] + 0.1, tmax=x[:, 0] + 1, normal=True)
        results = (
            pairs.distances * pairs.mask(),
            pairs.edge_index,
            verlet.update(x).vectors,
            nearest.distances + nearest.displacements[..., 0],
            farthest_points(x, 5),
            tree.query(x, 2)[0],
            tree.query(k=2)[1] + tree.cluster(0.2)[:, None],
            hits.uv[:, 0] + hits.normal[:, 0],
            mesh.occluded(x, -x),
            mesh.closest_point(x).point,
            mesh.signed_distance(x) * (1 + mesh.contains(x)),
        )
        return tuple((result * 1.0).sum() for result in results)

    use(fw.array(EXAMPLE))
    use.cell = cell
    return use


def numbers(results):
    return [float(result) for result in results]


def module_of(torch, function):
    class Module(torch.nn.Module):
        def forward(self, x):
            return function(x)

    return Module()


def tracer_named(torch, name):
    from torch.fx.experimental.proxy_tensor import make_fx

    return {
        "compile": lambda f, _: torch.compile(f, fullgraph=True, backend="aot_eager"),
        "make_fx": lambda f, x: make_fx(f)(x),
        "pre_dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
        "export": lambda f, x: torch.export.export(
            module_of(torch, f), (x,), strict=False
        ).module(),
        "strict": lambda f, x: torch.export.export(module_of(torch, f), (x,), strict=True).module(),
        "functionalize": lambda f, _: torch.func.functionalize(f),
        "vmap": lambda f, x: lambda y: [r[1] for r in torch.func.vmap(f)(torch.stack([x, y]))],
        "jit": lambda f, x: torch.jit.trace(f, x),
        "symbolic": lambda f, _: torch.fx.symbolic_trace(f),
    }[name]


@pytest.mark.parametrize(
    "name", ["compile", "make_fx", "pre_dispatch", "export", "strict", "functionalize", "vmap"]
)
def test_the_tracers_of_torch_record_every_operator(torch_fw, name):
    use, x = every_operator(torch_fw), torch_fw.array(LATER)
    traced = tracer_named(torch_fw.module, name)(use, torch_fw.array(EXAMPLE))
    assert_allclose(numbers(traced(x)), numbers(use(x)), rtol=1e-5)
    if name in ("compile", "export"):
        x.requires_grad_()
        ours, plain = (torch_fw.module.autograd.grad(sum(f(x)), x)[0] for f in (traced, use))
        assert_allclose(torch_fw.numpy(ours), torch_fw.numpy(plain), rtol=1e-3, atol=1e-3)


def energy(x, cell, capacity=None):
    return (neighbor_list(x, 0.5, cell, capacity=capacity).distances - 0.5).square().sum()


def test_torch_func_gives_forces_and_their_derivatives(torch_fw):
    torch, x, cell = (
        torch_fw.module,
        torch_fw.array(LATER[:8]),
        torch_fw.array(np.eye(3, dtype="f")),
    )
    expected = torch.autograd.functional.hessian(lambda y: energy(y, cell), x)
    for hessian in (torch.func.hessian(energy), torch.func.jacrev(torch.func.grad(energy))):
        assert_allclose(torch_fw.numpy(hessian(x, cell)), torch_fw.numpy(expected), atol=1e-4)


@pytest.mark.parametrize("capacity", [None, 600])
def test_inductor_compiles_one_graph_for_any_number_of_points(torch_fw, capacity):
    torch, cell = torch_fw.module, torch_fw.array(np.eye(3, dtype="f"))
    torch._dynamo.reset()
    compiled = torch.compile(energy, fullgraph=True, dynamic=True)
    for n, stance in ((30, "default"), (21, "fail_on_recompile")):
        x = torch_fw.array(LATER[:n]).requires_grad_()
        with torch.compiler.set_stance(stance):
            (forces,) = torch.autograd.grad(compiled(x, cell, capacity), x)
        (expected,) = torch.autograd.grad(energy(x, cell), x)
        assert_allclose(torch_fw.numpy(forces), torch_fw.numpy(expected), atol=1e-4)


def test_an_exported_list_is_saved_and_takes_any_number_of_points(torch_fw):
    torch = torch_fw.module
    module = module_of(torch, lambda x: neighbor_list(x, 0.3).distances)
    shapes = ({0: torch.export.Dim("n")},)
    file = io.BytesIO()
    torch.export.save(
        torch.export.export(module, (torch_fw.array(EXAMPLE),), dynamic_shapes=shapes), file
    )
    x = torch_fw.array(LATER[:17])
    assert torch.equal(torch.export.load(io.BytesIO(file.getvalue())).module()(x), module(x))


def test_one_compiled_query_serves_every_tree_as_it_is_now(torch_fw):
    torch, x = torch_fw.module, torch_fw.array(LATER)
    compiled = torch.compile(lambda tree: tree.query(x)[0], fullgraph=True, backend="aot_eager")
    first, second = PointTree(torch_fw.array(EXAMPLE)), PointTree(x[:5] + 1)
    compiled(first)
    first.rebuild(x[:9])
    with torch.compiler.set_stance("fail_on_recompile"):
        for tree in (first, second):
            assert torch.equal(compiled(tree), tree.query(x)[0])


def uses_that_wait(fw):
    tree = PointTree(fw.array(EXAMPLE))

    def rebuilt(x):
        tree.rebuild(x, boxsize=1.0)
        return x[tree.neighbors(0.3).ids].sum()

    return [
        lambda x: x[PointTree(x).query(k=3)[1]].square().sum(),
        lambda x: tree.neighbors(x[0, 0]).ids.sum() + x.sum(),
        lambda x: x + PointTree(EXAMPLE, cell=x[:3] + 9 * x[3:6]).n,
        rebuilt,
    ]


@pytest.mark.parametrize("name", ["make_fx", "pre_dispatch", "export", "vmap", "jit", "symbolic"])
def test_builds_and_the_lists_of_a_tree_are_refused(torch_fw, name):
    uses = uses_that_wait(torch_fw)
    if name in ("jit", "symbolic"):
        uses.append(lambda x: knn(x).distances)
    for use in uses:
        with pytest.raises(ValueError, match="is being traced"):
            tracer_named(torch_fw.module, name)(use, torch_fw.array(EXAMPLE))(torch_fw.array(LATER))


def test_compiled_code_runs_them_between_its_graphs(torch_fw):
    of_numpy = PointTree(EXAMPLE)
    for use in (*uses_that_wait(torch_fw), lambda x: x + of_numpy.query(LATER)[0].sum()):
        compiled = torch_fw.module.compile(use, backend="aot_eager")
        for x in map(torch_fw.array, (EXAMPLE, LATER)):
            assert_allclose(float(compiled(x).sum()), float(use(x).sum()), rtol=1e-6)


def test_modes_that_record_nothing_are_let_through(torch_fw):
    from torch.utils.flop_counter import FlopCounterMode

    x, use = torch_fw.array(LATER), uses_that_wait(torch_fw)[0]
    expected = use(x)
    with torch_fw.place, FlopCounterMode(display=False):
        assert use(x) == expected


def test_jax_stages_and_maps_every_operator(jax_fw):
    jax, use = jax_fw.module, every_operator(jax_fw)
    x, expected = jax_fw.array(LATER), numbers(use(jax_fw.array(LATER)))
    staged = jax.jit(use)
    staged(jax_fw.array(EXAMPLE))
    assert_allclose(numbers(staged(x)), expected, rtol=1e-5)
    mapped = jax.jit(jax.vmap(use))(jax_fw.array(np.stack([EXAMPLE, LATER])))
    assert_allclose([float(result[1]) for result in mapped], expected, rtol=1e-5)


def test_jax_without_64_bits_has_narrow_ids(jax_fw):
    jax = jax_fw.module
    with jax.enable_x64(False):
        x = jax_fw.array(LATER)
        for search in (
            lambda y: neighbor_list(y, 0.3, capacity=200)[::4],
            lambda y: knn(y, k=2)[1:],
        ):
            for ours, plain in zip(jax.jit(search)(x), search(x), strict=True):
                assert_array_equal(jax_fw.numpy(ours), jax_fw.numpy(plain), strict=True)
                assert ours.dtype == np.int32
        assert neighbor_list(x, 0.3).count == neighbor_list(LATER, 0.3).count


def test_a_staged_query_follows_its_tree(jax_fw):
    jax, x = jax_fw.module, jax_fw.array(LATER)
    trees = [PointTree(jax_fw.array(EXAMPLE))]
    staged = jax.jit(lambda y: trees[0].query(y)[0] + trees[0].query()[0].sum())
    before, expected = staged(x), trees[0].query(x)[0]
    trees[0].refit(x)
    assert_array_equal(before, expected)
    assert_array_equal(staged(x), 0)
    for change, message in ((lambda: trees[0].rebuild(x[:5]), "size"), (trees.clear, "deleted")):
        change()
        with pytest.raises((RuntimeError, ValueError), match=message):
            staged(x).block_until_ready()


def test_jax_stages_no_build_and_no_list_of_a_tree(jax_fw):
    points = jax_fw.array(EXAMPLE)
    tree = PointTree(points)
    for use in (PointTree, lambda _: tree.neighbors(0.1), lambda x: tree.neighbors(x[0, 0])):
        with pytest.raises(ValueError, match="is being traced"):
            jax_fw.module.jit(use)(points)


@pytest.fixture
def capture(framework):
    """Captures a function in a CUDA graph. Gives the graph, and the function's result."""
    cuda = framework("torch-gpu").module.cuda

    def run(function):
        graph = cuda.CUDAGraph()
        with cuda.device(framework("torch-gpu").place), cuda.graph(graph):
            return graph, function()

    return run


def test_a_cuda_graph_replays_every_operator(framework, capture):
    fw = framework("torch-gpu")
    use, x = every_operator(fw), fw.array(EXAMPLE)
    graph, results = capture(partial(use, x))
    expected = numbers(use(fw.array(LATER)))
    _cell = use.cell  # A graph keeps its trees, but none of the tensors that it reads.
    del use
    gc.collect()
    x.copy_(fw.array(LATER))
    graph.replay()
    assert_allclose(numbers(results), expected, rtol=1e-5)


def test_a_cuda_graph_replays_the_searches_of_many_points(framework, capture, rng):
    fw = framework("torch-gpu")
    x, radii = fw.array(rng.random((6000, 3), "f")), fw.array(np.full(6000, 0.03, "f"))
    cell, starts = fw.array(np.eye(3, dtype="f")), fw.array([0, 100, 6000])

    def search():
        return (
            *neighbor_list(x, 0.06, cell, starts=starts, capacity=50_000),
            *neighbor_list(x, radii, cell, capacity=50_000, combine="sum"),
            *knn(x, x + 0.01, 4),
            *knn(x, k=4, cell=cell, all_images=True),
            farthest_points(x, 20),
        )

    graph, results = capture(search)
    x.copy_(fw.array(rng.random((6000, 3), "f")))
    cell *= 1.1
    starts[1] = 50
    graph.replay()
    assert all(map(fw.module.equal, results, search()))


def test_a_captured_tree_is_refitted_in_place_and_not_rebuilt(framework, capture):
    fw = framework("torch-gpu")
    x, later = fw.array(EXAMPLE), fw.array(LATER)
    tree, mesh = PointTree(x), MeshTree(x, FACES)

    def search():
        return tree.query(x)[0], mesh.signed_distance(x + 0.1), mesh.raycast(x * 0 - 1, x + 1).t

    search()
    graph, results = capture(search)
    tree.refit(later)
    mesh.refit(later)
    graph.replay()
    assert all(map(fw.module.equal, results, search()))
    with pytest.raises(RuntimeError, match="a CUDA graph has captured"):
        tree.rebuild(later)


def test_a_cuda_graph_cannot_capture_what_waits(framework, capture):
    fw = framework("torch-gpu")
    x = fw.array(EXAMPLE)
    tree, mesh = PointTree(x), MeshTree(x, FACES)

    def refused():
        x.add_(0)
        for use in (tree.rebuild, PointTree, mesh.contains, lambda y: neighbor_list(y, 1)):
            with pytest.raises(RuntimeError, match="cannot be captured"):
                use(x)

    capture(refused)

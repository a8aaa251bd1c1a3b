"""A tracer gives the right value or an error, and never the example's answer for a later input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mortree import MeshTree, PointTree

EXAMPLE, LATER = np.random.default_rng(4).random((2, 30, 3), np.float32)
FACES = np.arange(30).reshape(10, 3).tolist()
RECORDERS = ["make_fx", "pre_dispatch", "jit"]
"""The tracers that run on real tensors, and so would run a search too."""

# jit.trace warns of each conversion that comes before the refusal.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(params=["torch-cpu", "torch-gpu"])
def torch_fw(request, framework):
    return framework(request.param)


def uses_of(fw):
    """Functions of positions, which reach a tree in each way that they can."""
    tree, mesh = PointTree(fw.array(EXAMPLE)), MeshTree(fw.array(EXAMPLE), FACES)

    def rebuilt(x):
        tree.rebuild(x, boxsize=1.0)
        return x[tree.neighbors(0.3).ids].sum()

    return [
        lambda x: x[PointTree(x).query(k=3)[1]].square().sum(),
        lambda x: tree.query(x, 3)[0].sum(),
        lambda x: mesh.closest_point(x).distance.sum(),
        lambda x: tree.neighbors(x[0, 0]).ids.sum() + x.sum(),
        rebuilt,
    ]


def tracer_named(torch, name):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Module(torch.nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function

        def forward(self, x):
            return self.function(x)

    if name == "jit" and not hasattr(torch.jit, "trace"):
        pytest.skip("this torch has no jit.trace")
    return {
        "make_fx": lambda f, x: make_fx(f)(x),
        "pre_dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
        "fake": lambda f, x: make_fx(f, tracing_mode="fake")(x),
        "jit": lambda f, x: torch.jit.trace(f, x),
        "export": lambda f, x: torch.export.export(Module(f), (x,), strict=False),
        "symbolic": lambda f, _: torch.fx.symbolic_trace(f),
        "grad": lambda f, x: torch.func.grad(f)(x),
        "vmap": lambda f, x: torch.func.vmap(f)(x[None]),
        "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    }[name]


@pytest.mark.parametrize(
    "name", [*RECORDERS, "fake", "export", "symbolic", "grad", "vmap", "functionalize"]
)
def test_the_tracers_of_torch_are_refused(torch_fw, name):
    for use in uses_of(torch_fw):
        with pytest.raises(ValueError, match="is being traced"):
            tracer_named(torch_fw.module, name)(use, torch_fw.array(EXAMPLE))


@pytest.mark.parametrize("name", RECORDERS)
def test_a_traced_call_with_no_tensor_or_no_tree_of_torch_is_refused(torch_fw, name):
    own, of_numpy = PointTree(torch_fw.array(EXAMPLE)), PointTree(EXAMPLE)
    for use in (
        lambda x: x[own.query(k=2)[1]],
        lambda x: x + own.data,
        lambda x: x + len(of_numpy.neighbors(x[0, 0]).ids),
        lambda x: x + PointTree(EXAMPLE, cell=x[:3]).n,
    ):
        with pytest.raises(ValueError, match="is being traced"):
            tracer_named(torch_fw.module, name)(use, torch_fw.array(EXAMPLE))


def test_modes_that_record_nothing_are_let_through(torch_fw):
    from torch.utils.flop_counter import FlopCounterMode

    x, use = torch_fw.array(LATER), uses_of(torch_fw)[0]
    expected = use(x)
    with torch_fw.place, FlopCounterMode(display=False):
        assert use(x) == expected


def test_compiled_code_searches_anew_at_every_call(torch_fw):
    for use in uses_of(torch_fw):
        compiled = torch_fw.module.compile(use, backend="aot_eager")
        for x in map(torch_fw.array, (EXAMPLE, LATER)):
            assert_allclose(float(compiled(x)), float(use(x)), rtol=1e-6)


def test_a_graph_of_torch_cannot_capture_a_call(framework):
    fw = framework("torch-gpu")
    cuda, x = fw.module.cuda, fw.array(EXAMPLE)
    tree = PointTree(x)
    for use in (tree.query, tree.rebuild, PointTree):
        with cuda.device(fw.place), cuda.graph(cuda.CUDAGraph(), stream=cuda.Stream()):
            x.add_(0)
            with pytest.raises(RuntimeError, match="cannot be captured"):
                use(x)


@pytest.mark.parametrize("label", ["jax-cpu", "jax-gpu"])
def test_jax_stages_no_call_but_may_differentiate_around_one(framework, label):
    fw = framework(label)
    jax, points = fw.module, fw.array(EXAMPLE)
    tree = PointTree(points)

    def gathered(x):
        return x[tree.query(k=1)[1]].sum()

    for use in (gathered, lambda _: tree.query(points), lambda x: tree.neighbors(x[0, 0])):
        with pytest.raises(ValueError, match="is being traced"):
            jax.jit(use)(points)
    assert_allclose(fw.numpy(jax.grad(gathered)(points)), np.ones((30, 3)))

"""Derivatives in PyTorch and JAX, against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mortree import MeshTree, PointTree, VerletList, knn, neighbor_list

RNG = np.random.default_rng(2)
CELLS = np.array([[3.0, 0, 0], [1, 2.5, 0], [-0.5, 0.4, 3.2]]) * RNG.uniform(0.9, 1.1, (2, 3, 1))
ATOMS, QUERIES = RNG.random((6, 3)) * 3, RNG.random((4, 3)) * 3
TETRAHEDRON = np.array([[0, 0, 0], [2, 0.1, 0], [0.2, 2, 0], [0.1, 0.3, 2.0]])
FACES = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]]
# One is nearest to a face from outside and one from inside, three to edges, and two to corners.
PROBES = np.array(
    [
        [0.5, 0.5, -1],
        [0.5, 0.5, 0.1],
        [1, -1, -1],
        [-1, 1, -1],
        [2, 2, -1],
        [-1, -1, -1],
        [4, 0, -1.0],
    ]
)
ORIGINS, DIRECTIONS = PROBES[[0, 0, 1]], np.array([[0.1, 0, 2], [0, 0, -1], [1, 1, 1.0]])


def finite(xp, values):
    return xp.where(xp.isfinite(values), values, 0)


def uses(fw, xp):
    """Functions of real arrays, with their arguments. Each gives one real array."""
    tree, mesh = PointTree(fw.array(ATOMS), cell=CELLS[0]), MeshTree(fw.array(TETRAHEDRON), FACES)

    def edges(x, cell, **options):
        pairs = neighbor_list(x, 2.9, cell, capacity=160, **options)
        return xp.sin(pairs.vectors).sum(-1) * pairs.distances

    def images(x, cell):
        found = knn(x, k=7, cell=cell, all_images=True, exclude_self=True, displacements=True)
        # Two opposite images of a point itself are equally near, and may change places.
        return found.distances + (found.displacements**2)[..., 0]

    def closest(x):
        point, distance, *_ = mesh.closest_point(x, 2.0)
        return finite(xp, point).sum(-1) + finite(xp, distance)

    return {
        "edges": (edges, ATOMS, CELLS[0]),
        "edges by starts": (lambda *given: edges(*given, starts=[0, 2, 6]), ATOMS, CELLS),
        "edges by batch": (lambda *given: edges(*given, batch=[0, 0, 1, 1, 1, 1]), ATOMS, CELLS),
        "knn": (lambda x, y: finite(xp, knn(x, y, 3, 2.0).distances), ATOMS, QUERIES),
        "knn in a batch": (lambda x: knn(x, k=3).distances, ATOMS.reshape(2, 3, 3)),
        "knn of images": (images, ATOMS.reshape(2, 3, 3), CELLS),
        "query": (lambda x: finite(xp, tree.query(x, 3, distance_upper_bound=1.3)[0]), QUERIES),
        "closest": (closest, PROBES),
        "signed": (lambda x: finite(xp, mesh.signed_distance(x, 2.0)), PROBES),
        "rays": (
            lambda *ray: (lambda hits: finite(xp, hits.t) + hits.uv[:, 0] + hits.uv[:, 1] ** 2)(
                mesh.raycast(*ray)
            ),
            ORIGINS,
            DIRECTIONS,
        ),
    }


NAMES = [
    *("edges", "edges by starts", "edges by batch", "knn", "knn in a batch", "knn of images"),
    *("query", "closest", "signed", "rays"),
]


def check_in_torch(fw, function, *arrays):
    inputs = [fw.array(array).requires_grad_() for array in arrays]
    autograd, options = fw.module.autograd, {"fast_mode": True, "nondet_tol": 1e-12}
    assert autograd.gradcheck(function, inputs, check_forward_ad=True, **options)
    assert autograd.gradgradcheck(function, inputs, **options)
    plain = function(*(each.detach() for each in inputs))
    assert_array_equal(fw.numpy(function(*inputs).detach()), fw.numpy(plain))


@pytest.mark.parametrize("name", NAMES)
def test_torch_has_first_and_second_derivatives(torch_fw, name):
    check_in_torch(torch_fw, *uses(torch_fw, torch_fw.module)[name])


@pytest.mark.parametrize("name", NAMES)
def test_jax_has_first_and_second_derivatives_under_jit(jax_fw, name):
    jax = jax_fw.module
    function, *arrays = uses(jax_fw, jax.numpy)[name]
    inputs = [jax_fw.array(array) for array in arrays]
    ways = [RNG.normal(size=array.shape) for array in arrays]

    def along(step):
        return jax.numpy.sin(
            function(*(x + step * way for x, way in zip(inputs, ways, strict=True)))
        ).sum()

    slope = jax.jit(jax.grad(along))
    for value, derivative in ((along, slope), (slope, jax.jit(jax.grad(slope)))):
        assert_allclose(derivative(0.0), (value(1e-6) - value(-1e-6)) / 2e-6, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("search", "shape"),
    [
        (lambda x, cell: neighbor_list(x, 1.0, cell[0]), (0, 3)),
        (lambda x, cell: neighbor_list(x, 1.0, cell, starts=[0, 0, 0], capacity=4), (0, 3)),
        (lambda x, cell: knn(x, cell[1], 2, cell=cell[0]), (0, 3)),
        (lambda x, cell: knn(x, cell, 2, cell=cell), (2, 0, 3)),
    ],
)
def test_no_points_have_gradients_of_zero(torch_fw, search, shape):
    inputs = [torch_fw.array(each).requires_grad_() for each in (np.zeros(shape), CELLS)]
    slopes = torch_fw.module.autograd.grad(search(*inputs).distances.sum(), inputs)
    assert slopes[0].shape == shape
    assert_array_equal(torch_fw.numpy(slopes[1]), np.zeros_like(CELLS))


def test_gradients_reach_the_points_and_vertices_of_a_tree_of_torch(torch_fw):
    torch = torch_fw.module
    mesh = MeshTree(torch_fw.array(TETRAHEDRON + 1), FACES)

    def on_mesh(vertices, x, directions):
        mesh.refit(vertices)
        hits = mesh.raycast(x[:3], directions, normal=True)
        parts = (
            *mesh.closest_point(x)[:2],
            mesh.signed_distance(x),
            finite(torch, hits.t),
            hits.normal,
        )
        return torch.cat([part.flatten() for part in parts])

    def on_points(points, x):
        tree = PointTree(points, boxsize=3.0)
        return torch.cat([tree.query(k=2)[0].flatten(), tree.query(x)[0]])

    for function, *arrays in (
        (on_mesh, TETRAHEDRON, PROBES, DIRECTIONS),
        (on_points, ATOMS, QUERIES),
    ):
        inputs = [torch_fw.array(array).requires_grad_() for array in arrays]
        assert torch.autograd.gradcheck(function, inputs, fast_mode=True, nondet_tol=1e-12)
    mesh.refit(torch_fw.array(TETRAHEDRON))
    assert not mesh.signed_distance(torch_fw.array(PROBES)).requires_grad


def test_a_list_that_grows_has_gradients_too(torch_fw):
    positions = torch_fw.array(RNG.random((2500, 3)) * 14).requires_grad_()
    verlet, gradients = VerletList(1.0, 0.2), []
    for search in (lambda x: neighbor_list(x, 1.0), verlet.update, verlet.update):
        gradients += torch_fw.module.autograd.grad(search(positions).distances.sum(), positions)
    assert gradients[0].abs().sum() > 0
    assert_allclose(torch_fw.numpy(gradients[2]), torch_fw.numpy(gradients[0]), atol=1e-12)


def test_jax_differentiates_a_list_that_grows_but_cannot_stage_it(jax_fw):
    jax, x = jax_fw.module, jax_fw.array(ATOMS)

    def energy(x, capacity=None):
        return ((neighbor_list(x, 2.0, capacity=capacity).distances - 2) ** 2).sum()

    assert_allclose(jax.grad(energy)(x), jax.grad(energy)(x, 50), atol=1e-12)
    with pytest.raises(ValueError, match="needs a capacity"):
        jax.jit(energy)(x)


def test_a_list_that_does_not_fit_spoils_the_gradient(torch_fw):
    x = torch_fw.array(ATOMS).requires_grad_()
    neighbor_list(x, 9.0, capacity=3).distances.square().sum().backward()
    assert x.grad.isnan().any()

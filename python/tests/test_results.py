import pickle

import pytest
from numpy.testing import assert_array_equal

from mortree import Hits, MeshTree, Nearest, Neighbors, Pairs, PointTree, knn, neighbor_list

LINE = [[0.0, 0.0], [1.0, 0.0], [9.0, 0.0]]


def test_options_add_attributes_and_no_items(cube):
    tree, mesh = PointTree(LINE, boxsize=10), MeshTree(*cube)
    calls = {
        "distances": lambda **option: tree.neighbors(1, x=[9.0, 0.0], max_neighbors=2, **option),
        "displacements": lambda **option: tree.neighbors(
            0.5, x=[9.5, 0.0], max_neighbors=1, **option
        ),
        "shifts": lambda **option: tree.neighbors(0.5, x=[10.0, 0.0], **option),
        "normal": lambda **option: mesh.raycast([0.5, 0.25, 3], [0, 0, -2], **option),
    }
    values = [[0, 1], [[0.5, 0]], [[1, 0]], [0, 0, 1]]
    for (name, call), expected in zip(calls.items(), values, strict=True):
        plain, full = call(), pickle.loads(pickle.dumps(call(**{name: True})))
        assert len(plain) == len(full)
        assert_array_equal(getattr(full, name), expected)
        assert repr(full).startswith(f"{repr(plain)[:-1]}, {name}=array(")
        with pytest.raises(AttributeError, match=f"only with {name}=True"):
            getattr(plain, name)


def test_the_result_of_one_query_is_true_if_it_found_something(fw, cube):
    vertices = fw.array(cube[0])
    tree, mesh = PointTree(vertices), MeshTree(vertices, fw.array(cube[1]))
    near, far = [0, 0, 1.5], [5, 5, 5]
    for call in (
        lambda x: mesh.raycast(x, [0, 0, -1]),
        lambda x: mesh.closest_point(x, max_distance=1),
        lambda x: tree.neighbors(1, x=x),
    ):
        assert [bool(call(x)) for x in (near, far, [near], [far])] == [True, False, True, False]
        with pytest.raises(ValueError, match="2 queries is neither true nor false"):
            bool(call([near, far]))


def full_results(fw, cube):
    vertices = fw.array(cube[0])
    return [
        PointTree(vertices).neighbors(1, distances=True, shifts=True),
        MeshTree(vertices, cube[1].tolist()).raycast([0.5, 0.25, 3], [0, 0, -2], normal=True),
        knn(vertices, k=2, displacements=True),
        neighbor_list(vertices, 1),
    ]


def fields_of(result):
    names = (*result._fields, "distances", "displacements", "shifts", "normal")
    return {name: getattr(result, name) for name in names if hasattr(result, name)}


def assert_has_the_fields_of(original, changed, change):
    assert isinstance(changed, (Neighbors, Hits, Nearest, Pairs))
    assert len(changed) == len(original)
    assert fields_of(changed).keys() == fields_of(original).keys()
    for name, array in fields_of(original).items():
        assert_array_equal(getattr(changed, name), change(array))


def test_results_keep_their_fields_through_a_data_loader_and_a_pytree_of_torch(framework, cube):
    fw = framework("torch-cpu")
    from torch.utils._pytree import tree_map
    from torch.utils.data import DataLoader

    for result in full_results(fw, cube):
        assert_has_the_fields_of(result, tree_map(lambda x: 2 * x, result), lambda x: 2 * x)
        (alone,) = DataLoader([result], batch_size=None)
        assert_has_the_fields_of(result, alone, lambda x: x)
        (stacked,) = DataLoader([result, result], batch_size=2)
        assert_has_the_fields_of(result, stacked, lambda x: fw.module.stack([x, x]))


def test_results_keep_their_fields_through_jit(framework, cube):
    fw = framework("jax-cpu")
    doubled = fw.module.jit(lambda result: fw.module.tree.map(lambda x: 2 * x, result))
    for result in full_results(fw, cube):
        assert_has_the_fields_of(result, doubled(result), lambda x: 2 * x)
        assert_has_the_fields_of(result, result._replace(), lambda x: x)

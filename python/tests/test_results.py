import pickle

import pytest
from numpy.testing import assert_array_equal

from mortree import MeshTree, PointTree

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

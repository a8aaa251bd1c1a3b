"""`neighbor_list`, `VerletList` and the adapter for ASE, on plain arrays."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mortree
from mortree import VerletList, neighbor_list

SKEWED = np.array([[4.0, 0, 0], [1.5, 3.5, 0], [-1, 0.7, 5]])


def triples(i, j, shifts):
    return sorted(zip(i.tolist(), j.tolist(), map(tuple, shifts.tolist()), strict=True))


def triples_of(fw, pairs):
    count = int(pairs.count)
    i, j = fw.numpy(pairs.edge_index)[:, :count]
    assert (np.diff(i) >= 0).all()
    return triples(i, j, fw.numpy(pairs.shifts)[:count])


def brute_force(positions, reach, cell=None, pbc=(True,) * 3, first=0):
    """`reach` broadcasts to (n, n). The positions lie within a cell of each other."""
    n, m = positions.shape
    ranges = [range(-4, 5) if cell is not None and pbc[axis] else [0] for axis in range(m)]
    found = []
    for shift in product(*ranges):
        offset = 0 if cell is None else np.array(shift) @ cell
        is_near = np.linalg.norm(positions[None] - positions[:, None] + offset, axis=-1) <= reach
        is_near &= any(shift) | ~np.eye(n, dtype=bool)
        found += [(i + first, j + first, shift) for i, j in np.argwhere(is_near).tolist()]
    return sorted(found)


@pytest.mark.parametrize("n", [1, 40, 700, 3000])
@pytest.mark.parametrize("pbc", [True, (True, False, True), False])
def test_whole_sets_of_pairs_are_vesins(fw, rng, n, pbc):
    vesin = pytest.importorskip("vesin")
    cell = SKEWED * max(1, n / 20) ** (1 / 3)
    positions = rng.uniform(-1, 2, (n, 3)) @ cell if pbc is True else rng.random((n, 3)) @ cell
    pairs = neighbor_list(fw.array(positions), 4.2, fw.array(cell), pbc)
    theirs = vesin.NeighborList(cutoff=4.2, full_list=True)
    expected = theirs.compute(positions, cell, np.broadcast_to(pbc, 3).tolist(), "ijS")
    assert triples_of(fw, pairs) == triples(*expected)

    (i, j), shifts = fw.numpy(pairs.edge_index), fw.numpy(pairs.shifts)
    assert (i.dtype, shifts.dtype, pairs.count.shape) == (np.int64, np.int32, ())
    ways = positions[j] - positions[i] + shifts @ cell
    assert_allclose(fw.numpy(pairs.vectors), ways, atol=1e-12)
    assert_allclose(fw.numpy(pairs.distances), np.linalg.norm(ways, axis=-1))


@pytest.mark.parametrize("form", ["starts", "batch", "lists"])
@pytest.mark.parametrize("has_cells", [True, False])
def test_each_system_of_a_batch_has_its_own_cell_and_axes(fw, rng, form, has_cells):
    sizes = [5, 0, 1, 17, 0]
    starts = np.r_[0, np.cumsum(sizes)]
    cells = SKEWED * rng.uniform(0.7, 1.3, (5, 3, 1))
    pbc = np.array([[1, 1, 1], [1, 1, 1], [1, 0, 1], [0, 1, 0], [0, 0, 0]], bool)
    parts = [rng.random((size, 3)) @ cell for size, cell in zip(sizes, cells, strict=True)]
    place = (lambda values: values.tolist()) if form == "lists" else fw.array
    given = {"cell": place(cells), "pbc": place(pbc)} if has_cells else {}
    if form == "batch":
        given["batch"] = place(np.repeat(np.arange(5), sizes))
    else:
        given["starts"] = place(starts)
    expected = []
    for part, cell, axes, first in zip(parts, cells, pbc, starts.tolist(), strict=False):
        expected += brute_force(part, 4.5, cell if has_cells else None, axes, first)
    positions = fw.array(np.concatenate(parts))
    assert triples_of(fw, neighbor_list(positions, 4.5, **given)) == expected
    assert triples_of(fw, neighbor_list(positions, 4.5, capacity=2000, **given)) == expected


def test_a_large_batch_is_counted_from_its_ids(fw, rng):
    positions, batch = fw.array(rng.random((3000, 2), np.float32)), np.arange(3000) // 1000
    by_starts = neighbor_list(positions, 0.05, starts=[0, 1000, 2000, 3000])
    for capacity in (None, 40_000):
        pairs = neighbor_list(positions, 0.05, batch=fw.array(batch), capacity=capacity)
        assert triples_of(fw, pairs) == triples_of(fw, by_starts)


def test_cutoffs_may_go_by_point_or_by_type(fw, rng):
    positions, radii = rng.random((30, 3)) @ SKEWED, rng.uniform(0.5, 2, 30)
    table, types = np.array([[1.0, 3], [2, 0]]), rng.integers(0, 2, 30)
    cases = [
        (radii, {"combine": "sum"}, radii[:, None] + radii),
        (radii, {"combine": "max"}, np.maximum(radii[:, None], radii)),
        (radii, {"combine": "first"}, radii[:, None]),
        (table, {"types": fw.array(types)}, table[types[:, None], types]),
        (np.array(2.5), {}, 2.5),
    ]
    for cutoff, options, reach in cases:
        pairs = neighbor_list(fw.array(positions), fw.array(cutoff), SKEWED, **options)
        assert triples_of(fw, pairs) == brute_force(positions, reach, SKEWED)


def test_a_half_list_has_each_pair_once(fw, rng):
    positions = rng.random((6, 3)) @ SKEWED
    half = triples_of(fw, neighbor_list(fw.array(positions), 6, SKEWED, half=True))
    mirrored = [(j, i, tuple(-step for step in shift)) for i, j, shift in half]
    assert sorted(half + mirrored) == brute_force(positions, 6, SKEWED)


def test_padding_lies_at_the_cutoff_and_a_short_list_is_all_nan(fw):
    line = fw.array(np.array([[0, 0], [1, 0], [5, 0]], np.float32))
    pairs = neighbor_list(line, 2, capacity=4)
    assert_array_equal(fw.numpy(pairs.edge_index), [[0, 1, 2, 2], [1, 0, 2, 2]])
    assert_array_equal(fw.numpy(pairs.vectors), [[1, 0], [-1, 0], [2, 0], [2, 0]])
    assert_array_equal(fw.numpy(pairs.distances), [1, 1, 2, 2])
    assert_array_equal(fw.numpy(pairs.mask()), [True, True, False, False])

    short = neighbor_list(line, 2, capacity=1)
    assert int(short.count) == 2
    assert np.isnan(fw.numpy(short.vectors)).all()
    assert np.isnan(fw.numpy(short.distances)[fw.numpy(short.mask())]).tolist() == [True]
    for none in (
        neighbor_list(line, 0.5),
        neighbor_list(line[:0], 1),
        neighbor_list(line, 0, capacity=0),
    ):
        assert (none.edge_index.shape, none.vectors.shape, int(none.count)) == ((2, 0), (0, 2), 0)


LINE = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize(
    ("message", "changes"),
    [
        ("positions must have the shape", {"positions": np.zeros((4, 4))}),
        ("positions: point 1 .* not finite", {"positions": np.where(LINE == 4, np.nan, LINE)}),
        ("cutoff must be zero or more", {"cutoff": -1}),
        ("cutoff: radius 2", {"cutoff": np.array([1, 1, -1, 1.0]), "combine": "sum"}),
        ("needs combine", {"cutoff": np.ones(4)}),
        ("combine must be", {"cutoff": np.ones(4), "combine": "mean"}),
        ("cutoff must be a number, ", {"cutoff": np.ones(3), "combine": "sum"}),
        ("square table", {"cutoff": np.ones((2, 3)), "types": np.zeros(4, int)}),
        ("types: point 3", {"cutoff": np.ones((2, 2)), "types": np.array([0, 1, 0, 2])}),
        ("types and combine need", {"types": np.zeros(4, int)}),
        ("cell must have the shape", {"cell": np.ones(3)}),
        ("cell: cell 0 is singular", {"cell": np.ones((3, 3))}),
        ("cell is for 2 systems", {"cell": np.stack([SKEWED] * 2)}),
        ("too many images", {"cell": np.eye(3) * 1e-3}),
        ("pbc needs a cell", {"pbc": True}),
        ("pbc must", {"cell": SKEWED, "pbc": [True, False]}),
        ("starts: .* system 1", {"starts": np.array([0, 3, 2, 4])}),
        ("starts must hold integers", {"starts": np.array([0.0, 4.0])}),
        ("not both", {"starts": [0, 4], "batch": [0] * 4}),
        ("batch must have the shape", {"batch": np.zeros(3, int)}),
        ("batch must be sorted", {"batch": np.array([0, 1, 0, 1])}),
        ("batch must be sorted", {"batch": np.array([-1, 0, 0, 1])}),
        ("batch must be sorted", {"batch": np.arange(4), "cell": np.stack([SKEWED] * 2)}),
        ("capacity must be", {"capacity": -1}),
        ("half must be", {"half": 100}),
    ],
)
def test_bad_input_is_named(fw, message, changes):
    given = {"positions": LINE, "cutoff": 1.0} | changes
    placed = {k: fw.array(v) if isinstance(v, np.ndarray) else v for k, v in given.items()}
    with pytest.raises(ValueError, match=message):
        neighbor_list(**placed)


def test_jax_without_64_bits_does_not_wrap_two_systems_into_one(framework, run_python):
    framework("jax-cpu")
    said = run_python("""
        import jax, mortree
        search = jax.jit(lambda x: mortree.neighbor_list(x, 1.0, batch=[0, 2**32], capacity=2))
        try:
            search(jax.numpy.zeros((2, 3)))
        except ValueError as error:
            print(error)
    """)
    assert said.startswith("batch has a value")


def test_bad_input_that_was_not_waited_for_poisons_its_list_and_is_raised_later(gpu):
    pairs = neighbor_list(gpu.array(np.where(LINE == 4, np.nan, LINE)), 9.0, capacity=20)
    assert int(pairs.count) == -1
    assert np.isnan(gpu.numpy(pairs.distances)[gpu.numpy(pairs.mask())]).sum() == 20
    with pytest.raises(ValueError, match=r"an earlier call.* point 1"):
        neighbor_list(gpu.array(LINE), 9.0)
    assert int(neighbor_list(gpu.array(LINE), 6.0).count) == 6
    with pytest.raises(ValueError, match="cell is on GPU"):
        neighbor_list(LINE, 1, gpu.array(SKEWED))


@pytest.mark.parametrize("n", [30, 2500])
def test_a_verlet_list_gives_the_pairs_of_each_step(fw, rng, n):
    cell = SKEWED * (n / 70) ** (1 / 3)
    positions, verlet = rng.random((n, 3)) @ cell, VerletList(1.0, 0.3)
    for step in range(8):
        positions, cell = positions + rng.normal(0, 0.03, positions.shape), cell * 1.002
        given = {"positions": fw.array(positions[: n - step // 6]), "cell": fw.array(cell)}
        if step in (3, 4):
            given["starts"] = [0, 10 + step, n]
        expected = triples_of(fw, neighbor_list(cutoff=1.0, **given))
        assert triples_of(fw, verlet.update(**given)) == expected
    assert (verlet._kept is not None) == (n > 2048)
    with pytest.raises(ValueError, match="positions: point 0"):
        verlet.update(given["positions"] * np.nan, given["cell"])
    for each in (verlet, pickle.loads(pickle.dumps(verlet)), VerletList(1, 1, capacity=9 * n)):
        assert triples_of(fw, each.update(**given)) == expected


@pytest.mark.parametrize("self_interaction", [False, True])
def test_the_adapter_gives_what_ase_does(rng, self_interaction):
    ase = pytest.importorskip("ase")
    from ase.build import bulk, fcc111, molecule
    from ase.neighborlist import neighbor_list as theirs

    salt = bulk("NaCl", "rocksalt", 5.5).repeat((2, 1, 1))
    salt.rattle(0.1, seed=1)
    cubic = ase.Atoms("Po", cell=[2, 2, 2], pbc=True)  # It has pairs exactly at the cutoff.
    for atoms in (salt, cubic, fcc111("Al", (2, 2, 3)), molecule("CH3CH2OH")):
        by_element = {("Na", "Cl"): 4.0, (11, 11): 5.0, ("C", "H"): 1.3, ("Po", "Po"): 4.0}
        for cutoff in (4.0, rng.uniform(1, 3, len(atoms)).tolist(), by_element):
            ours = mortree.ase.neighbor_list("ijSDd", atoms, cutoff, self_interaction)
            expected = theirs("ijSDd", atoms, cutoff, self_interaction=self_interaction)
            assert triples(*ours[:3]) == triples(*expected[:3])
            assert_array_equal(ours[0], expected[0])
            assert [array.dtype for array in ours] == [array.dtype for array in expected]
            i, j, shifts, vectors, distances = ours
            ways = atoms.positions[j] - atoms.positions[i] + shifts @ atoms.cell
            assert_allclose(vectors, ways, atol=1e-12)
            assert_allclose(distances, np.linalg.norm(ways, axis=1))
    assert mortree.ase.neighbor_list("i", ase.Atoms(), 1.0).shape == (0,)
    with pytest.raises(ValueError, match="quantities"):
        mortree.ase.neighbor_list("ix", salt, 1.0)

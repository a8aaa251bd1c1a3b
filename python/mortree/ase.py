"""ASE's `neighbor_list`, from mortree's. It needs no import of ASE."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _edges
from ._spaces import Array

__all__ = ["neighbor_list"]


def neighbor_list(
    quantities: str, a: Any, cutoff: Any, self_interaction: bool = False, max_nbins: float = 1e6
) -> Any:
    """Takes the place of `ase.neighborlist.neighbor_list`, whose cutoff is exclusive.

    Args:
        quantities: A letter for each array to return: i, j, S (shifts), D (vectors), d (distances).
        a: The atoms.
        cutoff: A number; a radius for each atom, of which two add up; or a dict from pairs of
            symbols or atomic numbers.
        self_interaction: Whether each atom is also its own neighbour, with no shift.
        max_nbins: ASE's, and without effect.
    """
    if unknown := set(quantities) - set("ijSDd"):
        raise ValueError(f"quantities must be letters of 'ijSDd', not {min(unknown)!r}")
    options: dict[str, Any] = {}
    if isinstance(cutoff, Mapping):
        options["types"], cutoff = _table_of(a, cutoff)
    elif np.ndim(cutoff) > 0:
        options["combine"], cutoff = "sum", np.asarray(cutoff, np.float64)
    cell = np.asarray(a.get_cell(complete=True))
    pairs = _edges.neighbor_list(a.positions, cutoff, cell, a.pbc, **options)
    found = dict(zip("ijSDd", (*pairs.edge_index, *pairs[1:4]), strict=True))
    if self_interaction:
        found = _with_self_pairs(found, len(a))

    i, j = found["i"], found["j"]
    if "types" in options:
        cutoff = cutoff[options["types"][i], options["types"][j]]
    elif options:
        cutoff = cutoff[i] + cutoff[j]
    is_within = found["d"] < cutoff
    kept = slice(None) if is_within.all() else is_within
    found["S"] = found["S"].astype(np.int64) if "S" in quantities else None
    arrays = tuple(found[letter][kept] for letter in quantities)
    return arrays[0] if len(arrays) == 1 else arrays


def _table_of(atoms: Any, cutoffs: Mapping[tuple[Any, Any], float]) -> tuple[Array, Array]:
    """A type for each atom, and the table. Elements that the atoms do not have are left out."""
    numbers, firsts, types = np.unique(atoms.numbers, return_index=True, return_inverse=True)
    type_of: dict[Any, int] = {number: row for row, number in enumerate(numbers.tolist())}
    type_of |= {atoms.symbols[first]: row for row, first in enumerate(firsts.tolist())}
    table = np.zeros((len(numbers), len(numbers)))
    for (one, other), cutoff in cutoffs.items():
        if one in type_of and other in type_of:
            table[type_of[one], type_of[other]] = table[type_of[other], type_of[one]] = cutoff
    return types, table


def _with_self_pairs(found: dict[str, Array], n: int) -> dict[str, Array]:
    atoms = np.arange(n)
    row_starts = np.searchsorted(found["i"], atoms)
    return {
        letter: np.insert(array, row_starts, atoms if letter in "ij" else 0, axis=0)
        for letter, array in found.items()
    }

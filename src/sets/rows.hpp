#pragma once

#include <mortree/detail/core/loops.hpp>
#include <mortree/detail/sets/field_table.hpp>

// Reordering the rows of a set's attributes.
//
// A gather finds each row's origin once, and copies every attribute's value from there to a staging
// array in scratch. A second pass copies the staging arrays back. Swapping between two sets of
// arrays would save that pass, but every pointer to an attribute has to stay good in a captured
// graph.
namespace mortree::detail {

/// Which attributes and how many rows are moved, and where they are staged.
struct RowMove {
  FieldTable* table;
  Index first, last;   ///< The attributes from `first` up to `last` are moved.
  const Index* count;  ///< The number of rows, in the back end's memory.
  std::size_t most;    ///< What `count` cannot exceed.
  unsigned char* staging;
  /// If not null, the first attribute lies here in its new order already, and is not gathered. It
  /// is copied back unless `*first_count` is zero.
  unsigned char* first_staged = nullptr;
  const Index* first_count = nullptr;

  MORTREE_HOST_DEVICE Index first_gathered() const {
    return first + (first_staged != nullptr ? 1 : 0);
  }
  MORTREE_HOST_DEVICE bool is_restored(Index k) const {
    return k >= first_gathered() || *first_count > 0;
  }
  MORTREE_HOST_DEVICE unsigned char* staged(Index k) const {
    if (k < first_gathered()) return first_staged;
    return staging + table->entries[k].staging_place * field_unit;
  }
};

/// Where each row comes from: `listed[permutation[row]]`, of which either step may be left out.
struct RowOrigins {
  const Index* listed;
  /// A flag that is zero if `listed` is to be left out. Null if `listed` always counts.
  const Index* is_listed = nullptr;
  /// The tree's order, if it has been built. The gather leaves it as the identity.
  Index* permutation = nullptr;
  /// The tree's count, or null if it was not built. It is zero after a fault, and the permutation
  /// is then left out.
  const Index* permuted = nullptr;
  Index* kept = nullptr;  ///< Where to keep each row's origin, or null.

  MORTREE_HOST_DEVICE bool is_permuted() const { return permuted != nullptr && *permuted > 0; }
  MORTREE_HOST_DEVICE Index find(Index row) const {
    const Index place = is_permuted() ? permutation[row] : row;
    return is_listed == nullptr || *is_listed != 0 ? listed[place] : place;
  }
  /// Called once for each row, after `find`.
  MORTREE_HOST_DEVICE void settle(Index row, Index origin) const {
    if (kept != nullptr) kept[row] = origin;
    if (is_permuted()) permutation[row] = row;
  }
};

/// Fills the staging arrays from the attributes.
void gather_rows(const Cpu& backend, const RowMove& move, const RowOrigins& origins);

/// Copies the staging arrays over the attributes.
void restore_rows(const Cpu& backend, const RowMove& move);

#ifdef MORTREE_HAS_CUDA
void gather_rows(const Cuda& backend, const RowMove& move, const RowOrigins& origins);
void restore_rows(const Cuda& backend, const RowMove& move);
#endif

template <class Backend>
void move_rows(const Backend& backend, const RowMove& move, const RowOrigins& origins) {
  gather_rows(backend, move, origins);
  restore_rows(backend, move);
}

}  // namespace mortree::detail

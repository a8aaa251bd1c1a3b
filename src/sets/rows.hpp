#pragma once

#include <mortree/detail/core/loops.hpp>
#include <mortree/detail/sets/field_table.hpp>

// Reordering attributes. Rows go out to scratch and back, and not to a second set of arrays, so
// that every pointer to an attribute stays good in a captured graph.
namespace mortree::detail {

struct RowMove {
  FieldTable* table;
  Index first, last;   ///< The range of attributes.
  const Index* count;  ///< Of rows.
  std::size_t most;    ///< What `count` cannot exceed.
  unsigned char* stage;
  /// If set, the first attribute is staged here already, unless `first_count` is zero.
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
    return stage + table->entries[k].stage_place * field_unit;
  }
};

/// Where each row comes from: `listed[row]`, or else what an update's two steps make together.
struct RowOrigins {
  const Index* listed;
  const Index* is_listed = nullptr;  ///< Null if it always is.
  /// If the tree has been built: the order to read the list in, which then becomes the identity.
  Index* permutation = nullptr;
  const Index* permuted = nullptr;  ///< The tree's count, which is zero after a fault.
  Index* kept = nullptr;            ///< Where to keep the result, or null.

  MORTREE_HOST_DEVICE bool is_permuted() const { return permuted != nullptr && *permuted > 0; }
  MORTREE_HOST_DEVICE Index find(Index row) const {
    const Index place = is_permuted() ? permutation[row] : row;
    return is_listed == nullptr || *is_listed != 0 ? listed[place] : place;
  }
  MORTREE_HOST_DEVICE void settle(Index row, Index origin) const {
    if (kept != nullptr) kept[row] = origin;
    if (is_permuted()) permutation[row] = row;
  }
};

/// Fills the stage from the attributes.
void gather_rows(const Cpu& backend, const RowMove& move, const RowOrigins& origins);

/// Copies the stage over the attributes.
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

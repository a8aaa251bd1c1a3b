#pragma once

#include <type_traits>

#include <mortree/csr.hpp>
#include <mortree/pairs.hpp>

// Which of the pairs in range a search keeps.
namespace mortree::detail {

template <class Filter>
inline constexpr bool keeps_all = std::is_same_v<Filter, KeepAll>;

MORTREE_ANY_CALLBACK
template <class Filter, class T, int D>
MORTREE_HOST_DEVICE bool passes(const Filter& filter, const Pair<T, D>& pair) {
  if constexpr (keeps_all<Filter>) {
    return true;
  } else {
    return filter(pair);
  }
}

/// Which j may stand in row i.
struct PairRule {
  bool is_own;  ///< Whether the queries are the indexed points, so that i and j name the same.
  bool half;

  /// The least j of row i. `image` is its `Site::side_of`. Of a point's own images, a half list
  /// keeps the positive ones.
  MORTREE_HOST_DEVICE Index least(Index i, Index image) const {
    return half ? i + (is_own && image > 0 ? 0 : 1) : 0;
  }
  /// The one j that row i leaves out, which is the point itself at home, or else `no_id`.
  MORTREE_HOST_DEVICE Index excluded(Index i, Index image) const {
    return is_own && image == 0 ? i : no_id;
  }
  MORTREE_HOST_DEVICE bool allows(Index i, Index j, Index image) const {
    return j >= least(i, image) && j != excluded(i, image);
  }

  /// How many of the slots from `first` up to `end` may stand in row i, whose own point is in
  /// `own_slot`. In a half list, that holds only if each slot is named by its number.
  MORTREE_HOST_DEVICE Index count(Index i, Index own_slot, Index image, Index first,
                                  Index end) const {
    first = lesser(end, greater(first, least(i, image)));
    const bool has_itself = excluded(i, image) != no_id && first <= own_slot && own_slot < end;
    return end - first - (has_itself ? 1 : 0);
  }
};

/// A point with its id. In float it takes one read.
template <class T, int D>
struct alignas(16) Candidate {
  Vec<T, D> point;
  Index id;
};

}  // namespace mortree::detail

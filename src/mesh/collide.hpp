#pragma once

#include <mortree/collide.hpp>

#include "shapes/instantiate.hpp"
#include "tree/write_list.hpp"

// The pairs of <mortree/collide.hpp>. Each primitive of the first tree walks the second by itself.
// Its *candidates* are the primitives whose bounds touch its own, which for boxes is the answer.
// Triangles then get the exact test of triangle_pair.hpp.
//
// Bounds are compared without rounding, and the one other test that prunes has a bound on its
// error, so no pair is lost. A row is in the order of the second tree's slots.
namespace mortree::detail {

template <class Shape, class T, int D>
MORTREE_HOST_DEVICE const Shape& primitive_at(const AnyTree<T, D>& tree, Index slot) {
  return static_cast<const Shape*>(tree.primitives)[slot];
}

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> bounds_at(const AnyTree<T, D>& tree, Index slot) {
  if (tree.kind == PrimitiveKind::triangle) return bounds(primitive_at<Triangle<T, D>>(tree, slot));
  if (tree.kind == PrimitiveKind::box) return primitive_at<Box<T, D>>(tree, slot);
  if (tree.kind == PrimitiveKind::sphere) return bounds(primitive_at<Sphere<T, D>>(tree, slot));
  return bounds(primitive_at<Vec<T, D>>(tree, slot));
}

/// Whether a box is certainly on one side of a triangle's plane. Without it, a large
/// slanted triangle would test all of a fine mesh that lies in its bounds.
///
/// Along the rounded normal, the box's points lie from `lowest` to `highest`. No offset is greater
/// on any axis than `farthest`, so one bound on the determinant's error serves for them all.
template <class T>
MORTREE_HOST_DEVICE bool plane_misses(const Corners& triangle, const Box<T, 3>& box) {
  const Vec3d u = triangle[1] - triangle[0];
  const Vec3d v = triangle[2] - triangle[0];
  const Vec3d normal = cross(u, v);
  Vec3d lowest{}, highest{}, farthest{};
  for (int axis = 0; axis < 3; ++axis) {
    const double from = box.min[axis] - triangle[0][axis];
    const double to = box.max[axis] - triangle[0][axis];
    lowest[axis] = normal[axis] > 0 ? from : to;
    highest[axis] = normal[axis] > 0 ? to : from;
    farthest[axis] = greater(-from, to);
  }
  const double error = determinant_error(u, v, farthest);
  return dot(normal, lowest) > error || dot(normal, highest) < -error;
}

template <class T>
MORTREE_HOST_DEVICE T sum_of_sides(const Box<T, 3>& box) {
  const Vec<T, 3> sides = box.max - box.min;
  return sides.x + sides.y + sides.z;
}

/// A walk along the skip links that hands out one slot at a time, so that its caller can stop and
/// go on.
template <class T, int D>
class OverlapCursor {
 public:
  MORTREE_HOST_DEVICE OverlapCursor(const AnyTree<T, D>& tree, const Box<T, D>& box)
      : tree_(tree), box_(box), end_(tree.nodes[0].skip) {}

  MORTREE_HOST_DEVICE const Box<T, D>& box() const { return box_; }

  /// The next slot that `is_wanted` and whose bounds touch the box, or `no_id`. Does not look in
  /// nodes whose boxes it `rules_out`.
  template <class RulesOut, class IsWanted>
  MORTREE_HOST_DEVICE Index next(const RulesOut& rules_out, const IsWanted& is_wanted) {
    while (true) {
      while (slot_ < leaf_end_) {
        const Index slot = slot_++;
        if (is_wanted(slot) && overlaps(box_, bounds_at(tree_, slot))) return slot;
      }
      if (node_ == end_) return no_id;
      const Node<T, D> node = tree_.nodes[node_];
      if (!overlaps(box_, node.box) || rules_out(node.box)) {
        node_ = node.skip;
      } else if (++node_ == node.skip) {
        slot_ = node.first;
        leaf_end_ = tree_.nodes[node_].first;
      }
    }
  }

 private:
  const AnyTree<T, D>& tree_;
  Box<T, D> box_;
  Index end_;
  Index node_ = 0;
  Index slot_ = 0;
  Index leaf_end_ = 0;
};

/// Takes the first tree's primitives in slot order, so that neighbouring threads walk the same
/// nodes of the other.
template <PairTest Test, class T, int D>
struct PairSearch {
  AnyTree<T, D> tree, other;
  Index rows;
  Partners partners;

  /// As for QueryPoints: rows past the live count are empty, and so are all of them once a
  /// replayed graph has made the tree larger than the list.
  MORTREE_HOST_DEVICE bool is_live(Index slot) const {
    return slot < tree.header->count && tree.header->count <= rows;
  }
  MORTREE_HOST_DEVICE Index row(Index slot) const {
    return is_live(slot) ? tree.permutation[slot] : slot;
  }

  /// Whether a slot and one of its candidates are a pair. Their bounds are known to touch.
  MORTREE_HOST_DEVICE bool meets(Index slot, Index candidate) const {
    if constexpr (Test == PairTest::boxes) {
      return true;
    } else {
      const Corners a = corners_of(primitive_at<Triangle<T, 3>>(tree, slot));
      const Corners b = corners_of(primitive_at<Triangle<T, 3>>(other, candidate));
      return partners == Partners::all ? triangles_meet(a, b) : meet_beyond_shared(a, b);
    }
  }

  /// The slots of the other tree that one slot of the first may meet.
  class Candidates {
   public:
    /// If the slot is not live, `next` must not be called.
    MORTREE_HOST_DEVICE Candidates(const PairSearch& search, Index slot, bool is_live = true)
        : search_(search),
          slot_(slot),
          least_id_(is_live && search.partners == Partners::higher ? search.row(slot) + 1 : 0),
          cursor_(search.other, is_live ? bounds_at(search.tree, slot) : Box<T, D>{}) {}

    /// The next candidate, or `no_id` after the last.
    MORTREE_HOST_DEVICE Index next() {
      const Index excluded = search_.partners == Partners::all ? no_id : slot_;
      return cursor_.next([&](const Box<T, D>& box) { return rules_out(box); },
                          [&](Index slot) {
                            return slot != excluded && search_.other.permutation[slot] >= least_id_;
                          });
    }

   private:
    MORTREE_HOST_DEVICE bool rules_out(const Box<T, D>& box) const {
      if constexpr (Test == PairTest::boxes) {
        return false;
      } else {
        // The plane pays only against boxes that are smaller than the triangle.
        return sum_of_sides(box) < sum_of_sides(cursor_.box()) / 2 &&
               plane_misses(corners_of(primitive_at<Triangle<T, 3>>(search_.tree, slot_)), box);
      }
    }

    const PairSearch& search_;
    Index slot_;
    Index least_id_;
    OverlapCursor<T, D> cursor_;
  };

  /// Calls `emit(id, distance)` for each entry of one slot's row.
  template <class Emit>
  MORTREE_HOST_DEVICE void run(Index slot, const Emit& emit) const {
    if (!is_live(slot)) return;
    Candidates candidates(*this, slot);
    while (true) {
      const Index candidate = candidates.next();
      if (candidate == no_id) return;
      if (meets(slot, candidate)) emit(other.permutation[candidate], T(0));
    }
  }
};

template <PairTest Test, class T, int D, class Backend>
CsrStatus<Backend> run_pairs(const Backend& backend, const TreeStorage<Backend>& storage,
                             const AnyTree<T, D>& tree, const AnyTree<T, D>& other,
                             Partners partners, const ListTarget<T, D, Backend>& target) {
  const PairSearch<Test, T, D> search{tree, other, static_cast<Index>(storage.size()), partners};
  return write_rows(backend, storage, search, storage.size(), target);
}

#define MORTREE_INSTANTIATE_PAIR_TEST(Backend, Test, T, D)                                     \
  template CsrStatus<Backend> run_pairs<PairTest::Test>(                                       \
      const Backend&, const TreeStorage<Backend>&, const AnyTree<T, D>&, const AnyTree<T, D>&, \
      Partners, const ListTarget<T, D, Backend>&);

#define MORTREE_INSTANTIATE_PAIRS(Backend)                          \
  MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_PAIR_TEST, Backend, boxes) \
  MORTREE_INSTANTIATE_PAIR_TEST(Backend, triangles, float, 3)       \
  MORTREE_INSTANTIATE_PAIR_TEST(Backend, triangles, double, 3)

}  // namespace mortree::detail

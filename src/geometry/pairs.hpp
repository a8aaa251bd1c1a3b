#pragma once

#include <mortree/collide.hpp>
#include <mortree/triangle_overlap.hpp>

#include "query/lists.hpp"

namespace mortree::detail {

template <class Shape, class T, int D>
MORTREE_HOST_DEVICE const Shape& primitive_at(const AnyTree<T, D>& tree, Index slot) {
  return static_cast<const Shape*>(tree.primitives)[slot];
}

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> bounds_at(const AnyTree<T, D>& tree, Index slot) {
  using Kind = typename AnyTree<T, D>::Kind;
  if (tree.kind == Kind::triangle) return bounds(primitive_at<Triangle<T, D>>(tree, slot));
  if (tree.kind == Kind::box) return primitive_at<Box<T, D>>(tree, slot);
  if (tree.kind == Kind::sphere) return bounds(primitive_at<Sphere<T, D>>(tree, slot));
  return bounds(primitive_at<Vec<T, D>>(tree, slot));
}

/// Whether a box is certainly on one side of a triangle's plane. Without it, a large
/// slanted triangle would test all of a fine mesh that lies in its bounds.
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

  template <class Emit>
  MORTREE_HOST_DEVICE void run(Index slot, const Emit& emit) const {
    if (!is_live(slot)) return;
    if constexpr (Test == PairTest::boxes) {
      const auto none = [](const Box<T, D>&) { return false; };
      for_each_candidate(slot, none,
                         [&](Index candidate) { emit(other.permutation[candidate], 0); });
    } else {
      // Candidates are saved up, so that the threads of a warp come to the costly test together.
      constexpr int most_waiting = 32;
      Index waiting[most_waiting];
      int count = 0;
      const auto test_waiting = [&] {
        for (int i = 0; i < count; ++i) {
          if (triangles_count(slot, waiting[i])) emit(other.permutation[waiting[i]], 0);
        }
        count = 0;
      };
      // The plane pays only against boxes that are smaller than the triangle.
      const auto& own = primitive_at<Triangle<T, 3>>(tree, slot);
      const T half_size = sum_of_sides(bounds(own)) / 2;
      const auto off_plane = [&](const Box<T, 3>& box) {
        return sum_of_sides(box) < half_size && plane_misses(corners_of(own), box);
      };
      for_each_candidate(slot, off_plane, [&](Index candidate) {
        waiting[count++] = candidate;
        if (count == most_waiting) test_waiting();
      });
      test_waiting();
    }
  }

 private:
  /// Calls `take(slot)` for each partner in the other tree whose bounds touch this one's, outside
  /// the nodes whose boxes it `rules_out`.
  template <class RulesOut, class Take>
  MORTREE_HOST_DEVICE void for_each_candidate(Index own_slot, const RulesOut& rules_out,
                                              const Take& take) const {
    const Box<T, D> box = bounds_at(tree, own_slot);
    const Index least_id = partners == Partners::higher ? tree.permutation[own_slot] + 1 : 0;
    const Index excluded = partners == Partners::all ? no_id : own_slot;
    const Index end = other.nodes[0].skip;
    for (Index index = 0; index < end;) {
      const Node<T, D> node = other.nodes[index];
      if (!overlaps(box, node.box) || rules_out(node.box)) {
        index = node.skip;
      } else if (++index == node.skip) {
        const Index last = other.nodes[index].first;
        for (Index slot = node.first; slot < last; ++slot) {
          if (slot == excluded || other.permutation[slot] < least_id) continue;
          if (overlaps(box, bounds_at(other, slot))) take(slot);
        }
      }
    }
  }

  MORTREE_HOST_DEVICE bool triangles_count(Index own_slot, Index slot) const {
    const Corners a = corners_of(primitive_at<Triangle<T, 3>>(tree, own_slot));
    const Corners b = corners_of(primitive_at<Triangle<T, 3>>(other, slot));
    return partners == Partners::all ? triangles_meet(a, b) : meet_beyond_shared(a, b);
  }
};

template <PairTest Test, class T, int D, class Backend>
CsrStatus<Backend> run_pairs(const Backend& backend, const TreeStorage<Backend>& storage,
                             const AnyTree<T, D>& tree, const AnyTree<T, D>& other,
                             Partners partners, const ListTarget<T, Backend>& target) {
  const PairSearch<Test, T, D> search{tree, other, static_cast<Index>(storage.size()), partners};
  return write_list(backend, ListSource<Backend>{&storage, 0}, search, storage.size(), target);
}

#define MORTREE_INSTANTIATE_PAIR_TEST(Backend, Test, T, D)                                     \
  template CsrStatus<Backend> run_pairs<PairTest::Test>(                                       \
      const Backend&, const TreeStorage<Backend>&, const AnyTree<T, D>&, const AnyTree<T, D>&, \
      Partners, const ListTarget<T, Backend>&);

#define MORTREE_INSTANTIATE_PAIRS(Backend)                          \
  MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_PAIR_TEST, Backend, boxes) \
  MORTREE_INSTANTIATE_PAIR_TEST(Backend, triangles, float, 3)       \
  MORTREE_INSTANTIATE_PAIR_TEST(Backend, triangles, double, 3)

}  // namespace mortree::detail

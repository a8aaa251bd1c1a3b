#pragma once

#include <mortree/bvh.hpp>

#include "core/phases.hpp"
#include "mesh/fan.hpp"

// *Hulls* are bounds that prune where upright boxes do not: among slivers, in fans and in piles of
// copies. They cost more than a tree's build, so a call fits them in its scratch, and only once its
// walks have turned out to be long (overruns.hpp).
//
// A tree's slots are cut into *runs* of eight, and the hulls form a binary tree over those that
// needs no links. A subtree is a range of runs, and its left child is the largest power of two that
// is shorter. Hulls lie in the order of a walk from left to right, with each parent between its
// children.
namespace mortree::detail {

template <class T>
struct Hull {
  Box<T, 3> upright;
  OrientedBox<T> oriented;
  Fans<T> fans;
  Index least_id, least_slot;  ///< The triangle that wins a tie.
  bool are_copies;             ///< All the triangles are the same, corner for corner.
};

/// A subtree of the hulls.
struct Runs {
  static constexpr Index length = 8;  ///< The slots of a run.

  Index first, end;

  MORTREE_HOST_DEVICE static Runs around(const SlotRange& slots) {
    return {slots.begin / length, (slots.end - 1) / length + 1};
  }
  MORTREE_HOST_DEVICE bool is_leaf() const { return end == first + 1; }
  MORTREE_HOST_DEVICE Index middle() const {
    return first + (1 << highest_bit(static_cast<unsigned>(end - first - 1)));
  }
  MORTREE_HOST_DEVICE Index index() const { return is_leaf() ? 2 * first : 2 * middle() - 1; }
};

template <class T>
class Hulls {
 public:
  Hulls() = default;

  /// Takes room for the hulls of up to `capacity` triangles.
  Hulls(Arena& arena, const Triangle<T, 3>* triangles, const Index* ids, const TreeHeader* header,
        std::size_t capacity)
      : triangles_(triangles),
        ids_(ids),
        header_(header),
        capacity_(capacity),
        hulls_(arena.take<Hull<T>>(2 * (capacity / Runs::length + 1))),
        arrivals_(arena.take<Index>(capacity / Runs::length + 1)) {}

  /// False too once a replayed graph has made the tree outgrow the room.
  MORTREE_HOST_DEVICE bool have_room() const {
    return capacity_ > 0 && header_->count > 0 &&
           static_cast<std::size_t>(header_->count) <= capacity_;
  }

  MORTREE_HOST_DEVICE const Hull<T>& operator[](const Runs& runs) const {
    return hulls_[runs.index()];
  }

  MORTREE_ANY_CALLBACK
  template <class Phases>
  MORTREE_HOST_DEVICE void fit(Phases& phases) const {
    const Index runs = (header_->count - 1) / Runs::length + 1;
    phases.run(runs, [&](Index run) { arrivals_[run] = 0; });
    phases.run(
        runs, [&](Index run) { climb_from(run, runs); }, 32);
  }

 private:
  /// The second of two siblings to arrive fits their parent.
  MORTREE_HOST_DEVICE void climb_from(Index run, Index runs) const {
    hulls_[2 * run] = of_run(run * Runs::length);
    for (Index width = 1; width < runs; width *= 2) {
      const Index first = run & -2 * width, middle = first + width;
      if (middle >= runs) continue;
      if (arrive(&arrivals_[middle]) == 0) return;
      hulls_[2 * middle - 1] =
          around((*this)[{first, middle}], (*this)[{middle, lesser(middle + width, runs)}]);
    }
  }

  MORTREE_HOST_DEVICE Hull<T> of_run(Index first) const {
    const Index count = lesser(Index{Runs::length}, header_->count - first);
    const Triangle<T, 3>* own = triangles_ + first;
    count_work(4 * count);
    Hull<T> hull{
        bounds(own[0]), oriented_bounds(own, count), fan_of(first), ids_[first], first, true};
    for (Index i = 1; i < count; ++i) {
      hull.upright = merged(hull.upright, bounds(own[i]));
      if (hull.fans.count > 0) hull.fans.add(fan_of(first + i));
      if (ids_[first + i] < hull.least_id) hull.least_slot = first + i;
      hull.least_id = ids_[hull.least_slot];
      hull.are_copies &= are_same(own[0], own[i]);
    }
    return hull;
  }

  MORTREE_HOST_DEVICE Hull<T> around(const Hull<T>& left, const Hull<T>& right) const {
    Hull<T> hull = left;
    hull.upright = merged(left.upright, right.upright);
    const OrientedBox<T> both[2] = {left.oriented, right.oriented};
    const Box<T, 3> limits[2] = {left.upright, right.upright};
    hull.oriented = oriented_bounds(both, 2, limits);
    hull.fans.add(right.fans);
    hull.least_id = lesser(left.least_id, right.least_id);
    hull.least_slot = left.least_id < right.least_id ? left.least_slot : right.least_slot;
    hull.are_copies = left.are_copies && right.are_copies &&
                      are_same(triangles_[left.least_slot], triangles_[right.least_slot]);
    return hull;
  }

  MORTREE_HOST_DEVICE static bool are_same(const Triangle<T, 3>& a, const Triangle<T, 3>& b) {
    return a.a == b.a && a.b == b.b && a.c == b.c;
  }

  /// A triangle as a fan around the corner that most of those in nearby slots have too.
  MORTREE_HOST_DEVICE Fans<T> fan_of(Index slot) const {
    constexpr Index near = 6;
    const Triangle<T, 3> own = triangles_[slot];
    const Index last = lesser(header_->count - 1 - near, slot) + near;
    int a = 0, b = 0, c = 0;
    for (Index other = greater(0, slot - near); other <= last; ++other) {
      a += has_corner(triangles_[other], own.a) ? 1 : 0;
      b += has_corner(triangles_[other], own.b) ? 1 : 0;
      c += has_corner(triangles_[other], own.c) ? 1 : 0;
    }
    return {1, {Fan<T>::of(a >= greater(b, c) ? own.a : (b >= c ? own.b : own.c), own), {}}};
  }

  const Triangle<T, 3>* triangles_ = nullptr;
  const Index* ids_ = nullptr;
  const TreeHeader* header_ = nullptr;
  std::size_t capacity_ = 0;
  Hull<T>* hulls_ = nullptr;
  Index* arrivals_ = nullptr;  ///< By the first run of a right child.
};

/// For searches that have no hulls.
struct NoHulls {
  MORTREE_HOST_DEVICE static bool have_room() { return false; }
  template <class Phases>
  MORTREE_HOST_DEVICE static void fit(Phases& /*phases*/) {}
};

}  // namespace mortree::detail

#pragma once

#include <utility>

#include <mortree/rays.hpp>

#include "rays/simd_ray.hpp"
#include "rays/simd_surface.hpp"

// Finds the first hits of many rays on a float mesh, on one thread. A ray by itself spends most of
// its time waiting: for memory, for its last node's result, and on branches that go either way. So
// the 32 rays of a pool take each step together. A step is a loop over a list of rays, which sorts
// them into the lists of the next steps without a branch, and asks for the memory that they will
// need there. Between steps, each ray's Walker is in exactly one list:
//
//     idle         has no ray, and gets the next one
//     at_node      is about to test the children of a node
//     with_leaves  has slots of that node left, and takes one
//     at_slot      is about to try a quick test, which rules out most triangles
//     near_hit     passed that test, and takes the exact one
//     choosing     takes the nearest child from the top of its stack, or drops that entry
//     done         writes its hit
#ifdef MORTREE_HAS_SIMD

namespace mortree::detail::simd {

class RayPool {
 public:
  RayPool(const RayBvhView<Triangle3f>& mesh, const Ray3f* rays, const FirstHits<float>& output)
      : mesh_(mesh), rays_(rays), output_(output) {}

  /// Traces the rays from `next` up to `end`. The mesh must not be empty.
  MORTREE_SIMD __attribute__((flatten)) void trace(Index next, Index end) {
    Walker walkers[size];
    Walker* room[7][size + 1];
    List idle(room[0]);
    List at_node(room[1]);
    List with_leaves(room[2]);
    List at_slot(room[3]);
    List near_hit(room[4]);
    List choosing(room[5]);
    List done(room[6]);
    for (Walker& walker : walkers) idle.add(walker);

    while (next < end || !idle.is_full()) {
      while (next < end && !idle.is_empty()) start(idle.take_last(), next++, at_node, idle);
      for (Walker* walker : at_node.take_all()) open(*walker, with_leaves, choosing);
      for (Walker* walker : with_leaves.take_all()) take_slot(*walker, at_slot);
      for (Walker* walker : choosing.take_all()) choose(*walker, at_node, choosing, done);
      for (Walker* walker : done.take_all()) finish(*walker, idle);
      for (Walker* walker : at_slot.take_all()) screen(*walker, near_hit, with_leaves, choosing);
      for (Walker* walker : near_hit.take_all()) cross(*walker, with_leaves, choosing);
    }
  }

 private:
  static constexpr int size = 32;
  static constexpr int most_branches = 16;

  struct Walker {
    SimdRay ray;
    Limit limit;
    const WideNode<float>* node;
    const WideSlot<Triangle3f>* slot;
    const WideSlot<Triangle3f>* hit_slot;
    Branches* top;
    Leaves leaves;
    Index index;
    Hit<float> hit;  ///< Until there is one, its t is the ray's tmax.
    float tmin;
    bool is_too_deep;  ///< The stack ran out, so the ray is traced again, by itself.
    Branches stack[most_branches + 1];  ///< The first has no children, and so ends the walk.
  };

  class List {
   public:
    /// `room` has one place to spare, since `add` always writes.
    explicit List(Walker** room) : first_(room), last_(room) {}

    Walker** begin() const { return first_; }
    Walker** end() const { return last_; }
    bool is_empty() const { return last_ == first_; }
    bool is_full() const { return last_ == first_ + size; }

    void add(Walker& walker, bool belongs = true) {
      *last_ = &walker;
      last_ += static_cast<int>(belongs);
    }
    Walker& take_last() { return **--last_; }

    /// A loop over the result may add each walker again.
    List take_all() { return std::exchange(*this, List(first_)); }

   private:
    Walker** first_;
    Walker** last_;
  };

  MORTREE_SIMD void start(Walker& walker, Index index, List& at_node, List& idle) const {
    const Ray3f& ray = rays_[index];
    walker.ray.aim(ray, mesh_.bounds(), 0);
    walker.limit = walker.ray.limit(ray.tmax);
    walker.node = mesh_.tree.nodes;
    walker.top = walker.stack;
    walker.stack[0] = {~Ints8{}, mesh_.tree.nodes};
    walker.index = index;
    walker.hit = {no_id, ray.tmax};
    walker.tmin = ray.tmin;
    walker.is_too_deep = false;
    if (!walker.ray.is_valid()) return finish(walker, idle);
    at_node.add(walker);
  }

  MORTREE_SIMD void open(Walker& walker, List& with_leaves, List& choosing) const {
    Branches branches;
    Leaves leaves;
    walker.ray.open(mesh_.tree, *walker.node, walker.limit, branches, leaves);
    Branches* top = walker.top;
    if (top == walker.stack + most_branches) {
      walker.is_too_deep = true;
      walker.top = walker.stack;
      return choosing.add(walker);
    }
    top[1] = branches;
    walker.top = top + static_cast<int>(branches.has_any());
    walker.leaves = leaves;
    with_leaves.add(walker, leaves.left != 0);
    choosing.add(walker, leaves.left == 0);
  }

  MORTREE_SIMD static void choose(Walker& walker, List& at_node, List& choosing, List& done) {
    Branches* top = walker.top;
    Branches branches = *top;
    const bool has_node = branches.has_any_within(walker.limit);
    const bool is_done = top == walker.stack;
    const WideNode<float>* node = walker.node = branches.take(branches.nearest());
    prefetch(node, 2);
    top->keys = branches.keys;
    walker.top = top - static_cast<int>(!branches.has_any_within(walker.limit) & !is_done);
    at_node.add(walker, has_node);
    choosing.add(walker, !has_node & !is_done);
    done.add(walker, is_done);
  }

  MORTREE_SIMD void take_slot(Walker& walker, List& at_slot) const {
    walker.slot = mesh_.slots + walker.leaves.take();
    prefetch(walker.slot, 2);
    at_slot.add(walker);
  }

  MORTREE_SIMD static void screen(Walker& walker, List& near_hit, List& with_leaves,
                                  List& choosing) {
    const bool is_near = walker.ray.may_cross(*walker.slot);
    const bool has_more = walker.leaves.left != 0;
    near_hit.add(walker, is_near);
    with_leaves.add(walker, !is_near & has_more);
    choosing.add(walker, !is_near & !has_more);
  }

  MORTREE_SIMD void cross(Walker& walker, List& with_leaves, List& choosing) const {
    Crossing<float> found{};
    if (walker.ray.crosses(*walker.slot, found)) {
      const Hit<float> hit{walker.slot->id(), found.depth, found.u, found.v};
      // Without a sign, `no_id` loses every tie.
      const bool wins_tie = static_cast<unsigned>(hit.id) < static_cast<unsigned>(walker.hit.id);
      const bool is_first = hit.t < walker.hit.t || (hit.t == walker.hit.t && wins_tie);
      if (is_first && walker.tmin <= hit.t && hit.t < infinity<float>()) {
        walker.hit = hit;
        walker.hit_slot = walker.slot;
        walker.limit = walker.ray.limit(hit.t);
        if (output_.flags != nullptr) {
          walker.leaves.left = 0;
          walker.top = walker.stack;
        }
      }
    }
    with_leaves.add(walker, walker.leaves.left != 0);
    choosing.add(walker, walker.leaves.left == 0);
  }

  MORTREE_SIMD void finish(Walker& walker, List& idle) const {
    idle.add(walker);
    if (walker.is_too_deep) return trace_alone(walker.index);
    const auto [id, t, u, v] = walker.hit;
    Surface surface{};
    if (output_.full != nullptr && id != no_id)
      surface = triangle_surface(*walker.hit_slot, rays_[walker.index], t);
    const auto [x, y, z] = surface.normal;
    const float distance = id == no_id ? infinity<float>() : t;
    output_.write(walker.index, {no_id, id, distance, u, v, {x, y, z}, surface.clearance});
  }

  __attribute__((noinline)) void trace_alone(Index index) const {
    TraceOne<Geometry<float>, RayOptions<>, FirstHits<float>>{mesh_, rays_, output_, {}}(index);
  }

  RayBvhView<Triangle3f> mesh_;
  const Ray3f* rays_;
  FirstHits<float> output_;
};

}  // namespace mortree::detail::simd

#endif

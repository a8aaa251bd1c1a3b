#pragma once

#include <mortree/detail/ray_surface.hpp>
#include <mortree/detail/wide_walk.hpp>

namespace mortree::detail {

/// A ray, as the triangles in slots see it. It finds what `intersect` does.
template <class T>
class TriangleRay {
 public:
  TriangleRay() = default;

  MORTREE_HOST_DEVICE TriangleRay(const Ray<T, 3>& ray, const PreparedRay<T, 3>& prepared)
      : origin_(prepared.rotated(ray.origin)),
        shear_{prepared.shear().x, prepared.shear().y},
        speed_(prepared.along(ray.direction)),
        main_axis_(prepared.main_axis()) {}

  /// With t in place of the crossing's depth.
  MORTREE_HOST_DEVICE bool crosses(const WideSlot<Triangle<T, 3>>& slot, Crossing<T>& found) const {
    const auto x = slot.rows[main_axis_ == 2 ? 0 : main_axis_ + 1];
    const auto y = slot.rows[main_axis_ == 0 ? 2 : main_axis_ - 1];
    const auto z = slot.rows[main_axis_];
    if (!cross_triangle(in_frame({x.a, y.a, z.a}), in_frame({x.b, y.b, z.b}),
                        in_frame({x.c, y.c, z.c}), found)) {
      return false;
    }
    found.depth /= speed_;
    return (slot.rows[0].tag & slot.degenerate) == 0;
  }

 private:
  MORTREE_HOST_DEVICE Vec<T, 3> in_frame(const Vec<T, 3>& corner) const {
    const Vec<T, 3> v = corner - origin_;
    return {v.x - product(shear_.x, v.z), v.y - product(shear_.y, v.z), v.z};
  }

  Vec<T, 3> origin_;
  Vec<T, 2> shear_;
  T speed_;
  int main_axis_;
};

/// Hits are ordered by t, then instance, then id.
template <class T>
struct HitRank {
  T t;
  Index instance, id;

  MORTREE_HOST_DEVICE bool operator<(const HitRank& other) const {
    const bool wins_tie = instance != other.instance ? instance < other.instance : id < other.id;
    return t < other.t || (t == other.t && wins_tie);
  }
};

/// What a search is for.
template <class T>
struct HitGoal {
  bool takes_any = false;
  bool resumes = false;  ///< Only hits that rank after `last` count.
  HitRank<T> last = {};
  bool skips_edges = false;  ///< Nor do those on an edge at the t and in the instance of `last`.
};

/// Finds the first hit that meets a goal.
template <class T, class Options>
class HitSearch {
 public:
  MORTREE_HOST_DEVICE HitSearch(const Options& options, const HitGoal<T>& goal, T tmax)
      : options_(options), goal_(goal), best_{tmax, max_count, max_count} {}

  MORTREE_HOST_DEVICE const RayHit<T>& hit() const { return hit_; }
  MORTREE_HOST_DEVICE bool is_on_edge() const { return is_on_edge_; }

  template <class Shape, class Space = WorldSpace>
  MORTREE_HOST_DEVICE void run(const RayBvhView<Shape>& view, const Ray<T, 3>& ray,
                               const Space& space = {}) {
    const PreparedRay<T, 3> prepared(ray);
    if (!prepared.is_valid()) return;
    const TriangleRay<T> sheared(ray, prepared);
    Index best_slot = no_id;
    walk(view.tree, ray, T(0), [&](Index slot) {
      if (options_.steps != nullptr) ++options_.steps->primitives;
      if constexpr (std::is_same_v<Shape, Triangle<T, 3>>) {
        if (try_triangle(view.slots[slot], ray, sheared, space)) best_slot = slot;
      } else {
        if (try_solid(view.slots[slot], ray, space)) best_slot = slot;
      }
    });
    if (best_slot != no_id) {
      hit_ = space.to_world(with_surface(hit_, view.slots[best_slot].shape(), ray));
    }
  }

  template <class Space = WorldSpace>
  MORTREE_HOST_DEVICE void run(const Geometry<T>& geometry, const Ray<T, 3>& ray,
                               const Space& space = {}) {
    geometry.visit([&](const auto& view) { run(view, ray, space); });
  }

  MORTREE_HOST_DEVICE void run(const SceneView<T>& scene, const Ray<T, 3>& ray) {
    if (!PreparedRay<T, 3>(ray).is_valid()) return;
    walk(scene.top.tree, ray, static_cast<T>(same_bits<double>(*scene.spread)), [&](Index slot) {
      const Index instance = scene.top.slots[slot].id();
      const Placement<T>& placement = scene.placements[instance];
      if ((placement.mask & options_.mask) == 0) return;
      run(scene.geometries[placement.geometry], placement.to_object(ray),
          InstanceSpace<T>{instance, placement, ray});
    });
  }

 private:
  template <class Visit>
  MORTREE_HOST_DEVICE void walk(const WideTree<T>& tree, const Ray<T, 3>& ray, T spread,
                                const Visit& visit) {
    WideStack stack;
    WideWalk<T> way(tree, ray, spread);
    while (way.has_node() || way.has_slot()) {
      if (!way.has_slot()) {
        if (options_.steps != nullptr) ++options_.steps->nodes;
        way.open_node(tree, stack, best_.t);
      }
      if (is_turn_of_slots(way.has_slot())) {
        visit(way.take_slot());
        if (goal_.takes_any && hit_) way.stop();
      }
    }
  }

  template <class Space>
  MORTREE_HOST_DEVICE bool try_triangle(const WideSlot<Triangle<T, 3>>& slot, const Ray<T, 3>& ray,
                                        const TriangleRay<T>& sheared, const Space& space) {
    Crossing<T> found{};
    if (!sheared.crosses(slot, found) || !is_within(found.depth, ray)) return false;
    return offer({space.instance, slot.id(), found.depth, found.u, found.v}, found.is_on_edge, slot,
                 ray, space);
  }

  /// A solid is crossed more than once, and its first crossing may not count.
  MORTREE_ANY_CALLBACK
  template <class Shape, class Space>
  MORTREE_HOST_DEVICE bool try_solid(const WideSlot<Shape>& slot, const Ray<T, 3>& ray,
                                     const Space& space) {
    constexpr bool is_custom =
        std::is_same_v<Shape, Box<T, 3>> && !std::is_same_v<decltype(options_.test), NoTest>;
    Ray<T, 3> rest{ray.origin, ray.direction, ray.tmin, best_.t};
    while (rest.tmin <= rest.tmax) {
      RayHit<T> found;
      if constexpr (is_custom) {
        found = options_.test(rest, Index{space.instance}, slot.id());
      } else {
        found.t = intersect(rest, slot.shape()).t;
      }
      if (!is_within(found.t, rest)) break;
      found.instance = space.instance;
      found.id = slot.id();
      if (offer(found, false, slot, ray, space)) return true;
      rest.tmin = std::nextafter(found.t, infinity<T>());
    }
    return false;
  }

  MORTREE_HOST_DEVICE bool is_within(T t, const Ray<T, 3>& ray) const {
    return ray.tmin <= t && t <= best_.t && t < infinity<T>();
  }

  MORTREE_ANY_CALLBACK
  template <class Slot, class Space>
  MORTREE_HOST_DEVICE bool offer(const RayHit<T>& found, bool is_on_edge, const Slot& slot,
                                 const Ray<T, 3>& ray, const Space& space) {
    const HitRank<T> rank{found.t, found.instance, found.id};
    if (!(rank < best_) || (goal_.resumes && !(goal_.last < rank))) return false;
    if (goal_.skips_edges && is_on_edge && rank.t == goal_.last.t &&
        rank.instance == goal_.last.instance) {
      return false;
    }
    if constexpr (!std::is_same_v<decltype(options_.filter), NoFilter>) {
      if (!options_.filter(space.to_world(with_surface(found, slot.shape(), ray)))) return false;
    }
    best_ = rank;
    hit_ = found;
    is_on_edge_ = is_on_edge;
    return true;
  }

  const Options& options_;
  HitGoal<T> goal_;
  HitRank<T> best_;
  RayHit<T> hit_;
  bool is_on_edge_ = false;
};

}  // namespace mortree::detail

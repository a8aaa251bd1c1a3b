#pragma once

#include <mortree/scene.hpp>

namespace mortree {
namespace detail {

/// Starts a rebuild.
template <class T>
struct FollowGeometry {
  const Geometry<T>* geometries;
  Generation* followed;
  SceneTies ties;
  SceneWords* words;

  MORTREE_HOST_DEVICE void operator()(Index k) const {
    if (k == 0) *words = {0, load_relaxed(ties.changes)};
    if (k < ties.geometry_count) followed[k] = geometries[k].tree.header->generation;
  }
};

/// Checks an instance, inverts its transform and bounds it in the world, all in double.
template <class T>
struct PlaceInstance {
  const Instance<T>* instances;
  const Geometry<T>* geometries;
  std::size_t geometry_count;
  Placement<T>* placements;
  Box<T, 3>* boxes;
  std::uint64_t* spread;
  FaultRecord* faults;

  /// A box that no tree accepts leaves the scene empty.
  MORTREE_HOST_DEVICE void refuse(Fault why, Index index) const {
    report(faults, why, index);
    boxes[index] = Box<T, 3>::empty();
  }

  MORTREE_HOST_DEVICE void operator()(Index index) const {
    const Instance<T> instance = instances[index];
    if (static_cast<std::uint32_t>(instance.geometry) >= geometry_count) {
      return refuse(Fault::no_geometry, index);
    }
    Vec3d columns[4] = {};
    for (int column = 0; column < 4; ++column) {
      for (int row = 0; row < 3; ++row) columns[column][row] = instance.transform.rows[row][column];
      if (columns[column] * 0 != Vec3d{}) return refuse(Fault::transform_not_finite, index);
    }

    const Box<T, 3> object = geometries[instance.geometry].tree.header->bounds;
    if (!give_thickness(columns, object)) return hide(instance, index);

    // Columns of unit size keep the determinant in range.
    double sizes[3];
    Vec3d units[3];
    for (int column = 0; column < 3; ++column) {
      sizes[column] = largest_component(columns[column]);
      units[column] = columns[column] * (1 / sizes[column]);
    }
    const double determinant = dot(units[0], cross(units[1], units[2]));
    Placement<T> placement{{}, {}, instance.geometry, instance.mask};
    Vec3d growth{};  // Of an error, on the way into the object's space and back.
    for (int row = 0; row < 3; ++row) {
      const Vec3d inverse =
          cross(units[(row + 1) % 3], units[(row + 2) % 3]) * (1 / (determinant * sizes[row]));
      for (int axis = 0; axis < 3; ++axis)
        placement.inverse[row][axis] = static_cast<T>(inverse[axis]);
      if (!within_limit(placement.inverse[row])) return refuse(Fault::transform_singular, index);
      placement.translation[row] = instance.transform.rows[row][3];
      growth = growth + magnitudes(columns[row]) * dot(magnitudes(inverse), Vec3d{1, 1, 1});
    }
    const double error = 16 * unit_roundoff<T>() * largest_component(growth);
    if (!(error < 0.25)) return refuse(Fault::transform_singular, index);

    const Box<T, 3> box = world_box(object, columns, error);
    if (!within_limit(box.min) || !within_limit(box.max))
      return refuse(Fault::instance_too_large, index);
    boxes[index] = box;
    placements[index] = placement;
    raise_to(spread, same_bits<std::uint64_t>(error));
  }

  /// No ray's mask shares a bit with it.
  MORTREE_HOST_DEVICE void hide(const Instance<T>& instance, Index index) const {
    const Vec<T, 3> place = instance.transform({});
    if (!within_limit(place)) return refuse(Fault::instance_too_large, index);
    boxes[index] = bounds(place);
    placements[index] = {{}, place, instance.geometry, 0};
  }

  /// Replaces one column that is zero, or too short to invert, with a normal to the other two that
  /// is lost in their rounding. False if there are more, so that the instance has no area.
  MORTREE_HOST_DEVICE static bool give_thickness(Vec3d (&columns)[4], const Box<T, 3>& object) {
    constexpr double shortest = 4 / static_cast<double>(coordinate_limit<T>());
    int flat_axis = 0, flat_axes = 0;
    for (int axis = 0; axis < 3; ++axis) {
      if (largest_component(columns[axis]) >= shortest) continue;
      flat_axis = axis;
      ++flat_axes;
    }
    if (flat_axes != 1) return flat_axes == 0;
    const int u = (flat_axis + 1) % 3, v = (flat_axis + 2) % 3;
    const double width = lesser(largest_component(columns[u]), largest_component(columns[v]));
    // The object's own offset and depth along the flat axis must vanish too.
    const double across = greater(object.max[u] - object.min[u], object.max[v] - object.min[v]);
    const double depth =
        greater(std::fabs(object.min[flat_axis]), std::fabs(object.max[flat_axis]));
    const double thickness = unit_roundoff<T>() * width * (depth > across ? across / depth : 1);
    columns[flat_axis] = normalized(cross(normalized(columns[u]), normalized(columns[v]))) *
                         greater(thickness, 2 * shortest);
    return largest_component(columns[flat_axis]) > 0;
  }

  /// Wider by what rounding does to a ray between the translation and the object. The walk adds
  /// what it does over the length of the ray.
  MORTREE_HOST_DEVICE static Box<T, 3> world_box(const Box<T, 3>& object, const Vec3d (&columns)[4],
                                                 double error) {
    Box<double, 3> offsets{};
    Vec3d lever{};
    Vec3d stretch{};
    for (int axis = 0; axis < 3; ++axis) {
      const auto ends = merged(bounds(columns[axis] * object.min[axis]),
                               bounds(columns[axis] * object.max[axis]));
      offsets = {offsets.min + ends.min, offsets.max + ends.max};
      lever = lever + magnitudes(ends.min) + magnitudes(ends.max);
      stretch = stretch + magnitudes(columns[axis]);
    }
    const double of_transform = error * largest_component(lever);
    const double of_hit = 16 * unit_roundoff<T>() * largest_component(object.max - object.min);
    Box<T, 3> box{};
    for (int axis = 0; axis < 3; ++axis) {
      const double margin = of_transform + greater(of_transform, of_hit * stretch[axis]) +
                            2 * unit_roundoff<T>() * std::fabs(columns[3][axis]);
      box.min[axis] = static_cast<T>(columns[3][axis] + (offsets.min[axis] - margin));
      box.max[axis] = static_cast<T>(columns[3][axis] + (offsets.max[axis] + margin));
    }
    return box;
  }
};

}  // namespace detail

template <class T, class Backend>
Scene<T, Backend>::Scene(const Backend& backend, const std::vector<Geometry<T>>& geometries,
                         Quality quality)
    : top_(backend, quality, 0, /*is_of_scene=*/true),
      geometries_(backend, geometries.size()),
      followed_(backend, geometries.size()),
      words_(backend, 1),
      ties_{followed_.data(), detail::checked_count(geometries.size(), "geometries"),
            detail::ray_tree_changes(backend), &words_.data()->verified, top_.arrays().faults} {
  const detail::ProfileRange range("Scene");
  for (const Geometry<T>& geometry : geometries) {
    if (geometry.anchor == nullptr) {
      throw InputError("geometry " + std::to_string(anchors_.size()) + " is not a RayBvh's view");
    }
    anchors_.push_back(geometry.anchor->weak_from_this());
  }
  borrow_geometries(backend);
  for_each(backend, geometries.size() + 1,
           detail::FollowGeometry<T>{geometries_.data(), followed_.data(), ties_, words_.data()});
  backend.synchronize();
}

template <class T, class Backend>
void Scene<T, Backend>::borrow_geometries(const Backend& backend) {
  detail::Recall recall = detail::make_recall();
  std::vector<Geometry<T>> geometries;
  for (const auto& weak : anchors_) {
    const auto anchor = weak.lock();
    if (!anchor) {
      throw InputError("geometry " + std::to_string(geometries.size()) +
                       " of the scene was destroyed or replaced: make a new scene");
    }
    anchor->borrowers->add(recall);
    geometries.push_back(anchor->geometry);
  }
  detail::upload_bytes(backend, geometries_.data(), geometries.data(),
                       geometries.size() * sizeof(Geometry<T>));
  recall_ = std::move(recall);
}

template <class T, class Backend>
void Scene<T, Backend>::reserve(const Backend& backend, std::size_t capacity) {
  const detail::ProfileRange range("Scene::reserve");
  const auto lock = detail::lock_scratch(backend);
  top_.reserve(backend, capacity);
  detail::scratch_array<Box<T, 3>>(backend, detail::Scratch::input, capacity);
  if (capacity <= placements_.size()) return;
  Buffer<detail::Placement<T>, Backend> larger(backend, capacity);
  detail::copy_bytes(backend, larger.data(), placements_.data(),
                     size() * sizeof(detail::Placement<T>));
  detail::wait(backend);
  placements_ = std::move(larger);
}

template <class T, class Backend>
void Scene<T, Backend>::rebuild(const Backend& backend, Instances instances) {
  const detail::ProfileRange range("Scene::rebuild");
  const auto lock = detail::lock_scratch(backend);
  const std::size_t count = instances.size();
  // Some slack, so that a slowly growing scene does not allocate at every step.
  const std::size_t slack = detail::lesser(capacity() + capacity() / 16, max_ray_primitives);
  reserve(backend, count > capacity() ? detail::greater(count, slack) : count);
  auto* staged = detail::scratch_array<Box<T, 3>>(backend, detail::Scratch::input, count);
  if (*recall_) borrow_geometries(backend);
  top_.faults().route_to(backend);
  for_each(backend, geometries_.size() + 1,
           detail::FollowGeometry<T>{geometries_.data(), followed_.data(), ties_, words_.data()});
  for_each(
      backend, count,
      detail::PlaceInstance<T>{instances.data(), geometries_.data(), geometries_.size(),
                               placements_.data(), staged, &words_.data()->spread, ties_.faults});
  top_.rebuild(backend, boxes(SpanOn<const Box<T, 3>, Backend>(staged, count)));
}

}  // namespace mortree

#pragma once

#include <mortree/scene.hpp>

#include "rays/fault.hpp"

namespace mortree {
namespace detail {

/// Checks an instance, inverts its transform and bounds it in the world, all in double.
template <class T>
struct PlaceInstance {
  const Instance<T>* instances;
  const Geometry<T>* geometries;
  std::size_t geometry_count;
  Placement<T>* placements;
  Box<T, 3>* boxes;
  std::uint64_t* spread;
  std::uint64_t* fault;

  /// A box that no tree accepts leaves the scene empty.
  MORTREE_HOST_DEVICE void refuse(InstanceFault why, Index index) const {
    atomic_max(fault, fault_word(why, index));
    boxes[index] = Box<T, 3>::empty();
  }

  MORTREE_HOST_DEVICE void operator()(Index index) const {
    const Instance<T> instance = instances[index];
    if (static_cast<std::uint32_t>(instance.geometry) >= geometry_count) {
      return refuse(InstanceFault::no_geometry, index);
    }
    Vec3d columns[4] = {};
    for (int column = 0; column < 4; ++column) {
      for (int row = 0; row < 3; ++row) columns[column][row] = instance.transform.rows[row][column];
      if (columns[column] * 0 != Vec3d{}) return refuse(InstanceFault::not_finite, index);
    }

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
      if (!within_limit(placement.inverse[row])) return refuse(InstanceFault::singular, index);
      placement.translation[row] = instance.transform.rows[row][3];
      growth = growth + magnitudes(columns[row]) * dot(magnitudes(inverse), Vec3d{1, 1, 1});
    }
    const double error = 16 * unit_roundoff<T>() * largest_component(growth);
    if (!(error < 0.25)) return refuse(InstanceFault::singular, index);

    const Box<T, 3> box =
        world_box(geometries[instance.geometry].tree.header->bounds, columns, error);
    if (!within_limit(box.min) || !within_limit(box.max))
      return refuse(InstanceFault::too_large, index);
    boxes[index] = box;
    placements[index] = placement;
    atomic_max(spread, same_bits<std::uint64_t>(error));
  }

  /// Wider by what rounding does to a ray between the translation and the object. The walk adds
  /// what it does over the length of the ray.
  MORTREE_HOST_DEVICE static Box<T, 3> world_box(const Box<T, 3>& object, const Vec3d (&columns)[4],
                                                 double error) {
    Box<double, 3> offsets{};
    Vec3d lever{};
    for (int axis = 0; axis < 3; ++axis) {
      const auto ends = merged(bounds(columns[axis] * object.min[axis]),
                               bounds(columns[axis] * object.max[axis]));
      offsets = {offsets.min + ends.min, offsets.max + ends.max};
      lever = lever + magnitudes(ends.min) + magnitudes(ends.max);
    }
    Box<T, 3> box{};
    for (int axis = 0; axis < 3; ++axis) {
      const double margin = 2 * error * largest_component(lever) +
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
    : top_(backend, quality, 0),
      geometries_(to_backend(backend, geometries)),
      spread_(to_backend(backend, std::vector<std::uint64_t>(1))) {}

template <class T, class Backend>
void Scene<T, Backend>::reserve(const Backend& backend, std::size_t capacity) {
  const auto lock = detail::lock_scratch(backend);
  top_.reserve(backend, capacity);
  detail::scratch_array<Box<T, 3>>(backend, detail::Scratch::input, capacity);
  if (capacity <= placements_.size()) return;
  Buffer<detail::Placement<T>, Backend> larger(backend, capacity);
  detail::copy_bytes(backend, larger.data(), placements_.data(),
                     size() * sizeof(detail::Placement<T>));
  backend.synchronize();
  placements_ = std::move(larger);
}

template <class T, class Backend>
void Scene<T, Backend>::rebuild(const Backend& backend, Instances instances) {
  const auto lock = detail::lock_scratch(backend);
  const std::size_t count = instances.size();
  // Some slack, so that a slowly growing scene does not allocate at every step.
  const std::size_t slack = detail::lesser(capacity() + capacity() / 16, max_ray_primitives);
  reserve(backend, count > capacity() ? detail::greater(count, slack) : count);
  auto* staged = detail::scratch_array<Box<T, 3>>(backend, detail::Scratch::input, count);
  detail::zero_bytes(backend, spread_.data(), sizeof(std::uint64_t));
  for_each(backend, count,
           detail::PlaceInstance<T>{instances.data(), geometries_.data(), geometries_.size(),
                                    placements_.data(), staged, spread_.data(),
                                    &top_.arrays().header->fault});
  top_.rebuild(backend, boxes(detail::SpanOn<const Box<T, 3>, Backend>(staged, count)));
}

}  // namespace mortree

#include "rays/batch.hpp"

#include "build/key_grid.hpp"
#include "primitives/sort.hpp"

namespace mortree::detail {
namespace {

constexpr std::size_t fewest_to_sort = 32768;
constexpr int origin_bits = 15;
constexpr int direction_bits = 7;

/// The octant, then one of 4 x 4 cells on that face of the octahedron.
template <class T>
std::uint32_t direction_key(const Vec<T, 3>& direction) {
  const Vec<T, 3> size = magnitudes(direction);
  const auto quarter = [](T share) {
    return static_cast<std::uint32_t>(clamped<T>(4 * share, 0, 3));
  };
  std::uint32_t key = 0;
  for (int axis = 0; axis < 3; ++axis) key = key << 1 | (direction[axis] < 0 ? 1 : 0);
  return key << 4 | quarter(size.z / (size.x + size.y + size.z)) << 2 |
         quarter(size.x / (size.x + size.y));
}

/// Rays that start close together and point the same way find their nodes in the cache. Null if
/// there are too few for a sort to pay.
template <class T>
const Index* order_of(const Cpu& backend, Span<const Ray<T, 3>, Host> rays,
                      const Box<T, 3>& bounds) {
  if (rays.size() < fewest_to_sort) return nullptr;
  const auto pairs =
      stage_scratch(backend, [&](Arena& arena) { return take_pairs(arena, rays.size()); });
  const KeyGrid<T> grid(bounds, origin_bits);
  for_each(backend, rays.size(), [&](Index i) {
    Vec<T, 3> origin = rays[i].origin;
    for (int axis = 0; axis < 3; ++axis)
      origin[axis] = clamped(origin[axis], bounds.min[axis], bounds.max[axis]);
    pairs.keys[i] = grid.key(origin) << direction_bits | direction_key(rays[i].direction);
    pairs.ids[i] = i;
  });
  return sort_pairs(backend, pairs, static_cast<Index>(rays.size()), origin_bits + direction_bits)
      .ids;
}

template <class T>
Box<T, 3> bounds_of(const Geometry<T>& geometry) {
  return geometry.tree.header->bounds;
}
template <class T>
Box<T, 3> bounds_of(const SceneView<T>& scene) {
  return scene.bounds();
}

template <class View, class Output>
void trace_in_order(const Cpu& backend, const TracePlainly<View, Output>& trace, std::size_t count,
                    const Index* order) {
  constexpr std::size_t ahead = 4;
  for_each_chunk(backend, count, 32, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      if (order != nullptr && i + ahead < end) __builtin_prefetch(&trace.rays[order[i + ahead]]);
      trace(order != nullptr ? order[i] : static_cast<Index>(i));
    }
  });
}

}  // namespace

template <class Backend, class View, class Output>
void trace_built_in(const Backend& backend, const View& view,
                    SpanOn<const RayInto<View>, Backend> rays, const Output& output,
                    std::uint32_t mask) {
  const auto lock = lock_scratch(backend);
  const Index* order = order_of(backend, rays, bounds_of(view));
  if constexpr (may_be_plain_mesh<View, Output>) {
    if (holds<Triangle3f>(view)) {
      using Trace = TracePlainly<RayBvhView<Triangle3f>, Output>;
      return trace_in_order(backend, Trace{view_as<Triangle3f>(view), rays.data(), output, mask},
                            rays.size(), order);
    }
  }
  trace_in_order(backend, TracePlainly<View, Output>{view, rays.data(), output, mask}, rays.size(),
                 order);
}

MORTREE_INSTANTIATE_TRACES(Cpu)

}  // namespace mortree::detail

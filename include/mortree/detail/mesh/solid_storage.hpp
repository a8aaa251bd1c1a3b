#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <mortree/buffer.hpp>
#include <mortree/closest.hpp>
#include <mortree/detail/mesh/solid_angle.hpp>

// The memory of a Solid, and its stages that are compiled into the library.
namespace mortree {

struct SolidOptions;

template <class T>
struct SolidView;

namespace detail {

/// What only the device knows after an update.
struct SolidState {
  Generation followed;     ///< The tree's generation at the last update.
  Generation repaired_at;  ///< The generation of the build that the weights are for.
  Index is_watertight;     ///< The mesh has no border.
  Index is_closed;         ///< The mesh closes up, but for small holes and cracks.
  Index has_no_inside;     ///< The mesh is watertight, and its winding could not be repaired.
};

template <class T, class Backend>
struct SolidStorage {
  BvhView<Triangle<T, 3>> tree{};
  Recall recall;                          ///< Null until an update has succeeded.
  std::optional<std::uint64_t> rebuilds;  ///< The tree's count of them at the last update.
  FaultMailbox faults;
  Buffer<Expansion<T>, Backend> expansions;
  Buffer<std::int8_t, Backend> weights;
  Buffer<SolidState, Backend> state;
};

/// Where the results of a batch call go. Only one of the four arrays is set.
template <class T>
struct WindingTarget {
  T* numbers = nullptr;
  std::uint8_t* inside = nullptr;
  T* distances = nullptr;
  ClosestPoint<T>* closest = nullptr;
};

/// A Solid's update and its batch calls, compiled into the library for each precision and back end.
template <class T, class Backend>
struct Winding {
  static void update(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree,
                     SolidStorage<T, Backend>& solid);
  static void query(const Backend& backend, const SolidView<T>& solid,
                    const InputOf<Vec<T, 3>, Backend>& queries, const WindingTarget<T>& target,
                    std::size_t target_size, const SolidOptions& options);
};

/// Copies the state to the host. Blocks, and throws if the solid is stale.
template <class T, class Backend>
SolidState read_state(const Backend& backend, const SolidView<T>& solid) {
  const SolidState state = download(backend, solid.state);
  const Generation generation = download(backend, &solid.tree.header->generation);
  throw_pending(backend);
  if (state.followed != generation) throw_fault(Fault::stale_solid);
  return state;
}

/// `distance`, negated inside. A point on the surface keeps its plus zero, and a winding number
/// that is NaN is passed on.
template <class T>
MORTREE_HOST_DEVICE T with_sign(T distance, T winding) {
  if (std::isnan(winding)) return winding;
  return winding > T(0.5) && distance > 0 ? -distance : distance;
}

}  // namespace detail
}  // namespace mortree

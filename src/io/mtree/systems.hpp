#pragma once

#include "io/mtree/topology.hpp"

// The cells and systems of a tree of points. A file has them as the caller gave them. A load wraps
// the points anew by a refit, which takes each to the image that its slot had.
namespace mortree::io::detail {

template <class T, int D>
struct HostSystems {
  std::vector<Index> starts;      ///< Empty unless it is a batch.
  std::vector<Cell<T, D>> cells;  ///< Empty unless it is periodic.

  struct Moved {
    Index slot;
    Vec<T, D> held;
  };
  /// Empty if each point is held in the cell that has a corner at zero. Otherwise each system's.
  std::vector<Vec<T, D>> origins;
  std::vector<Moved> moved;  ///< With `origins`, the points that are not held as given.
};

/// Copies a tree's starts and cells to the host, and unwraps `by_slot`, which holds its points.
template <class T, int D, class Backend>
HostSystems<T, D> download_systems(const Backend& backend,
                                   const core::DomainStorage<T, D, Backend>& domain,
                                   const Topology& topology, std::vector<Vec<T, D>>& by_slot);

template <class T, int D>
void encode_systems(const HostSystems<T, D>& systems, Sections& sections);

/// The cells are left for the refit to check.
template <class T, int D>
HostSystems<T, D> decode_systems(Contents& file);

/// Where the saved tree held the point of each slot.
template <class T, int D>
std::vector<Vec<T, D>> held_points(const HostSystems<T, D>& systems,
                                   std::vector<Vec<T, D>> by_slot);

/// Checks the starts, sets what a refit keeps of the domain, and makes room for the rest.
template <class T, int D, class Backend>
void upload_systems(const Backend& backend, core::DomainStorage<T, D, Backend>& domain,
                    const HostSystems<T, D>& from, const Topology& topology);

}  // namespace mortree::io::detail

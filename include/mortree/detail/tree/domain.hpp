#pragma once

#include <cmath>

#include <mortree/detail/tree/lattice.hpp>

// Periodic cells and batches, as queries see them.
//
// An index holds its points wrapped into their cell, and a query visits it once for each image of
// its own point that is near the cell. Wrapping and shifting round, so those distances only prune,
// with a margin. What decides is the distance on the coordinates as given.
namespace mortree::detail {

/// The slots of one system, which are the same range as its ids.
struct SlotRange {
  Index begin = 0;
  Index end = max_count;
  Index first_node = 0;  ///< A walk in preorder from here meets them all.
  Index root = 0;        ///< A node that holds them all.
};

template <class T, int D>
struct System {
  Lattice<T, D> lattice;
  SlotRange slots;
  Index wraps;  ///< The most cells by which a point was moved along an axis.
};

/// A point as given, and the cells that were taken from it to bring it home.
template <class T, int D>
struct Unwrapped {
  Vec<T, D> given;
  Steps<D> wraps;
};

/// All null for one system in open space.
template <class T, int D>
struct Domain {
  const System<T, D>* systems = nullptr;
  const Index* system_of = nullptr;            ///< By id. Null for one system.
  const Unwrapped<T, D>* unwrapped = nullptr;  ///< By slot, in the systems that have wraps.
  Index system_count = 1;

  /// In one system where nothing was wrapped, the distances at home are those of open space.
  MORTREE_HOST_DEVICE bool is_plain_at_home() const {
    return systems == nullptr || (system_of == nullptr && systems->wraps == 0);
  }
};

/// The system of item `i`, given where each starts. In range whatever `starts` holds.
MORTREE_HOST_DEVICE inline Index system_at(const Index* starts, Index system_count, Index i) {
  Index system = 0;
  for (Index span = system_count; span > 1; span -= span / 2) {
    system += starts[system + span / 2] <= i ? span / 2 : 0;
  }
  return system;
}

/// A query's point, moved so that it sees one image of the indexed points.
template <class T, int D>
struct Image {
  Steps<D> steps;
  Vec<T, D> point;
  T margin;
  bool is_exact;  ///< If so, distances from `point` are the ones that count.

  MORTREE_HOST_DEVICE Band<T> band(T radius, T squared_radius) const {
    return is_exact ? Band<T>{squared_radius, squared_radius} : band_around(radius, margin);
  }

  /// At least `band(...).high` for the root of `square`, without taking it.
  MORTREE_HOST_DEVICE T widened(T squared_radius) const {
    return is_exact || squared_radius < 0 ? squared_radius : squared_radius * factor() + extra();
  }
  MORTREE_HOST_DEVICE T factor() const {
    return is_exact ? 1 : static_cast<T>(1 + 0x1p-6 + 0x1p-12);
  }
  MORTREE_HOST_DEVICE T extra() const { return is_exact ? 0 : 65 * band_around(T(0), margin).high; }
};

template <class T, int D>
struct Separation {
  Vec<T, D> displacement;
  Steps<D> shift;
};

/// Where a query is.
template <class T, int D>
struct Site {
  Vec<T, D> point;  ///< Wrapped.
  Unwrapped<T, D> origin;
  const System<T, D>* system;  ///< Null for one system in open space.
  Index wraps;                 ///< Its own most, and the system's.

  MORTREE_HOST_DEVICE static Site in_open_space(const Vec<T, D>& given) {
    return {given, {given, {}}, nullptr, 0};
  }

  /// Of an indexed point.
  MORTREE_HOST_DEVICE static Site of_slot(const Domain<T, D>& domain, Index slot, Index id,
                                          const Vec<T, D>& wrapped) {
    Site site = in_open_space(wrapped);
    if (domain.systems == nullptr) return site;
    site.system = domain.systems + (domain.system_of != nullptr ? domain.system_of[id] : 0);
    site.wraps = 2 * site.system->wraps;
    if (site.wraps != 0) site.origin = domain.unwrapped[slot];
    return site;
  }

  /// Wraps a site in open space into a system, leaving that system's wraps out of the count.
  /// False if it is too far away.
  MORTREE_HOST_DEVICE bool enter(const System<T, D>* home) {
    system = home;
    const Vec<T, D> cells = home->lattice.fractions(point);
    for (int axis = 0; axis < D; ++axis) {
      if (!(std::fabs(cells[axis]) <= static_cast<T>(most_wraps<T>))) return false;
      const T whole = std::floor(cells[axis]);
      origin.wraps[axis] = static_cast<Index>(whole);
      // Not max(w, -w): for sm_90, CUDA 13.0 loses the negation when it fuses two integer maxima.
      wraps = greater(wraps, static_cast<Index>(std::fabs(whole)));
    }
    if (wraps != 0) point = home->lattice.shifted(point, Steps<D>{} - origin.wraps);
    return true;
  }

  /// The same for a query, in a system of a finished index or in none.
  MORTREE_HOST_DEVICE bool locate(const System<T, D>* home) {
    if (!within_limit(point)) return false;
    if (home == nullptr) return true;
    if (!enter(home)) return false;
    wraps += home->wraps;
    return true;
  }

  MORTREE_HOST_DEVICE SlotRange slots() const {
    return system != nullptr ? system->slots : SlotRange{};
  }

  /// For an image so many cells away.
  template <class Count>
  MORTREE_HOST_DEVICE T margin(const Vec<Count, D>& steps) const {
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) {
      cells[axis] = std::fabs(static_cast<T>(steps[axis])) + static_cast<T>(wraps);
    }
    return system->lattice.margin(point, cells);
  }

  MORTREE_HOST_DEVICE Image<T, D> image(const Steps<D>& steps) const {
    if (system == nullptr || (wraps == 0 && steps == Steps<D>{})) return {steps, point, 0, true};
    return {steps, system->lattice.shifted(point, Steps<D>{} - steps), margin(steps), false};
  }

  /// For any image within `reach` cells.
  MORTREE_HOST_DEVICE T widest_margin(Vec<T, D> reach) const {
    for (int axis = 0; axis < D; ++axis) reach[axis] += 2;
    return margin(reach);
  }

  /// The images that may hold a point within `radius`; with `only_nearest`, as its nearest image.
  /// Check `is_searchable`.
  MORTREE_HOST_DEVICE StepRange<D> images(T radius, bool only_nearest = false) const {
    if (system == nullptr) return {};
    const Lattice<T, D>& lattice = system->lattice;
    Vec<T, D> reach = only_nearest ? lattice.nearest_steps_for(radius) : lattice.steps_for(radius);
    // Wider than `shifts_near`, so that whichever image that calls the nearest is among these.
    for (int axis = 0; axis < D; ++axis) reach[axis] += 2 * lattice.slack;
    return lattice.steps_around(lattice.fractions(point), reach, 4 * widest_margin(reach), 1);
  }

  /// The cell as an image's point sees it: no indexed point is outside.
  MORTREE_HOST_DEVICE Box<T, D> extent_from(const Image<T, D>& image) const {
    const Lattice<T, D>& lattice = system->lattice;
    const T blur =
        4 * widest_margin({}) * dot(lattice.lengths, lattice.steps_per_length) + image.margin;
    Box<T, D> box{lattice.extent.min - image.point, lattice.extent.max - image.point};
    for (int axis = 0; axis < D; ++axis) {
      box.min[axis] -= blur;
      box.max[axis] += blur;
    }
    return box;
  }

  /// False for the corners of `images(radius)` that a ball cannot reach.
  MORTREE_HOST_DEVICE bool may_reach(const Steps<D>& steps, T radius) const {
    return distance_squared(Vec<T, D>{}, extent_from(image(steps))) <=
           band_around(radius, T(0)).high;
  }

  /// The point in `slot` as given.
  MORTREE_HOST_DEVICE Unwrapped<T, D> unwrap(const Domain<T, D>& domain, Index slot,
                                             const Vec<T, D>& wrapped) const {
    const bool was_moved = system != nullptr && wraps != 0 && system->wraps != 0;
    return was_moved ? domain.unwrapped[slot] : Unwrapped<T, D>{wrapped, {}};
  }

  /// To an image of an indexed point.
  MORTREE_HOST_DEVICE Separation<T, D> separation(const Unwrapped<T, D>& other,
                                                  const Steps<D>& steps) const {
    const Vec<T, D> difference = other.given - origin.given;
    if (system == nullptr || (wraps == 0 && steps == Steps<D>{})) return {difference, {}};
    const Steps<D> shift = steps + origin.wraps - other.wraps;
    return {system->lattice.shifted(difference, shift), shift};
  }

  /// The squared distance to an image if it is that point's nearest, and otherwise NaN.
  MORTREE_HOST_DEVICE T square_if_nearest(const Unwrapped<T, D>& other,
                                          const Image<T, D>& image) const {
    const Separation<T, D> way = separation(other, image.steps);
    const T squared_distance = length_squared(way.displacement);
    if (system == nullptr || squared_distance < surely_nearest(image)) return squared_distance;
    const Lattice<T, D>& lattice = system->lattice;
    const bool is_nearest = !lattice.has_nearer_image(way.displacement, image.margin) &&
                            lattice.nearest_shift(other.given - origin.given) == way.shift;
    return is_nearest ? squared_distance : static_cast<T>(NAN);
  }

  MORTREE_HOST_DEVICE T surely_nearest(const Image<T, D>& image) const {
    return system != nullptr ? system->lattice.surely_nearest(image.margin) : infinity<T>();
  }
};

}  // namespace mortree::detail

#pragma once

#include <cmath>

#include <mortree/detail/tree/lattice.hpp>

// Periodic cells and batches, as queries see them.
//
// An index (a tree or a cell list) holds its points wrapped into their cell. A query is wrapped
// too, which gives its Site, and visits the index once for each Image of that site which is near
// the cell. Ghost copies would need the radius at build time, and memory that depends on the data.
//
// Wrapping and shifting round, so the distances from an image are rough. They only prune, with a
// margin that band.hpp derives. What decides is the Separation, on the coordinates as given, so the
// answer is that of a loop over every pair and shift. At home, if no point had to be wrapped, the
// two distances are the same, and nothing is computed twice.
namespace mortree::detail {

/// The slots of one system, which are the same range as its ids. By default, all slots.
struct SlotRange {
  Index begin = 0;
  Index end = max_count;
  Index first_node = 0;  ///< A walk in preorder from this node meets all the slots.
  Index root = 0;        ///< A node that holds all the slots.
};

/// One system of a batch, or the only one of a periodic index.
template <class T, int D>
struct System {
  Lattice<T, D> lattice;
  SlotRange slots;
  Index wraps;  ///< The most cells by which any of its points was moved along an axis.
};

/// A point as given, and the cells that were taken from it to wrap it.
template <class T, int D>
struct Unwrapped {
  Vec<T, D> given;
  Steps<D> wraps;
};

/// The systems of an index. Every pointer is null for one system in open space.
template <class T, int D>
struct Domain {
  const System<T, D>* systems = nullptr;
  const Index* system_of = nullptr;            ///< By id. Null for one system.
  const Unwrapped<T, D>* unwrapped = nullptr;  ///< By slot. Only set in systems that have wraps.
  Index system_count = 1;

  /// Whether the distances at home are those of open space: one system, with nothing wrapped.
  MORTREE_HOST_DEVICE bool is_plain_at_home() const {
    return systems == nullptr || (system_of == nullptr && systems->wraps == 0);
  }
};

/// The system of item `i`, given where each starts. It is in range even for bad `starts`.
MORTREE_HOST_DEVICE inline Index system_at(const Index* starts, Index system_count, Index i) {
  Index system = 0;
  for (Index span = system_count; span > 1; span -= span / 2) {
    system += starts[system + span / 2] <= i ? span / 2 : 0;
  }
  return system;
}

/// A query's point, moved back by `steps`, so that it sees the indexed points moved on by them.
template <class T, int D>
struct Image {
  Steps<D> steps;
  Vec<T, D> point;
  T margin;       ///< How far a distance from `point` can be from the defining one.
  bool is_exact;  ///< Whether the two are the same.

  MORTREE_HOST_DEVICE Band<T> band(T radius, T squared_radius) const {
    return is_exact ? Band<T>{squared_radius, squared_radius} : band_around(radius, margin);
  }

  /// At least `band(...).high` for a radius of which only the square is at hand, as in a search for
  /// the nearest. It takes no root, since the radius shrinks with each neighbour found.
  ///
  /// With r for the radius and m for the margin, that bound is (r (1 + 16u) + m)^2. For any e > 0,
  /// 2 r m <= e r^2 + m^2 / e, so it is at most (1 + e) (1 + 16u)^2 r^2 + (1 + 1 / e) m^2. Take
  /// e = 2^-6 + 2^-13. Then the factor of r^2 is below 1 + 2^-6 + 2^-12 by nearly 2^-13, and that
  /// of m^2 is 64.51, so both have room for the rounding here. The radius grows by 0.8%.
  MORTREE_HOST_DEVICE T widened(T squared_radius) const {
    return is_exact || squared_radius < 0 ? squared_radius : squared_radius * factor() + extra();
  }
  MORTREE_HOST_DEVICE T factor() const {
    return is_exact ? 1 : static_cast<T>(1 + 0x1p-6 + 0x1p-12);
  }
  MORTREE_HOST_DEVICE T extra() const { return is_exact ? 0 : 65 * band_around(T(0), margin).high; }
};

/// The way from a query to an image of a point, as a Pair reports it.
template <class T, int D>
struct Separation {
  Vec<T, D> displacement;
  Steps<D> shift;
};

/// Where a query is: its system, and its point both wrapped and as given.
template <class T, int D>
struct Site {
  Vec<T, D> point;  ///< Wrapped into the cell.
  Unwrapped<T, D> origin;
  const System<T, D>* system;  ///< Null for one system in open space.
  Index wraps;                 ///< The query's most wraps along an axis, plus the system's.

  MORTREE_HOST_DEVICE static Site in_open_space(const Vec<T, D>& given) {
    return {given, {given, {}}, nullptr, 0};
  }

  /// The site of an indexed point. Its own wraps are counted as its system's most.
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
  /// Returns false if it is more than `most_wraps` cells away.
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

  /// As `enter`, for a query of a finished index, whose wraps it counts. `home` is null in open
  /// space. Returns false for a bad coordinate too.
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

  /// The margin of an image so many cells away: |s| + `wraps` bounds |s| + |m| + |n|.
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

  /// The margin of any image that holds a point within `reach` cells. Both points lie anywhere in
  /// their cells, which adds one step, and one more is for rounding.
  MORTREE_HOST_DEVICE T widest_margin(Vec<T, D> reach) const {
    for (int axis = 0; axis < D; ++axis) reach[axis] += 2;
    return margin(reach);
  }

  /// The images that may hold a point within `radius`; with `only_nearest`, as its nearest image.
  /// The range has home. The caller must check that it `is_searchable`.
  ///
  /// In cells along an axis, the query is at f, and a wrapped point is between 0 and 1. So the
  /// steps to an image within `reach` are from f - reach - 1 to f + reach. Of the four margins, one
  /// is for the distance, and one for the `fractions` of both points and the ends of the range. The
  /// other two, and the second slack, are for what `shifts_near` adds, so that the image which
  /// `nearest_shift` picks is among these.
  MORTREE_HOST_DEVICE StepRange<D> images(T radius, bool only_nearest = false) const {
    if (system == nullptr) return {};
    const Lattice<T, D>& lattice = system->lattice;
    Vec<T, D> reach = only_nearest ? lattice.nearest_steps_for(radius) : lattice.steps_for(radius);
    if (only_nearest && lattice.has_open_slant()) {
      // The margins grow with `reach`, and so cover a point's coordinates. But along an open slant,
      // a point may be far away at an image that is few cells off. Its `fractions`, its wrapping
      // and `shifts_near` then miscount by 25u of the way's size, or 44u of its length. Half a cell
      // covers that for any two points within `most_wraps` heights of the origin, and bounds an
      // endless radius.
      const Vec<T, D> miscount = lattice.steps_for(radius) * (4 * rounding_bound<T>());
      for (int axis = 0; axis < D; ++axis) reach[axis] += lesser(T(0.5), miscount[axis]);
    }
    for (int axis = 0; axis < D; ++axis) reach[axis] += 2 * lattice.slack;
    return lattice.steps_around(lattice.fractions(point), reach, 4 * widest_margin(reach), 1);
  }

  /// A box around the ways from an image's point to all the indexed points, by either distance.
  ///
  /// Wrapping may leave a point outside the cell by what a margin can cross, along each axis. A
  /// length m crosses m `steps_per_length` cells, each of which moves a coordinate by up to
  /// `lengths`: hence their dot product. That takes one of the four margins, and the subtraction
  /// here another.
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

  /// Whether a ball may reach an image. It often misses the corners of `images(radius)`.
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

  /// The defining way to an image of an indexed point.
  MORTREE_HOST_DEVICE Separation<T, D> separation(const Unwrapped<T, D>& other,
                                                  const Steps<D>& steps) const {
    const Vec<T, D> difference = other.given - origin.given;
    if (system == nullptr || (wraps == 0 && steps == Steps<D>{})) return {difference, {}};
    const Steps<D> shift = steps + origin.wraps - other.wraps;
    return {system->lattice.shifted(difference, shift), shift};
  }

  /// The defining squared distance to an image of `other` if that image is its nearest, and
  /// otherwise NaN. Only one image of a point passes, so a search meets each id once.
  MORTREE_HOST_DEVICE T squared_distance_if_nearest(const Unwrapped<T, D>& other,
                                                    const Image<T, D>& image) const {
    const Separation<T, D> way = separation(other, image.steps);
    const T squared_distance = length_squared(way.displacement);
    if (system == nullptr || squared_distance < surely_nearest(image)) return squared_distance;
    const Lattice<T, D>& lattice = system->lattice;
    const bool is_nearest = !lattice.has_nearer_image(way.displacement, image.margin) &&
                            lattice.nearest_shift(other.given - origin.given) == way.shift;
    return is_nearest ? squared_distance : static_cast<T>(NAN);
  }

  /// Below this squared distance, a point in the image has no nearer one.
  MORTREE_HOST_DEVICE T surely_nearest(const Image<T, D>& image) const {
    return system != nullptr ? system->lattice.surely_nearest(image.margin) : infinity<T>();
  }
};

}  // namespace mortree::detail

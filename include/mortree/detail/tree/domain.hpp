#pragma once

#include <cmath>

#include <mortree/detail/tree/system.hpp>

// Periodic cells and batches, as queries see them.
//
// An index (a tree or a cell list) holds its points wrapped into their cell. A query is wrapped
// too, which gives its Site, and visits the index once for each Image of that site which is near
// the cell. Ghost copies would need the radius at build time, and memory that depends on the data.
//
// Wrapping and shifting round, so the distances from an image are rough. They only prune, with a
// margin that band.hpp derives. What decides is the Separation, on the coordinates as given, so the
// answer is that of a loop over every pair and shift. At home, if no point in reach had to be
// wrapped, the two distances are the same, and nothing is computed twice.
namespace mortree::detail {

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
    return systems == nullptr || (system_of == nullptr && systems->has_wraps == 0);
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

/// Where a query is: its system, and its point both wrapped and as given.
template <class T, int D>
struct Site {
  Vec<T, D> point;  ///< Wrapped into the cell.
  Unwrapped<T, D> origin;
  const System<T, D>* system;  ///< Null for one system in open space.
  bool is_wrapped;             ///< Whether `origin.wraps` is not zero.
  bool meets_wraps;            ///< Whether a point that it can reach may have been wrapped.

  MORTREE_HOST_DEVICE static Site in_open_space(const Vec<T, D>& given) {
    return {given, {given, {}}, nullptr, false, false};
  }

  /// The site of an indexed point.
  MORTREE_HOST_DEVICE static Site of_slot(const Domain<T, D>& domain, Index slot, Index id,
                                          const Vec<T, D>& wrapped) {
    Site site = in_open_space(wrapped);
    if (domain.systems == nullptr) return site;
    site.system = domain.systems + (domain.system_of != nullptr ? domain.system_of[id] : 0);
    site.meets_wraps = site.system->has_wraps != 0;
    if (!site.meets_wraps) return site;
    site.origin = domain.unwrapped[slot];
    site.is_wrapped = site.origin.wraps != Steps<D>{};
    return site;
  }

  /// Whether distances at home are rough.
  MORTREE_HOST_DEVICE bool has_wraps() const { return is_wrapped || meets_wraps; }

  /// Wraps a site in open space into a system, as a build does. Returns false if it is too many
  /// cells away.
  MORTREE_HOST_DEVICE bool enter(const System<T, D>* home) {
    return enter(home, [&](T place, int /*axis*/) { return cells_out(place, home->leeway); });
  }

  /// As `enter`, for a refit: it takes the image nearest to where the point was held `before`, so
  /// that crossing a face does not stretch a leaf across the cell. A point that has moved by less
  /// than `most_drift` is left as given.
  MORTREE_HOST_DEVICE bool follow(const System<T, D>* home, const Vec<T, D>& before) {
    const Vec<T, D> was = home->place_of(before);
    return enter(home, [&](T place, int axis) {
      const T jump = place - was[axis];
      const T whole = std::fabs(jump) < T(most_drift) ? 0 : std::rint(jump);
      const bool stays_near = std::fabs(place - whole - T(0.5)) <= T(0.5 + most_drift);
      return stays_near ? whole : cells_out(place, T(most_leeway));
    });
  }

  /// As `enter`, for a query of a finished index. `home` is null in open space. Returns false for a
  /// bad coordinate too.
  MORTREE_HOST_DEVICE bool locate(const System<T, D>* home) {
    if (!within_limit(point)) return false;
    if (home == nullptr) return true;
    meets_wraps = home->has_wraps != 0;
    // A query among the points stays as it is, so one at an indexed point has that point's row.
    const Box<T, D> others = home->places();
    return enter(home, [&](T place, int axis) {
      return others.min[axis] <= place && place < others.max[axis] ? 0 : std::floor(place);
    });
  }

  MORTREE_HOST_DEVICE SlotRange slots() const {
    return system != nullptr ? system->slots : SlotRange{};
  }

  /// The margins of an image so many cells away, for |s| + |m| + |n| cells.
  template <class Count>
  MORTREE_HOST_DEVICE Vec<T, D> margins(const Vec<Count, D>& steps) const {
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) {
      cells[axis] = std::fabs(static_cast<T>(steps[axis])) +
                    std::fabs(static_cast<T>(origin.wraps[axis])) +
                    (meets_wraps ? static_cast<T>(system->occupancy.wraps[axis]) : 0);
    }
    return system->lattice.margins(point, cells);
  }

  MORTREE_HOST_DEVICE Image<T, D> image(const Steps<D>& steps) const {
    if (is_exact(steps)) return {steps, point, 0, true};
    return {steps, system->lattice.moved(point, Steps<D>{} - steps), size_of(margins(steps)),
            false};
  }

  /// The sign of an image's shift in lexicographic order, by which a half list keeps one of each
  /// two images of a point itself.
  MORTREE_HOST_DEVICE Index side_of(const Steps<D>& steps) const {
    return system != nullptr ? leading_sign(system->lattice.shift_of(steps)) : 0;
  }

  /// The margins of any image that holds a point within `reach` cells. The places of two points
  /// differ by up to 2.5, and the rest is for rounding.
  MORTREE_HOST_DEVICE Vec<T, D> widest_margins(Vec<T, D> reach) const {
    for (int axis = 0; axis < D; ++axis) reach[axis] += 4;
    return margins(reach);
  }
  MORTREE_HOST_DEVICE T widest_margin(const Vec<T, D>& reach) const {
    return size_of(widest_margins(reach));
  }

  /// The images that may hold a point within `radius`; with `only_nearest`, as its nearest image.
  /// The range has home. The caller must check that it `is_searchable`.
  MORTREE_HOST_DEVICE StepRange<D> images(T radius, bool only_nearest = false) const {
    if (system == nullptr) return {};
    const Vec<T, D> reach = reach_of(radius, only_nearest);
    const Vec<T, D> place = system->place_of(point);
    const Box<T, D> others = system->places();
    return system->lattice.steps_between(place - reach - others.max, place + reach - others.min)
        .merged({});
  }

  /// Whether no image of a wrapped point is within `radius`, by either distance.
  MORTREE_HOST_DEVICE bool is_clear(T radius) const {
    return !meets_wraps || (system->has_clear_places() &&
                            system->is_clear(system->place_of(point), reach_of(radius, false)));
  }

  /// Stops allowing for wrapped points if there are none within `radius`. The site then serves only
  /// for searches out to that.
  MORTREE_HOST_DEVICE void narrow(T radius) { meets_wraps = !is_clear(radius); }

  /// A box around the ways from an image's point to all the indexed points, by either distance. It
  /// is endless where an open axis leads. Of the four margins, one is for the places, and the
  /// others for the sums here.
  MORTREE_HOST_DEVICE Box<T, D> extent_from(const Image<T, D>& image) const {
    const Lattice<T, D>& lattice = system->lattice;
    const Vec<T, D> widest = widest_margins({});
    const Vec<T, D> blur = lattice.steps_within(widest * T(4));
    const Box<T, D> places = system->places();
    Box<T, D> box{-image.point, -image.point};
    for (int along = 0; along < D; ++along) {
      for (int axis = 0; axis < D; ++axis) {
        const T part = lattice.vectors[axis][along];
        const T wide = blur[axis] + lattice.slack;
        const T from = (system->origin[axis] + places.min[axis] - wide) * part;
        const T to = (system->origin[axis] + places.max[axis] + wide) * part;
        box.min[along] += lesser(from, to);
        box.max[along] += greater(from, to);
      }
      const T room = lattice.has_open_slant || widest[along] == 0 ? infinity<T>() : image.margin;
      box.min[along] -= room;
      box.max[along] += room;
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
    return system != nullptr && meets_wraps ? domain.unwrapped[slot] : Unwrapped<T, D>{wrapped, {}};
  }

  /// The defining way to an image of an indexed point.
  MORTREE_HOST_DEVICE Separation<T, D> separation(const Unwrapped<T, D>& other,
                                                  const Steps<D>& steps) const {
    const Vec<T, D> difference = other.given - origin.given;
    if (is_exact(steps)) return {difference, {}};
    return system->lattice.separation(difference, steps + origin.wraps - other.wraps);
  }

  /// The defining squared distance to an image of `other` if that image is its nearest, and
  /// otherwise NaN. Only one image of a point passes, so a search meets each id once.
  MORTREE_HOST_DEVICE T squared_distance_if_nearest(const Unwrapped<T, D>& other,
                                                    const Image<T, D>& image) const {
    const Vec<T, D> way = separation(other, image.steps).displacement;
    const T squared_distance = length_squared(way);
    if (system == nullptr || squared_distance < surely_nearest(image)) return squared_distance;
    const bool is_nearest = system->lattice.steps_to_nearest(other.given - origin.given) ==
                            image.steps + origin.wraps - other.wraps;
    return is_nearest ? squared_distance : static_cast<T>(NAN);
  }

  /// Below this squared distance, a point in the image has no nearer one.
  MORTREE_HOST_DEVICE T surely_nearest(const Image<T, D>& image) const {
    return system != nullptr ? system->lattice.surely_nearest(image.margin) : infinity<T>();
  }

 private:
  MORTREE_HOST_DEVICE bool is_exact(const Steps<D>& steps) const {
    return system == nullptr || (!has_wraps() && steps == Steps<D>{});
  }

  /// The whole cells that bring a place into the cell, unless it is within `leeway` of that.
  MORTREE_HOST_DEVICE static T cells_out(T place, T leeway) {
    return -leeway <= place && place < 1 + leeway ? 0 : std::floor(place);
  }

  /// Enters a system by `wraps_of(place, axis)` cells along each axis.
  template <class WrapsOf>
  MORTREE_HOST_DEVICE bool enter(const System<T, D>* home, const WrapsOf& wraps_of) {
    system = home;
    const Vec<T, D> cells = home->lattice.fractions(point);
    Steps<D> wraps{};
    for (int axis = 0; axis < D; ++axis) {
      if (!(std::fabs(cells[axis]) <= home->lattice.most_cells)) return false;
      if (!home->lattice.is_periodic(axis)) continue;
      wraps[axis] = static_cast<Index>(wraps_of(cells[axis] - home->origin[axis], axis));
    }
    origin.wraps = wraps;
    is_wrapped = wraps != Steps<D>{};
    if (is_wrapped) point = home->lattice.moved(point, Steps<D>{} - wraps);
    return true;
  }

  /// By how many cells the places of the query and of an image within `radius` can differ.
  ///
  /// Of the four margins, one is for the distance, and one for the `fractions` of both points and
  /// the ends of a range. The other two, and the second slack, are for what `steps_near` adds, so
  /// that the image which `steps_to_nearest` picks is within this.
  MORTREE_HOST_DEVICE Vec<T, D> reach_of(T radius, bool only_nearest) const {
    const Lattice<T, D>& lattice = system->lattice;
    Vec<T, D> reach = only_nearest ? lattice.nearest_steps_for(radius) : lattice.steps_for(radius);
    if (only_nearest && lattice.has_open_slant) {
      // The margins grow with `reach`, and so cover a point's coordinates. But along an open slant,
      // a point may be far away at an image that is few cells off. Its `fractions`, its wrapping
      // and `steps_near` then miscount by 25u of the way's size, or 44u of its length. Half a cell
      // covers that for any two points within `most_wraps` heights of the origin, and bounds an
      // endless radius.
      const Vec<T, D> miscount = lattice.steps_for(radius) * (4 * rounding_bound<T>());
      for (int axis = 0; axis < D; ++axis) reach[axis] += lesser(T(0.5), miscount[axis]);
    }
    for (int axis = 0; axis < D; ++axis) reach[axis] += 2 * lattice.slack;
    return reach + lattice.steps_within(widest_margins(reach) * T(4));
  }
};

}  // namespace mortree::detail

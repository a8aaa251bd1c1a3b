#pragma once

#include <mortree/shapes.hpp>
#include <mortree/traverse.hpp>

// A lone walk for all that is within a radius of one query.
//
// For each image of the query, home first, it goes through the tree in preorder with no stack, and
// skips the nodes whose boxes are out of reach. As computed, no primitive is nearer than a box
// around it, so nothing in range is skipped. Where the image's distances are rough, the reach is
// the top of their band, and the defining distance decides. Results come by image and then by slot,
// which is the order that the shared walks keep too.
namespace mortree::detail {

/// A query at a radius. A ball that is not live finds nothing, and only its row is set.
template <class T, int D>
struct Ball {
  Site<T, D> site;
  Index row;
  bool is_live;
  T radius;
  T squared_radius;  ///< The largest square whose root is within the radius.
  StepRange<D> images;

  /// Narrows the site to `reach`, and finds its images. If they are too many, kills the ball and
  /// returns false.
  [[nodiscard]] MORTREE_HOST_DEVICE bool find_images(T reach) {
    if (!is_live) return true;
    site.narrow(reach);
    images = site.images(reach);
    if (site.system == nullptr || images.is_searchable()) return true;
    images = {};
    is_live = false;
    return false;
  }

  /// One number for an image, which compares as its shift does. In a cell so skewed that the shifts
  /// in reach do not fit that, it compares as the steps do.
  MORTREE_HOST_DEVICE Index code_of(const Steps<D>& steps) const {
    return packed(has_codes_by_shift() ? site.system->lattice.shift_of(steps) : steps);
  }
  MORTREE_HOST_DEVICE Steps<D> steps_of(Index code) const {
    if (!has_codes_by_shift()) return unpacked<D>(code);
    const Lattice<T, D>& lattice = site.system->lattice;
    return lattice.rounded_steps(-with_multiples({}, lattice.given, unpacked<D>(code)));
  }

 private:
  MORTREE_HOST_DEVICE bool has_codes_by_shift() const {
    if (site.system == nullptr || !site.system->lattice.is_reduced) return false;
    Vec<T, D> widest{};
    for (int axis = 0; axis < D; ++axis) {
      const T steps =
          greater(static_cast<T>(-images.first[axis]), static_cast<T>(images.last[axis]));
      for (int along = 0; along < D; ++along)
        widest[along] +=
            steps * std::fabs(static_cast<T>(site.system->lattice.shifts[axis][along]));
    }
    return greater(widest.x, greater(widest.y, widest[D - 1])) <= static_cast<T>(most_steps);
  }
};

/// The defining squared distance to the primitive in `slot`, given the rough one from the image.
template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE T true_squared_distance(const BvhView<Primitive>& tree, const Site<T, D>& site,
                                            const Image<T, D>& image, Index slot, T rough) {
  if constexpr (is_point<Primitive>) {
    if (image.is_exact) return rough;
    const Unwrapped<T, D> other = site.unwrap(tree.domain, slot, tree.primitives[slot]);
    return length_squared(site.separation(other, image.steps).displacement);
  } else {
    return rough;
  }
}

/// Calls `visit(image, slot, rough squared distance)` for each image of the ball, and each
/// primitive whose rough squared distance is at most `reach(image, node)`.
template <class Primitive, class T, int D, class Reach, class Visit>
MORTREE_HOST_DEVICE void for_each_candidate(const BvhView<Primitive>& tree, const Ball<T, D>& ball,
                                            const Reach& reach, const Visit& visit) {
  if (!ball.is_live) return;
  Steps<D> steps{};
  do {
    const Image<T, D> image = ball.site.image(steps);
    T high = 0;
    const auto enter = [&](Index node, const Box<T, D>& box) {
      high = reach(image, node);
      return distance_squared(image.point, box) <= high;
    };
    const Walk outcome = walk_slots(tree, ball.site.slots(), enter, [&](Index slot) {
      const T squared_distance = distance_squared(image.point, tree.primitives[slot]);
      return squared_distance <= high ? call(visit, image, slot, squared_distance) : Walk::proceed;
    });
    if (outcome == Walk::stop) return;
  } while (is_point<Primitive> && ball.images.advance_from_home(steps));
}

/// Calls `visit(slot, squared distance, steps)` for each image of a primitive in the ball.
template <class Primitive, class T, int D, class Visit>
MORTREE_HOST_DEVICE void for_each_in_ball(const BvhView<Primitive>& tree, const Ball<T, D>& ball,
                                          const Visit& visit) {
  for_each_candidate(
      tree, ball,
      [&](const Image<T, D>& image, Index) {
        return image.band(ball.radius, ball.squared_radius).high;
      },
      [&](const Image<T, D>& image, Index slot, T rough) {
        const T squared_distance = true_squared_distance(tree, ball.site, image, slot, rough);
        return squared_distance <= ball.squared_radius
                   ? call(visit, slot, squared_distance, image.steps)
                   : Walk::proceed;
      });
}

}  // namespace mortree::detail

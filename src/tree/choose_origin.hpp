#pragma once

#include <cstdint>

#include <mortree/detail/tree/system.hpp>

// Finds where a system's box lies, from a sample of its points, so that a build need not wrap them.
//
// Along each axis, the sample's least and greatest are left out, since they may have run away. If
// the rest fits a box with a corner at a whole cell, or a centred one, that is the box. Otherwise
// it lies around their middle. The leeway takes in what the sample missed. Any origin gives the
// same answers.
namespace mortree::detail {

/// So few points gain nothing from a leeway, which adds to the images of a long radius.
inline constexpr Index fewest_to_sample = 129;

/// Zero, unless two of three points lie far from it, where wrapping them would widen the margins.
template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> origin_of_few(const Lattice<T, D>& lattice, const Vec<T, D>& first,
                                            const Vec<T, D>& second, const Vec<T, D>& third) {
  const Vec<T, D> a = lattice.fractions(first);
  const Vec<T, D> b = lattice.fractions(second);
  Vec<T, D> origin = lattice.fractions(third);
  for (int axis = 0; axis < D; ++axis) {
    const T median =
        greater(lesser(a[axis], b[axis]), lesser(greater(a[axis], b[axis]), origin[axis]));
    const bool is_far = std::fabs(median) > 8 && std::fabs(median) <= lattice.most_cells;
    origin[axis] = is_far ? std::floor(median) : 0;
  }
  return origin;
}

/// Sets the origin and the leeway of a system whose points are `input[begin]` up to `input[end]`.
template <class T, int D, class Input>
MORTREE_HOST_DEVICE void choose_origin(const Input& input, Index begin, Index end,
                                       System<T, D>& system) {
  system.origin = {};
  system.leeway = 0;
  if (end <= begin || system.lattice.half_height == infinity<T>()) return;
  if (end - begin < fewest_to_sample) {
    system.origin = origin_of_few(system.lattice, input[begin], input[begin + (end - begin) / 2],
                                  input[end - 1]);
    return;
  }

  Box<T, D> outer = Box<T, D>::empty();
  Box<T, D> inner = outer;
  const Lattice<T, D> lattice = system.lattice;
  constexpr std::uint32_t reads_in_flight = 16;
  for (std::uint32_t first = 0; first < 64; first += reads_in_flight) {
    Vec<T, D> sample[reads_in_flight];
    for (std::uint32_t i = 0; i < reads_in_flight; ++i) {
      // Steps of the golden ratio do not fall in with the rows of a crystal.
      const std::uint64_t share = (first + i) * 0x9E3779B1U;
      sample[i] =
          input[begin + static_cast<Index>(share * static_cast<std::uint32_t>(end - begin) >> 32)];
    }
    for (const Vec<T, D>& point : sample) {
      const Vec<T, D> cells = lattice.fractions(point);
      for (int axis = 0; axis < D; ++axis) {
        if (!(std::fabs(cells[axis]) <= lattice.most_cells)) continue;
        inner.min[axis] = lesser(inner.min[axis], greater(outer.min[axis], cells[axis]));
        inner.max[axis] = greater(inner.max[axis], lesser(outer.max[axis], cells[axis]));
        outer.min[axis] = lesser(outer.min[axis], cells[axis]);
        outer.max[axis] = greater(outer.max[axis], cells[axis]);
      }
    }
  }

  bool all_fit = true;
  for (int axis = 0; axis < D; ++axis) {
    if (!(inner.min[axis] <= inner.max[axis])) continue;
    const auto fits = [&](T origin) {
      return origin - T(1) / 32 <= inner.min[axis] && inner.max[axis] <= origin + T(33) / 32;
    };
    const T middle = (inner.min[axis] + inner.max[axis]) / 2;
    T origin = 0;
    if (!fits(origin)) origin = T(-0.5);
    if (!fits(origin)) origin = std::floor(middle);
    if (!fits(origin) && fits(middle - T(0.5))) origin = middle - T(0.5);
    system.origin[axis] = origin;
    all_fit = all_fit && fits(origin);
  }
  // Where many points have to be wrapped anyway, a leeway would only spread them out.
  system.leeway = all_fit ? T(most_leeway) : 0;
}

}  // namespace mortree::detail

#pragma once

#include <mortree/shapes.hpp>

// How far a distance that only prunes can be from the one that decides.
//
// With V the cell's vectors, the distance from a query q to an image of a point p is defined on the
// coordinates as given: the length of (p - q) + S V, rounded in that order. A search sees a *rough*
// distance in its place, from q' - s V to p'. There q' = q - m V and p' = p - n V are the points
// wrapped into the cell, s are the image's steps, and so S = s + m - n.
//
// All bounds are to first order in the unit roundoff u. A vector's size |x| is the sum of the
// magnitudes of those coordinates that s, m or n change; the others are the same in both
// distances. The size of so many cells is the sum of their vectors' sizes. Let C be that of |s| +
// |m| + |n| cells, and d the distance. Adding k V to a vector is out by 3u times the size of |k|
// cells for the products and their sum, and by u times the result. So:
//
//   the shifts by m, n and s            3u C
//   rounding q'                          u |q'|
//   rounding q' - s V                    u (|q'| + C)
//   rounding p'                          u (|q'| + C + d)
//   subtracting those two                u d
//   p - q                                u (C + d)
//   its shift by S                      3u C + u d
//   two sums of squares, fused or not   3u d
//
// That is at most 9u (|q'| + C) + 7u d. Taking d from the largest square within a radius adds u d,
// and `band_around` itself rounds by 2u d. `Lattice::margin` allows 16u (|q'| + C) for the first
// part, and `band_around` 16u d for the second. The count holds for each coordinate by itself too.
namespace mortree::detail {

/// The 16u above: room for 9 roundings of the coordinates, and for 10 of the distance.
template <class T>
MORTREE_HOST_DEVICE constexpr T rounding_bound() {
  return 16 * unit_roundoff<T>();
}

/// A rough squared distance up to `low` is in range, and one past `high` is not. Between the two,
/// only the defining distance can tell.
template <class T>
struct Band {
  T low, high;
};

/// The band for rough distances that may be `margin` out, and whose squares were summed in any way.
template <class T>
MORTREE_HOST_DEVICE Band<T> band_around(T radius, T margin) {
  // A product that underflows loses less than the least normal number, 2^-126 or 2^-1022, even if
  // it is flushed to zero. The two distances have six products between them.
  constexpr auto underflow = static_cast<T>(sizeof(T) == 4 ? 0x1p-120 : 0x1p-1000);
  // Two points are at most 2 sqrt(3) limits apart, and the square of 16 limits is still finite.
  radius = lesser(4 * coordinate_limit<T>(), radius);
  margin += rounding_bound<T>() * radius;
  const T inner = greater(T(0), radius - margin);
  const T outer = lesser(16 * coordinate_limit<T>(), radius + margin);
  return {inner * inner - underflow, outer * outer + underflow};
}

}  // namespace mortree::detail

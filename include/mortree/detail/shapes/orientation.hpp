#pragma once

#include <cstdint>
#include <cstring>

#include <mortree/shapes.hpp>

// On which side of a plane or a line a point lies, exactly, for coordinates within
// `coordinate_limit`. Floats are widened to double. Each step runs only if the last cannot decide:
//
// 1. The rounded determinant, with a bound on its error (Shewchuk 1997, "Adaptive Precision
//    Floating-Point Arithmetic and Fast Robust Geometric Predicates").
// 2. Plain reasons for a zero, such as a repeated point.
// 3. 128-bit integers, if the coordinates are short enough.
// 4. Integers of any length. Shewchuk's expansions of doubles would overflow and underflow.

// Keeps one copy of a large function that has many callers.
#if defined(__GNUC__) || defined(__clang__)
#define MORTREE_OUT_OF_LINE __attribute__((noinline)) inline
#else
#define MORTREE_OUT_OF_LINE inline
#endif

namespace mortree::detail {

/// The product of three doubles, in base 2^32: the digits times 2^(32 `place`).
class ExactProduct {
 public:
  static constexpr int size = 6;

  MORTREE_HOST_DEVICE ExactProduct(double x, double y, double z) {
    int exponent = 0;
    const std::uint64_t factors[3] = {split(x, exponent), split(y, exponent), split(z, exponent)};
    place = exponent / 32;
    digits[0] = 1U << exponent % 32;
    MORTREE_UNROLL
    for (const std::uint64_t factor : factors) multiply_by(factor);
  }

  std::uint32_t digits[size] = {};  ///< 31 + 3 x 53 bits fit.
  int place;
  bool is_negative = false;

 private:
  /// Returns the significand. Exponents are left biased, which scales every product alike.
  MORTREE_HOST_DEVICE std::uint64_t split(double value, int& exponent) {
    std::uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    constexpr std::uint64_t leading_one = std::uint64_t{1} << 52;
    const auto biased = static_cast<int>(bits >> 52 & 0x7FF);
    is_negative ^= bits >> 63 != 0;
    exponent += greater(biased, 1);
    return (bits & (leading_one - 1)) | (biased > 0 ? leading_one : 0);
  }

  MORTREE_HOST_DEVICE void multiply_by(std::uint64_t factor) {
    std::uint64_t carry = 0;
    MORTREE_UNROLL
    for (std::uint32_t& digit : digits) {
      const std::uint64_t low = digit * (factor & 0xFFFFFFFF) + (carry & 0xFFFFFFFF);
      carry = (low >> 32) + (carry >> 32) + digit * (factor >> 32);
      digit = static_cast<std::uint32_t>(low);
    }
  }
};

/// Sets `sign` to that of ((b - a) x (c - a)) . (d - a), if the coordinates on each axis are 40-bit
/// integers times one power of two, as floats of like size are. Otherwise it returns false. The
/// differences have 41 bits, so the six products of three add up to less than 2^126.
MORTREE_HOST_DEVICE inline bool short_orientation(const Vec3d (&points)[4], int& sign) {
  std::int64_t edges[3][3];
  MORTREE_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    double largest = 0;
    for (const Vec3d& point : points) largest = greater(largest, std::fabs(point[axis]));
    int exponent = 0;
    std::frexp(largest, &exponent);
    // The scale must be finite, and at least one so that no small coordinate underflows.
    if (exponent < -900 || exponent > 40) return false;
    const double scale = std::ldexp(1.0, 40 - exponent);
    std::int64_t wholes[4];
    MORTREE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const double scaled = points[i][axis] * scale;
      wholes[i] = static_cast<std::int64_t>(scaled);
      if (static_cast<double>(wholes[i]) != scaled) return false;
      if (i > 0) edges[i - 1][axis] = wholes[i] - wholes[0];
    }
  }
  __extension__ using Wide = __int128;
  Wide determinant = 0;
  MORTREE_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const int next = (axis + 1) % 3;
    const int last = (axis + 2) % 3;
    determinant += (Wide{edges[0][next]} * edges[1][last] - Wide{edges[0][last]} * edges[1][next]) *
                   edges[2][axis];
  }
  sign = (determinant > 0) - (determinant < 0);
  return true;
}

/// The sign of ((b - a) x (c - a)) . (d - a) for any coordinates, as a sum of 24 products of them.
///
/// Those may lie 6,000 bits apart, which is too much for a GPU thread to hold. So they are added a
/// window of digits at a time, from the lowest. One window nearly always holds them all.
MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE int exact_orientation(const Vec3d (&points)[4]) {
  if (int sign = 0; short_orientation(points, sign)) return sign;
  constexpr int window = 12;
  constexpr int none = INT32_MAX;
  std::int64_t carry = 0;
  bool has_digits = false;
  // The first round starts below every product, and only finds the lowest.
  for (int start = -window; start != none;) {
    std::int64_t sums[window] = {};
    int next = none;
    for (int term = 0; term < 24; ++term) {
      // Each point is left out in turn, and the other three give x, y and z in every order.
      const int left_out = term / 6;
      const int swapped = term % 2;
      const int first = term % 6 / 2;
      const auto point = [&](int i) -> const Vec3d& { return points[(left_out + 1 + i % 3) % 4]; };
      const double x = point(first).x;
      const double y = point(first + 1 + swapped).y;
      const double z = point(first + 2 - swapped).z;
      if (x == 0 || y == 0 || z == 0) continue;

      const ExactProduct product(x, y, z);
      const bool subtracts = product.is_negative != ((left_out + swapped) % 2 == 1);
      MORTREE_UNROLL
      for (int i = 0; i < ExactProduct::size; ++i) {
        const int at = product.place + i - start;
        const std::int64_t digit = product.digits[i];
        if (at >= window) next = lesser(next, start + at);
        if (at >= 0 && at < window) sums[at] += subtracts ? -digit : digit;
      }
    }
    for (const std::int64_t sum : sums) {
      carry += sum;
      has_digits |= (carry & 0xFFFFFFFF) != 0;
      carry >>= 32;
    }
    // Digits that no product reaches can be passed over, unless a carry runs through them.
    start = next == none || carry == 0 ? next : start + window;
  }
  return carry < 0 ? -1 : (carry > 0 || has_digits ? 1 : 0);
}

/// More than underflow can lose in a determinant. Each of the six products of a cross product loses
/// at most 2^-1075, and is then multiplied by a difference of at most 2e150: 3e-173 in all.
inline constexpr double underflow_error = 1e-170;

/// Bounds the error of dot(cross(u, v), w), for vectors that are rounded differences. After an
/// overflow it is infinite or NaN, so that no result is greater.
///
/// Each of the six terms rounds at most 8 times: in its three factors, two products, the cross
/// product's difference and two sums. The rest of the 10 covers higher orders, and the bound's own
/// rounding.
MORTREE_HOST_DEVICE inline double determinant_error(const Vec3d& u, const Vec3d& v,
                                                    const Vec3d& w) {
  const double magnitude = (std::fabs(u.y * v.z) + std::fabs(u.z * v.y)) * std::fabs(w.x) +
                           (std::fabs(u.z * v.x) + std::fabs(u.x * v.z)) * std::fabs(w.y) +
                           (std::fabs(u.x * v.y) + std::fabs(u.y * v.x)) * std::fabs(w.z);
  return 10 * unit_roundoff<double>() * magnitude + underflow_error;
}

/// 1 if `d` is on the side from which a, b, c run counter-clockwise, -1 if on the other, 0 if the
/// four are in a plane.
MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE int orientation(const Vec3d& a, const Vec3d& b,
                                                        const Vec3d& c, const Vec3d& d) {
  const Vec3d u = b - a;
  const Vec3d v = c - a;
  const Vec3d w = d - a;
  const double determinant = dot(cross(u, v), w);
  if (std::fabs(determinant) > determinant_error(u, v, w)) return determinant > 0 ? 1 : -1;

  // The zeros that meshes are full of.
  for (int axis = 0; axis < 3; ++axis) {
    if (u[axis] == 0 && v[axis] == 0 && w[axis] == 0) return 0;
  }
  if (a == b || a == c || a == d || b == c || b == d || c == d) return 0;
  const Vec3d points[4] = {a, b, c, d};
  return exact_orientation(points);
}

/// 1 if a, b, c run counter-clockwise seen from the positive end of `axis`, -1 if clockwise, and 0
/// if they appear in line.
MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE int orientation(const Vec3d& a, const Vec3d& b,
                                                        const Vec3d& c, int axis) {
  const auto flat = [&](const Vec3d& point) {
    return Vec3d{point[(axis + 1) % 3], point[(axis + 2) % 3], 0};
  };
  const Vec3d u = flat(b) - flat(a);
  const Vec3d v = flat(c) - flat(a);
  const double left = u.x * v.y;
  const double right = u.y * v.x;
  // Each term rounds 4 times: in its two factors, their product and the difference.
  const double error =
      5 * unit_roundoff<double>() * (std::fabs(left) + std::fabs(right)) + underflow_error;
  if (std::fabs(left - right) > error) return left > right ? 1 : -1;

  if (((u.x == 0 || v.y == 0) && (u.y == 0 || v.x == 0)) || flat(b) == flat(c)) return 0;
  const Vec3d points[4] = {flat(a), flat(b), flat(c), {0, 0, 1}};
  return exact_orientation(points);
}

}  // namespace mortree::detail

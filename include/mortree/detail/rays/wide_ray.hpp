#pragma once

#include <mortree/detail/rays/wide_tree.hpp>

namespace mortree::detail {

/// Stops nvcc from working a ray's constant out again at every node.
MORTREE_HOST_DEVICE inline std::uint32_t kept_in_register(std::uint32_t value) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+r"(value));
#endif
  return value;
}

/// A ray, as the boxes of a wide node see it. Distances are in units of the direction's largest
/// component, from where the ray starts, so that they neither overflow nor have a sign to mind.
///
/// Every plane is moved outwards by 32 roundings of its distance and 1/64 of a cell. No cell is
/// under 2^-11 of its node's longest side, so that exceeds the error of this test and of a
/// primitive's own: a box is never culled if something in it would be hit.
template <class T>
class WideRay {
 public:
  static constexpr T rounding = 32 * unit_roundoff<T>();
  static constexpr T cell_margin = T(0x1p-6);
  static constexpr auto steepest = static_cast<T>(sizeof(T) == 4 ? 0x1p54 : 0x1p200);
  static constexpr auto least_limit = static_cast<T>(sizeof(T) == 4 ? 0x1p-120 : 0x1p-1000);

  WideRay() = default;

  /// `spread` widens the boxes further, by that share of the distance to the far end of `bounds`.
  MORTREE_HOST_DEVICE WideRay(const Ray<T, 3>& ray, const Box<T, 3>& bounds, T spread)
      : origin_(ray.origin), speed_(largest_component(ray.direction)) {
    const T reach = 2 * greater(largest_component(bounds.min - origin_),
                                largest_component(bounds.max - origin_));
    const T per_speed = 1 / speed_;
    start_ = clamped(ray.tmin * speed_, -reach, reach);
    MORTREE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      slope_[axis] =
          clamped(roughly_one_over(ray.direction[axis] * per_speed), -steepest, steepest);
      // A ray that runs along a slab stays inside it for as long as there is anything to hit.
      const T along = std::fabs(slope_[axis]) == steepest ? reach : 0;
      slack_[axis] =
          along + rounding * std::fabs(start_) + spread * reach * std::fabs(slope_[axis]);
      entries_[axis] = kept_in_register(slope_[axis] < 0 ? 0x01000000U : 0x0100U);
    }
  }

  MORTREE_HOST_DEVICE bool is_backwards(int axis) const { return entries_[axis] != 0x0100; }

  /// The distance at `tmax`, and above zero.
  MORTREE_HOST_DEVICE T limit(T tmax) const {
    return greater(T{least_limit}, multiply_add(tmax, speed_, -start_));
  }

  /// The lower bit of each child whose box the ray may meet up to `tmax`. Empty children have any.
  MORTREE_HOST_DEVICE std::uint32_t children_met(const WideNode<T>& node, T tmax) const {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<T, float>) return met_on_device(node, limit(tmax));
#endif
    const Slab slabs[3] = {slab(node, 0, 0), slab(node, 1, 0), slab(node, 2, 0)};
    std::uint32_t met = 0;
    MORTREE_UNROLL
    for (int child = 0; child < wide_children; ++child) {
      T enter = 0;
      T exit = limit(tmax);
      MORTREE_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        const int side = is_backwards(axis) ? 1 : 0;
        const auto first = static_cast<T>(node.plane(axis, child, side));
        const auto last = static_cast<T>(node.plane(axis, child, 1 - side));
        enter = greater(enter, multiply_add(first, slabs[axis].step, slabs[axis].enter));
        exit = lesser(exit, multiply_add(last, slabs[axis].step, slabs[axis].exit));
      }
      met |= enter <= exit ? 1U << 2 * child : 0;
    }
    return met;
  }

 private:
  /// The plane with number `bias` + q is entered at `enter` + (`bias` + q) `step`.
  struct Slab {
    T step, enter, exit;
  };

  MORTREE_HOST_DEVICE static T multiply_add(T a, T b, T c) {
#ifdef __CUDA_ARCH__
    return std::fma(a, b, c);
#else
    return a * b + c;
#endif
  }

  /// Within two roundings, which the margins cover.
  MORTREE_HOST_DEVICE static T roughly_one_over(T value) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<T, float>) return __fdividef(1, value);
#endif
    return 1 / value;
  }

  MORTREE_HOST_DEVICE Slab slab(const WideNode<T>& node, int axis, T bias) const {
    const T step = node.cell(axis) * slope_[axis];
    const T base = multiply_add(node.origin[axis] - origin_[axis], slope_[axis], -start_);
    const T margin = multiply_add(rounding, std::fabs(base),
                                  multiply_add(cell_margin, std::fabs(step), slack_[axis]));
    const T biased = bias == 0 ? base : multiply_add(-bias, step, base);
    return {step, biased - margin, biased + margin};
  }

#ifdef __CUDA_ARCH__
  // One dot product picks a plane's byte and drops it into the mantissa of 2^15, which is several
  // times as fast as a conversion. Floats compare as integers where it matters: from zero up.
  __device__ std::uint32_t met_on_device(const WideNode<T>& node, float limit) const {
    constexpr std::uint32_t bias_bits = 0x47000000;
    const Slab slabs[3] = {slab(node, 0, 0x1p15F), slab(node, 1, 0x1p15F), slab(node, 2, 0x1p15F)};
    std::uint32_t signs = 0;
#pragma unroll
    for (int child = wide_children - 1; child >= 0; --child) {
      int enters[3];
      int exits[3];
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) {
        const auto distance = [&](std::uint32_t weights, float offset) {
          const std::uint32_t bytes = node.planes[axis][child / 2];
          const std::uint32_t plane = child % 2 == 0 ? __dp2a_lo(weights, bytes, bias_bits)
                                                     : __dp2a_hi(weights, bytes, bias_bits);
          return __float_as_int(fmaf(__uint_as_float(plane), slabs[axis].step, offset));
        };
        enters[axis] = distance(entries_[axis], slabs[axis].enter);
        exits[axis] = distance(entries_[axis] ^ 0x01000100, slabs[axis].exit);
      }
      const int enter = max(max(max(enters[0], enters[1]), enters[2]), 0);
      const int exit = min(min(min(exits[0], exits[1]), exits[2]), __float_as_int(limit));
      const float gap = __int_as_float(enter) - __int_as_float(exit);
      signs = __funnelshift_l(__float_as_uint(gap), signs, 2);
    }
    return signs >> 1 & child_bits;
  }
#endif

  Vec<T, 3> origin_, slope_, slack_;
  T speed_, start_;
  std::uint32_t entries_[3];  ///< Two 16-bit weights: 256 for the side that is entered, and zero.
};

}  // namespace mortree::detail

#pragma once

#include <mortree/detail/rays/turned_node.hpp>

// The slab test of one ray against the eight boxes of a wide node.
//
// A *distance* here is a depth (see shapes/ray.inl), counted from `start`, the depth at tmin. So
// distances do not overflow for any length of the direction, and only those from zero up matter.
// On each axis, the ray meets plane q of the node's grid at the distance base + q step, which
// takes one multiply-add.
//
// The test is not the same on all machines, and need not be. Its invariant is that a box is never
// culled if a primitive in it would be hit, so the answer depends on the primitives' tests alone.
namespace mortree::detail {

/// Stops nvcc from working a ray's constant out again at every node. Its front end cannot see
/// through a shift by nothing, which its assembler then drops.
MORTREE_HOST_DEVICE inline std::uint32_t kept_in_register(std::uint32_t value) {
#ifdef __CUDA_ARCH__
  value = __funnelshift_r(value, value, 0);
#endif
  return value;
}

/// A ray, as the boxes of a wide node see it.
///
/// Every plane is moved outwards by 32 eps (|base| + |start|) + |step| / 64. It can only cull a hit
/// wrongly if their distances nearly agree, so in the hit bound of shapes/ray.inl, Z is at most
/// |base| + |start| + 255 |step|. No spacing is under 2^-11 of its node's longest side, so E is at
/// most 2^11 |step|. The errors, in units of the margin's two terms, are then at most:
///
///                                            eps (|base| + |start|)   |step|
///     this test and its limit                10                       2^-12
///     the planes, as `set_boxes` finds them                           2^-14
///     two sums beside the GPU's bias of 2^15                          2^-8
///     the hit bound, 20 eps Z + 16 eps E     20                       2^-8
///     in all                                 30                       under 1 / 100
///
/// Of the first 10, the GPU takes 4 for the slope, and one each for the origin's offset, the base,
/// the bias, the margin, the plane's sum and the limit. The CPU takes 3 for the slope and has no
/// bias, but rounds the base and the limit twice.
///
/// A node may be smaller than the E of a cut triangle. TriangleCutter widens the parts for that.
template <class T>
class WideRay {
 public:
  static constexpr T rounding = 32 * unit_roundoff<T>();
  static constexpr T spacing_margin = T(0x1p-6);
  /// The greatest slope. Times any offset, or 2^15 spacings, it is still finite.
  static constexpr auto steepest = static_cast<T>(sizeof(T) == 4 ? 0x1p54 : 0x1p200);
  /// The GPU's test is strict, so a limit of zero would cull the boxes in which the ray starts.
  static constexpr auto least_limit = static_cast<T>(sizeof(T) == 4 ? 0x1p-120 : 0x1p-1000);

  WideRay() = default;

  /// `bounds` are the tree's. `spread` is for a scene's top-level tree, and widens the boxes by
  /// that share of `reach`, which is twice the farthest that a hit can be.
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
      // Clamping the slope pulls a slab's planes towards the origin, as if a ray that runs along
      // the slab left it early. Adding `reach` puts them past every hit again.
      const T along = std::fabs(slope_[axis]) == steepest ? reach : 0;
      slack_[axis] =
          along + rounding * std::fabs(start_) + spread * reach * std::fabs(slope_[axis]);
      entries_[axis] = kept_in_register(slope_[axis] < 0 ? 0x01000000U : 0x0100U);
    }
  }

  MORTREE_HOST_DEVICE bool is_backwards(int axis) const { return entries_[axis] != 0x0100; }

  /// The distance at `tmax`, raised to `least_limit`.
  MORTREE_HOST_DEVICE T limit(T tmax) const {
    return greater(T{least_limit}, multiply_add(tmax, speed_, -start_));
  }

  /// Of `child_bits`, those of the children whose boxes the ray may meet up to `tmax`. The bit of a
  /// child that is not there means nothing.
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

  /// Those of the children in `met` that the ray may meet by their turned bounds too.
  MORTREE_HOST_DEVICE std::uint32_t still_met(const WideNode<T>& node, const TurnedNode<T>& turned,
                                              std::uint32_t met, T tmax) const {
    const Vec<T, 3> heading{roughly_one_over(slope_.x), roughly_one_over(slope_.y),
                            roughly_one_over(slope_.z)};
    const Vec<T, 3> offset = origin_ - node.origin;
    const TurnedSlab<T> slabs[2] = {
        TurnedSlab<T>::of(turned.axes[0], node.spacing(0), offset, heading, start_),
        TurnedSlab<T>::of(turned.axes[1], node.spacing(0), offset, heading, start_)};
    for (std::uint32_t left = met; left != 0; left &= left - 1) {
      std::uint32_t planes = turned.planes[lowest_bit(left) / 2];
      T enter = 0;
      T exit = limit(tmax);
      MORTREE_UNROLL
      for (const TurnedSlab<T>& slab : slabs) {
        const T low = multiply_add(static_cast<T>(planes & 0xFF), slab.step, slab.low);
        const T high = multiply_add(static_cast<T>(planes >> 8 & 0xFF), slab.step, slab.high);
        enter = greater(enter, lesser(low, high));
        exit = lesser(exit, greater(low, high));
        planes >>= 16;
      }
      if (enter > exit) met ^= left & ~(left - 1);
    }
    return met;
  }

 private:
  /// One axis of a node's grid, with the margins. A box is entered through plane q at the distance
  /// `enter` + (`bias` + q) `step`, and left likewise at `exit`.
  struct Slab {
    T step, enter, exit;
  };

  /// On the GPU this is the hardware's reciprocal, which is within an ulp, or 2 eps.
  MORTREE_HOST_DEVICE static T roughly_one_over(T value) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<T, float>) return __fdividef(1, value);
#endif
    return 1 / value;
  }

  MORTREE_HOST_DEVICE Slab slab(const WideNode<T>& node, int axis, T bias) const {
    const T step = node.spacing(axis) * slope_[axis];
    const T base = multiply_add(node.origin[axis] - origin_[axis], slope_[axis], -start_);
    const T margin = multiply_add(rounding, std::fabs(base),
                                  multiply_add(spacing_margin, std::fabs(step), slack_[axis]));
    const T biased = bias == 0 ? base : multiply_add(-bias, step, base);
    return {step, biased - margin, biased + margin};
  }

#ifdef __CUDA_ARCH__
  /// `children_met` for floats. One dot product picks a plane's byte and drops it into the mantissa
  /// of 2^15, which is several times as fast as a conversion. Distances are compared as integers,
  /// which is right from zero up. The sign of enter - exit is then the child's bit.
  __device__ std::uint32_t met_on_device(const WideNode<T>& node, float limit) const {
    constexpr std::uint32_t bias_bits = 0x47000000;  // 2^15, in which 256 ulps are one.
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

  Vec<T, 3> origin_;
  Vec<T, 3> slope_;  ///< Distance per unit of each axis, so at least 1 in magnitude.
  Vec<T, 3> slack_;  ///< The part of the margin that is the same for all nodes.
  T speed_;          ///< Distance per unit of t.
  T start_;
  /// For each axis, 16-bit weights for a child's low and high byte: 256 for the face through which
  /// the ray enters, and zero for the other.
  std::uint32_t entries_[3];
};

}  // namespace mortree::detail

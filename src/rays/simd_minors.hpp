#pragma once

#include "rays/simd_instructions.hpp"

#ifdef MORTREE_HAS_SIMD

namespace mortree::detail::simd {

/// a b - c d in each lane. As with `product_error`, a fused multiply-add gives what each product
/// lost to rounding.
class Minors {
 public:
  MORTREE_SIMD Minors(Floats4 a, Floats4 b, Floats4 c, Floats4 d)
      : a_(a), b_(b), c_(c), d_(d), left_(a * b), right_(c * d) {}

  /// Zero, or with the right sign, since rounding keeps the order of the two products.
  MORTREE_SIMD Floats4 rough() const { return left_ - right_; }
  MORTREE_SIMD Floats4 accurate() const { return rough() + errors(); }
  /// Whether `difference_of_products` is zero in every lane.
  MORTREE_SIMD bool are_zero() const {
    return lanes_where(left_ != right_) == 0 && lanes_where(errors() != 0) == 0;
  }

 private:
  MORTREE_SIMD Floats4 errors() const {
    return multiply_add(a_, b_, -left_) - multiply_add(c_, d_, -right_);
  }

  Floats4 a_, b_, c_, d_, left_, right_;
};

/// The cross product, in the first three lanes.
MORTREE_SIMD inline Minors cross_minors(Floats4 u, Floats4 v) {
  return {picked<1, 2, 0, 0>(u), picked<2, 0, 1, 1>(v), picked<2, 0, 1, 1>(u),
          picked<1, 2, 0, 0>(v)};
}

}  // namespace mortree::detail::simd

#endif

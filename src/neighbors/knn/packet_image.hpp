#pragma once

#include "neighbors/packet.hpp"

namespace mortree::detail {

/// The defining distances from one periodic image of a packet's queries, for all lanes at once.
/// They round exactly as `Site::separation` does.
template <class T, int D>
class PacketImage {
 public:
  void set(int lane, const Site<T, D>& site, const Steps<D>& steps) {
    const Vec<T, D> shift = exact_shift(site.system->lattice, steps + site.origin.wraps);
    for (int axis = 0; axis < D; ++axis) {
      given_[axis][lane] = site.origin.given[axis];
      shift_[axis][lane] = shift[axis];
    }
  }

  /// NaN where a shift is too large for T to count exactly.
  Lanes<T> distances_squared(const Lattice<T, D>& lattice, const Unwrapped<T, D>& other) const {
    const Vec<T, D> others = exact_shift(lattice, other.wraps);
    Lanes<T> shift[3] = {};
    for (int axis = 0; axis < D; ++axis) shift[axis] = shift_[axis] - others[axis];
    Lanes<T> total{};
    for (int along = 0; along < D; ++along) {
      Lanes<T> sum = shift[0] * lattice.given[0][along];
      for (int axis = 1; axis < D; ++axis) sum += shift[axis] * lattice.given[axis][along];
      const Lanes<T> way = (other.given[along] - given_[along]) + sum;
      total += way * way;
    }
    return total;
  }

 private:
  static Vec<T, D> exact_shift(const Lattice<T, D>& lattice, const Steps<D>& steps) {
    const Steps<D> shift = lattice.shift_of(steps);
    Vec<T, D> counts{};
    for (int axis = 0; axis < D; ++axis) counts[axis] = static_cast<T>(shift[axis]);
    if (sizeof(T) == 4 && size_of(counts) > T(0x1p22)) counts.x = static_cast<T>(NAN);
    return counts;
  }

  Lanes<T> given_[3] = {};
  Lanes<T> shift_[3] = {};
};

}  // namespace mortree::detail

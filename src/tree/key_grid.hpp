#pragma once

#include <cstdint>

#include <mortree/input.hpp>

namespace mortree::detail {

/// Deposits the low bits of a number at the set bits of a mask, in five masked shifts.
class BitSpreader {
 public:
  BitSpreader() = default;

  MORTREE_HOST_DEVICE explicit BitSpreader(std::uint32_t mask) : mask_(mask), landings_{} {
    // A bit travels as far as there are gaps below its place, one binary digit of that distance at
    // a time. Here the trip is made backwards: a running parity of the gaps gives the lowest digit
    // of every distance at once, and keeping every second gap brings up the next digit.
    std::uint32_t gaps = ~mask << 1;
    MORTREE_UNROLL
    for (int digit = 0; digit < 5; ++digit) {
      std::uint32_t parity = gaps;
      for (int reach = 1; reach < 32; reach *= 2) parity ^= parity << reach;
      landings_[digit] = mask & parity;
      mask = (mask & ~parity) | landings_[digit] >> (1 << digit);
      gaps &= ~parity;
    }
  }

  MORTREE_HOST_DEVICE std::uint32_t operator()(std::uint32_t bits) const {
    MORTREE_UNROLL
    for (int digit = 4; digit >= 0; --digit) {
      bits = (bits & ~landings_[digit]) | (bits << (1 << digit) & landings_[digit]);
    }
    return bits & mask_;
  }

 private:
  std::uint32_t mask_;
  std::uint32_t landings_[5];
};

/// Morton keys over a box. Each bit halves the longest side of the bins so far, so flat or long
/// data, and 2D data with z = 0, wastes no bits on its short sides. For a cube these are the plain
/// codes.
template <class T>
class KeyGrid {
 public:
  KeyGrid() = default;

  MORTREE_HOST_DEVICE KeyGrid(const Box<T, 3>& box, int bits) : origin_(box.min) {
    // A scale is at most 2^24 bins over a side, so from this length on it stays below 2^124 in
    // float and 2^1014 in double. A shorter side counts as flat: its square underflows anyway.
    constexpr auto shortest = static_cast<T>(sizeof(T) == 4 ? 0x1p-100 : 0x1p-990);
    // Float counts exactly up to here.
    constexpr auto most_bins = static_cast<T>(1 << 24);

    const Vec<T, 3> extent = box.max - box.min;
    Vec<T, 3> side{};
    Vec<T, 3> bins{1, 1, 1};
    Vec<std::uint32_t, 3> masks{};
    for (int axis = 0; axis < 3; ++axis) side[axis] = extent[axis] >= shortest ? extent[axis] : 0;
    for (int bit = bits - 1; bit >= 0; --bit) {
      const T longest = greater(side.x, greater(side.y, side.z));
      const int halved = longest == 0 ? -1 : (side.x == longest ? 0 : (side.y == longest ? 1 : 2));
      MORTREE_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        if (axis != halved) continue;
        masks[axis] |= 1U << bit;
        bins[axis] *= 2;
        side[axis] *= bins[axis] < most_bins ? T(0.5) : T(0);
      }
    }
    MORTREE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      scale_[axis] = masks[axis] != 0 ? bins[axis] / extent[axis] : 0;
      last_bin_[axis] = bins[axis] - 1;
      spreaders_[axis] = BitSpreader(masks[axis]);
    }
  }

  /// Whether the points that span the box get more than one key.
  MORTREE_HOST_DEVICE bool separates() const { return last_bin_ != Vec<T, 3>{}; }

  MORTREE_HOST_DEVICE std::uint32_t key(const Vec<T, 3>& point) const {
    std::uint32_t code = 0;
    MORTREE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const T bin = lesser(last_bin_[axis], (point[axis] - origin_[axis]) * scale_[axis]);
      code |= spreaders_[axis](static_cast<std::uint32_t>(static_cast<std::int32_t>(bin)));
    }
    return code;
  }

 private:
  Vec<T, 3> origin_, scale_, last_bin_;
  BitSpreader spreaders_[3];
};

/// The positions that keys are made from, by id: the caller's points, or the centres of the
/// other primitives' bounds.
template <class T>
struct Centers {
  Column<T> x, y, z;  ///< In 2D, z has no data.

  MORTREE_HOST_DEVICE Vec<T, 3> operator[](Index id) const {
    return {x[id], y[id], z.data != nullptr ? z[id] : T(0)};
  }
};

template <class T, int D, class Memory>
Centers<T> as_centers(const Points<T, D, Memory>& input) {
  return {input.axes[0], input.axes[1], D == 3 ? input.axes[D - 1] : Column<T>{}};
}

}  // namespace mortree::detail

#pragma once

#include <cstdint>

#include <mortree/shapes.hpp>

// The grid of a cell list: which bin a point is in, and which bins a ball meets.
//
// Bins are a radius wide in y and z and an eighth of that in x, and are numbered along x. So a ball
// lies in nine *runs* of consecutive bins, each of which is cut to the ball's chord. Space is
// endless, and a bin's number wraps around a table of fixed size. Far bins may share a number,
// which costs a few tests. In return, empty space and outliers cost nothing, and no grid has to be
// fitted to the data on the host.
//
// Every point in range is in one of a ball's runs, and no two of those runs share a number, so each
// is met exactly once.
namespace mortree::detail {

class BinGrid {
 public:
  static constexpr int slices = 8;       ///< The bins along x in one width.
  static constexpr int least_bits = 10;  ///< The smallest table still holds a ball's runs apart.

  /// A point's bin, and where in it the point lies.
  struct Place {
    std::uint32_t bin;
    Vec3f fraction;
    bool is_confined = false;
    /// In a confined place, where there can be points, in bins from this one's corner.
    Box3f occupied{Box3f::empty().max, Box3f::empty().min};
  };

  /// The table has 2^`bits` numbers. `extent` is roughly the size of the data, and only decides
  /// which bins share a number.
  template <class T>
  MORTREE_HOST_DEVICE BinGrid(T radius, const Vec3d& extent, int bits) : mask_((1U << bits) - 1) {
    // Squares that underflow can lose two of the least subnormal numbers in all, which lets in
    // pairs that are up to 5.3e-23 or 3.2e-162 past the radius. This is more than twice that.
    const double underflow = sizeof(T) == 4 ? 1.3e-22 : 1.3e-161;
    width_ = lesser<double>(radius, 4.0 * coordinate_limit<T>()) * (1 + 4 * margin) + underflow;
    scale_ = 1 / width_;

    // A run has at most 2 slices + 2 bins, and a ball three rows each way, so these least sizes
    // keep its runs apart, as long as the whole grid fits in the table. Odd strides reach all of
    // the table along any axis.
    const Vec3d least{2 * slices + 5, 3, 3};
    Vec3d bins{};
    for (int axis = 0; axis < 3; ++axis) {
      const double needed = extent[axis] * scale_ * (axis == 0 ? slices : 1) + least[axis];
      bins[axis] = clamped(needed, least[axis], 1.0 * mask_);
    }
    if (bins.x * bins.y * bins.z > most_folds * mask_) {
      // Such an extent says little about where most points are, and strides in proportion to it
      // would crowd a dense sheet into a small part of the table. These fractions, the inverse of
      // the plastic number and of its square, spread the rows of any shape evenly. Two rows of a
      // ball lie at least 0.059 tables apart, which is 60 bins in the smallest.
      y_stride_ = static_cast<std::uint32_t>(0.7548776662466927 * mask_) | 1;
      z_stride_ = static_cast<std::uint32_t>(0.5698402909980532 * mask_) | 1;
      return;
    }
    while ((bins.x + 1) * (bins.y + 1) * bins.z > mask_) {
      const int across = bins.y > bins.z ? 1 : 2;
      const int longest = bins.x / least.x > bins[across] / 3 ? 0 : across;
      bins[longest] = greater(least[longest], bins[longest] * 0.75);
    }
    y_stride_ = static_cast<std::uint32_t>(bins.x) | 1;
    z_stride_ = y_stride_ * (static_cast<std::uint32_t>(bins.y) | 1);
  }

  /// The bin at a system's origin. Steps of the golden ratio spread the systems over the table.
  MORTREE_HOST_DEVICE Place place(Index system) const {
    return {static_cast<std::uint32_t>(system) * 0x9E3779B1U & mask_, {}};
  }

  template <class T, int D>
  MORTREE_HOST_DEVICE Place place(Index system, const Vec<T, D>& point) const {
    // Numbers repeat after 2^32 bins anyway, and fmod is exact, so far points lose no accuracy.
    const double period = width_ * 0x1p32;
    Place result = place(system);
    for (int axis = 0; axis < D; ++axis) {
      const double given = point[axis];
      const double wrapped = std::fabs(given) < period ? given : std::fmod(given, period);
      const double position = wrapped * scale_ * (axis == 0 ? slices : 1);
      const double bin = std::floor(position);
      result.fraction[axis] = static_cast<float>(position - bin);
      result.bin += static_cast<std::uint32_t>(static_cast<std::int64_t>(bin)) *
                    (axis == 0 ? 1 : (axis == 1 ? y_stride_ : z_stride_));
    }
    result.bin &= mask_;
    return result;
  }

  /// Says that there are no points outside `box`, which is measured from the place's own point.
  template <class T, int D>
  MORTREE_HOST_DEVICE void confine(Place& place, const Box<T, D>& box) const {
    place.is_confined = true;
    for (int axis = 0; axis < D; ++axis) {
      const auto bins = [&](T offset) {
        const double far = 2 * slices;
        return static_cast<float>(clamped(offset * scale_ * (axis == 0 ? slices : 1), -far, far));
      };
      place.occupied.min[axis] = place.fraction[axis] + bins(box.min[axis]) - float{margin};
      place.occupied.max[axis] = place.fraction[axis] + bins(box.max[axis]) + float{margin};
    }
  }

  /// Finds the first and last bin that a ball meets in the row `dy`, `dz` away, or returns false if
  /// it meets none. The last is the lower if the run wraps around the table.
  MORTREE_HOST_DEVICE bool run(const Place& center, int dy, int dz, std::uint32_t& first,
                               std::uint32_t& last) const {
    const auto gap = [](int step, float fraction) {
      return step == 0 ? 0 : (step < 0 ? fraction : 1 - fraction);
    };
    const float gap_y = gap(dy, center.fraction.y);
    const float gap_z = gap(dz, center.fraction.z);
    const float left = 1 - gap_y * gap_y - gap_z * gap_z;
    const auto is_occupied = [&](int axis, int step) {
      return center.occupied.min[axis] <= static_cast<float>(step + 1) &&
             static_cast<float>(step) <= center.occupied.max[axis];
    };
    if (left < 0 || (center.is_confined && !(is_occupied(1, dy) && is_occupied(2, dz))))
      return false;
    const float reach = slices * root(left);
    const auto row = center.bin + static_cast<std::uint32_t>(dy) * y_stride_ +
                     static_cast<std::uint32_t>(dz) * z_stride_;
    const auto bin_at = [&](float x) {
      return (row + static_cast<std::uint32_t>(static_cast<int>(std::floor(x)))) & mask_;
    };
    float from = center.fraction.x - reach;
    float to = center.fraction.x + reach;
    if (center.is_confined) {
      from = greater(from, center.occupied.min.x);
      to = lesser(to, center.occupied.max.x);
      if (from > to) return false;
    }
    first = bin_at(from);
    last = bin_at(to);
    return true;
  }

 private:
  /// Bins are 4 margins wider than the radius, which covers all rounding. In widths:
  ///
  /// - A pair in range is at most 10 roundings of float past the radius, so the square of its
  ///   length is below 1 - 2^-10 with as much to spare.
  /// - A position is below 2^32, and is out by two roundings of double, or 2^-20. So the offset of
  ///   one point from another is out by 2^-19 on each axis, and the sums in `run` by less.
  /// - Hence `left` is at least x^2 + 2^-10, for a neighbour at x along the row. Its root is at
  ///   most 1, so it is past x by 2^-11, which is far more than x can be out.
  ///
  /// `confine` widens by one margin, in bins: there an offset is out by `slices` times 2^-19.
  static constexpr double margin = 0x1p-12;

  /// How many tables the data's extent may fill for the strides still to follow it. Those keep the
  /// rows of a ball close together in memory.
  static constexpr double most_folds = 64;

  double width_ = 0;
  double scale_ = 0;
  std::uint32_t mask_;
  std::uint32_t y_stride_ = 0;
  std::uint32_t z_stride_ = 0;
};

}  // namespace mortree::detail

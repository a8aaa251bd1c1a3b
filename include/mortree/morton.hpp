#pragma once

#include <cstdint>

#include <mortree/backend.hpp>
#include <mortree/input.hpp>

namespace mortree {

/// The bits per axis in a 64-bit Morton code.
template <int D>
inline constexpr int morton_bits = D == 2 ? 32 : 21;

namespace detail {

/// Runs of `run` set bits, every D x `run` bits.
template <int D>
MORTREE_HOST_DEVICE constexpr std::uint64_t spaced_runs(int run) {
  std::uint64_t mask = 0;
  for (int bit = 0; bit < morton_bits<D>; ++bit) {
    mask |= std::uint64_t{1} << (bit / run * run * D + bit % run);
  }
  return mask;
}

/// Moves bit i to bit D i, by halving the runs of bits that move together.
template <int D, int Run = 1>
MORTREE_HOST_DEVICE constexpr std::uint64_t spread_bits(std::uint64_t bits) {
  constexpr std::uint64_t mask = spaced_runs<D>(Run);
  if constexpr (Run < 32) {
    bits = spread_bits<D, 2 * Run>(bits);
    bits |= bits << (Run * (D - 1));
  }
  return bits & mask;
}

template <int D, int Run = 32>
MORTREE_HOST_DEVICE constexpr std::uint64_t gather_bits(std::uint64_t bits) {
  constexpr std::uint64_t mask = spaced_runs<D>(Run);
  if constexpr (Run > 1) {
    bits = gather_bits<D, Run / 2>(bits);
    bits |= bits >> (Run / 2 * (D - 1));
  }
  return bits & mask;
}

}  // namespace detail

/// Interleaves the low `morton_bits<D>` bits of each coordinate, with x in the highest place.
template <int D>
MORTREE_HOST_DEVICE constexpr std::uint64_t morton_encode(const Vec<std::uint32_t, D>& cell) {
  std::uint64_t code = 0;
  for (int axis = 0; axis < D; ++axis) code = code << 1 | detail::spread_bits<D>(cell[axis]);
  return code;
}

template <int D>
MORTREE_HOST_DEVICE constexpr Vec<std::uint32_t, D> morton_decode(std::uint64_t code) {
  Vec<std::uint32_t, D> cell{};
  for (int axis = 0; axis < D; ++axis) {
    cell[axis] = static_cast<std::uint32_t>(detail::gather_bits<D>(code >> (D - 1 - axis)));
  }
  return cell;
}

/// The code of the cell that holds `point`, with `domain` cut into 2^morton_bits<D> cells a side.
/// A point outside the domain gets the nearest cell, and a NaN coordinate the first.
template <class T, int D>
MORTREE_HOST_DEVICE std::uint64_t morton_encode(const Vec<T, D>& point, const Box<T, D>& domain) {
  constexpr auto cells = static_cast<double>(std::uint64_t{1} << morton_bits<D>);
  Vec<std::uint32_t, D> cell{};
  for (int axis = 0; axis < D; ++axis) {
    const double low = domain.min[axis];
    const double extent = static_cast<double>(domain.max[axis]) - low;
    const double share = extent > 0 ? (static_cast<double>(point[axis]) - low) / extent : 0;
    cell[axis] = static_cast<std::uint32_t>(detail::clamped(share * cells, 0.0, cells - 1));
  }
  return morton_encode(cell);
}

/// One code for each point.
template <class Backend, class T, int D>
void morton_encode(const Backend& backend, const Points<T, D, typename Backend::Memory>& input,
                   const Box<T, D>& domain, detail::SpanOn<std::uint64_t, Backend> codes);

}  // namespace mortree

#pragma once

#include <cstdint>

#include <mortree/backend.hpp>
#include <mortree/detail/shapes/bit_spreading.hpp>
#include <mortree/input.hpp>

namespace mortree {

/// The bits per axis in a 64-bit Morton code.
template <int D>
inline constexpr int morton_bits = D == 2 ? 32 : 21;

/// Interleaves the low `morton_bits<D>` bits of each coordinate, with x in the highest place.
template <int D>
MORTREE_HOST_DEVICE constexpr std::uint64_t morton_encode(const Vec<std::uint32_t, D>& bin) {
  std::uint64_t code = 0;
  for (int axis = 0; axis < D; ++axis) code = code << 1 | detail::spread_bits<D>(bin[axis]);
  return code;
}

template <int D>
MORTREE_HOST_DEVICE constexpr Vec<std::uint32_t, D> morton_decode(std::uint64_t code) {
  Vec<std::uint32_t, D> bin{};
  for (int axis = 0; axis < D; ++axis) {
    bin[axis] = static_cast<std::uint32_t>(detail::gather_bits<D>(code >> (D - 1 - axis)));
  }
  return bin;
}

/// The code of the bin that holds `point`, with `domain` cut into 2^morton_bits<D> bins a side.
/// A point outside the domain gets the nearest bin, and a NaN coordinate the first.
template <class T, int D>
MORTREE_HOST_DEVICE std::uint64_t morton_encode(const Vec<T, D>& point, const Box<T, D>& domain) {
  constexpr auto bins = static_cast<double>(std::uint64_t{1} << morton_bits<D>);
  Vec<std::uint32_t, D> bin{};
  for (int axis = 0; axis < D; ++axis) {
    const double low = domain.min[axis];
    const double extent = static_cast<double>(domain.max[axis]) - low;
    const double share = extent > 0 ? (static_cast<double>(point[axis]) - low) / extent : 0;
    bin[axis] = static_cast<std::uint32_t>(detail::clamped(share * bins, 0.0, bins - 1));
  }
  return morton_encode(bin);
}

/// One code for each point.
template <class Backend, class T, int D>
void morton_encode(const Backend& backend, const Points<T, D, typename Backend::Memory>& input,
                   const Box<T, D>& domain, SpanOn<std::uint64_t, Backend> codes);

}  // namespace mortree

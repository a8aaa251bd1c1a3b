#pragma once

#include <cstdint>

#include <mortree/config.hpp>

// Interleaving for Morton codes, of which each axis has 64 / D bits.
namespace mortree::detail {

/// Runs of `run` set bits, every D x `run` bits.
template <int D>
MORTREE_HOST_DEVICE constexpr std::uint64_t spaced_runs(int run) {
  std::uint64_t mask = 0;
  for (int bit = 0; bit < 64 / D; ++bit) {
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

}  // namespace mortree::detail

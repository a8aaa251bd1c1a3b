#pragma once

// All that depends on the card. Kernels were tuned on Hopper, and take their limits on other cards
// from here. In a file's host pass, the limits are Hopper's.
namespace mortree::detail::card {

/// What one multiprocessor can hold at a time, by the CUDA programming guide's table.
struct Limits {
  int threads, blocks;
  int shared_kilobytes;  ///< Less the one that the system takes from a block since Ampere.
};

constexpr Limits limits_of(int architecture) {
  switch (architecture) {
    case 700:
    case 720:
      return {2048, 32, 96};
    case 750:
      return {1024, 16, 64};
    case 800:
      return {2048, 32, 163};
    case 870:
      return {1536, 16, 163};
    case 890:
      return {1536, 24, 99};
    case 900:
    case 1000:
      return {2048, 32, 227};
    default:  // No other card since Turing has less.
      return {1536, 16, 99};
  }
}

#ifdef __CUDA_ARCH__
inline constexpr Limits limits = limits_of(__CUDA_ARCH__);
#else
inline constexpr Limits limits = limits_of(900);
#endif

inline constexpr unsigned most_threads_of_any = 2048;

/// For launch bounds: `wanted` blocks of `threads` on a multiprocessor, or as many as it holds.
constexpr int resident_blocks(int wanted, int threads) {
  const int by_threads = limits.threads / threads;
  const int most = by_threads < limits.blocks ? by_threads : limits.blocks;
  return wanted < most ? wanted : most;
}

}  // namespace mortree::detail::card

#include <algorithm>
#include <numeric>

#include <mortree/buffer.hpp>
#include <mortree/scan.hpp>

#include "suite.hpp"
#include "workloads.hpp"

namespace mortree::bench {

template <class Backend>
void add_primitive_rows(Suite& suite) {
  const std::string scan_row = "scan/2^27";
  const std::string compact_row = "compact/2^27";
  if (!suite.wants(scan_row) && !suite.wants(compact_row)) return;

  const Backend backend{};
  const std::vector<std::int32_t> flips = coin_flips();
  std::vector<std::int32_t> sums(flips.size());
  std::exclusive_scan(flips.begin(), flips.end(), sums.begin(), 0);
  const std::int32_t heads = sums.back() + flips.back();
  Buffer<std::int32_t, Backend> output(backend, flips.size());

  if (suite.wants(scan_row)) {
    const auto input = to_backend(backend, flips);
    const double ms = suite.time(backend, [&] { exclusive_scan(backend, input, output); });
    expect(to_host(backend, output) == sums, scan_row, "the sums are wrong");
    suite.rows.push_back({scan_row, ms, static_cast<double>(sums.back())});
  }
  if (suite.wants(compact_row)) {
    const auto values = to_backend(backend, sums);
    const auto flags = to_backend(backend, std::vector<std::uint8_t>(flips.begin(), flips.end()));
    Buffer<Offset, Backend> kept(backend, 1);
    const double ms = suite.time(backend, [&] { compact(backend, values, flags, output, kept); });

    // The sums at the heads count up from zero.
    std::vector<std::int32_t> expected(static_cast<std::size_t>(heads));
    std::iota(expected.begin(), expected.end(), 0);
    expect(to_host(backend, kept)[0] == heads &&
               to_host(backend, output.span().subspan(0, expected.size())) == expected,
           compact_row, "the kept values are wrong");
    suite.rows.push_back({compact_row, ms, static_cast<double>(heads)});
  }
}

template void add_primitive_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_primitive_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench

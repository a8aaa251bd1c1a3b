#include <cstdint>
#include <numeric>

#include "support/check.hpp"
#include "support/clouds.hpp"

namespace mortree::test {
namespace {

/// Small whole numbers, so that floating-point sums are exact in any order.
template <class T>
std::vector<T> small_numbers(std::size_t count) {
  Random random(count);
  std::vector<T> values(count);
  const std::int64_t least = std::is_signed_v<T> ? -1 : 0;
  for (T& value : values)
    value = static_cast<T>(least + static_cast<std::int64_t>(random.below(4)));
  return values;
}

template <class T, class Backend>
void check_scans(const Backend& backend, const std::vector<T>& values) {
  INFO(values.size(), " values of ", sizeof(T), " bytes");
  std::vector<T> inclusive(values.size());
  std::vector<T> exclusive(values.size());
  std::partial_sum(values.begin(), values.end(), inclusive.begin());
  for (std::size_t i = 1; i < values.size(); ++i) exclusive[i] = inclusive[i - 1];

  auto input = to_backend(backend, values);
  auto output = filled<T>(backend, values.size(), 99);
  inclusive_scan(backend, input, output);
  CHECK_SAME(to_host(backend, output), inclusive);
  exclusive_scan(backend, input, output);
  CHECK_SAME(to_host(backend, output), exclusive);

  inclusive_scan(backend, input, input);
  CHECK_SAME(to_host(backend, input), inclusive);
  overwrite(backend, input, values);
  exclusive_scan(backend, input, input);
  CHECK_SAME(to_host(backend, input), exclusive);
}

template <class Backend>
void check_every_type(const Backend& backend, std::size_t count) {
  check_scans(backend, small_numbers<std::int32_t>(count));
  check_scans(backend, small_numbers<std::uint32_t>(count));
  check_scans(backend, small_numbers<std::int64_t>(count));
  check_scans(backend, small_numbers<std::uint64_t>(count));
  check_scans(backend, small_numbers<float>(count));
  check_scans(backend, small_numbers<double>(count));
}

SMALL_BACKEND_TEST("scans of every type match a serial sum") {
  const Backend backend;
  for (const std::size_t count : {0U, 1U, 9001U}) check_every_type(backend, count);
}

BACKEND_TEST("scans are right around the edges of warps and tiles") {
  const Backend backend;
  for (const std::size_t edge : {32U, 1920U, 2048U, 3072U, 65536U, 131072U}) {
    for (const std::size_t count : {edge - 1, edge, edge + 1}) check_every_type(backend, count);
  }
}

BACKEND_TEST("scans take millions of values") {
  const Backend backend;
  check_scans(backend, small_numbers<std::int32_t>(5'000'011));
  check_scans(backend, small_numbers<double>(2'000'003));
}

BACKEND_TEST("64-bit scans pass 2^32 and unsigned scans wrap") {
  const Backend backend;
  check_scans(backend, std::vector<std::int64_t>(70'000, 3'000'000'000));
  check_scans(backend, std::vector<std::uint32_t>(70'000, 3'000'000'000));
}

BACKEND_TEST("a scan stays within an unaligned span") {
  const Backend backend;
  auto values = filled<int>(backend, 6, 1);
  const auto middle = values.span().subspan(1, 4);
  exclusive_scan(backend, middle, middle);
  CHECK_SAME(to_host(backend, values), {1, 0, 1, 2, 3, 1});
}

BACKEND_TEST("a scan refuses an output of the wrong size or one that overlaps") {
  const Backend backend;
  auto values = filled<int>(backend, 8);
  auto output = filled<int>(backend, 7);
  CHECK_REFUSED("has 7 elements, but needs 8", inclusive_scan(backend, values, output));
  CHECK_REFUSED("overlaps", exclusive_scan(backend, front(values, 4), values.span().subspan(3, 4)));
}

CPU_TEST("floating-point scans don't depend on the thread count") {
  const auto values = each(uniform_cloud(300'000).points, &Vec3d::x);
  std::vector<double> serial(values.size());
  std::vector<double> parallel(values.size());
  inclusive_scan(Cpu(1), values, serial);
  inclusive_scan(Cpu(5), values, parallel);
  CHECK_SAME(parallel, serial);
}

}  // namespace
}  // namespace mortree::test

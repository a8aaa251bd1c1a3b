#include "core/copy_rows.hpp"

#include "support/check.hpp"

// The GPU's division of a copy among lanes, with its threads run one after another on the host.
namespace mortree::test {
namespace {

/// Copies rows 3, 0 and 2 of four, from an address that is `skew` past a multiple of 16.
void check_row_copy(std::size_t bytes, std::size_t skew, bool is_ragged, std::size_t most_threads) {
  INFO(bytes, " bytes, skew ", skew, ", ragged ", is_ragged, ", ", most_threads, " threads");
  const std::vector<Index> rows{3, 0, 2};
  const std::vector<Offset> starts =
      is_ragged ? std::vector<Offset>{0, 2, 3, 3, 40} : std::vector<Offset>{0, 1, 2, 3, 4};
  const auto size = static_cast<Offset>(bytes);
  Buffer<unsigned char, Cpu> block(Cpu{}, skew + 40 * bytes);
  for (std::size_t i = 0; i < block.size(); ++i) {
    block.data()[i] = static_cast<unsigned char>(i % 251);
  }
  const unsigned char* source = block.data() + skew;

  std::vector<unsigned char> expected;
  std::vector<Offset> packed{0};
  for (const Index row : rows) {
    const Offset first = Span(starts)[row], end = Span(starts)[row + 1];
    expected.insert(expected.end(), source + first * size, source + end * size);
    packed.push_back(packed.back() + end - first);
  }
  expected.resize(expected.size() + 16, 255);

  auto target = filled<unsigned char>(Cpu{}, expected.size(), 255);
  auto copy =
      detail::CopyRows<>::of({source, rows.data(), is_ragged ? starts.data() : nullptr},
                             {target.data(), nullptr, is_ragged ? packed.data() : nullptr}, bytes);
  copy.add_lanes(rows.size(), most_threads);
  CHECK((bytes | skew) % static_cast<std::size_t>(copy.word_bytes) == 0);
  CHECK(copy.threads(rows.size()) <= most_threads);
  for (Index thread = 0; thread < copy.threads(3); ++thread) copy(thread);
  CHECK_SAME(to_host(Cpu{}, target), expected);
}

CPU_TEST("rows of any size and alignment are copied whole by any number of lanes") {
  for (const std::size_t bytes : {1U, 3U, 4U, 8U, 12U, 16U, 24U, 144U, 1000U}) {
    for (const std::size_t skew : {0U, 1U, 4U, 8U}) {
      for (const std::size_t most_threads : {3U, 13U, 1000U}) {
        for (const bool is_ragged : {false, true})
          check_row_copy(bytes, skew, is_ragged, most_threads);
      }
    }
  }
}

}  // namespace
}  // namespace mortree::test

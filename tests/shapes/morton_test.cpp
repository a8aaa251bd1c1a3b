#include <cstdint>

#include "support/shapes.hpp"

namespace mortree::test {
namespace {

template <int D>
using GridCell = Vec<std::uint32_t, D>;

static_assert(morton_encode(GridCell<3>{1, 0, 0}) == 4 && morton_encode(GridCell<3>{0, 0, 2}) == 8);
static_assert(morton_decode<2>(0b1001) == GridCell<2>{2, 1});

template <int D>
std::uint64_t interleaved(const GridCell<D>& cell) {
  std::uint64_t code = 0;
  for (int bit = morton_bits<D> - 1; bit >= 0; --bit) {
    for (int axis = 0; axis < D; ++axis) code = code << 1 | (cell[axis] >> bit & 1);
  }
  return code;
}

template <int D>
void check_round_trips() {
  constexpr auto used_bits = static_cast<std::uint32_t>((std::uint64_t{1} << morton_bits<D>)-1);
  Random random(D);
  int wrong_codes = 0;
  int wrong_cells = 0;
  for (int trial = 0; trial < 10'000; ++trial) {
    GridCell<D> cell{};
    GridCell<D> low_bits{};
    for (int axis = 0; axis < D; ++axis) {
      cell[axis] = trial == 0 ? ~0U : static_cast<std::uint32_t>(random.bits());
      low_bits[axis] = cell[axis] & used_bits;
    }
    wrong_codes += morton_encode(cell) != interleaved(cell);
    wrong_cells += morton_decode<D>(interleaved(cell)) != low_bits;
  }
  CHECK(wrong_codes == 0);
  CHECK(wrong_cells == 0);
}

CPU_TEST("Morton codes match a bit-by-bit interleave, and decode") {
  check_round_trips<2>();
  check_round_trips<3>();
}

CPU_TEST("a point gets the code of its cell, or of the nearest") {
  constexpr std::uint32_t last = (1U << 21) - 1;
  const auto cell_of = [](const Vec3f& point) {
    return morton_decode<3>(morton_encode(point, Box3f{{-1, 0, 5}, {1, 8, 5}}));
  };
  CHECK(cell_of({-1, 0, 5}) == GridCell<3>{0, 0, 0});
  CHECK(cell_of({0, 2, 5}) == GridCell<3>{1U << 20, 1U << 19, 0});
  CHECK(cell_of({1, 8, 5}) == GridCell<3>{last, last, 0});
  CHECK(cell_of({-7, inf, 9}) == GridCell<3>{0, last, 0});
  CHECK(cell_of({not_a_number, 4, 5}) == GridCell<3>{0, 1U << 20, 0});
  CHECK(morton_encode(Vec2d{1, 1}, Box<double, 2>{{0, 0}, {1, 1}}) == UINT64_MAX);
}

SMALL_BACKEND_TEST("a batch of Morton codes matches single ones") {
  const Backend backend;
  for_each_space<Vec>([&](auto kind) {
    using Point = decltype(kind);
    INFO(name_of<Point>());
    auto cloud = shapes_of<Point>(uniform_cloud(1000));
    const auto domain = merged(bounds(cloud[0]), bounds(cloud[1]));
    cloud[2].x = not_a_number;
    cloud[3].y = inf;
    std::vector<std::uint64_t> expected(cloud.size());
    for (std::size_t i = 0; i < cloud.size(); ++i) expected[i] = morton_encode(cloud[i], domain);

    const auto stored = to_backend(backend, cloud);
    auto codes = filled<std::uint64_t>(backend, cloud.size());
    morton_encode(backend, points(stored), domain, codes);
    CHECK_SAME(to_host(backend, codes), expected);
    CHECK_REFUSED("codes has 9", morton_encode(backend, points(stored), domain, front(codes, 9)));
  });
}

}  // namespace
}  // namespace mortree::test

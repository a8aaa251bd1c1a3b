#pragma once

#include "support/subject.hpp"

// Functors that take pairs. nvcc takes seconds over each type of functor, so the tests share these.
namespace mortree::test {

/// Writes each row's pairs into the room that it should need, and counts them all.
template <class T, int D>
struct Record {
  const Offset* offsets;
  Offset* counts;
  Pair<T, D>* pairs;

  MORTREE_HOST_DEVICE void operator()(const Pair<T, D>& pair) const {
    const Offset at = offsets[pair.i] + counts[pair.i]++;
    if (at < offsets[pair.i + 1]) pairs[at] = pair;
  }
};

/// Room for the pairs that a Record is given, and their comparison with the expected ones.
template <class Point, class Backend>
class Recording {
  using T = ScalarOf<Point>;
  using PairType = Pair<T, Point::dimensions>;

 public:
  Recording(const Backend& backend, std::size_t rows, std::size_t room)
      : backend_(backend),
        offsets_(backend, rows + 1),
        counts_(backend, rows),
        pairs_(filled<PairType>(backend, room)) {}

  Recording(const Backend& backend, const EntryRows& expected)
      : Recording(backend, expected.size(), static_cast<std::size_t>(offsets_of(expected).back())) {
    expect(expected);
  }

  void expect(const EntryRows& rows) {
    expected_ = rows;
    REQUIRE(offsets_of(rows).back() <= static_cast<Offset>(pairs_.size()));
    overwrite(backend_, offsets_, offsets_of(rows));
    overwrite(backend_, counts_, std::vector<Offset>(rows.size()));
  }

  Record<T, Point::dimensions> function() {
    return {offsets_.data(), counts_.data(), pairs_.data()};
  }

  /// The j of each pair, row by row, in the order of the calls.
  std::vector<Index> ids() const { return each(to_host(backend_, pairs_), &PairType::j); }

  std::string fault() const {
    RawList list{{0}, to_host(backend_, counts_), {}};
    for (const Offset count : list.counts) list.offsets.push_back(list.offsets.back() + count);
    for (const PairType& pair : to_host(backend_, pairs_)) {
      list.entries.push_back(
          {pair.j, resized<Vec3i>(pair.shift), pair.distance(), resized<Vec3d>(pair.displacement)});
    }
    list.entries.resize(static_cast<std::size_t>(offsets_of(expected_).back()));
    return fault_in_list(list, {}, expected_);
  }

 private:
  static std::vector<Offset> offsets_of(const EntryRows& rows) {
    std::vector<Offset> offsets{0};
    for (const auto& row : rows)
      offsets.push_back(offsets.back() + static_cast<Offset>(row.size()));
    return offsets;
  }

  Backend backend_;
  Buffer<Offset, Backend> offsets_, counts_;
  Buffer<PairType, Backend> pairs_;
  EntryRows expected_;
};

/// A value for a pair. It is a whole number, so that the order of a sum does not matter.
struct Weight {
  MORTREE_HOST_DEVICE Offset operator()(const Pair<float, 3>& pair) const {
    return Offset{pair.j} * 1000 + pair.shift.y + (pair.displacement.x > 0 ? 7 : 0);
  }
};

inline std::vector<Offset> weights_of(const EntryRows& rows) {
  std::vector<Offset> sums(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const Entry& entry : rows[i]) {
      sums[i] += Weight{}({0, entry.j, 0, resized<Vec3f>(entry.displacement), entry.shift});
    }
  }
  return sums;
}

/// A world that is periodic, a batch or neither.
inline World draw_any_world(Random& random, const Space& space, std::size_t most) {
  const std::vector<std::size_t> single{one_of<std::size_t>(random, {1, 4, 40, most, most})};
  World world = draw_world(random, space, one_in(random, 3) ? draw_small_sizes(random) : single);
  if (one_in(random, 5)) world.cells.clear();
  return world;
}

}  // namespace mortree::test

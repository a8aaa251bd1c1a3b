#include "support/answers.hpp"

#include <utility>

namespace mortree::test {

template <class T>
Lists<T> sorted_lists(const std::vector<Offset>& offsets, const std::vector<Index>& ids,
                      const std::vector<T>& distances) {
  REQUIRE(!offsets.empty());
  REQUIRE(offsets.front() == 0);
  REQUIRE(std::is_sorted(offsets.begin(), offsets.end()));
  REQUIRE(offsets.back() <= static_cast<Offset>(ids.size()));

  Lists<T> lists{Rows(offsets.size() - 1), {}};
  std::vector<std::pair<Index, T>> entries;
  for (std::size_t row = 0; row < lists.rows.size(); ++row) {
    entries.clear();
    const auto end = static_cast<std::size_t>(offsets[row + 1]);
    for (auto i = static_cast<std::size_t>(offsets[row]); i < end; ++i) {
      entries.emplace_back(ids[i], distances.empty() ? 0 : distances[i]);
    }
    std::sort(entries.begin(), entries.end());
    for (const auto& [id, distance] : entries) {
      lists.rows[row].push_back(id);
      if (!distances.empty()) lists.distances.push_back(distance);
    }
  }
  return lists;
}

template Lists<float> sorted_lists(const std::vector<Offset>&, const std::vector<Index>&,
                                   const std::vector<float>&);
template Lists<double> sorted_lists(const std::vector<Offset>&, const std::vector<Index>&,
                                    const std::vector<double>&);

}  // namespace mortree::test

#include "support/brute_force.hpp"

#include <map>

#include <cmath>
#include <utility>

namespace mortree::test {
namespace {

bool is_kept(Keep keep, std::size_t row, std::size_t id) {
  return keep == Keep::all || id > row || (keep == Keep::others && id < row);
}

}  // namespace

template <class T>
Nearest<T> DistanceTable<T>::nearest(int k, Keep keep) const {
  const auto wanted = static_cast<std::size_t>(k);
  Nearest<T> result;
  for (std::size_t row = 0; row < squares_.size(); ++row) {
    std::vector<std::pair<T, Index>> candidates(wanted, {inf, no_id});
    for (std::size_t id = 0; id < squares_[row].size(); ++id) {
      if (is_kept(keep, row, id)) candidates.emplace_back(squares_[row][id], id);
    }
    std::partial_sort(candidates.begin(), candidates.begin() + k, candidates.end());
    for (std::size_t i = 0; i < wanted; ++i) {
      result.ids.push_back(candidates[i].second);
      result.distances.push_back(std::sqrt(candidates[i].first));
    }
  }
  return result;
}

template <class T>
Lists<T> DistanceTable<T>::within(T radius, Keep keep) const {
  Lists<T> result{Rows(squares_.size()), {}};
  for (std::size_t row = 0; row < squares_.size(); ++row) {
    for (std::size_t id = 0; id < squares_[row].size(); ++id) {
      const T distance = std::sqrt(squares_[row][id]);
      if (distance > radius || !is_kept(keep, row, id)) continue;
      result.rows[row].push_back(static_cast<Index>(id));
      result.distances.push_back(distance);
    }
  }
  return result;
}

template <class T>
T DistanceTable<T>::telling_radius() const {
  if (squares_.empty() || squares_[0].empty()) return 1;
  std::vector<T> squares = squares_[0];
  std::sort(squares.begin(), squares.end());
  return std::sqrt(squares[std::min<std::size_t>(10, squares.size() - 1)]);
}

template class DistanceTable<float>;
template class DistanceTable<double>;

std::vector<Index> brute_force_labels(const Rows& neighbors, Index min_points) {
  const Span rows(neighbors);
  const auto is_core = [&](Index id) { return static_cast<Index>(rows[id].size()) >= min_points; };
  std::vector<Index> labels(rows.size(), no_id);
  const Span group(labels);
  const std::vector<Index> ids = first_ids(rows.size());
  for (const Index seed : ids) {
    for (std::vector<Index> open{seed}; !open.empty();) {
      const Index id = open.back();
      open.pop_back();
      if (!is_core(id) || group[id] != no_id) continue;
      group[id] = seed;
      open.insert(open.end(), rows[id].begin(), rows[id].end());
    }
  }
  for (const Index id : ids) {
    const auto core = std::find_if(rows[id].begin(), rows[id].end(), is_core);
    if (core != rows[id].end()) group[id] = group[*core];
  }
  std::map<Index, Index> numbers;
  for (Index& label : labels) {
    if (label != no_id)
      label = numbers.emplace(label, static_cast<Index>(numbers.size())).first->second;
  }
  return labels;
}

}  // namespace mortree::test

#pragma once

#include <type_traits>

#include "suite.hpp"
#include "workloads.hpp"

// A cliff is an input that could make a call far slower than its size and its answer explain. Its
// row has the time and the check of that input, and the ratio to the time of an ordinary one.
namespace mortree::bench::cliffs {

using Points = std::vector<Vec3f>;

struct Timed {
  double ms;
  double check;
};

/// The number of points in most rows. The others take a share of it.
template <class Backend>
std::size_t full_size(const Suite& suite) {
  return (std::is_same_v<Backend, Cpu> ? 50'000 : 1'000'000) * suite.cliff_scale;
}

/// In the box from the origin to `corner`. Each seed gives other points.
inline Points scatter(std::size_t count, std::uint64_t seed = 1, const Vec3f& corner = {1, 1, 1}) {
  Random random(100 + seed);
  Points cloud(count);
  for (Vec3f& point : cloud) {
    point = {random.unit() * corner.x, random.unit() * corner.y, random.unit() * corner.z};
  }
  return cloud;
}

/// The rows that are compared with brute force. Where one row is the awkward one, it is the first.
inline std::vector<std::size_t> sampled_rows(std::size_t rows) { return {0, rows / 3, rows - 1}; }

inline void require_right(bool holds) {
  if (!holds) throw Error("the answer differs from brute force");
}

/// As `Suite::time`, for a call that may take seconds: it is repeated only for as long as that is
/// quick, and a very slow one runs once.
template <class Backend, class Call>
double time_briefly(const Suite& suite, const Backend& backend, const Call& call) {
  constexpr double slow_ms = 500;
  constexpr double repeating_ms = 50;
  const double first = Suite::time_once(backend, call);
  if (first > slow_ms) return first;
  std::vector<double> times;
  for (double spent = 0; spent < repeating_ms && static_cast<int>(times.size()) < suite.repeats;) {
    spent += times.emplace_back(Suite::time_once(backend, call));
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// Adds the row `cliff/NAME`. `measure(is_awkward)` makes one of the two inputs, and times it.
inline void add(Suite& suite, const std::string& name, const std::function<Timed(bool)>& measure) {
  suite.add("cliff/" + name, [&](const std::string& full_name) {
    try {
      const Timed ordinary = measure(false);
      const Timed awkward = measure(true);
      return Row{full_name, awkward.ms, awkward.check, {}, {}, awkward.ms / ordinary.ms};
    } catch (const Error& error) {
      throw Error(full_name + ": " + error.what());
    }
  });
}

template <class Backend>
void add_point_rows(Suite& suite);
template <class Backend>
void add_mesh_rows(Suite& suite);

}  // namespace mortree::bench::cliffs

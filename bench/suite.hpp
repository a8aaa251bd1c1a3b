#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <mortree/backend.hpp>
#include <mortree/error.hpp>

namespace mortree::bench {

struct Memory {
  double tree_bytes_each;
  double scratch_bytes_each;
};

struct Row {
  std::string name;
  double ms;
  double check;  ///< A figure from the answer, which has been verified.
  std::optional<Memory> memory = {};
  std::optional<double> gigabytes_per_second = {};
};

struct Suite {
  std::string filter;
  std::filesystem::path data;
  int repeats = 21;
  bool has_scale_rows = false;
  std::string device;
  std::vector<Row> rows;

  bool wants(const std::string& name) const { return name.find(filter) != std::string::npos; }
  bool wants_file(const std::string& name) const { return !data.empty() && wants(name); }

  /// Runs `measure(name)` if the row is wanted.
  template <class Measure>
  void add(const std::string& name, const Measure& measure) {
    if (wants(name)) rows.push_back(measure(name));
  }

  /// Wall clock around the call and a sync: two warm-ups, then the median. `prepare` runs before
  /// each, off the clock.
  template <class Backend, class Call>
  double time(const Backend& backend, const Call& call,
              const std::function<void()>& prepare = {}) const {
    std::vector<double> times;
    for (int run = -2; run < repeats; ++run) {
      if (prepare) {
        prepare();
        backend.synchronize();
      }
      const auto start = std::chrono::steady_clock::now();
      call();
      backend.synchronize();
      const std::chrono::duration<double, std::milli> took =
          std::chrono::steady_clock::now() - start;
      if (run >= 0) times.push_back(took.count());
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
  }
};

inline void expect(bool holds, const std::string& row, const char* what) {
  if (!holds) throw Error(row + ": " + what);
}

template <class Backend>
void add_build_rows(Suite& suite);
template <class Backend>
void add_neighbor_rows(Suite& suite);
template <class Backend>
void add_pair_rows(Suite& suite);
template <class Backend>
void add_set_rows(Suite& suite);
template <class Backend>
void add_scale_rows(Suite& suite);
template <class Backend>
void add_primitive_rows(Suite& suite);

/// What the card and bare CUB can do, for comparison.
void add_floor_rows(Suite& suite);

void add_cell_list_rows(Suite& suite);
void add_nanoflann_rows(Suite& suite);

void print_table(const Suite& suite);
void print_json(const Suite& suite);

}  // namespace mortree::bench

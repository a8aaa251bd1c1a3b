#include <cstdio>

#include <nlohmann/json.hpp>

#include "suite.hpp"

namespace mortree::bench {

void print_table(const Suite& suite) {
  std::printf("%s\n%-28s %10s %14s\n", suite.device.c_str(), "row", "ms", "check");
  for (const Row& row : suite.rows) {
    std::printf("%-28s %10.3f %14.10g", row.name.c_str(), row.ms, row.check);
    if (row.memory) {
      std::printf("   %.1f + %.1f bytes each", row.memory->tree_bytes_each,
                  row.memory->scratch_bytes_each);
    }
    if (row.gigabytes_per_second) std::printf("   %.0f GB/s", *row.gigabytes_per_second);
    if (row.ratio) std::printf("   %.2fx", *row.ratio);
    std::printf("\n");
  }
}

void print_json(const Suite& suite) {
  auto rows = nlohmann::ordered_json::array();
  for (const Row& row : suite.rows) {
    nlohmann::ordered_json entry{{"name", row.name}, {"ms", row.ms}, {"check", row.check}};
    if (row.memory) {
      entry["tree_bytes_each"] = row.memory->tree_bytes_each;
      entry["scratch_bytes_each"] = row.memory->scratch_bytes_each;
    }
    if (row.gigabytes_per_second) entry["gigabytes_per_second"] = *row.gigabytes_per_second;
    if (row.ratio) entry["ratio"] = *row.ratio;
    rows.push_back(entry);
  }
  std::puts(nlohmann::ordered_json{{"device", suite.device}, {"rows", rows}}.dump(2).c_str());
}

}  // namespace mortree::bench

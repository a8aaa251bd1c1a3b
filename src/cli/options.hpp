#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include <mortree/cell.hpp>
#include <mortree/error.hpp>

namespace mortree::cli {

class Summary;

inline constexpr std::string_view axis_names = "xyz";

/// A command line that cannot be understood.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Options {
  Summary (*command)(const Options&) = nullptr;
  std::string reply;  ///< The help or the version, which is printed instead if there is no command.

  std::string file;
  std::optional<std::string> queries;  ///< Points, or rays.
  std::optional<std::string> output;

  std::string backend = "auto";
  bool use_double = false;
  bool json = false;
  std::optional<int> leaf_size;

  std::int64_t frame = 0;
  std::optional<Cell3d> box;
  std::optional<Vec<bool, 3>> pbc;

  std::int64_t k = 0;
  bool exclude_self = false;
  double max_distance = std::numeric_limits<double>::infinity();
  double radius = 0;
  bool half = false;
  std::optional<Index> max_neighbors;
  double eps = 0;
  Index min_points = 1;
  std::int64_t batch_size = std::int64_t{1} << 26;
};

/// Throws UsageError, or InputError for a number that is out of its range.
Options parse_options(int argc, const char* const* argv);

}  // namespace mortree::cli

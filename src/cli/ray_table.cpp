#include "ray_table.hpp"

#include <array>
#include <optional>

#include "text.hpp"

namespace mortree::cli {
namespace {

constexpr std::array<const char*, 8> fields = {"ox", "oy", "oz", "dx", "dy", "dz", "tmin", "tmax"};
constexpr std::size_t required_fields = 6;
constexpr const char* expected =
    "; a ray is ox,oy,oz,dx,dy,dz[,tmin,tmax], or what --columns lists";

/// The column of each field.
using Columns = std::array<std::optional<std::size_t>, fields.size()>;

/// Drops case, a unit and separators, so that "T_max (m)" is not passed over as an extra column.
std::string bare_name(const std::string& name) {
  std::string bare;
  for (const char c : name.substr(0, name.find_first_of("([/"))) {
    if (c != ' ' && c != '_' && c != '-' && c != '.') bare += to_lower(c);
  }
  return bare;
}

Columns columns_by_name(const std::string& file, const std::vector<std::string>& names) {
  Columns columns;
  std::string missing;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    for (std::size_t column = 0; column < names.size(); ++column) {
      if (bare_name(names[column]) != fields[field]) continue;
      if (columns[field]) fail(file, ": two columns are named ", fields[field]);
      columns[field] = column;
    }
    if (field < required_fields && !columns[field]) {
      missing += join(missing.empty() ? "" : ", ", fields[field]);
    }
  }
  if (!missing.empty()) fail(file, ": no column of numbers is named ", missing, expected);
  return columns;
}

Columns columns_by_position(const std::string& file, std::size_t count) {
  if (count != required_fields && count != fields.size()) {
    fail(file, ": a table without a header needs 6 or 8 columns, not ", count, expected);
  }
  Columns columns;
  for (std::size_t field = 0; field < count; ++field) columns[field] = field;
  return columns;
}

}  // namespace

io::Table<double> load_ray_table(const std::string& file, const std::vector<std::string>& chosen) {
  if (!chosen.empty() && chosen.size() != required_fields && chosen.size() != fields.size()) {
    fail("--columns must list 6 or 8 columns for rays, not ", chosen.size());
  }
  const io::Table<double> table = io::load_table<double>(file, {0, chosen});
  const Columns columns = table.names.empty() || !chosen.empty()
                              ? columns_by_position(file, table.columns)
                              : columns_by_name(file, table.names);
  const Ray<double, 3> unbounded{};
  io::Table<double> rays{table.rows, fields.size(), {}, {}};
  rays.values.reserve(rays.rows * rays.columns);
  for (std::size_t row = 0; row < table.rows; ++row) {
    for (std::size_t field = 0; field < fields.size(); ++field) {
      const double absent = field == required_fields ? unbounded.tmin : unbounded.tmax;
      const auto& column = columns[field];
      rays.values.push_back(column ? table.values[row * table.columns + *column] : absent);
    }
  }
  return rays;
}

}  // namespace mortree::cli

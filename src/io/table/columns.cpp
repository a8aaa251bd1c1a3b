#include "io/table/columns.hpp"

#include "io/table/preamble.hpp"

namespace mortree::io::detail {
namespace {

std::string how_to_choose() {
  return "; name the coordinates x, y and z in a header, or give " + option_named("columns");
}

bool is_index(const Layout& layout, std::size_t column) {
  const std::string name = to_lower(layout.columns[column].name);
  if (starts_with(name, "unnamed: ")) return true;
  return layout.has_header() && column == 0 && is_one_of(name, {"", "id", "index"});
}

/// A bare "x" wins over "x (m)" and "x_error".
std::optional<std::size_t> find_axis(const Layout& layout, std::size_t axis) {
  ColumnIndices bare;
  ColumnIndices qualified;
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const std::string& name = layout.columns[i].name;
    if (axis_of(name) == axis) (name.size() == 1 ? bare : qualified).push_back(i);
  }
  const ColumnIndices& found = bare.empty() ? qualified : bare;
  if (found.size() > 1) {
    fail_at_line(layout.header_line, quote(layout.columns[found[0]].name), " and ",
                 quote(layout.columns[found[1]].name), " name the same axis; rename one, or give ",
                 option_named("columns"));
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

/// A column's name in lower case, and without a unit.
std::string first_word(const Column& column) {
  return to_lower(column.name.substr(0, column.name.find_first_of(" _([/")));
}

bool names_height(const Column& column) {
  return is_one_of(first_word(column),
                   {"alt", "altitude", "depth", "elev", "elevation", "h", "height", "up", "z"});
}

bool names_map_axis(const Column& column) {
  return is_one_of(first_word(column), {"e", "east", "easting", "n", "north", "northing", "lat",
                                        "latitude", "lng", "lon", "long", "longitude"});
}

void refuse_height_by_another_name(const Layout& layout) {
  for (const Column& column : layout.columns) {
    if (!names_height(column)) continue;
    fail_at_line(layout.header_line, quote(column.name),
                 " may be the third coordinate; name it z, or give ", option_named("columns"));
  }
}

/// If three names differ only in one character, which counts up as in px, py and pz or in V1, V2
/// and V3, the first name's character.
std::optional<char> counting_character(const Layout& layout, const ColumnIndices& columns) {
  const auto name_of = [&](std::size_t axis) {
    return to_lower(layout.columns[columns[axis]].name);
  };
  std::string name = name_of(0);
  const std::string second = name_of(1);
  const auto letter = std::mismatch(name.begin(), name.end(), second.begin(), second.end()).first;
  if (letter == name.end()) return std::nullopt;
  const char first = *letter;
  for (std::size_t axis = 1; axis < 3; ++axis) {
    ++*letter;
    if (name != name_of(axis)) return std::nullopt;
  }
  return first;
}

/// Whether the header says that the first three columns of numbers are the axes of one space. Any
/// other name may be that of an id or of a measurement.
bool names_three_axes(const Layout& layout, const ColumnIndices& numeric) {
  const Column& first = layout.columns[numeric[0]];
  const Column& second = layout.columns[numeric[1]];
  const Column& third = layout.columns[numeric[2]];
  if (names_map_axis(first) && names_map_axis(second) && names_height(third)) return true;
  const std::optional<char> counter = counting_character(layout, numeric);
  const bool is_row_of_units = first.name == second.name && first.name == third.name;
  return counter == 'x' || (numeric.size() == 3 && (counter || is_row_of_units));
}

/// Whether the first column counts the rows, or is whole where three in a row after it are not. Of
/// only three columns, it has to count the rows beside two that are not whole.
bool may_start_with_ids(const Layout& layout, const ColumnIndices& numeric) {
  const Column& first = layout.columns[numeric[0]];
  if (layout.sampled_rows < 2 || !first.is_whole) return false;
  std::size_t fractional = 0;
  for (std::size_t i = 1; i < numeric.size() && fractional < 3; ++i) {
    const Column& column = layout.columns[numeric[i]];
    fractional = column.is_numeric && !column.is_whole ? fractional + 1 : 0;
  }
  if (numeric.size() == 3) return first.counts_rows && layout.sampled_rows > 2 && fractional == 2;
  return first.counts_rows || fractional == 3;
}

/// Three or more columns of numbers are read as x, y, z and further values, unless something speaks
/// against it.
void refuse_doubtful_order(const Layout& layout, const ColumnIndices& numeric) {
  if (layout.has_header()) {
    if (names_three_axes(layout, numeric)) return;
    const auto name_of = [&](std::size_t i) { return quote(layout.columns[numeric[i]].name); };
    fail_at_line(layout.header_line, name_of(0), ", ", name_of(1), " and ", name_of(2),
                 " may not all be coordinates", how_to_choose());
  }
  if (may_start_with_ids(layout, numeric)) {
    fail_at_line(layout.first_row_line, "column ", numeric[0] + 1, " may be x or an id",
                 how_to_choose());
  }
  constexpr std::size_t most_likely_columns = 12;
  if (numeric.size() > most_likely_columns && layout.sampled_rows <= 3) {
    fail_at_line(layout.first_row_line, "there are ", numeric.size(),
                 " numbers in a row; write one point on each line, or give ",
                 option_named("columns"));
  }
}

ColumnIndices numeric_columns(const Layout& layout) {
  ColumnIndices numeric;
  for (std::size_t i = layout.is_molecule ? 1 : 0; i < layout.columns.size(); ++i) {
    if (layout.columns[i].is_numeric && !is_index(layout, i)) numeric.push_back(i);
  }
  if (numeric.empty()) fail_at_line(layout.first_row_line, "no column holds numbers");
  if (layout.has_header()) return numeric;

  // With no name to vouch for it, text amid the numbers is damage, and is read so as to fail.
  ColumnIndices columns;
  for (std::size_t i = numeric.front(); i <= numeric.back(); ++i) {
    const bool only_aligns = layout.delimiter == '\t' && layout.columns[i].is_empty;
    if (!only_aligns || numeric.size() < 3) columns.push_back(i);
  }
  return columns;
}

ColumnIndices chosen_columns(const Layout& layout, const LoadOptions& options) {
  std::vector<std::string> names;
  for (const Column& column : layout.columns) {
    if (layout.has_header()) names.push_back(column.name);
  }
  return find_chosen_columns(options.columns, names, layout.columns.size());
}

void refuse_misplaced_axes(const Layout& layout, const ColumnIndices& columns) {
  for (std::size_t axis = 0; axis < std::min<std::size_t>(columns.size(), 3); ++axis) {
    const std::string& name = layout.columns[columns[axis]].name;
    if (axis_of(name).value_or(axis) != axis) {
      fail_at_line(layout.header_line, quote(name), " is out of its place", how_to_choose());
    }
  }
}

ColumnIndices columns_by_position(const Layout& layout) {
  ColumnIndices columns = numeric_columns(layout);
  refuse_misplaced_axes(layout, columns);
  if (columns.size() >= 3) refuse_doubtful_order(layout, columns);
  // A third column that is mostly text, yet has numbers or names a height, is a damaged z.
  const std::size_t next = columns.back() + 1;
  if (columns.size() < 3 && next < layout.columns.size() &&
      (columns.size() == 1 || layout.columns[next].has_number ||
       names_height(layout.columns[next]))) {
    columns.push_back(next);
  }
  if (columns.size() < 2) {
    fail_at_line(layout.first_row_line, "a point needs 2 or 3 numbers, but this row has 1");
  }
  columns.resize(std::min<std::size_t>(columns.size(), 3));
  return columns;
}

}  // namespace

ColumnIndices value_columns(const Layout& layout, const LoadOptions& options) {
  if (!options.columns.empty()) return chosen_columns(layout, options);
  if (!layout.doubt.empty()) fail(layout.doubt);
  return numeric_columns(layout);
}

ColumnIndices coordinate_columns(const Layout& layout, const LoadOptions& options) {
  if (!options.columns.empty()) return chosen_columns(layout, options);
  if (!layout.doubt.empty()) fail(layout.doubt);
  if (layout.is_molecule) return {1, 2, 3};
  const auto x = find_axis(layout, 0);
  const auto y = find_axis(layout, 1);
  const auto z = find_axis(layout, 2);
  if (x && y && z) return {*x, *y, *z};
  if (x && y) {
    refuse_height_by_another_name(layout);
    return {*x, *y};
  }
  return columns_by_position(layout);
}

}  // namespace mortree::io::detail

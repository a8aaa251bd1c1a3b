#include "table_columns.hpp"

#include "table_preamble.hpp"

namespace mortree::io::detail {
namespace {

constexpr std::string_view name_the_columns = "; name the coordinates x, y and z in a header";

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
                 quote(layout.columns[found[1]].name), " name the same axis; rename one");
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

void refuse_height_by_another_name(const Layout& layout) {
  for (const Column& column : layout.columns) {
    const std::string word = to_lower(column.name.substr(0, column.name.find_first_of(" _([/")));
    if (is_one_of(word, {"alt", "altitude", "depth", "elev", "elevation", "h", "height"})) {
      fail_at_line(layout.header_line, quote(column.name),
                   " may be the third coordinate; name it z, or remove it");
    }
  }
}

/// Whether the names differ only in the letter of the axis, as px, py and pz do.
bool spell_axes(const Layout& layout, const ColumnIndices& columns) {
  const auto name_of = [&](std::size_t axis) {
    return to_lower(layout.columns[columns[axis]].name);
  };
  std::string name = name_of(0);
  const std::string second = name_of(1);
  const auto letter = std::mismatch(name.begin(), name.end(), second.begin(), second.end()).first;
  if (letter == name.end() || *letter != 'x') return false;
  *letter = 'y';
  if (name != second) return false;
  *letter = 'z';
  return name == name_of(2);
}

/// Whether the first column counts the rows, or is whole where three in a row after it are not.
bool may_start_with_ids(const Layout& layout, const ColumnIndices& numeric) {
  const Column& first = layout.columns[numeric[0]];
  if (layout.sampled_rows < 2 || !first.is_whole) return false;
  std::size_t fractional = 0;
  for (std::size_t i = 1; i < numeric.size() && fractional < 3; ++i) {
    const Column& column = layout.columns[numeric[i]];
    fractional = column.is_numeric && !column.is_whole ? fractional + 1 : 0;
  }
  return first.counts_rows || fractional == 3;
}

/// More than three columns of numbers are read as x, y, z and further values, unless something
/// speaks against it.
void refuse_doubtful_order(const Layout& layout, const ColumnIndices& numeric) {
  if (layout.has_header()) {
    if (spell_axes(layout, numeric)) return;
    fail_at_line(layout.header_line, "there are ", numeric.size(), " columns of numbers",
                 name_the_columns);
  }
  if (may_start_with_ids(layout, numeric)) {
    fail_at_line(layout.first_row_line, "column ", numeric[0] + 1, " may be x or an id",
                 name_the_columns);
  }
  constexpr std::size_t most_likely_columns = 12;
  if (numeric.size() > most_likely_columns && layout.sampled_rows <= 3) {
    fail_at_line(layout.first_row_line, "there are ", numeric.size(),
                 " numbers in a row; write one point on each line, or add a header");
  }
}

ColumnIndices columns_by_position(const Layout& layout) {
  ColumnIndices columns = value_columns(layout);
  if (columns.size() > 3) refuse_doubtful_order(layout, columns);
  // A third column that is mostly text, yet has numbers, is a damaged z and not a label.
  const std::size_t next = columns.back() + 1;
  if (columns.size() < 3 && next < layout.columns.size() &&
      (columns.size() == 1 || layout.columns[next].has_number)) {
    columns.push_back(next);
  }
  if (columns.size() < 2) {
    fail_at_line(layout.first_row_line, "a point needs 2 or 3 numbers, but this row has 1");
  }
  columns.resize(std::min<std::size_t>(columns.size(), 3));
  return columns;
}

}  // namespace

ColumnIndices value_columns(const Layout& layout) {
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

ColumnIndices coordinate_columns(const Layout& layout) {
  if (layout.is_molecule) return {1, 2, 3};
  const auto x = find_axis(layout, 0);
  const auto y = find_axis(layout, 1);
  const auto z = find_axis(layout, 2);
  if (x && y && z) return {*x, *y, *z};
  if (x && y) {
    refuse_height_by_another_name(layout);
    return {*x, *y};
  }
  ColumnIndices columns = columns_by_position(layout);
  for (std::size_t axis = 0; axis < columns.size(); ++axis) {
    const std::string& name = layout.columns[columns[axis]].name;
    if (axis_of(name).value_or(axis) != axis) {
      fail_at_line(layout.header_line, quote(name), " is out of its place", name_the_columns);
    }
  }
  return columns;
}

}  // namespace mortree::io::detail

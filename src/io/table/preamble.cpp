#include "io/table/preamble.hpp"

namespace mortree::io::detail {
namespace {

/// A damaged row counts as data too, so that it is reported and not passed over as a title.
bool is_data(const Row& row, std::size_t width) {
  if (row.field(0).empty() && numbers_its_columns(row, 1)) return false;
  const std::size_t numbers = count_fields(row, is_number_field);
  if (2 * count_fields(row, is_meant_as_number) > row.fields.size() &&
      (numbers > 0 || row.fields.size() > 1)) {
    return true;
  }
  if (row.fields.size() > 1) return numbers >= 2 && (row.width == width || numbers + 1 >= width);

  // A row that uses another delimiter than the rest.
  return std::any_of(std::begin(delimiters), std::end(delimiters), [&](char other) {
    const Row split = split_line(row.fields[0], other);
    return split.fields.size() > 1 && count_fields(split, is_number_field) == split.fields.size();
  });
}

/// Between spaces, the unit in "x (m)" would pass for the name of the next column.
Row split_names(std::string_view line, char delimiter) {
  Row row = split_line(line, delimiter);
  if (delimiter != blanks) return row;
  const auto is_unit = [](std::string_view field) {
    return field.size() >= 2 && contains("([", field.front()) && contains(")]", field.back());
  };
  if (row.fields.empty() || is_unit(row.fields[0])) return row;
  const auto end = std::remove_if(row.fields.begin(), row.fields.end(), is_unit);
  row.width -= static_cast<std::size_t>(row.fields.end() - end);
  row.fields.erase(end, row.fields.end());
  return row;
}

/// A comment is the header only if it fits, as NumPy's "# x y z" and CloudCompare's "//X,Y,Z" do.
Row names_in_comment(std::string_view line, std::size_t width, char delimiter) {
  line.remove_prefix(std::min(line.find_first_not_of("#%/ \t"), line.size()));
  for (const std::string_view names : {line.substr(line.find(':') + 1), line}) {
    for (const char separator : delimiters) {
      Row row = split_names(names, separator);
      const bool is_list = separator == delimiter && separator != blanks;
      const bool names_rays =
          count_fields(row, [](std::string_view name) { return equals_any_case(name, "ox"); }) > 0;
      if (row.width == width && count_fields(row, is_number_field) == 0 &&
          (names_axes(row) || names_rays || is_list)) {
        return row;
      }
    }
  }
  return {};
}

/// A header typed by hand may have another delimiter than the data.
Row names_in_line(std::string_view line, char delimiter) {
  Row row = split_names(line, delimiter);
  for (const char other : delimiters) {
    if (row.fields.size() == 1 && names_axes(split_names(line, other)))
      return split_names(line, other);
  }
  return row;
}

}  // namespace

std::optional<std::size_t> axis_of(std::string_view name) {
  if (name.empty() || (name.size() > 1 && !contains(" _([/", name[1]))) return std::nullopt;
  const std::size_t axis = std::string_view("xyz").find(to_lower(name[0]));
  return axis < 3 ? std::optional(axis) : std::nullopt;
}

bool names_axes(const Row& row) {
  const auto has_axis = [&](std::size_t axis) {
    const auto is_axis = [&](std::string_view name) {
      const bool is_of_origin = !name.empty() && to_lower(name[0]) == 'o';
      return axis_of(name.substr(is_of_origin ? 1 : 0)) == axis;
    };
    return count_fields(row, is_axis) > 0;
  };
  return has_axis(0) && has_axis(1);
}

bool numbers_its_columns(const Row& row, std::size_t first) {
  for (std::size_t i = first; i < row.fields.size(); ++i) {
    if (row.fields[i] != std::to_string(i - first)) return false;
  }
  return row.fields.size() >= first + 2;
}

// A row with few numbers, such as "Run,7,", is a title if a header follows it, and else a damaged
// row of data. Between spaces it is more likely prose, unless it comes below the header.
LineReader skip_to_data(const LineReader& lines, std::size_t width, char delimiter) {
  RowReader reader(lines, delimiter);
  std::optional<LineReader> before_doubtful_row;
  bool is_below_axes = false;
  for (Row row;;) {
    const LineReader before = reader.lines();
    if (!reader.next(row)) break;
    if (is_data(row, width)) return before_doubtful_row.value_or(before);
    if (count_fields(row, is_number_field) == 0 || numbers_its_columns(row, 1)) {
      const bool may_be_header = row.fields.size() == width || names_axes(row);
      if (may_be_header && !is_below_axes) before_doubtful_row.reset();
      is_below_axes = is_below_axes || names_axes(row);
    } else if (!before_doubtful_row &&
               (is_below_axes || (delimiter != blanks && row.width >= width))) {
      before_doubtful_row = before;
    }
  }
  if (!before_doubtful_row) fail("the file has no rows of numbers");
  return *before_doubtful_row;
}

std::optional<Row> find_header(LineReader lines, std::size_t first_row_line, std::size_t width,
                               char delimiter) {
  std::optional<Row> with_axes;
  std::optional<Row> as_wide;
  std::string_view line;
  while (lines.next(line) && lines.number() < first_row_line) {
    Row row = is_comment(line) ? names_in_comment(line, width, delimiter)
                               : names_in_line(line, delimiter);
    row.line = lines.number();
    if (names_axes(row)) {
      with_axes = row;
    } else if (row.fields.size() == width || (row.width == width && row.fields.size() > 2)) {
      // Of two such rows the second is units. Between spaces, the first is more likely prose, and
      // so is a row with a number.
      if (delimiter == blanks ? count_fields(row, is_number_field) == 0 : !as_wide) as_wide = row;
    }
  }
  return with_axes ? with_axes : as_wide;
}

}  // namespace mortree::io::detail

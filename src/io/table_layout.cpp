#include "table_layout.hpp"

#include <map>
#include <utility>

namespace mortree::io::detail {
namespace {

constexpr std::size_t sample_size = 200;

// By precedence: text and decimal marks often hold commas and spaces, but seldom the others.
constexpr char delimiters[] = {';', '\t', '|', ',', blanks};

using Rows = std::vector<Row>;

Rows sample_rows(const LineReader& lines, char delimiter, std::size_t limit = sample_size) {
  Rows rows;
  RowReader reader(lines, delimiter);
  for (Row row; rows.size() < limit && reader.next(row);) rows.push_back(row);
  return rows;
}

Row split_line(std::string_view line, char delimiter) {
  Row row;
  RowReader(LineReader(line), delimiter).next(row);
  return row;
}

template <class Predicate>
std::size_t count_cells(const Row& row, Predicate predicate) {
  return static_cast<std::size_t>(std::count_if(row.cells.begin(), row.cells.end(), predicate));
}

char choose_delimiter(const LineReader& lines) {
  char best = blanks;
  std::size_t best_rows = 0;
  std::size_t best_numbers = 0;
  for (const char delimiter : delimiters) {
    std::size_t rows = 0;
    std::size_t numbers = 0;
    for (const Row& row : sample_rows(lines, delimiter)) {
      const std::size_t in_row = count_cells(row, is_number_cell);
      if (in_row >= 2) ++rows;
      numbers += in_row;
    }
    // "1,5 2,5" has two numbers either way; what is left between the commas tells them apart.
    const bool breaks_tie = delimiter == blanks && best == ',' && numbers >= best_numbers;
    if (rows > best_rows || (rows == best_rows && breaks_tie)) {
      best = delimiter;
      best_rows = rows;
      best_numbers = numbers;
    }
  }
  return best;
}

/// The commonest width among rows with numbers, and the wider of equals.
std::size_t usual_width(const Rows& rows) {
  std::map<std::size_t, std::size_t> rows_of_width;
  for (const Row& row : rows) {
    if (count_cells(row, is_number_cell) > 0) ++rows_of_width[row.width];
  }
  std::pair<std::size_t, std::size_t> best{0, 0};
  for (const auto& [width, count] : rows_of_width) best = std::max(best, {count, width});
  return best.second;
}

bool names_axes(const Row& row) {
  const auto has_axis = [&](std::size_t axis) {
    return count_cells(row, [&](std::string_view name) { return axis_of(name) == axis; }) > 0;
  };
  return has_axis(0) && has_axis(1);
}

/// Whether the cells from `first` on are 0, 1, 2, as pandas names the columns of a bare array.
bool numbers_its_columns(const Row& row, std::size_t first) {
  for (std::size_t i = first; i < row.cells.size(); ++i) {
    if (row.cells[i] != std::to_string(i - first)) return false;
  }
  return row.cells.size() >= first + 2;
}

/// Damaged rows count as data too, so that they are reported and not passed over as a title.
bool is_data(const Row& row, std::size_t width, char delimiter) {
  if (row.cell(0).empty() && numbers_its_columns(row, 1)) return false;
  const std::size_t numbers = count_cells(row, is_number_cell);
  if (names_axes(row) && numbers == 0) return false;
  if (2 * count_cells(row, is_meant_as_number) > row.cells.size() &&
      (numbers > 0 || row.cells.size() > 1)) {
    return true;
  }
  if (row.cells.size() == 1) {
    // A row that uses another delimiter than the rest.
    return std::any_of(std::begin(delimiters), std::end(delimiters), [&](char other) {
      const Row split = split_line(row.cells[0], other);
      return split.cells.size() > 1 && count_cells(split, is_number_cell) == split.cells.size();
    });
  }
  if (delimiter == blanks) return numbers >= 2 && (row.width == width || numbers + 1 >= width);
  return numbers > 0 && row.width >= width;
}

/// A comment is the header only if it fits, as NumPy's "# x y z" and CloudCompare's "//X,Y,Z" do.
std::optional<Row> header_in_comment(std::string_view line, std::size_t width, char delimiter) {
  line.remove_prefix(std::min(line.find_first_not_of("#%/ \t"), line.size()));
  for (const std::string_view names : {line.substr(line.find(':') + 1), line}) {
    for (const char separator : delimiters) {
      Row row = split_line(names, separator);
      const bool is_list = separator == delimiter && separator != blanks;
      if (row.width == width && count_cells(row, is_number_cell) == 0 &&
          (names_axes(row) || is_list)) {
        return row;
      }
    }
  }
  return std::nullopt;
}

/// Among the lines above the data, the last that names x and y, or else the first as wide as a row:
/// a row of units may follow the header.
std::optional<Row> find_header(LineReader lines, const Layout& layout, std::size_t width) {
  std::optional<Row> header;
  std::string_view line;
  while (lines.next(line) && lines.number() < layout.first_row_line) {
    std::optional<Row> row;
    if (is_comment(line)) {
      row = header_in_comment(line, width, layout.delimiter);
    } else {
      row = split_line(line, layout.delimiter);
      for (const char other : delimiters) {
        if (row->cells.size() == 1 && names_axes(split_line(line, other))) {
          row = split_line(line, other);
        }
      }
    }
    if (!row || row->cells.empty()) continue;
    const bool is_wide =
        row->cells.size() == width || (row->width == width && row->cells.size() > 2);
    if (names_axes(*row) ||
        (is_wide && (!header || layout.delimiter == blanks) && !(header && names_axes(*header)))) {
      header = std::move(row);
      header->line = lines.number();
    }
  }
  return header;
}

Column profile_column(const Rows& rows, std::size_t index) {
  Column column;
  const auto start = parse_integer(rows[0].cell(index));
  column.counts_rows = start == 0 || start == 1;
  std::int64_t expected = column.counts_rows ? *start : 0;
  std::size_t filled = 0;
  std::size_t numeric = 0;
  for (const Row& row : rows) {
    const std::string_view cell = row.cell(index);
    if (parse_integer(cell) != expected++) column.counts_rows = false;
    if (!cell.empty()) ++filled;
    if (is_meant_as_number(cell)) ++numeric;
    if (is_number_cell(cell)) column.has_number = true;
  }
  column.is_numeric = filled > 0 && 2 * numeric >= filled;
  return column;
}

void describe_columns(Layout& layout, std::size_t width, std::optional<Row> header) {
  const Rows rows = sample_rows(layout.body, layout.delimiter);
  layout.sampled_rows = rows.size();
  if (header) {
    // R writes no name over its row names.
    const Column first = profile_column(rows, 0);
    if (header->width + 1 == width &&
        (!first.has_number || (first.counts_rows && rows.size() > 1))) {
      header->cells.insert(header->cells.begin(), std::string_view{});
      ++header->width;
    }
    layout.header_line = header->line;
    width = header->width;
  }
  for (std::size_t i = 0; i < width; ++i) {
    layout.columns.push_back(profile_column(rows, i));
    if (header) layout.columns.back().name = header->cell(i);
  }
}

void refuse_numbered_header(const Layout& layout) {
  const Rows rows = sample_rows(layout.body, layout.delimiter, 2);
  const auto has_point = [](std::string_view cell) { return contains(cell, '.'); };
  if (layout.delimiter != blanks && rows.size() == 2 && numbers_its_columns(rows[0], 0) &&
      count_cells(rows[1], has_point) == rows[1].cells.size()) {
    fail_at_line(rows[0].line, "the row 0, 1, ... may be data or the numbers of the columns; ",
                 "replace it with names, or put a header above it");
  }
}

/// Takes a lone whole number from the first line.
std::optional<std::size_t> take_count(LineReader& lines) {
  LineReader ahead = lines;
  std::string_view line;
  const auto count = ahead.next_filled(line) ? parse_integer(line) : std::nullopt;
  if (!count || *count < 0) return std::nullopt;
  lines = ahead;
  return static_cast<std::size_t>(*count);
}

bool is_atom(const Row& row) {
  constexpr int heaviest_element = 118;
  const auto number = parse_integer(row.cell(0));
  const bool is_element =
      number ? *number >= 1 && *number <= heaviest_element : !is_meant_as_number(row.cell(0));
  return is_element && is_number(row.cell(1)) && is_number(row.cell(2)) && is_number(row.cell(3));
}

/// Chemistry's XYZ: a count, one line of anything, then an atom on each line.
std::optional<Layout> find_molecule_layout(LineReader lines) {
  Layout layout;
  layout.declared_rows = take_count(lines);
  std::string_view comment;
  if (!layout.declared_rows || !lines.next(comment)) return std::nullopt;
  const Rows atoms = sample_rows(lines, blanks, 1);
  if (atoms.empty() || !is_atom(atoms[0])) return std::nullopt;

  // A count may also stand over a plain table, with or without a header.
  const Row second = split_line(comment, blanks);
  const bool is_row_or_header = names_axes(second) || count_cells(second, is_number_cell) >= 3;
  if (second.width == atoms[0].width && is_row_or_header) return std::nullopt;

  const std::size_t properties = comment.find("Properties=");
  if (properties != comment.npos &&
      comment.find(":1:pos:R:3", properties) != comment.find(":1:", properties)) {
    fail_at_line(lines.number(), "Properties must list the species first and pos second");
  }
  layout.is_molecule = true;
  layout.body = lines;
  layout.first_row_line = atoms[0].line;
  describe_columns(layout, atoms[0].width, std::nullopt);
  return layout;
}

}  // namespace

std::optional<std::size_t> axis_of(std::string_view name) {
  if (name.empty() || (name.size() > 1 && !contains(" _([/", name[1]))) return std::nullopt;
  const std::size_t axis = std::string_view("xyz").find(to_lower(name[0]));
  return axis < 3 ? std::optional(axis) : std::nullopt;
}

Layout find_layout(std::string_view text) {
  LineReader lines(text);
  if (auto molecule = find_molecule_layout(lines)) return std::move(*molecule);

  Layout layout;
  layout.delimiter = choose_delimiter(lines);
  const std::size_t width = usual_width(sample_rows(lines, layout.delimiter));
  if (width > 1) layout.declared_rows = take_count(lines);

  RowReader reader(lines, layout.delimiter);
  for (Row row; layout.first_row_line == 0;) {
    layout.body = reader.lines();
    if (!reader.next(row)) fail("the file has no rows of numbers");
    if (is_data(row, width, layout.delimiter)) layout.first_row_line = row.line;
  }
  if (width == 0) fail_at_line(layout.first_row_line, "expected plain numbers, such as -1234.5");

  describe_columns(layout, width, find_header(lines, layout, width));
  if (!layout.has_header()) refuse_numbered_header(layout);
  return layout;
}

}  // namespace mortree::io::detail

#include "table_layout.hpp"

#include <map>
#include <utility>

#include "table_preamble.hpp"

namespace mortree::io::detail {
namespace {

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

Column profile_column(const Rows& rows, std::size_t index) {
  Column column;
  column.counts_rows = true;
  std::int64_t expected = rows[0].cell(index) == "1" ? 1 : 0;
  std::size_t filled = 0;
  std::size_t numeric = 0;
  for (const Row& row : rows) {
    const std::string_view cell = row.cell(index);
    const auto integer = cell.empty() ? std::nullopt : parse_integer(cell);
    if (integer != expected++) column.counts_rows = false;
    if (!integer) column.is_whole = false;
    if (cell.empty()) continue;
    ++filled;
    if (is_meant_as_number(cell)) ++numeric;
    if (is_number_cell(cell)) column.has_number = true;
  }
  column.is_empty = filled == 0;
  column.is_numeric = filled > 0 && 2 * numeric >= filled;
  return column;
}

/// A name of two words, or prose about x and y, would put the names after it over the wrong
/// columns.
void refuse_shifted_names(const Row& header, const Rows& rows, std::size_t width) {
  const auto is_filled = [&](const Row& row) { return row.width >= header.cells.size(); };
  if (header.delimiter != blanks || std::any_of(rows.begin(), rows.end(), is_filled)) return;
  for (std::size_t i = 0; i < std::min<std::size_t>(width, 3); ++i) {
    if (axis_of(header.cell(i))) continue;
    fail_at_line(header.line, "the line has ", header.cells.size(), " words over ", width,
                 " columns; write each name as one word, or start a title with #");
  }
}

void describe_columns(Layout& layout, std::size_t width, std::optional<Row> header) {
  const Rows rows = sample_rows(layout.body, layout.delimiter);
  layout.sampled_rows = rows.size();
  if (header) {
    refuse_shifted_names(*header, rows, width);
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
  const bool is_row = is_number(atoms[0].cell(0)) && count_cells(second, is_number_cell) >= 3;
  if (second.width == atoms[0].width && (is_row || names_axes(second))) return std::nullopt;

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

std::optional<std::size_t> take_count(LineReader& lines) {
  LineReader ahead = lines;
  std::string_view line;
  const auto count = ahead.next_filled(line) ? parse_integer(line) : std::nullopt;
  if (!count || *count < 0) return std::nullopt;
  lines = ahead;
  return static_cast<std::size_t>(*count);
}

Layout find_layout(std::string_view text) {
  LineReader lines(text);
  if (auto molecule = find_molecule_layout(lines)) return std::move(*molecule);

  Layout layout;
  std::size_t width = 0;
  const auto judge_from = [&](const LineReader& top) {
    layout.delimiter = choose_delimiter(top);
    width = usual_width(sample_rows(top, layout.delimiter));
  };
  judge_from(lines);
  // The lines above the data may outnumber its rows.
  const LineReader data = skip_to_data(lines, width, layout.delimiter);
  if (data.number() > 1) judge_from(data);
  if (width > 1) layout.declared_rows = take_count(lines);

  layout.body = skip_to_data(lines, width, layout.delimiter);
  layout.first_row_line = sample_rows(layout.body, layout.delimiter, 1)[0].line;
  if (width == 0) fail_at_line(layout.first_row_line, "expected plain numbers, such as -1234.5");

  describe_columns(layout, width,
                   find_header(lines, layout.first_row_line, width, layout.delimiter));
  if (!layout.has_header()) refuse_numbered_header(layout);
  return layout;
}

}  // namespace mortree::io::detail

#include "io/table/layout.hpp"

#include <utility>

#include "io/request.hpp"
#include "io/table/preamble.hpp"

namespace mortree::io::detail {
namespace {

Column profile_column(const Rows& rows, std::size_t index) {
  Column column;
  column.counts_rows = true;
  std::int64_t expected = rows[0].field(index) == "1" ? 1 : 0;
  std::size_t filled = 0;
  std::size_t numeric = 0;
  for (const Row& row : rows) {
    const std::string_view field = row.field(index);
    const auto integer = field.empty() ? std::nullopt : parse_integer(field);
    if (integer != expected++) column.counts_rows = false;
    if (!integer) column.is_whole = false;
    if (field.empty()) continue;
    ++filled;
    if (is_meant_as_number(field)) ++numeric;
    if (is_number_field(field)) column.has_number = true;
  }
  column.is_empty = filled == 0;
  column.is_numeric = filled > 0 && 2 * numeric >= filled;
  return column;
}

/// Whether a name of two words, or prose about x and y, puts the names after it over the wrong
/// columns.
bool shifts_names(const Row& header, const Rows& rows, std::size_t width) {
  const auto is_filled = [&](const Row& row) { return row.width >= header.fields.size(); };
  if (header.delimiter != blanks || std::any_of(rows.begin(), rows.end(), is_filled)) return false;
  for (std::size_t i = 0; i < std::min<std::size_t>(width, 3); ++i) {
    if (!axis_of(header.field(i))) return true;
  }
  return false;
}

void describe_columns(Layout& layout, std::size_t width, std::optional<Row> header) {
  const Rows rows = sample_rows(layout.body, layout.delimiter);
  layout.sampled_rows = rows.size();
  if (header && shifts_names(*header, rows, width)) {
    layout.doubt = join("line ", header->line, ": the line has ", header->fields.size(),
                        " words over ", width, " columns; write each name as one word, ",
                        "start a title with #, or give numbers to ", option_named("columns"));
    header.reset();
  }
  if (header) {
    // R writes no name over its row names.
    const Column first = profile_column(rows, 0);
    if (header->width + 1 == width &&
        (!first.has_number || (first.counts_rows && rows.size() > 1))) {
      header->fields.insert(header->fields.begin(), std::string_view{});
      ++header->width;
    }
    layout.header_line = header->line;
    width = header->width;
  }
  for (std::size_t i = 0; i < width; ++i) {
    layout.columns.push_back(profile_column(rows, i));
    if (header) layout.columns.back().name = header->field(i);
  }
}

void refuse_numbered_header(const Layout& layout) {
  const Rows rows = sample_rows(layout.body, layout.delimiter, 2);
  const auto has_point = [](std::string_view field) { return contains(field, '.'); };
  if (layout.delimiter != blanks && rows.size() == 2 && numbers_its_columns(rows[0], 0) &&
      count_fields(rows[1], has_point) == rows[1].fields.size()) {
    fail_at_line(rows[0].line, "the row 0, 1, ... may be data or the numbers of the columns; ",
                 "replace it with names, or put a header above it");
  }
}

bool is_atomic_number(std::string_view field) {
  constexpr int heaviest_element = 118;
  const auto number = parse_integer(field);
  return number && *number >= 1 && *number <= heaviest_element;
}

/// Whole numbers before x, y and z may also be the x of a grid. They pass for elements only if the
/// numbers after them are not whole, as a grid's y and a colour would be.
bool has_certain_elements(const Layout& layout) {
  const auto is_whole = [&](std::size_t column) { return layout.columns[column].is_whole; };
  if (!layout.columns[0].is_numeric) return true;
  return !is_whole(1) && (layout.columns.size() == 4 || (!is_whole(2) && !is_whole(3)));
}

/// Chemistry's XYZ: a count, one line of anything, then an atom on each line.
std::optional<Layout> find_molecule_layout(LineReader lines) {
  Layout layout;
  layout.declared_rows = take_count(lines);
  std::string_view comment;
  if (!layout.declared_rows || !lines.next(comment)) return std::nullopt;
  const Rows atoms =
      sample_rows(lines, blanks, std::clamp<std::size_t>(*layout.declared_rows, 1, 200));
  if (atoms.empty() || !is_atom(atoms[0])) return std::nullopt;
  const auto starts_with_x = [](const Row& row) {
    return is_number(row.field(0)) && !is_atomic_number(row.field(0)) && row.width > 1;
  };
  if (is_number(atoms[0].field(0)) && std::any_of(atoms.begin(), atoms.end(), starts_with_x)) {
    return std::nullopt;
  }

  // A count may also stand over a plain table, with or without a header.
  const Row second = split_line(comment, blanks);
  const bool is_row = is_number(atoms[0].field(0)) && count_fields(second, is_number_field) >= 3;
  if (second.width == atoms[0].width && (is_row || names_axes(second))) return std::nullopt;

  const std::size_t properties = comment.find("Properties=");
  if (properties != comment.npos &&
      comment.find(":1:pos:R:3", properties) != comment.find(":1:", properties)) {
    fail_at_line(lines.number(), "Properties must list the species first and pos second");
  }
  layout.is_molecule = true;
  layout.body = lines;
  layout.first_row_line = atoms[0].line;
  for (std::size_t i = 0; i < atoms[0].width; ++i)
    layout.columns.push_back(profile_column(atoms, i));
  if (!has_certain_elements(layout)) {
    layout.doubt = join("line ", layout.first_row_line, ": column 1 may be x or an atomic number; ",
                        "choose the coordinates with ", option_named("columns"));
  }
  return layout;
}

}  // namespace

bool is_atom(const Row& row) {
  const bool is_element = is_atomic_number(row.field(0)) || !is_meant_as_number(row.field(0));
  return is_element && is_scientific(row.field(1)) && is_scientific(row.field(2)) &&
         is_scientific(row.field(3));
}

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

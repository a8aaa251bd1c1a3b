#include "io/table/labels.hpp"

#include "io/table/layout.hpp"
#include "io/table/preamble.hpp"

namespace mortree::io::detail {
namespace {

bool has_two_numbers(const Row& row) { return count_fields(row, is_number_field) >= 2; }

/// A mark with a space after it starts a comment in any table.
bool may_start_with_label(std::string_view line) {
  const std::size_t after_mark = line.find_first_not_of("#%/");
  return after_mark != 0 && after_mark != line.npos && line[after_mark] != ' ' && is_comment(line);
}

/// Calls `use(position of the mark, line number, the line with a letter for its mark)`.
template <class Use>
void for_each_marked_line(std::string_view text, Use use) {
  LineReader lines(text);
  for (std::string_view line; lines.next_filled(line);) {
    if (!may_start_with_label(line)) continue;
    use(static_cast<std::size_t>(line.data() - text.data()), lines.number(),
        join("a", line.substr(1)));
  }
}

struct LabelledRows {
  char delimiter = blanks;
  std::size_t width = 0;
  std::size_t header_line = 0;
};

/// The shape of a table whose rows start with labels. None if the rows start with numbers: a marked
/// line is then a row that was commented out. The `marked` lines are judged only if the text has no
/// other rows.
std::optional<LabelledRows> find_labelled_rows(std::string_view text, std::string_view marked) {
  Rows rows;
  LabelledRows found;
  for (const std::string_view source : {text, marked}) {
    found.delimiter = choose_delimiter(LineReader(source));
    rows = sample_rows(LineReader(source), found.delimiter);
    if (std::any_of(rows.begin(), rows.end(), has_two_numbers)) break;
  }
  found.width = usual_width(rows);
  std::size_t labels = 0;
  std::size_t numbers = 0;
  for (const Row& row : rows) {
    if (row.width != found.width || !has_two_numbers(row)) continue;
    ++(is_meant_as_number(row.field(0)) ? numbers : labels);
  }
  if (labels <= numbers) return std::nullopt;
  for (const Row& row : sample_rows(LineReader(text), found.delimiter)) {
    if (names_axes(row) && !has_two_numbers(row)) found.header_line = row.line;
  }
  return found;
}

}  // namespace

std::optional<std::string> with_labels_unmarked(std::string_view text) {
  // A count above the rows is checked, so no row can be lost unnoticed.
  if (LineReader lines(text); take_count(lines)) return std::nullopt;
  std::string marked;
  for_each_marked_line(
      text, [&](std::size_t, std::size_t, const std::string& line) { marked += line + '\n'; });
  const auto rows = marked.empty() ? std::nullopt : find_labelled_rows(text, marked);
  if (!rows) return std::nullopt;

  std::optional<std::string> unmarked;
  for_each_marked_line(text, [&](std::size_t mark, std::size_t number, const std::string& line) {
    const Row row = split_line(line, rows->delimiter);
    if (number < rows->header_line || row.width != rows->width || !has_two_numbers(row)) return;
    if (rows->delimiter == blanks) {
      fail_at_line(number, quote(text.substr(mark, line.size())), " may be a row or a comment; ",
                   "put its label in quotes, or a space after the mark");
    }
    if (!unmarked) unmarked.emplace(text);
    (*unmarked)[mark] = 'a';
  });
  return unmarked;
}

}  // namespace mortree::io::detail

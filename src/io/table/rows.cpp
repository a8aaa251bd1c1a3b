#include "io/table/rows.hpp"

#include <map>
#include <utility>

namespace mortree::io::detail {
namespace {

bool is_spreadsheet_error(std::string_view text) {
  constexpr std::string_view errors[] = {"#N/A", "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"};
  return std::any_of(std::begin(errors), std::end(errors),
                     [&](std::string_view error) { return starts_with(text, error); });
}

bool is_date_or_time(std::string_view field) {
  const auto count = [&](char c) { return std::count(field.begin() + 1, field.end(), c); };
  return count(':') > 0 || count('/') >= 2 || count('-') >= 2;
}

}  // namespace

bool is_comment(std::string_view line) {
  line = trim(line);
  if (starts_with(line, "#")) return !is_spreadsheet_error(line);
  return starts_with(line, "%") || starts_with(line, "//");
}

bool is_number_field(std::string_view field) {
  double value = 0;
  return is_number(field) || parse_decimal_comma(field, value) != NumberStatus::malformed;
}

bool is_missing_value(std::string_view field) {
  return is_spreadsheet_error(field) ||
         is_one_of(field, {"", "NA", "N/A", "n/a", "null", "NULL", "None", "-", "?"});
}

bool is_meant_as_number(std::string_view field) {
  if (is_number_field(field) || (!field.empty() && is_missing_value(field))) return true;
  // Signs, brackets, and the bytes of a typographic minus.
  const std::size_t start = field.find_first_not_of("+-.,([{'\"\xE2\x88\x92");
  return start != field.npos && is_digit(field[start]) && !is_date_or_time(field);
}

Rows sample_rows(const LineReader& lines, char delimiter, std::size_t limit) {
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

char choose_delimiter(const LineReader& lines) {
  char best = blanks;
  std::size_t best_rows = 0;
  std::size_t best_numbers = 0;
  for (const char delimiter : delimiters) {
    std::size_t rows = 0;
    std::size_t numbers = 0;
    for (const Row& row : sample_rows(lines, delimiter)) {
      const std::size_t in_row = count_fields(row, is_number_field);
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

std::size_t usual_width(const Rows& rows) {
  std::map<std::size_t, std::size_t> rows_of_width;
  for (const Row& row : rows) {
    if (count_fields(row, is_number_field) > 0) ++rows_of_width[row.width];
  }
  std::pair<std::size_t, std::size_t> best{0, 0};
  for (const auto& [width, count] : rows_of_width) best = std::max(best, {count, width});
  return best.second;
}

bool RowReader::next(Row& row) {
  std::string_view line;
  while (lines_.next(line)) {
    if (is_comment(line)) continue;
    row.line = lines_.number();
    row.delimiter = delimiter_;
    split(line, row);
    if (!row.fields.empty() || (gives_empty_rows_ && row.width > 1)) return true;
  }
  return false;
}

void RowReader::split(std::string_view line, Row& row) {
  row.fields.clear();
  while (true) {
    skip_padding(line);
    if (delimiter_ == blanks && (line.empty() || is_comment(line))) break;
    std::string_view field;
    if (!take_quoted(line, field)) field = take_plain(line);
    row.fields.push_back(trim(field));
    if (line.empty()) break;
    line.remove_prefix(1);
  }
  row.width = row.fields.size();
  while (!row.fields.empty() && row.fields.back().empty()) row.fields.pop_back();
}

void RowReader::skip_padding(std::string_view& line) const {
  while (!line.empty() && (line[0] == ' ' || (line[0] == '\t' && delimiter_ != '\t'))) {
    line.remove_prefix(1);
  }
}

// A quoted field may run over several lines. A quote that doesn't close at the end of a field is
// ordinary text, so that a stray one swallows no rows.
bool RowReader::take_quoted(std::string_view& line, std::string_view& field) {
  if (!starts_with(line, "\"")) return false;
  const char* const begin = line.data() + 1;
  LineReader ahead = lines_;
  std::string_view rest = line.substr(1);
  while (true) {
    const std::size_t mark = rest.find('"');
    if (mark == rest.npos) {
      if (!ahead.next(rest)) return false;
      continue;
    }
    rest.remove_prefix(mark + 1);
    if (!starts_with(rest, "\"")) break;
    rest.remove_prefix(1);
  }
  field = {begin, static_cast<std::size_t>(rest.data() - 1 - begin)};
  if (delimiter_ != blanks) skip_padding(rest);
  if (!rest.empty() && !is_delimiter(rest[0])) return false;
  line = rest;
  lines_ = ahead;
  return true;
}

std::string_view RowReader::take_plain(std::string_view& line) const {
  std::size_t length = 0;
  while (length < line.size() && !is_delimiter(line[length]) && line[length] != '#') ++length;
  if (length < line.size() && line[length] == '#') {
    // After a number and a space this starts a comment; elsewhere it is text, as in "room #3".
    const std::string_view before = line.substr(0, length);
    if (length > 0 && is_blank(before.back()) && is_number_field(trim(before))) {
      line = {};
      return before;
    }
    while (length < line.size() && !is_delimiter(line[length])) ++length;
  }
  const std::string_view field = line.substr(0, length);
  line.remove_prefix(length);
  return field;
}

}  // namespace mortree::io::detail

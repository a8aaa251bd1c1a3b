#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "io/number.hpp"
#include "io/text.hpp"

// The rows and fields of a text table.
namespace mortree::io::detail {

/// As a delimiter, any run of spaces and tabs.
inline constexpr char blanks = ' ';

struct Row {
  std::vector<std::string_view> fields;  ///< Trimmed and unquoted; the last is never empty.
  std::size_t width = 0;                 ///< The number of fields, with empty ones at the end.
  std::size_t line = 0;
  char delimiter = blanks;

  std::string_view field(std::size_t column) const {
    return column < fields.size() ? fields[column] : std::string_view{};
  }
};

/// Walks over the rows that hold something, passing blank ones and comments.
class RowReader {
 public:
  /// With `gives_empty_rows`, a row of nothing but delimiters is given too.
  RowReader(const LineReader& lines, char delimiter, bool gives_empty_rows = false)
      : lines_(lines), delimiter_(delimiter), gives_empty_rows_(gives_empty_rows) {}

  bool next(Row& row);

  /// The lines after the row given last.
  const LineReader& lines() const { return lines_; }

 private:
  void split(std::string_view line, Row& row);
  bool take_quoted(std::string_view& line, std::string_view& field);
  std::string_view take_plain(std::string_view& line) const;
  void skip_padding(std::string_view& line) const;
  bool is_delimiter(char c) const { return delimiter_ == blanks ? is_blank(c) : c == delimiter_; }

  LineReader lines_;
  char delimiter_;
  bool gives_empty_rows_;
};

// By precedence: text and decimal marks often hold commas and spaces, but seldom the others.
inline constexpr char delimiters[] = {';', '\t', '|', ',', blanks};

using Rows = std::vector<Row>;

/// The first rows, up to `limit` of them.
Rows sample_rows(const LineReader& lines, char delimiter, std::size_t limit = 200);

Row split_line(std::string_view line, char delimiter);

/// The delimiter that gives the most of the first rows two numbers or more.
char choose_delimiter(const LineReader& lines);

/// The commonest width among rows with numbers, and the wider of equals.
std::size_t usual_width(const Rows& rows);

template <class Predicate>
std::size_t count_fields(const Row& row, Predicate predicate) {
  return static_cast<std::size_t>(std::count_if(row.fields.begin(), row.fields.end(), predicate));
}

/// Whether a line starts with #, % or //.
bool is_comment(std::string_view line);

/// As parse_real, for a number with a decimal comma.
template <class T>
NumberStatus parse_decimal_comma(std::string_view field, T& value) {
  const std::size_t comma = field.find(',');
  if (comma == field.npos || comma + 1 == field.size()) return NumberStatus::malformed;
  std::string with_point(field);
  with_point[comma] = '.';
  return parse_real(with_point, value);
}

/// Whether a field is a number, with either decimal mark.
bool is_number_field(std::string_view field);

/// Whether a field stands for a missing value, as an empty one, "NA" and "#N/A" do.
bool is_missing_value(std::string_view field);

/// Whether a field is a number or was meant for one, as "1 200", "3m" and "N/A" were. Such a field
/// must be read or refused, never passed over as text.
bool is_meant_as_number(std::string_view field);

}  // namespace mortree::io::detail

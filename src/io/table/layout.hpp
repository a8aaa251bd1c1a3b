#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/table/rows.hpp"

// Judges how a text table is laid out, from its first rows.
namespace mortree::io::detail {

/// What a column holds in the first rows.
struct Column {
  std::string name;         ///< Empty without a header.
  bool is_numeric = false;  ///< At least half of its filled fields are meant as numbers.
  bool has_number = false;
  bool is_empty = false;
  bool is_whole = true;      ///< Every field is an integer.
  bool counts_rows = false;  ///< The column runs 0, 1, 2 or 1, 2, 3.
};

/// Every row is later held to the layout, so a wrong judgement ends in an error rather than in
/// wrong numbers.
struct Layout {
  char delimiter = blanks;
  LineReader body{{}};  ///< Stands before the first row of data.
  std::vector<Column> columns;
  std::size_t header_line = 0;  ///< 0 without a header.
  std::size_t first_row_line = 0;
  std::size_t sampled_rows = 0;
  std::optional<std::size_t> declared_rows;  ///< From a count above the rows.
  bool is_molecule = false;                  ///< Chemistry's XYZ: an element, then x, y and z.
  std::string doubt;  ///< The error, if the columns can be read only by their numbers.

  bool has_header() const { return header_line != 0; }
};

/// Whether a row is an element's symbol or number, and then three numbers.
bool is_atom(const Row& row);

/// Takes a lone whole number from the next line that is not blank.
std::optional<std::size_t> take_count(LineReader& lines);

Layout find_layout(std::string_view text);

}  // namespace mortree::io::detail

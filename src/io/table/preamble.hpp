#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "io/table/rows.hpp"

// What stands above the data of a text table: titles, a header, units. `width` is the usual number
// of fields in a row of data.
namespace mortree::io::detail {

/// 0, 1 or 2 for a name such as "x", "Y" or "z (m)".
std::optional<std::size_t> axis_of(std::string_view name);

/// Whether a row names x and y, or a ray's ox and oy.
bool names_axes(const Row& row);

/// Whether the fields from `first` on are 0, 1, 2, as pandas names the columns of a bare array.
bool numbers_its_columns(const Row& row, std::size_t first);

/// Stops before the first row of data, even if that is damaged. Fails if there is none.
LineReader skip_to_data(const LineReader& lines, std::size_t width, char delimiter);

/// The last line above the data that names x and y, or else one as wide as the data.
std::optional<Row> find_header(LineReader lines, std::size_t first_row_line, std::size_t width,
                               char delimiter);

}  // namespace mortree::io::detail

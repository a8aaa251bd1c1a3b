#pragma once

#include <cstddef>
#include <vector>

#include "table_layout.hpp"

// Which columns of a text table are read. Where that is in doubt, these fail and give the fix.
namespace mortree::io::detail {

using ColumnIndices = std::vector<std::size_t>;

/// The columns of x, y and, if there is one, z.
ColumnIndices coordinate_columns(const Layout& layout);

/// Every column of numbers except an index, in the file's order.
ColumnIndices value_columns(const Layout& layout);

}  // namespace mortree::io::detail

#pragma once

#include "io/request.hpp"
#include "io/table/layout.hpp"

// Which columns of a text table are read. Where that is in doubt, these fail and give the fix.
namespace mortree::io::detail {

/// The columns of x, y and, if there is one, z.
ColumnIndices coordinate_columns(const Layout& layout, const LoadOptions& options);

/// The columns that the options choose, or every column of numbers except an index, in the file's
/// order.
ColumnIndices value_columns(const Layout& layout, const LoadOptions& options);

}  // namespace mortree::io::detail

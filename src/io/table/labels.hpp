#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mortree::io::detail {

/// A row whose label starts with the mark of a comment, such as "#2,1,0,0", is data. This gives the
/// text with those marks replaced by a letter, or nothing if there are none. Labels are never read,
/// so the rest of the reader needs to know only one kind of comment.
std::optional<std::string> with_labels_unmarked(std::string_view text);

}  // namespace mortree::io::detail

#pragma once

#include <functional>
#include <string>

#include <mortree/detail/neighbors/row_parts.hpp>

#include "tree/write_list.hpp"

// Refuses a list that is far too large for the host, before all its rows are counted. A list that
// passes is seldom more than twice too large. The GPU counts so fast that a wait for a sample would
// not pay.
namespace mortree::detail {

/// The length of an item's row. It may stop counting at `enough`.
using LengthOfRow = std::function<Offset(std::size_t item, Offset enough)>;

/// A number of entries that a list is all but certain to pass, from a sample of its rows, each cut
/// to `most`. Zero if the list has few rows, or seems not to be huge.
std::size_t sampled_least_size(const Cpu& backend, std::size_t rows, Offset most,
                               const LengthOfRow& length_of);

/// A LengthOfRow for the rows of a tree. A cell list overloads this.
template <class Rows, class Pass>
Offset row_length(const Rows& rows, std::size_t item, Offset enough, const Pass& pass) {
  const auto query = rows.query(item);
  if (!query.is_live) return 0;
  return LoneTeam::search(rows, query, whole_row(rows, query), {true, enough}, pass, 0);
}

/// Throws OutOfMemory if a sample of the rows shows that a Csr cannot grow to hold them.
template <class Rows, class T, int D>
void refuse_huge_list(const Cpu& backend, const Rows& rows, const ListTarget<T, D, Cpu>& target,
                      const ListPass<T, D, Host>& pass) {
  if (target.growing == nullptr) return;
  const auto length_of = [&](std::size_t item, Offset enough) {
    return row_length(rows, item, enough, pass);
  };
  const std::size_t least = sampled_least_size(backend, rows.size(), pass.most, length_of);
  if (least == 0) return;
  throw_pending(backend);
  try {
    require_room(backend, *target.growing, least);
  } catch (const OutOfMemory& error) {
    throw OutOfMemory("a list of more than " + std::to_string(least) +
                      " pairs does not fit: " + error.what());
  }
}

}  // namespace mortree::detail

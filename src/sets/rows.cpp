#include <algorithm>
#include <cstring>

#include "core/copy_rows.hpp"
#include "sets/fields.hpp"
#include "sets/graph.hpp"
#include "sets/life.hpp"

// Reordering rows on the CPU, and the CPU's copy of the sets' storage. A thread takes a run of rows
// at a time: it finds their origins, and then goes through the attributes one by one.
namespace mortree::detail {
namespace {

/// The origins of a run are kept on the stack.
constexpr std::size_t run_length = 1024;

/// Calls `visit(begin, end)` for runs of rows.
template <class Visit>
void for_each_run(const Cpu& backend, const RowMove& move, const Visit& visit) {
  const auto count = static_cast<std::size_t>(*move.count);
  for_each_chunk(backend, count, 4 * run_length, [&](std::size_t begin, std::size_t end) {
    for (; begin < end; begin += run_length) visit(begin, std::min(end, begin + run_length));
  });
}

}  // namespace

void gather_rows(const Cpu& backend, const RowMove& move, const RowOrigins& origins) {
  for_each_run(backend, move, [&](std::size_t begin, std::size_t end) {
    std::size_t found[run_length];
    for (std::size_t row = begin; row < end; ++row) {
      const Index origin = origins.find(static_cast<Index>(row));
      origins.settle(static_cast<Index>(row), origin);
      found[row - begin] = static_cast<std::size_t>(origin);
    }
    for (Index k = move.first_gathered(); k < move.last; ++k) {
      const FieldEntry& entry = move.table->entries[k];
      const unsigned char* from = move.table->at(entry.place);
      unsigned char* to = move.staged(k);
      with_row_bytes(entry.value_bytes, [&](auto bytes) {
        for (std::size_t row = begin; row < end; ++row) {
          std::memcpy(to + row * bytes, from + found[row - begin] * bytes, bytes);
        }
      });
    }
  });
}

void restore_rows(const Cpu& backend, const RowMove& move) {
  for_each_run(backend, move, [&](std::size_t begin, std::size_t end) {
    for (Index k = move.first; k < move.last; ++k) {
      if (!move.is_restored(k)) continue;
      const FieldEntry& entry = move.table->entries[k];
      const std::size_t bytes = entry.value_bytes;
      std::memcpy(move.table->at(entry.place) + begin * bytes, move.staged(k) + begin * bytes,
                  (end - begin) * bytes);
    }
  });
}

template class FieldStorage<Cpu>;
template class LifeStorage<Cpu>;
template class GraphStorage<Cpu>;

}  // namespace mortree::detail

#include <cstring>

#include "particles/fields.hpp"
#include "particles/graph.hpp"
#include "particles/life.hpp"

namespace mortree::detail {
namespace {

/// Calls `visit(entry, begin, end)` for each attribute of each run of rows.
template <class Visit>
void for_each_run(const Cpu& backend, const RowMove& move, const Visit& visit) {
  for_each_chunk(backend, static_cast<std::size_t>(*move.count), 4096,
                 [&](std::size_t begin, std::size_t end) {
                   for (Index k = move.first; k < move.last; ++k) {
                     visit(move.table->entries[k], begin, end);
                   }
                 });
}

template <std::size_t Bytes>
using Known = std::integral_constant<std::size_t, Bytes>;

}  // namespace

void gather_rows(const Cpu& backend, const RowMove& move, const Index* origins) {
  for_each_run(backend, move, [&](const FieldEntry& entry, std::size_t begin, std::size_t end) {
    const unsigned char* from = move.table->at(entry.place);
    unsigned char* to = move.staged(entry);
    const auto gather = [=](auto bytes) {
      for (std::size_t row = begin; row < end; ++row) {
        std::memcpy(to + row * bytes, from + static_cast<std::size_t>(origins[row]) * bytes, bytes);
      }
    };
    if (entry.value_bytes == 4) return gather(Known<4>{});
    if (entry.value_bytes == 8) return gather(Known<8>{});
    if (entry.value_bytes == 12) return gather(Known<12>{});
    gather(std::size_t{entry.value_bytes});
  });
}

void restore_rows(const Cpu& backend, const RowMove& move) {
  for_each_run(backend, move, [&](const FieldEntry& entry, std::size_t begin, std::size_t end) {
    const std::size_t bytes = entry.value_bytes;
    std::memcpy(move.table->at(entry.place) + begin * bytes, move.staged(entry) + begin * bytes,
                (end - begin) * bytes);
  });
}

template class FieldStorage<Cpu>;
template class LifeStorage<Cpu>;
template class GraphStorage<Cpu>;

}  // namespace mortree::detail

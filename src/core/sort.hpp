#pragma once

#include <cstdint>

#include <mortree/backend.hpp>

namespace mortree::detail {

/// Keys with their ids, and as much room again.
template <class Key>
struct Pairs {
  Key* keys;
  Index* ids;
  Key* spare_keys;
  Index* spare_ids;

  Pairs swapped() const { return {spare_keys, spare_ids, keys, ids}; }
};

inline Pairs<std::uint32_t> take_pairs(Arena& arena, std::size_t size) {
  return {arena.take<std::uint32_t>(size), arena.take<Index>(size), arena.take<std::uint32_t>(size),
          arena.take<Index>(size)};
}

/// A stable sort on the low `bits` bits. The result says in which of the arrays they ended up.
Pairs<std::uint32_t> sort_pairs(const Cpu& backend, Pairs<std::uint32_t> pairs, Index count,
                                int bits);

/// Grows the scratch for any sort, scan or compaction in a build from `count` primitives.
inline void reserve_primitives(const Cpu& /*backend*/, Index /*count*/) {}

inline bool has_room_to_sort(const Cpu& /*backend*/, std::size_t /*count*/) { return true; }

#ifdef MORTREE_HAS_CUDA
bool has_room_to_sort(const Cuda& backend, std::size_t count);
Pairs<std::uint32_t> sort_pairs(const Cuda& backend, Pairs<std::uint32_t> pairs, Index count,
                                int bits);
void reserve_primitives(const Cuda& backend, Index count);
#endif

/// Whether to sort so many queries, in `bytes` of the stage's scratch. A few finish sooner than a
/// sort would, and scratch cannot grow in a capture.
template <class Backend>
bool should_sort_queries(const Backend& backend, std::size_t count, std::size_t bytes) {
  return count >= 4096 && can_have(backend, Scratch::stage, bytes) &&
         has_room_to_sort(backend, count);
}

}  // namespace mortree::detail

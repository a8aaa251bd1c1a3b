#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <mortree/backend.hpp>

namespace mortree::detail {

/// Keys with their ids, and as much room again.
template <class Key>
struct KeyedIds {
  Key* keys;
  Index* ids;
  Key* spare_keys;
  Index* spare_ids;

  KeyedIds swapped() const { return {spare_keys, spare_ids, keys, ids}; }
};

inline KeyedIds<std::uint32_t> take_keyed_ids(Arena& arena, std::size_t size) {
  return {arena.take<std::uint32_t>(size), arena.take<Index>(size), arena.take<std::uint32_t>(size),
          arena.take<Index>(size)};
}

/// A stable sort on the low `bits` bits. The result says in which of the arrays they ended up.
KeyedIds<std::uint32_t> sort_by_key(const Cpu& backend, KeyedIds<std::uint32_t> pairs, Index count,
                                    int bits);

/// Grows the scratch for any sort, scan or compaction in a build from `count` primitives.
inline void reserve_primitives(const Cpu& /*backend*/, Index /*count*/) {}

inline bool has_room_to_sort(const Cpu& /*backend*/, std::size_t /*count*/) { return true; }

#ifdef MORTREE_HAS_CUDA
bool has_room_to_sort(const Cuda& backend, std::size_t count);
KeyedIds<std::uint32_t> sort_by_key(const Cuda& backend, KeyedIds<std::uint32_t> pairs, Index count,
                                    int bits);
void reserve_primitives(const Cuda& backend, Index count);
#endif

/// The order in which to take `count` queries, so that neighbouring threads walk the same nodes.
/// `write_keys(pairs, spare)` gives each query a key of `bits` bits, and may use `spare_bytes` at
/// `spare` for that. The order lies in the stage's scratch, which the caller has locked.
///
/// Null stands for the order as given: a few queries finish sooner than a sort would, and scratch
/// cannot grow in a capture.
template <class Backend, class WriteKeys>
const Index* sort_queries(const Backend& backend, std::size_t count, int bits,
                          std::size_t spare_bytes, const WriteKeys& write_keys) {
  const auto lay_out = [&](Arena& arena) {
    return std::pair{take_keyed_ids(arena, count), arena.take<char>(spare_bytes)};
  };
  if (count < 4096 || !can_have(backend, Scratch::stage, measured_bytes(lay_out)) ||
      !has_room_to_sort(backend, count)) {
    return nullptr;
  }
  const auto [pairs, spare] = stage_scratch(backend, lay_out);
  write_keys(pairs, static_cast<void*>(spare));
  return sort_by_key(backend, pairs, static_cast<Index>(count), bits).ids;
}

}  // namespace mortree::detail

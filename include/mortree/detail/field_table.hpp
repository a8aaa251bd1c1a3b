#pragma once

#include <cstdint>

#include <mortree/atomic.hpp>
#include <mortree/schema.hpp>

// How named values lie in a back end's memory: one block, which starts with a FieldTable.
namespace mortree::detail {

/// Room enough that a multiplier which parts `most_names` hashes is found in a few thousand tries.
inline constexpr std::size_t most_table_slots = 1024;

/// Places in a block are counted in units, so that 32 bits reach a terabyte.
inline constexpr std::size_t field_unit = 256;

/// A perfect hash of the declared names, so that a lookup is one read with no comparison.
struct SlotHash {
  std::uint32_t multiplier;
  std::uint32_t shift;

  MORTREE_HOST_DEVICE std::uint32_t slot(std::uint32_t hash) const {
    return (hash * multiplier) >> shift;
  }
  MORTREE_HOST_DEVICE std::uint32_t slots() const { return 1U << (32 - shift); }
};

struct FieldEntry {
  std::uint32_t hash;
  FieldKind kind;
  TypeTag type;
  std::uint32_t value_bytes;
  std::uint32_t place;  ///< Of the values. For a state, its number.
  std::uint32_t initial_place;
  Offset length;  ///< The values that there is memory for.
};

enum class FailedCheck : Index { none, lookup, index, component };

/// The first check that failed in a kernel.
struct Failure {
  Index check;  ///< A FailedCheck.
  Name name;
  FieldKind kind;
  TypeTag type;
  Offset index, limit;
  Offset thread, block;  ///< The block is -1 on the CPU.
};

struct FieldStatus {
  Offset end;  ///< `size`, and the rows that kernels have asked for since.
  Index size;
  Failure failure;
};

struct FieldTable {
  FieldStatus status;
  Index attribute_count;  ///< Attributes come first among the entries.
  FieldEntry entries[most_names];
  std::uint32_t places[most_table_slots];
  std::uint8_t entry_in_slot[most_table_slots];
  /// What a kernel reads and writes after a failed check, so that it can run to its end.
  alignas(field_unit) unsigned char nowhere[most_value_bytes];

  MORTREE_HOST_DEVICE unsigned char* at(std::uint32_t place) {
    return reinterpret_cast<unsigned char*>(this) + place * field_unit;
  }

  MORTREE_HOST_DEVICE void reset(const FieldEntry& entry, Offset row) {
    const std::uint32_t bytes = entry.value_bytes;
    copy_value(at(entry.place) + row * bytes, at(entry.initial_place), bytes);
  }

  /// Gives the attributes from `first` on their initial values.
  MORTREE_HOST_DEVICE void reset_row(Offset row, Index first = 0) {
    for (Index k = first; k < attribute_count; ++k) reset(entries[k], row);
  }

  /// Values whose size is whole words are aligned for words.
  MORTREE_HOST_DEVICE static void copy_value(void* to, const void* from, std::uint32_t bytes) {
#ifdef __CUDA_ARCH__
    if (bytes % 4 == 0) {
      for (std::uint32_t k = 0; k < bytes / 4; ++k) {
        static_cast<std::uint32_t*>(to)[k] = static_cast<const std::uint32_t*>(from)[k];
      }
      return;
    }
#endif
    memcpy(to, from, bytes);
  }
};

Offset host_thread_number();

MORTREE_HOST_DEVICE inline void record(FieldTable* table, Failure failure) {
  Failure& first = table->status.failure;
  if (load_relaxed(&first.check) != 0 || compare_exchange(first.check, 0, failure.check) != 0)
    return;
#ifdef __CUDA_ARCH__
  failure.block = blockIdx.x + gridDim.x * (blockIdx.y + Offset{gridDim.y} * blockIdx.z);
  failure.thread = failure.block * (blockDim.x * blockDim.y * blockDim.z) + threadIdx.x +
                   blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
#else
  failure.block = -1;
  failure.thread = host_thread_number();
#endif
  first = failure;
}

/// Whether `index` is in [0, limit). If not, that is recorded.
MORTREE_HOST_DEVICE inline bool check_index(FieldTable* table, const Name& name, Offset index,
                                            Offset limit, FailedCheck check = FailedCheck::index) {
  if (0 <= index && index < limit) return true;
  record(table, {static_cast<Index>(check), name, {}, {}, index, limit, 0, 0});
  return false;
}

/// The entry of that name, kind and type. If there is none, null, and that is recorded.
MORTREE_HOST_DEVICE inline const FieldEntry* check_lookup(FieldTable* table, SlotHash hash,
                                                          const Name& name, FieldKind kind,
                                                          TypeTag type) {
  const FieldEntry& entry = table->entries[table->entry_in_slot[hash.slot(name.hash())]];
  if (entry.hash == name.hash() && entry.kind == kind && entry.type == type) return &entry;
  record(table, {static_cast<Index>(FailedCheck::lookup), name, kind, type, 0, 0, 0, 0});
  return nullptr;
}

}  // namespace mortree::detail

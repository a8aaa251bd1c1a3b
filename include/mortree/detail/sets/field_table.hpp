#pragma once

#include <cstddef>
#include <cstdint>

#include <mortree/detail/core/fault_mailbox.hpp>
#include <mortree/schema.hpp>
#include <mortree/span.hpp>

// How named values lie in a back end's memory: one block, which starts with a FieldTable.
namespace mortree::detail {

/// Room enough that a multiplier which parts `most_names` hashes is found in a few thousand tries.
inline constexpr std::size_t most_table_slots = 1024;

/// Places in a block are counted in units, so that 32 bits reach a terabyte.
inline constexpr std::size_t field_unit = 256;

/// A perfect hash of the declared names, so that a lookup is one read and one comparison.
struct SlotHash {
  std::uint32_t multiplier;
  std::uint32_t shift;

  MORTREE_HOST_DEVICE std::uint32_t slot(std::uint32_t hash) const {
    return (hash * multiplier) >> shift;
  }
  MORTREE_HOST_DEVICE std::uint32_t slots() const { return 1U << (32 - shift); }
};

/// What a lookup compares: the name's hash, mixed with what the name is taken for. For a literal,
/// it is a constant.
MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE constexpr std::uint32_t lookup_key(std::uint32_t hash,
                                                                            FieldKind kind,
                                                                            TypeTag type) {
  // Each part has bits of its own, and an odd factor keeps all such words apart.
  const auto word = static_cast<std::uint32_t>(kind) |
                    static_cast<std::uint32_t>(type.scalar) << 2 |
                    static_cast<std::uint32_t>(type.dimensions % 2 + type.dimensions / 2) << 5 |
                    static_cast<std::uint32_t>(type.scalar_bytes - 1) << 7 |
                    static_cast<std::uint32_t>(type.length) << 19;
  return hash + word * 2654435769U;
}

struct alignas(8) TableSlot {
  std::uint32_t key;
  std::uint32_t place;
};

struct FieldEntry {
  std::uint32_t hash;
  FieldKind kind;
  TypeTag type;
  std::uint32_t value_bytes;
  std::uint32_t place;  ///< Of the values. For a state, its number.
  std::uint32_t initial_place;
  std::uint32_t
      stage_place;  ///< Of an attribute, in the scratch through which its rows are sorted.
  Offset length;    ///< The values that there is memory for.
};

enum class FailedCheck : Index { lookup, index, component };

/// The first check that failed in a kernel: the details of its fault.
struct Failure {
  FailedCheck check;
  Name name;
  FieldKind kind;
  TypeTag type;
  Offset index, limit;
  Offset thread, block;  ///< The block is -1 on the CPU.
};

[[noreturn]] void throw_failure(const Failure& failure, Span<const FieldEntry, Host> declared);

struct FieldStatus {
  Offset end;  ///< `size`, and the rows that kernels have asked for since.
  Index size;
};

struct FieldTable {
  FieldStatus status;
  FaultRecord* faults;
  Index attribute_count;  ///< Attributes come first among the entries.
  FieldEntry entries[most_names];
  TableSlot slots[most_table_slots];
  std::uint8_t entry_in_slot[most_table_slots];
  /// What a kernel reads and writes after a failed check, so that it can run to its end.
  alignas(field_unit) unsigned char nowhere[most_value_bytes];

  MORTREE_HOST_DEVICE unsigned char* at(std::uint32_t place) {
    return reinterpret_cast<unsigned char*>(this) + place * field_unit;
  }

  MORTREE_HOST_DEVICE static std::uint32_t spare_place() {
    return offsetof(FieldTable, nowhere) / field_unit;
  }

  /// So that what an earlier failure wrote there is not read back.
  MORTREE_HOST_DEVICE void clear_spare() {
    MORTREE_NO_UNROLL
    for (unsigned char& byte : nowhere) byte = 0;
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

MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE void begin_failure(Failure& failure, FailedCheck check,
                                                            const Name& name) {
  failure.check = check;
  failure.name = name;
#ifdef __CUDA_ARCH__
  failure.block = blockIdx.x + gridDim.x * (blockIdx.y + Offset{gridDim.y} * blockIdx.z);
  failure.thread = failure.block * (blockDim.x * blockDim.y * blockDim.z) + threadIdx.x +
                   blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
#else
  failure.block = -1;
  failure.thread = host_thread_number();
#endif
}

/// Whether `index` is in [0, limit). If not, that is reported.
MORTREE_HOST_DEVICE inline bool check_index(FieldTable* table, const Name& name, Offset index,
                                            Offset limit, FailedCheck check = FailedCheck::index) {
  if (0 <= index && index < limit) return true;
  report_first<Failure>(table->faults, fault_word(Fault::failed_check), [&](Failure& failure) {
    begin_failure(failure, check, name);
    table->clear_spare();
    failure.index = index;
    failure.limit = limit;
  });
  return false;
}

/// Nothing is declared with that name, kind and type. With `throws_on_host`, the host does not run
/// on, since a loop there may never be followed by a call on a back end. Every register that this
/// takes on the GPU is taken from the caller's loop, so the host works out the rest.
MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE void fail_lookup(FieldTable* table, const Name& name,
                                                          FieldKind kind, TypeTag type,
                                                          [[maybe_unused]] bool throws_on_host) {
  const auto describe = [&](Failure& failure) {
    begin_failure(failure, FailedCheck::lookup, name);
    failure.kind = kind;
    failure.type = type;
  };
#ifndef __CUDA_ARCH__
  if (throws_on_host) {
    Failure failure{};
    describe(failure);
    throw_failure(failure, {table->entries, most_names});
  }
#endif
  report_first<Failure>(table->faults, fault_word(Fault::failed_check), describe);
}

}  // namespace mortree::detail

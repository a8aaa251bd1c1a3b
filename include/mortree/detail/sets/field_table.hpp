#pragma once

#include <cstddef>
#include <cstdint>

#include <mortree/detail/core/fault_mailbox.hpp>
#include <mortree/schema.hpp>

// How named values lie in a back end's memory, and how a kernel finds them.
//
// All the values of a set lie in one block: a FieldTable, the initial value of each name, and then
// each name's array. A *place* is an offset in that block, so one pointer reaches everything.
//
// The table has a perfect hash of the declared names: the host has tried multipliers until no two
// names share a bucket. A lookup reads the name's bucket and compares one key, which holds the
// name's hash with its kind and type. For a literal name the compiler works the key out, so no
// text is read unless the lookup fails.
namespace mortree::detail {

/// A multiplier parts 128 names among so many buckets with a chance of (1 - 1/1024) ... (1 -
/// 127/1024), which is about one in 4,000. With half as many it would be one in 36 million.
inline constexpr std::size_t most_buckets = 1024;

/// Places in a block are counted in units, so that 32 bits reach a terabyte.
inline constexpr std::size_t field_unit = 256;

/// From the hash of a name to its bucket: the top bits of a product.
struct BucketHash {
  std::uint32_t multiplier;
  std::uint32_t shift;

  MORTREE_HOST_DEVICE std::uint32_t bucket(std::uint32_t hash) const {
    return (hash * multiplier) >> shift;
  }
  MORTREE_HOST_DEVICE std::uint32_t bucket_count() const { return 1U << (32 - shift); }
};

/// What a lookup compares: the hash of a name, mixed with the kind and type that it is taken for.
MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE constexpr std::uint32_t lookup_key(std::uint32_t hash,
                                                                            FieldKind kind,
                                                                            TypeTag type) {
  // Each part has bits of its own: 2, 3, 2 (for no, two or three dimensions), 12 and 13, as a value
  // has at most 4,096 bytes. An odd factor maps distinct words to distinct products, so a name with
  // the wrong kind or type never has the right key.
  const auto word = static_cast<std::uint32_t>(kind) |
                    static_cast<std::uint32_t>(type.scalar) << 2 |
                    static_cast<std::uint32_t>(type.dimensions % 2 + type.dimensions / 2) << 5 |
                    static_cast<std::uint32_t>(type.scalar_bytes - 1) << 7 |
                    static_cast<std::uint32_t>(type.length) << 19;
  return hash + word * 2654435769U;
}

struct alignas(8) NameBucket {
  std::uint32_t key;
  std::uint32_t place;  ///< That of the name's FieldEntry, so that a lookup needs no second read.
};

/// One declared name.
struct FieldEntry {
  std::uint32_t hash;
  FieldKind kind;
  TypeTag type;
  std::uint32_t value_bytes;
  std::uint32_t place;  ///< Where the values start. A state has none, and keeps its number here.
  std::uint32_t initial_place;
  /// Where an attribute starts in the scratch through which its rows are reordered.
  std::uint32_t staging_place;
  Offset length;  ///< The number of values that there is memory for.
};

struct FieldStatus {
  Offset end;  ///< `size`, plus the rows that births have asked for, whether they got one or not.
  Index size;  ///< The rows in use.
};

struct FieldTable {
  FieldStatus status;
  FaultRecord* faults;
  Index attribute_count;  ///< Attributes come first among the entries.
  FieldEntry entries[most_names];
  NameBucket buckets[most_buckets];
  std::uint8_t entry_in_bucket[most_buckets];
  /// What a kernel reads and writes after a failed check, so that it can run to its end.
  alignas(field_unit) unsigned char spare[most_value_bytes];

  MORTREE_HOST_DEVICE unsigned char* at(std::uint32_t place) {
    return reinterpret_cast<unsigned char*>(this) + place * field_unit;
  }

  MORTREE_HOST_DEVICE static std::uint32_t spare_place() {
    return offsetof(FieldTable, spare) / field_unit;
  }

  /// Keeps a kernel from reading back what it wrote to the spare value after an earlier failure.
  MORTREE_HOST_DEVICE void clear_spare() {
    MORTREE_NO_UNROLL
    for (unsigned char& byte : spare) byte = 0;
  }

  MORTREE_HOST_DEVICE void reset(const FieldEntry& entry, Offset row) {
    const std::uint32_t bytes = entry.value_bytes;
    copy_value(at(entry.place) + row * bytes, at(entry.initial_place), bytes);
  }

  /// Gives the attributes from `first` on their initial values.
  MORTREE_HOST_DEVICE void reset_row(Offset row, Index first = 0) {
    for (Index k = first; k < attribute_count; ++k) reset(entries[k], row);
  }

  /// On the GPU, a value whose size is a multiple of 4 must be aligned to 4.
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

}  // namespace mortree::detail

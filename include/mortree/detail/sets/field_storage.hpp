#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include <mortree/buffer.hpp>
#include <mortree/detail/sets/field_checks.hpp>

// The host's side of a block of named values: its layout, and its owner.
namespace mortree::detail {

/// Where a schema's values lie in a block with `rows` rows of attributes, of which spans show the
/// first `capacity`. One more row follows them all, for writes that have no room.
struct FieldLayout {
  std::vector<Declaration> declarations;  ///< In the order of the entries.
  std::vector<FieldEntry> entries;
  std::size_t attribute_count = 0;
  BucketHash hash{};
  std::size_t rows = 0;
  std::size_t capacity = 0;
  std::size_t bytes = 0;
  std::size_t head_bytes = 0;     ///< The table and the initial values, which start the block.
  std::size_t staging_bytes = 0;  ///< The scratch that reordering `capacity` rows takes.

  FieldLayout() = default;
  FieldLayout(std::vector<Declaration> names, std::size_t row_count, std::size_t shown_rows);

  /// The entry of an attribute, a constant or an array. Throws InputError if the name is none of
  /// those, or if `type` is given and is not its type.
  const FieldEntry& values(std::string_view name, const TypeTag* type) const;

  /// Throws InputError unless the name is declared as this kind and type.
  const FieldEntry& entry(std::string_view name, FieldKind kind, TypeTag type) const;
};

/// The owner's built-in names, and then the caller's. Throws InputError if they clash.
std::vector<Declaration> with_built_in(Schema built_in, const Schema& schema);

/// The memory of named values, whatever their types.
template <class Backend>
class FieldStorage {
 public:
  FieldStorage() = default;

  /// Every value starts as its initial one, and `size` rows are in use.
  FieldStorage(const Backend& backend, FieldLayout layout, std::size_t size);

  /// A copy with more rows.
  FieldStorage grown(const Backend& backend, std::size_t rows, std::size_t capacity) const;

  /// Blocks, and throws a failed check or a fault of the back end.
  FieldStatus read_status(const Backend& backend) const;

  /// Puts `size` rows in use, and forgets the births. Blocks.
  void set_size(const Backend& backend, std::size_t size);

  void write(const Backend& backend, std::string_view name, TypeTag type, const void* values,
             std::size_t count, std::size_t first);
  void reset(const Backend& backend, const FieldEntry& entry);

  /// The block's head, in the back end's memory. Throws InputError if this storage was moved from.
  FieldTable* table() const;

  void* data(const FieldEntry& entry) const { return table()->at(entry.place); }
  std::size_t length(const FieldEntry& entry) const {
    return entry.kind == FieldKind::attribute ? layout_.capacity
                                              : static_cast<std::size_t>(entry.length);
  }

  const FaultMailbox& faults() const {
    static_cast<void>(table());
    return *faults_;
  }
  const FieldLayout& layout() const { return layout_; }
  std::size_t capacity() const { return block_.size() > 0 ? layout_.capacity : 0; }
  std::size_t bytes() const { return block_.size(); }

 private:
  FieldStorage(const Backend& backend, FieldLayout layout, std::size_t size,
               std::shared_ptr<FaultMailbox> faults);

  FieldLayout layout_;
  Buffer<unsigned char, Backend> block_;
  std::shared_ptr<FaultMailbox> faults_;  ///< Shared with a grown copy.
};

}  // namespace mortree::detail

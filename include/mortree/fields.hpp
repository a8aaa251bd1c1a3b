#pragma once

#include <string_view>
#include <vector>

#include <mortree/buffer.hpp>
#include <mortree/detail/shapes/layout.hpp>
#include <mortree/field_view.hpp>

namespace mortree {
namespace detail {

/// Where a schema's values lie in a block with `rows` rows of attributes, of which spans show the
/// first `capacity`. One more row follows them all, for writes that have no room.
struct FieldLayout {
  std::vector<Declaration> declarations;  ///< In the order of the entries.
  std::vector<FieldEntry> entries;
  std::size_t attribute_count = 0;
  SlotHash hash{};
  std::size_t rows = 0;
  std::size_t capacity = 0;
  std::size_t bytes = 0;
  std::size_t head_bytes = 0;   ///< The table and the initial values, which start the block.
  std::size_t stage_bytes = 0;  ///< The attributes of as many rows as the capacity.

  FieldLayout() = default;
  FieldLayout(std::vector<Declaration> names, std::size_t row_count, std::size_t shown_rows);

  /// Throws InputError unless the name is declared as values, of this type if there is one.
  const FieldEntry& values(std::string_view name, const TypeTag* type) const;

  /// Throws InputError unless the name is declared as this kind and type.
  const FieldEntry& entry(std::string_view name, FieldKind kind, TypeTag type) const;
};

/// The owner's built-in names, and then the caller's.
std::vector<Declaration> with_built_in(Schema built_in, const Schema& schema);

/// The memory of named values, whatever their types.
template <class Backend>
class FieldStorage {
 public:
  FieldStorage() = default;

  /// With initial values throughout, and `size` rows in use.
  FieldStorage(const Backend& backend, FieldLayout layout, std::size_t size);

  /// A copy with more rows.
  FieldStorage grown(const Backend& backend, std::size_t rows, std::size_t capacity) const;

  /// Blocks, and throws a failed check or a fault of the back end.
  FieldStatus read_status(const Backend& backend) const;

  /// Blocks.
  void set_size(const Backend& backend, std::size_t size);

  void write(const Backend& backend, std::string_view name, TypeTag type, const void* values,
             std::size_t count, std::size_t first);
  void reset(const Backend& backend, const FieldEntry& entry);

  /// Throws on one that was moved from.
  FieldTable* table() const;

  void* data(const FieldEntry& entry) const { return table()->at(entry.place); }
  std::size_t length(const FieldEntry& entry) const {
    return entry.kind == FieldKind::attribute ? layout_.capacity
                                              : static_cast<std::size_t>(entry.length);
  }

  const FaultSlot& faults() const {
    static_cast<void>(table());
    return *faults_;
  }
  const FieldLayout& layout() const { return layout_; }
  std::size_t capacity() const { return block_.size() > 0 ? layout_.capacity : 0; }
  std::size_t bytes() const { return block_.size(); }

 private:
  FieldStorage(const Backend& backend, FieldLayout layout, std::size_t size,
               std::shared_ptr<FaultSlot> faults);

  FieldLayout layout_;
  Buffer<unsigned char, Backend> block_;
  std::shared_ptr<FaultSlot> faults_;  ///< Shared with a grown copy.
};

}  // namespace detail

/// The host's side of the values that a Schema names: those of a particle set, a message list, or
/// a graph's vertices or edges. Each call throws InputError for an unknown name or a wrong type.
template <class Backend>
class Fields {
 public:
  using Memory = typename Backend::Memory;

  /// The values in the back end's memory: for an attribute, as many as the capacity. Known without
  /// waiting, and valid until the owner grows, so a captured graph may hold it.
  template <class T>
  Span<T, Memory> span(std::string_view name) {
    const detail::FieldEntry& entry = find<T>(name);
    return {static_cast<T*>(storage_.data(entry)), storage_.length(entry)};
  }
  template <class T>
  Span<const T, Memory> span(std::string_view name) const {
    return const_cast<Fields&>(*this).span<T>(name);
  }

  /// Copies the values to the host: for an attribute, those of the rows in use. Blocks.
  template <class T>
  std::vector<T> read(const Backend& backend, std::string_view name) const {
    const auto all = span<T>(name);
    const auto size = static_cast<std::size_t>(storage_.read_status(backend).size);
    const bool is_attribute = find<T>(name).kind == detail::FieldKind::attribute;
    const auto used = all.subspan(0, is_attribute ? size : all.size());
    if constexpr (std::is_same_v<T, bool>) {
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(used.data());
      const auto flags = to_host(backend, Span<const std::uint8_t, Memory>(bytes, used.size()));
      return {flags.begin(), flags.end()};
    } else {
      return to_host(backend, used);
    }
  }

  /// Copies a host container over the values from `first` on. Blocks.
  template <class Container>
  void write(const Backend& backend, std::string_view name, const Container& values,
             std::size_t first = 0) {
    using T = detail::ValueOf<Container>;
    const Span<const T, Host> from(values);
    storage_.write(backend, name, detail::tag_of<T>(), from.data(), from.size(), first);
  }

  /// Blocks. A captured graph reads the new value at its next replay.
  template <class T>
  void set_constant(const Backend& backend, std::string_view name, const T& value) {
    storage_.layout().entry(name, detail::FieldKind::constant, detail::tag_of<T>());
    storage_.write(backend, name, detail::tag_of<T>(), &value, 1, 0);
  }

  /// Gives the values their initial one again, as a counter needs at each step. Queued.
  void reset(const Backend& backend, std::string_view name) {
    storage_.reset(backend, storage_.layout().values(name, nullptr));
  }

 protected:
  Fields() = default;
  explicit Fields(detail::FieldStorage<Backend> storage) : storage_(std::move(storage)) {}

  template <Checks Mode>
  FieldsView<Mode> fields_view() const {
    return {storage_.table(), storage_.layout().hash};
  }

  friend detail::Access;
  template <class>
  friend class DirectedGraph;
  detail::FieldStorage<Backend> storage_;

 private:
  template <class T>
  const detail::FieldEntry& find(std::string_view name) const {
    static_cast<void>(storage_.table());
    const detail::TypeTag type = detail::tag_of<T>();
    return storage_.layout().values(name, &type);
  }
};

}  // namespace mortree

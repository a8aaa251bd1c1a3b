#pragma once

#include <mortree/buffer.hpp>
#include <mortree/detail/tree_storage.hpp>

// Where list queries write. Row i holds the entries from offsets[i] up to offsets[i + 1].
namespace mortree {

/// The caller's own buffers. A query into them never waits, and allocates only to grow scratch.
///
/// The offsets always come out whole, so the last one is the room needed. If that is more than
/// `ids` has, rows that do not fit are left unwritten. With no `ids`, the query only counts.
template <class T, class Memory>
struct CsrSpans {
  Span<Offset, Memory> offsets;  ///< One more than there are rows.
  Span<Index, Memory> ids = {};
  Span<T, Memory> distances = {};  ///< Empty, or as long as `ids`.
};

namespace detail {

/// What a list was made from: a tree, or else points of this precision.
template <class Backend>
struct ListSource {
  const TreeStorage<Backend>* tree;
  std::size_t scalar_bytes;
};

}  // namespace detail

/// The outcome of a query into CsrSpans. Read it before the offsets are overwritten or the tree is
/// moved or destroyed. Both calls block, and throw InputError if the indexed data was bad.
template <class Backend>
class [[nodiscard]] CsrStatus {
 public:
  CsrStatus(const detail::ListSource<Backend>& source, const Offset* total, std::size_t capacity)
      : source_(source), total_(total), capacity_(static_cast<Offset>(capacity)) {}

  /// The number of entries in the whole list, whether or not they fitted.
  Offset needed(const Backend& backend) const {
    if (source_.tree != nullptr) source_.tree->read_header(backend);
    const Offset total = detail::download(backend, total_);
    if (total >= 0) return total;
    const detail::TreeKind kind{0, 0, source_.scalar_bytes, "point"};
    detail::throw_fault(static_cast<std::uint64_t>(-total), kind);
  }

  /// Throws BufferTooSmall if they did not.
  void check(const Backend& backend) const {
    const Offset total = needed(backend);
    if (total > capacity_) throw BufferTooSmall(total, capacity_);
  }

 private:
  detail::ListSource<Backend> source_;
  const Offset* total_;
  Offset capacity_;
};

/// What a Csr keeps for each entry beside its id.
enum class Store : unsigned { ids = 0, distances = 1 };

namespace detail {

template <class T, class Backend>
struct CsrStorage {
  Buffer<Offset, Backend> offsets;
  Buffer<Index, Backend> ids;
  Buffer<T, Backend> distances;
  std::size_t offset_count = 0;
  std::size_t size = 0;
  Store store = Store::ids;
};

}  // namespace detail

/// A list that grows to fit and reuses its memory. A query into it waits for the count; the
/// entries follow on the stream. If the query throws, the list is empty.
template <class T, class Backend>
class Csr {
 public:
  Csr() = default;
  explicit Csr(Store store) { storage_.store = store; }

  /// The number of entries.
  std::size_t size() const { return ids().size(); }

  detail::SpanOn<const Offset, Backend> offsets() const {
    return used(storage_.offsets, storage_.offset_count);
  }
  detail::SpanOn<const Index, Backend> ids() const { return used(storage_.ids, storage_.size); }
  detail::SpanOn<const T, Backend> distances() const {
    return used(storage_.distances, storage_.size);
  }

 private:
  template <class Element>
  static auto used(const Buffer<Element, Backend>& buffer, std::size_t size) {
    return buffer.span().subspan(0, buffer.size() < size ? 0 : size);
  }

  friend detail::Access;
  detail::CsrStorage<T, Backend> storage_;
};

namespace detail {

/// Where a list goes: into `growing` if that is set, else into `spans`.
template <class T, class Backend>
struct ListTarget {
  CsrSpans<T, typename Backend::Memory> spans;
  CsrStorage<T, Backend>* growing;
};

template <class Primitive, class Backend>
using SpansFor = CsrSpans<ScalarOf<Primitive>, typename Backend::Memory>;

}  // namespace detail
}  // namespace mortree

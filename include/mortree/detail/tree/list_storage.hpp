#pragma once

#include <cstddef>
#include <type_traits>

#include <mortree/detail/core/growth.hpp>
#include <mortree/shapes.hpp>

// The memory of lists whose rows differ in length.
namespace mortree {

enum class Store : unsigned;

template <class T, class Memory, int D>
struct CsrSpans;

template <class T, class Backend, int D>
class Csr;

namespace detail {

/// The offsets of a list that grows to fit, and how much of its other buffers is in use. Between
/// `open` and `close` the list reads as empty, so a query that throws leaves no half of one.
template <class Backend>
class GrowingRows {
 public:
  /// Empties the list, and gives room for the offsets. `action` is what a capture refuses.
  SpanOn<Offset, Backend> open(const Backend& backend, std::size_t rows, const char* action) {
    refuse_in_capture(backend, action);
    clear();
    return provide(backend, offsets_, rows + 1);
  }

  void close(std::size_t rows, std::size_t entries) {
    offset_count_ = rows + 1;
    entry_count_ = entries;
  }

  void clear() { offset_count_ = entry_count_ = 0; }

  SpanOn<const Offset, Backend> offsets() const { return used(offsets_, offset_count_); }

  /// The part in use of a buffer that has an element for each entry.
  template <class T>
  SpanOn<const T, Backend> of_entries(const Buffer<T, Backend>& buffer) const {
    return used(buffer, entry_count_);
  }

  /// The same for one that has an element for each row.
  template <class T>
  SpanOn<const T, Backend> of_rows(const Buffer<T, Backend>& buffer) const {
    return used(buffer, offsets().empty() ? 0 : offset_count_ - 1);
  }

 private:
  Buffer<Offset, Backend> offsets_;
  std::size_t offset_count_ = 0;
  std::size_t entry_count_ = 0;
};

template <class T, int D, class Backend>
struct CsrStorage {
  GrowingRows<Backend> rows;
  Buffer<Index, Backend> ids;
  Buffer<T, Backend> distances;
  Buffer<Vec<T, D>, Backend> displacements;
  Buffer<Vec<Index, D>, Backend> shifts;
  Buffer<Offset, Backend> counts;
  Store store{};

  bool keeps(Store what) const {
    return (static_cast<unsigned>(store) & static_cast<unsigned>(what)) != 0;
  }
};

/// Where a list goes: into `growing` if that is set, else into `spans`.
template <class T, int D, class Backend>
struct ListTarget {
  CsrSpans<T, typename Backend::Memory, D> spans;
  CsrStorage<T, D, Backend>* growing = nullptr;

  ListTarget(const CsrSpans<T, typename Backend::Memory, D>& own) : spans(own) {}
  ListTarget(Csr<T, Backend, D>& list) : growing(&Access::storage(list)) {}
};

/// Never deduced, so that a Csr or spans convert to it.
template <class Primitive, class Backend>
using TargetFor =
    std::common_type_t<ListTarget<ScalarOf<Primitive>, Primitive::dimensions, Backend>>;

}  // namespace detail
}  // namespace mortree

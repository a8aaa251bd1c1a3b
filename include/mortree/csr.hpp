#pragma once

#include <cstddef>
#include <type_traits>

#include <mortree/buffer.hpp>
#include <mortree/detail/tree/list_storage.hpp>
#include <mortree/input.hpp>

// Where list queries write. Row i holds the entries from offsets[i] up to offsets[i + 1].
namespace mortree {

/// An entry of a list: query i, and its neighbour j. A box, sphere or triangle is measured to its
/// nearest point.
template <class T, int D>
struct Pair {
  Index i, j;
  T distance_squared;
  Vec<T, D> displacement;  ///< (x_j - x_i) + shift cell, on the coordinates as given.
  Vec<Index, D> shift;

  MORTREE_HOST_DEVICE T distance() const { return detail::root(distance_squared); }
};

/// The caller's own buffers. A query into them never waits, and allocates only to grow scratch.
///
/// The offsets always come out whole, so the last one is the room needed. If that is more than
/// `ids` has, rows that do not fit are left unwritten. With no `ids`, the query only counts.
template <class T, class Memory, int D = 3>
struct CsrSpans {
  Span<Offset, Memory> offsets;  ///< One more than there are rows.
  Span<Index, Memory> ids = {};
  // Each of these is empty, or as long as `ids`. See Pair.
  Span<T, Memory> distances = {};
  Span<Vec<T, D>, Memory> displacements = {};
  Span<Vec<Index, D>, Memory> shifts = {};
  /// Empty, or for each row its length before `max_neighbors` cut it.
  Span<Offset, Memory> counts = {};
};

/// The outcome of a query into CsrSpans. Read it before the offsets are overwritten or the tree is
/// moved or destroyed. Both calls block, and throw InputError if the input was bad.
template <class Backend>
class [[nodiscard]] CsrStatus {
 public:
  CsrStatus(const Offset* total, std::size_t capacity,
            const detail::FaultMailbox* tree_faults = nullptr)
      : total_(total), capacity_(static_cast<Offset>(capacity)), tree_faults_(tree_faults) {}

  /// The number of entries in the whole list, whether or not they fitted.
  Offset needed(const Backend& backend) const {
    const Offset total = detail::download(backend, total_);
    if (tree_faults_ != nullptr) tree_faults_->throw_own();
    detail::throw_pending(backend);
    if (total < 0) throw InputError("the list's query met bad input, which has been thrown");
    return total;
  }

  /// Throws BufferTooSmall if they did not.
  void check(const Backend& backend) const {
    const Offset total = needed(backend);
    if (total > capacity_) throw BufferTooSmall(total, capacity_);
  }

 private:
  const Offset* total_;
  Offset capacity_;
  const detail::FaultMailbox* tree_faults_;  ///< Another back end may have built the tree.
};

/// What a Csr keeps beside offsets and ids. Join them with `|`.
enum class Store : unsigned { ids = 0, distances = 1, displacements = 2, shifts = 4, counts = 8 };

constexpr Store operator|(Store a, Store b) {
  return static_cast<Store>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

/// A list that grows to fit and reuses its memory. A query into it waits for the count; the
/// entries follow on the stream. If the query throws, the list is empty or as it was.
template <class T, class Backend, int D = 3>
class Csr {
 public:
  Csr() = default;
  explicit Csr(Store store) { storage_.store = store; }

  /// The number of entries.
  std::size_t size() const { return ids().size(); }

  // As in CsrSpans. What is not stored is empty.
  SpanOn<const Offset, Backend> offsets() const { return storage_.rows.offsets(); }
  SpanOn<const Index, Backend> ids() const { return storage_.rows.of_entries(storage_.ids); }
  SpanOn<const T, Backend> distances() const {
    return storage_.rows.of_entries(storage_.distances);
  }
  SpanOn<const Vec<T, D>, Backend> displacements() const {
    return storage_.rows.of_entries(storage_.displacements);
  }
  SpanOn<const Vec<Index, D>, Backend> shifts() const {
    return storage_.rows.of_entries(storage_.shifts);
  }
  SpanOn<const Offset, Backend> counts() const { return storage_.rows.of_rows(storage_.counts); }

  /// Only to say why a query does not take this list.
  template <class Other, class OtherMemory, int OtherD,
            class = std::enable_if_t<!std::is_same_v<CsrSpans<Other, OtherMemory, OtherD>,
                                                     CsrSpans<T, typename Backend::Memory, D>>>>
  operator CsrSpans<Other, OtherMemory, OtherD>() const {
    detail::require_alike<Points<Other, OtherD, OtherMemory>,
                          Points<T, D, typename Backend::Memory>>();
    return {};
  }

 private:
  friend detail::Access;
  detail::CsrStorage<T, D, Backend> storage_;
};

// The lists that a query of a tree of this primitive writes to.

template <class Primitive, class Backend>
using CsrFor = Csr<ScalarOf<Primitive>, Backend, Primitive::dimensions>;

template <class Primitive, class Backend>
using CsrSpansFor = CsrSpans<ScalarOf<Primitive>, typename Backend::Memory, Primitive::dimensions>;

}  // namespace mortree

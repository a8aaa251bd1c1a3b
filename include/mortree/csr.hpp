#pragma once

#include <mortree/buffer.hpp>
#include <mortree/detail/tree/tree_storage.hpp>
#include <mortree/points.hpp>

// Where list queries write. Row i holds the entries from offsets[i] up to offsets[i + 1].
namespace mortree {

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
            const detail::FaultSlot* tree_faults = nullptr)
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
  const detail::FaultSlot* tree_faults_;  ///< Another back end may have built the tree.
};

/// What a Csr keeps beside offsets and ids. Join them with `|`.
enum class Store : unsigned { ids = 0, distances = 1, displacements = 2, shifts = 4, counts = 8 };

constexpr Store operator|(Store a, Store b) {
  return static_cast<Store>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

namespace detail {

template <class T, int D, class Backend>
struct CsrStorage {
  Buffer<Offset, Backend> offsets;
  Buffer<Index, Backend> ids;
  Buffer<T, Backend> distances;
  Buffer<Vec<T, D>, Backend> displacements;
  Buffer<Vec<Index, D>, Backend> shifts;
  Buffer<Offset, Backend> counts;
  std::size_t offset_count = 0;
  std::size_t size = 0;
  Store store = Store::ids;

  bool keeps(Store what) const { return (store | what) == store; }
};

}  // namespace detail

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
  auto offsets() const { return detail::used(storage_.offsets, storage_.offset_count); }
  auto ids() const { return detail::used(storage_.ids, storage_.size); }
  auto distances() const { return detail::used(storage_.distances, storage_.size); }
  auto displacements() const { return detail::used(storage_.displacements, storage_.size); }
  auto shifts() const { return detail::used(storage_.shifts, storage_.size); }
  auto counts() const {
    return detail::used(storage_.counts, offsets().empty() ? 0 : offsets().size() - 1);
  }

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

namespace detail {

template <class Primitive, class Backend>
using SpansFor = CsrSpans<ScalarOf<Primitive>, typename Backend::Memory, Primitive::dimensions>;

template <class Primitive, class Backend>
using CsrFor = Csr<ScalarOf<Primitive>, Backend, Primitive::dimensions>;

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

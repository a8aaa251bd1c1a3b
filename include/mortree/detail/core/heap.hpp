#pragma once

#include <mortree/config.hpp>

namespace mortree::detail {

/// The least entries so far, as a max-heap. `Places` has `at(i)` and `put(i, entry)`, and an entry
/// has `is_before(other)`.
template <class Entry, class Places>
class LeastHeap {
 public:
  MORTREE_HOST_DEVICE LeastHeap(const Places& places, int capacity, const Entry& bound)
      : places_(places), capacity_(capacity), bound_(bound), worst_(bound) {}

  MORTREE_HOST_DEVICE void clear() {
    size_ = 0;
    worst_ = bound_;
  }

  /// The entry to beat: the bound, until the heap is full.
  MORTREE_HOST_DEVICE const Entry& worst() const { return worst_; }

  /// The capacity must not be zero.
  MORTREE_HOST_DEVICE void offer(const Entry& entry) {
    if (!entry.is_before(worst_)) return;
    if (size_ < capacity_) {
      int hole = size_++;
      for (; hole > 0 && places_.at((hole - 1) / 2).is_before(entry); hole = (hole - 1) / 2) {
        places_.put(hole, places_.at((hole - 1) / 2));
      }
      places_.put(hole, entry);
    } else {
      replace_top(entry, size_);
    }
    if (size_ == capacity_) worst_ = places_.at(0);
  }

  /// Sorts the places, least first, and returns how many are filled.
  MORTREE_HOST_DEVICE int finish() {
    for (int last = size_ - 1; last > 0; --last) {
      const Entry displaced = places_.at(last);
      places_.put(last, places_.at(0));
      replace_top(displaced, last);
    }
    return size_;
  }

 private:
  MORTREE_HOST_DEVICE void replace_top(const Entry& entry, int size) {
    int hole = 0;
    while (hole < size / 2) {
      int child = 2 * hole + 1;
      if (child + 1 < size && places_.at(child).is_before(places_.at(child + 1))) ++child;
      if (!entry.is_before(places_.at(child))) break;
      places_.put(hole, places_.at(child));
      hole = child;
    }
    places_.put(hole, entry);
  }

  Places places_;
  int capacity_;
  int size_ = 0;
  Entry bound_;
  Entry worst_;
};

}  // namespace mortree::detail

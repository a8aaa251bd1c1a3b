#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>

#include <mortree/for_each.hpp>

namespace mortree::detail {

/// Carries an exception out of an OpenMP region, which it must not cross.
class FirstFailure {
 public:
  template <class Work>
  void guard(const Work& work) noexcept {
    if (failed_) return;
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) exception_ = std::current_exception();
    }
  }

  bool has_failed() const { return failed_; }

  void rethrow() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  std::atomic<bool> failed_{false};
  std::exception_ptr exception_;
};

/// A range cut into consecutive parts, for algorithms that count in one pass and write in another.
class Parts {
 public:
  /// Shorter parts would not repay waking a thread.
  static constexpr std::size_t least_length = 16384;

  /// A part cannot be cancelled, and longer ones would keep the caller waiting for that.
  static constexpr std::size_t most_length = std::size_t{1} << 23;

  /// Equally many parts for each thread: one, unless the range is very long.
  Parts(const Cpu& backend, std::size_t count)
      : Parts(backend, count, even_length(count / static_cast<std::size_t>(backend.threads()))) {}

  Parts(const Cpu& backend, std::size_t count, std::size_t length)
      : backend_(backend), count_(count), length_(std::max(length, least_length)) {}

  std::size_t size() const { return (count_ + length_ - 1) / length_; }

  /// Calls `work(part, begin, end)` in parallel.
  template <class Work>
  void for_each(const Work& work) const {
    for_each_chunk(backend_, size(), 1, [&](std::size_t first, std::size_t last) {
      for (std::size_t part = first; part < last; ++part) {
        work(part, part * length_, std::min(count_, (part + 1) * length_));
      }
    });
  }

 private:
  static std::size_t even_length(std::size_t share) {
    return share / (share / most_length + 1) + 1;
  }

  const Cpu& backend_;
  std::size_t count_;
  std::size_t length_;
};

}  // namespace mortree::detail

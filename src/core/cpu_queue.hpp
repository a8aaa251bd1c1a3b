#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "core/cpu_parts.hpp"

namespace mortree::detail {

/// Tasks that may push more, for the threads of one parallel region. OpenMP's own tasks would do,
/// but LLVM's runtime can crash in them when teams of different sizes follow each other.
template <class Task>
class CpuQueue {
 public:
  void push(const Task& task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(task);
    ++unfinished_;
    ++queued_;
  }

  /// Calls `work(task)` until all tasks are done, and then throws the first exception, if any.
  template <class Work>
  void drain(int threads, const Work& work) {
#pragma omp parallel num_threads(threads) if (threads > 1)
    while (unfinished_ > 0) {
      if (const std::optional<Task> task = pop()) {
        failure_.guard([&] { work(*task); });
        --unfinished_;
      } else {
        // Tasks are short, so the next comes sooner than a sleeping thread would wake.
        std::this_thread::yield();
      }
    }
    failure_.rethrow();
  }

 private:
  std::optional<Task> pop() {
    if (queued_ == 0) return {};
    const std::lock_guard lock(mutex_);
    if (tasks_.empty()) return {};
    const Task task = tasks_.front();
    tasks_.pop_front();
    --queued_;
    return task;
  }

  std::mutex mutex_;
  std::deque<Task> tasks_;
  std::atomic<int> queued_{0};  ///< The size of `tasks_`, which idle threads read without the lock.
  std::atomic<int> unfinished_{0};
  FirstFailure failure_;
};

}  // namespace mortree::detail

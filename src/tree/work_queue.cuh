#pragma once

#include <cuda/atomic>

#include "tree/split.hpp"

namespace mortree::detail {

/// A ring of tasks that any block may push to and pop from. A block waits only for a task that a
/// running block is yet to push, so the queue drains however few blocks are resident.
///
/// Invariant: `head`, `tail` and `stamps` start as zero, and the ring has room for all the tasks
/// that can be open at once.
struct WorkQueue {
  unsigned* head;
  unsigned* tail;
  unsigned* stamps;  ///< On lap l, an entry goes from 2l (free) to 2l + 1 (full) to 2l + 2.
  SplitTask* entries;
  unsigned capacity;

  /// Claims `count` consecutive tickets to push with.
  __device__ unsigned claim(unsigned count) const { return atomicAdd(tail, count); }

  __device__ void push(unsigned ticket, const SplitTask& task) const {
    const unsigned entry = ticket % capacity;
    const unsigned lap = ticket / capacity;
    if (lap > 0) wait_for(entry, 2 * lap);
    entries[entry] = task;
    stamp(entry).store(2 * lap + 1, ::cuda::memory_order_release);
  }

  /// The first caller gets `root`, which therefore needs no push.
  __device__ SplitTask pop(const SplitTask& root) const {
    const unsigned arrival = atomicAdd(head, 1);
    if (arrival == 0) return root;
    const unsigned entry = (arrival - 1) % capacity;
    const unsigned lap = (arrival - 1) / capacity;
    wait_for(entry, 2 * lap + 1);
    const SplitTask task = entries[entry];
    // The new stamp depends on the task, which is never of a negative size, so the entry cannot be
    // freed before it has been read. A release store would add a fence to every task.
    stamp(entry).store(2 * lap + (task.begin <= task.end ? 2 : 1), ::cuda::memory_order_relaxed);
    return task;
  }

 private:
  __device__ ::cuda::atomic_ref<unsigned, ::cuda::thread_scope_device> stamp(unsigned entry) const {
    return ::cuda::atomic_ref<unsigned, ::cuda::thread_scope_device>(stamps[entry]);
  }

  __device__ void wait_for(unsigned entry, unsigned value) const {
    while (stamp(entry).load(::cuda::memory_order_acquire) != value) __nanosleep(20);
  }
};

}  // namespace mortree::detail

#include "tree/split.hpp"

#include <algorithm>

#include <mortree/detail/core/warp.cuh>

#include "tree/rekey.cuh"
#include "tree/work_queue.cuh"

// The GPU's split stage: one persistent kernel, whose blocks drain a WorkQueue of ranges by the
// rules of split.hpp. A block takes a large range several levels down, a warp to each split, and
// queues the parts. It finishes a small range in shared memory, a thread to each split. Ranges that
// need new keys go to rekey.cuh.
//
// Invariant: open tasks never overlap, and a task adds its nodes and leaves to the Tally before any
// task that it leaves can start. A binary tree has one leaf more than it has inner nodes, and each
// open task stands where at least one leaf will be. So the leaves lead by one only when no task is
// open, and the block that sees that stops the others.
namespace mortree::detail {
namespace {

constexpr int warp_size = 32;
constexpr int split_warps = split_threads / warp_size;
constexpr int resident_split_blocks = card::resident_blocks(4, split_threads);

/// A block leaves at most one task for each crowd in a small range, or one more than it has made
/// splits of a large range.
constexpr int most_left_over = small_range / 32;

/// An inner node of a small range, relative to the range.
struct alignas(8) LocalSplit {
  std::uint16_t begin, middle, end, left_turns;

  __device__ static LocalSplit of(Index begin, Index end, Index left_turns) {
    return {static_cast<std::uint16_t>(begin), 0, static_cast<std::uint16_t>(end),
            static_cast<std::uint16_t>(left_turns)};
  }
};

template <class Key>
struct SplitShared {
  SplitTask task;
  SplitTask left_over[most_left_over];
  int left_over_count;
  Key keys[small_range];
  union {
    RekeyShared rekey;
    struct {
      LocalSplit splits[small_range];
      std::uint32_t middle_flags[small_range / 32 + 1];
      int opened[3];  ///< Counts for the last level, this one and the next, which saves a barrier.
    } small;
    struct {
      Split splits[most_left_over];
      SplitTask open[2 * most_left_over];
      int open_count;
      int split_count;
    } large;
  };
};

/// `find_middle` by a whole warp, which narrows the range 31-fold with each read.
/// Returns `begin` if all keys are equal.
template <class Key>
__device__ Index warp_find_middle(const Key* keys, Index begin, Index end, LeafRule rule) {
  const auto probe_between = [](Index below, Index above) {
    const Index span = above - below;
    return below + span / 31 * lane() + span % 31 * lane() / 31;
  };

  Index probe = probe_between(begin, end - 1);
  Key key = keys[probe];
  const Key first = __shfl_sync(all_lanes, key, 0);
  const Key last = __shfl_sync(all_lanes, key, warp_size - 1);
  if (first == last) return begin;
  const Key threshold = right_child_key(first, last);
  while (true) {
    const int lower_lanes = __popc(__ballot_sync(all_lanes, key < threshold));
    const Index below = __shfl_sync(all_lanes, probe, lower_lanes - 1);
    const Index above = __shfl_sync(all_lanes, probe, lower_lanes);
    if (above - below == 1) return with_full_leaves(above, begin, end, rule);
    probe = probe_between(below, above);
    key = keys[probe];
  }
}

/// One block's work on one task. It returns the task that the block goes on with, if any.
template <class Key, class T>
class Splitter {
 public:
  __device__ Splitter(const SplitJob<Key, T>& job, const WorkQueue& queue, SplitShared<Key>& shared)
      : job_(job), queue_(queue), shared_(shared) {}

  /// Splits level by level, a range to each warp, for as long as the warps suffice. Only then does
  /// it pay for a trip through the queue.
  __device__ SplitTask split_large(const SplitTask& task) const {
    auto& large = shared_.large;
    if (thread() == 0) {
      large.open[0] = task;
      large.open_count = 1;
      large.split_count = 0;
    }
    __syncthreads();
    int done = 0;
    int known = 1;
    while (done < known && known - done <= split_warps && known < most_left_over) {
      __syncthreads();
      const int mine = done + thread() / warp_size;
      if (mine < known) split_with_warp(large.open[mine]);
      __syncthreads();
      done = known;
      known = large.open_count;
    }
    if (done + thread() < known) leave(large.open[done + thread()]);
    __syncthreads();

    if (thread() < large.split_count) {
      const Index middle = large.splits[thread()].middle;
      flag_middles(middle / 32, 1U << middle % 32);
    }
    return publish(large.split_count, [&](int i) { return large.splits[i]; });
  }

  /// Finishes the whole subtree in shared memory, a range to each thread.
  __device__ SplitTask split_small(SplitTask task) const {
    auto& small = shared_.small;
    load_keys(task);
    bool may_hold_crowds = false;
    if constexpr (sizeof(Key) == 4) {
      if (!task.keys_are_final && holds_crowd(task.size())) {
        may_hold_crowds = job_.spans_systems(task) ||
                          Rekeyer<T>(job_, task, shared_.keys, shared_.rekey).rekey_small();
      }
    }

    const Index first_bit = task.begin % 32;
    const int words = (first_bit + task.size() + 31) / 32;
    if (thread() < words) small.middle_flags[thread()] = 0;
    if (thread() == 0) {
      small.splits[0] = LocalSplit::of(0, task.size(), 0);
      small.opened[0] = 0;
    }
    __syncthreads();
    int known = task.size() > job_.rule.most ? 1 : 0;
    for (int done = 0, level = 0; done < known; level = next_of_three(level)) {
      if (thread() == 0) small.opened[next_of_three(level)] = 0;
      for (int i = done + thread(); i < known; i += split_threads) {
        const LocalSplit range = small.splits[i];
        const Index middle = find_middle(shared_.keys, range.begin, range.end, job_.rule);
        const LocalSplit left = LocalSplit::of(range.begin, middle, range.left_turns + 1);
        const LocalSplit right = LocalSplit::of(middle, range.end, range.left_turns);
        const bool opens_left = stays_here(task, left, may_hold_crowds);
        const bool opens_right = stays_here(task, right, may_hold_crowds);
        const int next = known + atomicAdd(&small.opened[level], opens_left + opens_right);
        if (opens_left) small.splits[next] = left;
        if (opens_right) small.splits[next + opens_left] = right;
        small.splits[i].middle = static_cast<std::uint16_t>(middle);
        atomicOr(&small.middle_flags[(first_bit + middle) / 32], 1U << (first_bit + middle) % 32);
      }
      __syncthreads();
      done = known;
      known += small.opened[level];
    }

    if (thread() < words) flag_middles(task.begin / 32 + thread(), small.middle_flags[thread()]);
    return publish(known, [&](int i) {
      const LocalSplit split = small.splits[i];
      return Split{task.begin + split.begin, task.begin + split.middle, task.begin + split.end,
                   task.left_turns + split.left_turns};
    });
  }

 private:
  __device__ static int thread() { return static_cast<int>(threadIdx.x); }

  __device__ static int next_of_three(int i) { return i == 2 ? 0 : i + 1; }

  __device__ void leave(const SplitTask& task) const {
    shared_.left_over[atomicAdd(&shared_.left_over_count, 1)] = task;
  }

  __device__ void split_with_warp(SplitTask task) const {
    Index middle = warp_find_middle(job_.pairs.keys, task.begin, task.end, job_.rule);
    if (lane() != 0) return;
    if (middle == task.begin) {
      if (!task.keys_are_final) {
        task.step = Step::start_rekey;
        return leave(task);
      }
      middle = halfway(task.begin, task.end);
    }
    auto& large = shared_.large;
    large.splits[atomicAdd(&large.split_count, 1)] = {task.begin, middle, task.end,
                                                      task.left_turns};
    const auto open = [&](const SplitTask& child) {
      if (child.size() > small_range) {
        large.open[atomicAdd(&large.open_count, 1)] = child;
      } else if (child.size() > job_.rule.most) {
        leave(child);
      }
    };
    open(task.part(task.begin, middle, task.left_turns + 1));
    open(task.part(middle, task.end, task.left_turns));
  }

  __device__ void load_keys(const SplitTask& task) const {
    Key keys[keys_per_thread];
#pragma unroll
    for (int k = 0; k < keys_per_thread; ++k) {
      const Index i = k * split_threads + thread();
      keys[k] = i < task.size() ? job_.pairs.keys[task.begin + i] : 0;
    }
#pragma unroll
    for (int k = 0; k < keys_per_thread; ++k) shared_.keys[k * split_threads + thread()] = keys[k];
    __syncthreads();
  }

  __device__ bool holds_crowd(Index size) const {
    const Index limit = crowd_limit(job_.rule);
    bool found = false;
    for (Index i = thread(); i + limit < size; i += split_threads) {
      found |= shared_.keys[i] == shared_.keys[i + limit];
    }
    return __syncthreads_or(found) != 0;
  }

  /// False for a leaf, and for a crowd, which is left for a task of its own.
  __device__ bool stays_here(const SplitTask& task, const LocalSplit& part,
                             bool may_be_crowd) const {
    if (may_be_crowd && is_one_crowd(shared_.keys, part.begin, part.end, job_.rule)) {
      leave(task.part(task.begin + part.begin, task.begin + part.end,
                      task.left_turns + part.left_turns));
      return false;
    }
    return part.end - part.begin > job_.rule.most;
  }

  __device__ void flag_middles(Index word, std::uint32_t flags) const {
    if (flags == 0) return;
    atomicOr(&job_.output.middle_flags[word], flags);
    atomicAdd(&job_.output.middle_counts[word], __popc(flags));
  }

  /// Adds to the counters once, stores the splits and queues what is left, but for one task that it
  /// keeps. Whoever completes the tree queues one stop for each block.
  template <class SplitAt>
  __device__ SplitTask publish(int splits, const SplitAt& split_at) const {
    __shared__ Index first_split;
    __shared__ unsigned first_ticket;
    __shared__ bool is_whole;

    const int left_over = shared_.left_over_count;
    if (thread() == 0) {
      const Tally found = Tally::of(splits, splits + 1 - left_over);
      auto* word = reinterpret_cast<unsigned long long*>(&job_.output.tally->word);
      const Tally before{atomicAdd(word, found.word)};
      if (left_over > 1) first_ticket = queue_.claim(static_cast<unsigned>(left_over - 1));
      first_split = before.inner_nodes();
      is_whole = Tally{before.word + found.word}.is_whole();
      if (is_whole) first_ticket = queue_.claim(gridDim.x);
    }
    __syncthreads();
    if (thread() < left_over - 1)
      queue_.push(first_ticket + threadIdx.x, shared_.left_over[thread()]);
    for (unsigned i = threadIdx.x; is_whole && i < gridDim.x; i += split_threads) {
      queue_.push(first_ticket + i, {0, 0, 0, 0, Step::stop, false});
    }
    for (int i = thread(); i < splits; i += split_threads) {
      job_.output.splits[first_split + i] = split_at(i);
    }
    return left_over > 0 ? shared_.left_over[left_over - 1] : SplitTask{};
  }

  const SplitJob<Key, T>& job_;
  const WorkQueue& queue_;
  SplitShared<Key>& shared_;
};

template <class Key, class T>
__global__ void __launch_bounds__(split_threads, resident_split_blocks)
    drain_queue(SplitJob<Key, T> job, WorkQueue queue, RekeyTables<T> tables) {
  __shared__ SplitShared<Key> shared;
  const SplitTask root = job.root();
  if (root.size() == 0) return;
  SplitTask kept{};
  while (true) {
    if (threadIdx.x == 0) {
      shared.task = kept.step != Step::none ? kept : queue.pop(root);
      shared.left_over_count = 0;
    }
    __syncthreads();
    const SplitTask task = shared.task;
    if (task.step == Step::stop) return;
    if (task.step == Step::split) {
      const Splitter<Key, T> splitter(job, queue, shared);
      kept = task.size() > small_range ? splitter.split_large(task) : splitter.split_small(task);
    } else if constexpr (sizeof(Key) == 4) {
      kept = Rekeyer<T>(job, task, shared.keys, shared.rekey).run_step(queue, tables);
    }
    __syncthreads();
  }
}

unsigned block_count(const Cuda& backend, std::size_t size) {
  const int resident = resident_split_blocks * Access::multiprocessors(backend);
  return static_cast<unsigned>(
      std::min(2 * size / small_range + 1, static_cast<std::size_t>(resident)));
}

WorkQueue lay_out_queue(Arena& cleared, Arena& other, std::size_t size, LeafRule rule,
                        unsigned blocks) {
  // Open tasks never overlap, and none is small enough to be a leaf. The stops come on top.
  const auto capacity =
      static_cast<unsigned>(size / static_cast<std::size_t>(rule.most + 1)) + blocks;
  return {cleared.take<unsigned>(1), cleared.take<unsigned>(1), cleared.take<unsigned>(capacity),
          other.take<SplitTask>(capacity), capacity};
}

}  // namespace

SplitScratchSize split_scratch_size(const Cuda& backend, std::size_t size, LeafRule rule) {
  Arena cleared;
  Arena other;
  lay_out_queue(cleared, other, size, rule, block_count(backend, size));
  RekeyTables<double>::lay_out(other, size);
  return {cleared.bytes(), other.bytes()};
}

template <class Key, class T>
void split_ranges(const Cuda& backend, const SplitJob<Key, T>& job) {
  const unsigned blocks = block_count(backend, job.size);
  Arena cleared(job.cleared_scratch);
  Arena other(job.other_scratch);
  const WorkQueue queue = lay_out_queue(cleared, other, job.size, job.rule, blocks);
  drain_queue<<<blocks, split_threads, 0, stream_of(backend)>>>(
      job, queue, RekeyTables<T>::lay_out(other, job.size));
  check_launch("drain_queue");
}

MORTREE_INSTANTIATE_SPLIT(Cuda)

}  // namespace mortree::detail

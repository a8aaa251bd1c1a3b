#include "tree/split.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include <mortree/cancel.hpp>

#include "core/cpu_queue.hpp"

// The CPU's split stage, by the rules of split.hpp. Ranges are tasks in a queue, and one
// thread finishes a short one alone. A very long range that needs new keys waits until the queue
// has drained, so that all threads can share its sort; its parts then start the next round.
namespace mortree::detail {
namespace {

/// A range with more keys is a task of its own in the queue.
constexpr Index least_queued = 8192;

/// A range with more keys waits for the queue to drain, and is then re-keyed by all threads.
constexpr Index least_shared_rekey = 262144;

template <class Key, class T>
class Splitter {
 public:
  Splitter(const Cpu& backend, const SplitJob<Key, T>& job) : backend_(backend), job_(job) {}

  void run() {
    std::vector<SplitTask> roots{job_.root()};
    while (!roots.empty()) {
      for (const SplitTask& root : roots) queue_.push(root);
      queue_.drain(job_.plan->count > least_queued ? backend_.threads() : 1,
                   [&](const SplitTask& task) {
                     CancelScope::check();
                     finish(task);
                   });
      roots = std::exchange(waiting_, {});
      for (SplitTask& root : roots) rekey(backend_, root, large_rekey_bits);
    }
  }

 private:
  void finish(const SplitTask& root) {
    std::vector<Split> splits;
    std::vector<SplitTask> stack{root};
    Index leaves = 0;
    while (!stack.empty()) {
      SplitTask task = stack.back();
      stack.pop_back();
      if (task.size() <= small_range) {
        leaves += finish_small(task, splits, stack);
        continue;
      }
      if (is_stuck(task)) {
        if (task.size() > least_shared_rekey) {
          const std::lock_guard lock(mutex_);
          waiting_.push_back(task);
          continue;
        }
        rekey(serial_, task, large_rekey_bits);
      }
      const auto [left, right] = split(task, splits);
      stack.push_back(left);
      if (right.size() > least_queued) {
        queue_.push(right);
      } else {
        stack.push_back(right);
      }
    }
    publish(splits, leaves);
  }

  /// Returns the number of leaves. Parts that need new keys of their own go to `later`.
  Index finish_small(SplitTask task, std::vector<Split>& splits, std::vector<SplitTask>& later) {
    if (!task.keys_are_final && holds_crowd(task) && !job_.spans_systems(task)) {
      rekey(serial_, task, small_rekey_bits);
    }
    if (task.size() <= job_.rule.most) return 1;

    // Level by level, so that no split waits for the last, and a leaf costs no branch.
    Split ranges[small_range];
    ranges[0] = {task.begin, 0, task.end, task.left_turns};
    std::uint32_t flags[small_range / 32 + 1] = {};
    const Index first_word = task.begin / 32;
    Index count = 1;
    Index done = 0;
    Index leaves = 0;
    const LeafRule rule = job_.rule;
    const auto add = [&](Index begin, Index end, Index left_turns) {
      ranges[count] = {begin, 0, end, left_turns};
      const Index is_leaf = end - begin <= rule.most ? 1 : 0;
      leaves += is_leaf;
      count += 1 - is_leaf;
    };
    for (Index next = 0; next < count; ++next) {
      const SplitTask range =
          task.part(ranges[next].begin, ranges[next].end, ranges[next].left_turns);
      if (is_stuck(range)) {
        later.push_back(range);
        continue;
      }
      const Index middle = find_middle(job_.pairs.keys, range.begin, range.end, rule);
      ranges[done++] = {range.begin, middle, range.end, range.left_turns};
      flags[middle / 32 - first_word] |= 1U << middle % 32;
      add(range.begin, middle, range.left_turns + 1);
      add(middle, range.end, range.left_turns);
    }
    splits.insert(splits.end(), ranges, ranges + done);
    for (Index word = first_word; word <= (task.end - 1) / 32; ++word)
      flag_middles(word, flags[word - first_word]);
    return leaves;
  }

  std::pair<SplitTask, SplitTask> split(const SplitTask& task, std::vector<Split>& splits) const {
    const Index middle = find_middle(job_.pairs.keys, task.begin, task.end, job_.rule);
    splits.push_back({task.begin, middle, task.end, task.left_turns});
    flag_middles(middle / 32, 1U << middle % 32);
    return {task.part(task.begin, middle, task.left_turns + 1),
            task.part(middle, task.end, task.left_turns)};
  }

  bool is_stuck(const SplitTask& task) const {
    return !task.keys_are_final && is_one_crowd(job_.pairs.keys, task.begin, task.end, job_.rule);
  }

  bool holds_crowd(const SplitTask& task) const {
    const Index limit = crowd_limit(job_.rule);
    const Key* keys = job_.pairs.keys;
    int crowds = 0;
    for (Index i = task.begin; i < task.end - limit; ++i) crowds |= keys[i] == keys[i + limit];
    return crowds != 0;
  }

  void rekey(const Cpu& workers, SplitTask& task, int bits) const {
    if constexpr (sizeof(Key) == 4) {
      const KeyedIds<Key>& all = job_.pairs;
      const KeyedIds<Key> pairs{all.keys + task.begin, all.ids + task.begin,
                                all.spare_keys + task.begin, all.spare_ids + task.begin};
      const auto size = static_cast<std::size_t>(task.size());
      const Centers<T> centers = job_.centers;
      const Parts parts(workers, size);

      std::vector<Box<T, 3>> boxes(parts.size());
      parts.for_each([&](std::size_t part, std::size_t begin, std::size_t end) {
        auto box = Box<T, 3>::empty();
        for (std::size_t i = begin; i < end; ++i) box = merged(box, bounds(centers[pairs.ids[i]]));
        boxes[part] = box;
      });
      const KeyGrid<T> grid(std::accumulate(boxes.begin(), boxes.end(), boxes[0], Merge{}), bits);
      task.keys_are_final = !grid.separates();
      if (task.keys_are_final) return;

      parts.for_each([&](std::size_t /*part*/, std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) pairs.keys[i] = grid.key(centers[pairs.ids[i]]);
      });
      const KeyedIds<Key> sorted = sort_by_key(workers, pairs, task.size(), bits);
      if (sorted.keys == pairs.keys) return;
      std::copy_n(sorted.keys, size, pairs.keys);
      std::copy_n(sorted.ids, size, pairs.ids);
    }
  }

  void publish(const std::vector<Split>& splits, Index leaves) const {
    const SplitOutput& output = job_.output;
    const Tally found = Tally::of(static_cast<Index>(splits.size()), leaves);
    const Tally before{fetch_add(output.tally->word, found.word)};
    std::copy(splits.begin(), splits.end(), output.splits + before.inner_nodes());
  }

  void flag_middles(Index word, std::uint32_t bits) const {
    set_bits(&job_.output.middle_flags[word], bits);
    fetch_add(job_.output.middle_counts[word], count_ones(bits));
  }

  const Cpu& backend_;
  const Cpu serial_{1};
  const SplitJob<Key, T>& job_;
  CpuQueue<SplitTask> queue_;
  std::mutex mutex_;
  std::vector<SplitTask> waiting_;
};

}  // namespace

template <class Key, class T>
void split_ranges(const Cpu& backend, const SplitJob<Key, T>& job) {
  if (job.plan->count > 0) Splitter<Key, T>(backend, job).run();
}

MORTREE_INSTANTIATE_SPLIT(Cpu)

}  // namespace mortree::detail

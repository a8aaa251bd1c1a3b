#include "mpi/rank_tree.hpp"

#include <algorithm>

namespace mortree::mpi::detail {
namespace {

/// The sum of a box's sides. Unlike area or volume, it tells boxes apart in flat data, and cannot
/// overflow.
double girth(const Box3d& box) { return dot(box.max - box.min, Vec3d{1, 1, 1}); }

/// Consecutive patches.
struct PatchRun {
  const Patch* begin;
  const Patch* end;
  Box3d box = Box3d::empty();

  PatchRun(const Patch* first, const Patch* last) : begin(first), end(last) {
    for (const Patch* patch = begin; patch != end; ++patch) box = merged(box, patch->box);
  }

  std::size_t size() const { return static_cast<std::size_t>(end - begin); }
  bool is_of_one_rank() const { return begin->rank == end[-1].rank; }

  /// The first patch of the right half, which starts a rank if the run has several. The cost is the
  /// surface area heuristic's, which finds the jumps of the curve and peels off outliers.
  const Patch* best_split() const {
    std::vector<double> costs(size());
    Box3d side = Box3d::empty();
    for (std::size_t i = size() - 1; i > 0; --i) {
      side = merged(side, begin[i].box);
      costs[i] = girth(side) * static_cast<double>(size() - i);
    }
    const auto off_center = [&](std::size_t i) { return std::max(i, size() - i); };
    std::size_t best = 0;
    side = Box3d::empty();
    for (std::size_t i = 1; i < size(); ++i) {
      side = merged(side, begin[i - 1].box);
      if (!is_of_one_rank() && begin[i - 1].rank == begin[i].rank) continue;
      costs[i] += girth(side) * static_cast<double>(i);
      // Alike boxes cost the same everywhere but for rounding, and must not make a chain.
      costs[i] *= 1 + 0x1p-20 * static_cast<double>(off_center(i)) / static_cast<double>(size());
      const bool wins_tie = costs[i] == costs[best] && off_center(i) < off_center(best);
      if (best == 0 || costs[i] < costs[best] || wins_tie) best = i;
    }
    return begin + best;
  }
};

/// `rank_end` is zero until the run lies within one rank's subtree.
void add_subtree(const PatchRun& run, Index rank_end, std::vector<RankNode>& nodes) {
  const auto skip = static_cast<Index>(nodes.size() + 2 * run.size() - 1);
  if (rank_end == 0 && run.is_of_one_rank()) rank_end = skip;
  nodes.push_back({run.box, skip, static_cast<Index>(run.begin->rank), rank_end});
  if (run.size() == 1) return;
  const Patch* split = run.best_split();
  add_subtree({run.begin, split}, rank_end, nodes);
  add_subtree({split, run.end}, rank_end, nodes);
}

}  // namespace

std::vector<RankNode> build_rank_tree(const std::vector<Patch>& patches) {
  std::vector<RankNode> nodes;
  checked_count(2 * patches.size(), "boxes of other ranks");
  nodes.reserve(2 * patches.size());
  if (!patches.empty()) add_subtree({patches.data(), patches.data() + patches.size()}, 0, nodes);
  return nodes;
}

std::vector<Box3d> cover(const std::vector<Patch>& patches, std::size_t count) {
  if (patches.empty()) return {};
  std::vector<PatchRun> runs{{patches.data(), patches.data() + patches.size()}};
  const auto urgency = [](const PatchRun& run) { return run.size() > 1 ? girth(run.box) : 0; };
  while (runs.size() < count) {
    const auto widest =
        std::max_element(runs.begin(), runs.end(),
                         [&](const auto& a, const auto& b) { return urgency(a) < urgency(b); });
    if (urgency(*widest) == 0) break;
    const PatchRun left(widest->begin, widest->best_split());
    *widest = {left.end, widest->end};
    runs.insert(widest, left);
  }
  std::vector<Box3d> boxes(runs.size());
  std::transform(runs.begin(), runs.end(), boxes.begin(), [](const auto& run) { return run.box; });
  return boxes;
}

}  // namespace mortree::mpi::detail

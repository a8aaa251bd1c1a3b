#include <mortree/bvh.hpp>

#include <algorithm>
#include <string>

#include "shapes/instantiate.hpp"

namespace mortree::detail {
namespace {

/// Proportional to the chance that a random line meets the box. Where the
/// whole tree lies on a line it has no area, and length takes over.
template <class T, int D>
double exposure(const Box<T, D>& box, bool by_length) {
  double side[3] = {};
  for (int axis = 0; axis < D; ++axis) side[axis] = double{box.max[axis]} - box.min[axis];
  if (D == 2 || by_length) return side[0] + side[1] + side[2];
  return side[0] * side[1] + side[1] * side[2] + side[2] * side[0];
}

void expect(bool holds, const char* subject, std::size_t index, const char* problem) {
  if (holds) return;
  throw Error(std::string("invalid tree: ") + subject + " " + std::to_string(index) + " " +
              problem);
}

void validate_permutation(const std::vector<Index>& permutation) {
  std::vector<bool> seen(permutation.size());
  for (std::size_t slot = 0; slot < permutation.size(); ++slot) {
    const auto id = static_cast<std::size_t>(permutation[slot]);
    expect(id < seen.size() && !seen[id], "slot", slot, "has a repeated or unknown id");
    seen[id] = true;
  }
}

}  // namespace

template <class T, int D>
TreeStats<T, D> measure_nodes(const std::vector<Node<T, D>>& nodes) {
  TreeStats<T, D> result;
  result.nodes = static_cast<Index>(nodes.size() - 1);
  if (result.nodes == 0) return result;
  result.count = nodes.back().first;
  result.leaves = result.nodes / 2 + 1;
  result.bounds = nodes[0].box;

  const bool by_length = exposure(result.bounds, false) == 0;
  const double whole = exposure(result.bounds, by_length);
  std::vector<Index> open_until;
  for (std::size_t i = 0; i + 1 < nodes.size(); ++i) {
    const auto index = static_cast<Index>(i);
    while (!open_until.empty() && open_until.back() == index) open_until.pop_back();
    result.depth = std::max(result.depth, static_cast<Index>(open_until.size()));
    open_until.push_back(nodes[i].skip);

    const double tests = nodes[i].skip == index + 1 ? nodes[i + 1].first - nodes[i].first : 1;
    result.sah_cost += tests * (whole > 0 ? exposure(nodes[i].box, by_length) / whole : 1);
  }
  return result;
}

template <class Primitive>
void validate_arrays(const HostTree<Primitive>& tree) {
  const auto& nodes = tree.nodes;
  const std::size_t end = nodes.size() - 1;
  const auto count = static_cast<Index>(tree.permutation.size());
  const LeafRule rule = LeafRule::of_size(tree.leaf_size);
  const auto skip = [&](std::size_t i) { return static_cast<std::size_t>(nodes[i].skip); };

  validate_permutation(tree.permutation);
  expect(skip(0) == end && nodes[0].first == 0, "node", 0, "does not span the tree");
  expect(nodes[end].first == count, "node", end, "does not close the tree");
  for (std::size_t i = 0; i < end; ++i) {
    expect(i < skip(i) && skip(i) <= end, "node", i, "has a skip link out of range");
    expect(nodes[i].first <= nodes[i + 1].first, "node", i, "starts after the next one");
  }

  std::size_t leaf = 0;
  for (std::size_t i = 0; i < end; ++i) {
    auto box = BoxOf<Primitive>::empty();
    Index least_id = max_count;
    if (skip(i) == i + 1) {
      const Index size = nodes[i + 1].first - nodes[i].first;
      expect(size <= rule.most && size >= (i == 0 ? 1 : rule.fewest), "node", i,
             "is a leaf of the wrong size");
      expect(leaf < tree.leaf_offsets.size() && tree.leaf_offsets[leaf] == nodes[i].first, "leaf",
             leaf, "has the wrong offset");
      ++leaf;
      for (Index slot = nodes[i].first; slot < nodes[i + 1].first; ++slot) {
        box = merged(box, bounds(tree.primitives[static_cast<std::size_t>(slot)]));
        least_id = std::min(least_id, tree.permutation[static_cast<std::size_t>(slot)]);
      }
    } else {
      const std::size_t right = skip(i + 1);
      expect(right < skip(i) && skip(right) == skip(i) && nodes[i + 1].first == nodes[i].first,
             "node", i, "is not covered by its two children");
      box = merged(nodes[i + 1].box, nodes[right].box);
      least_id = std::min(tree.least_ids[i + 1], tree.least_ids[right]);
    }
    expect(nodes[i].box == box, "node", i, "has a box that is not the union of what it holds");
    expect(tree.least_ids[i] == least_id, "node", i, "has the wrong least id");
  }
  expect(leaf + 1 == tree.leaf_offsets.size() && tree.leaf_offsets.back() == count, "leaf", leaf,
         "does not close the leaf offsets");
}

#define MORTREE_INSTANTIATE_MEASURE(Backend, Shape, T, D) \
  template TreeStats<T, D> measure_nodes(const std::vector<Node<T, D>>&);
#define MORTREE_INSTANTIATE_VALIDATE(Backend, Shape, T, D) \
  template void validate_arrays(const HostTree<Shape<T, D>>&);
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_MEASURE, Cpu, Vec)
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_VALIDATE, Cpu)

}  // namespace mortree::detail

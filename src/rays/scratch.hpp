#pragma once

#include "rays/collapse.hpp"
#include "rays/references.hpp"
#include "rays/turn_nodes.hpp"

// The scratch of all the stages of a build, laid out in one block.
namespace mortree::detail {

inline int radix_leaf_size(Quality quality) {
  return quality == Quality::high ? most_clusters : RadixSource<float>::leaf_size;
}

template <class T>
struct RayScratch {
  std::size_t capacity;      ///< The most references.
  std::size_t radix_leaves;  ///< The most leaves in the radix tree.
  References<T> references;
  ClusterJob<T> clusters;
  Drafts drafts;
  TurnPlan* turn_plan;
  std::size_t cleared_bytes;  ///< What the GPU must zero, from `drafts.counts` on.
};

/// The radix tree's build uses the stage's scratch meanwhile, so this lies in the layer above.
template <class Backend, class LayOut>
auto ray_scratch(const Backend& backend, const LayOut& lay_out) {
  return laid_out_scratch(backend, Scratch::result, lay_out);
}

template <class T, class Backend>
RayScratch<T> build_scratch(const Backend& backend, std::size_t size, std::size_t capacity,
                            Quality quality) {
  return ray_scratch(backend, [&](Arena& arena) {
    RayScratch<T> s{};
    s.capacity = capacity;
    s.radix_leaves = LeafRule::of_size(radix_leaf_size(quality)).max_leaves(capacity);
    s.references.boxes = arena.take<Box<T, 3>>(capacity);
    s.references.surveys = arena.take<Survey<T>>(most_surveys);
    s.references.count = arena.take<Index>(1);
    if (capacity > size) s.references.owners = arena.take<Reference>(capacity);
    if (quality == Quality::high) {
      s.clusters.nodes = arena.take<BinaryNode<T>>(capacity);
      s.clusters.lists = arena.take<ClusterName>(capacity);
      s.clusters.parents = arena.take<Index>(2 * s.radix_leaves);
      s.clusters.arrivals = arena.take<Index>(2 * s.radix_leaves);
    }
    s.drafts.drafts = arena.take<Draft>(max_wide_nodes(capacity));
    s.drafts.slot_references = arena.take<Index>(capacity);
    const std::size_t before = arena.bytes();
    s.drafts.counts = arena.take<std::uint64_t>(2);
    s.drafts.tickets = arena.take<unsigned>(1);
    s.turn_plan = arena.take<TurnPlan>(1);
    s.drafts.sprouts = arena.take<std::uint64_t>(max_wide_nodes(capacity));
    // The cuts are done with before the first draft is opened.
    s.drafts.contents = s.references.cuts = arena.take<std::uint64_t>(capacity);
    s.cleared_bytes = arena.bytes() - before;
    return s;
  });
}

}  // namespace mortree::detail

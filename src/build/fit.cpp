#include "build/fit.hpp"

#include <mortree/for_each.hpp>

#include "instantiate.hpp"

namespace mortree::detail {
namespace {

/// The node's children, or its primitives, are done.
template <class Input>
void fit_node(const FitJob<Input>& job, Index index) {
  auto* nodes = job.nodes();
  auto& node = nodes[index];
  node.skip = job.tree.links[index].skip;
  node.first = job.tree.links[index].first;
  if (node.skip != index + 1) {
    node.box = merged(nodes[index + 1].box, nodes[nodes[index + 1].skip].box);
    return;
  }
  auto box = decltype(node.box)::empty();
  const Index end = job.tree.links[index + 1].first;
  for (Index slot = node.first; slot < end; ++slot) {
    box = merged(box, bounds(job.primitives()[slot]));
  }
  node.box = box;
}

template <class Input>
void fit_subtree(const FitJob<Input> job, Index root) {  // NOLINT: a copy cannot alias the output.
  const RadixNode link = job.tree.links[root];
  if (job.is_above_subtrees(link)) return;
  const Index end = job.tree.links[link.skip].first;
  for (Index slot = link.first; slot < end; ++slot) {
    const Index id = job.ids[slot];
    const auto loaded = load(job.input, id);
    job.primitives()[slot] = loaded.primitive;
    job.accept(loaded, slot, id);
  }
  // Backwards through preorder, children come before their parent.
  for (Index index = link.skip - 1; index >= root; --index) fit_node(job, index);
}

}  // namespace

template <class Input>
void fit_boxes(const Cpu& backend, const FitJob<Input>& job) {
  job.close();
  if (!job.has_work()) return;
  const Index* crown = job.tree.crown;
  const auto crown_size = static_cast<std::size_t>(job.tree.header->crown_size);
  for_each_chunk(backend, crown_size, 8, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) fit_subtree(job, crown[i]);
  });
  for (std::size_t i = crown_size; i-- > 0;) {
    if (job.is_above_subtrees(job.tree.links[crown[i]])) fit_node(job, crown[i]);
  }
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_FIT, Cpu)

}  // namespace mortree::detail

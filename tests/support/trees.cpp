#include "support/trees.hpp"

#include "shapes/instantiate.hpp"

namespace mortree::test {

template <class Shape>
std::string fault_in(const HostTree<Shape>& tree, const std::vector<Shape>& shapes) {
  if (tree.permutation.size() != shapes.size()) {
    return describe_sizes(tree.permutation.size(), shapes.size());
  }
  try {
    detail::validate_arrays(tree);
  } catch (const Error& error) {
    return error.what();
  }
  std::vector<Shape> in_slots(shapes.size());
  for (std::size_t slot = 0; slot < shapes.size(); ++slot) {
    in_slots[slot] = shapes[static_cast<std::size_t>(tree.permutation[slot])];
  }
  return same_bytes(tree.primitives, in_slots) ? "" : "a slot holds another id's primitive";
}

template <class Shape>
std::string tree_difference(const HostTree<Shape>& found, const HostTree<Shape>& expected) {
  const std::string order = difference(found.permutation, expected.permutation);
  if (!order.empty()) return "in the permutation, " + order;
  const std::string leaves = difference(found.leaf_offsets, expected.leaf_offsets);
  if (!leaves.empty()) return "in the leaf offsets, " + leaves;
  for (std::size_t i = 0; i + 1 < found.nodes.size(); ++i) {
    const auto& node = found.nodes[i];
    const auto& other = expected.nodes[i];
    if (node.skip != other.skip || node.first != other.first || node.box != other.box) {
      return "node " + describe(i) + " differs";
    }
  }
  return "";
}

template <class Shape>
std::string fault_against_fresh_build(const HostTree<Shape>& tree,
                                      const std::vector<Shape>& shapes) {
  std::string fault = fault_in(tree, shapes);
  if (!fault.empty()) return fault;
  const Cpu cpu;
  return tree_difference(tree, host_copy(cpu, tree_of(cpu, shapes, tree.leaf_size)));
}

#define MORTREE_INSTANTIATE_TREES(Backend, Shape, T, D)                                         \
  template std::string fault_in(const HostTree<Shape<T, D>>&, const std::vector<Shape<T, D>>&); \
  template std::string tree_difference(const HostTree<Shape<T, D>>&,                            \
                                       const HostTree<Shape<T, D>>&);                           \
  template std::string fault_against_fresh_build(const HostTree<Shape<T, D>>&,                  \
                                                 const std::vector<Shape<T, D>>&);
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_TREES, Cpu)

}  // namespace mortree::test

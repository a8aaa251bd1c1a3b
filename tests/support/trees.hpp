#pragma once

#include "support/shapes.hpp"

// What it takes for a tree to be right. Each function returns the first fault, or an empty string.
namespace mortree::test {

using detail::host_copy;
using detail::HostTree;

/// The tree is valid, and holds exactly these shapes under their ids.
template <class Shape>
std::string fault_in(const HostTree<Shape>& tree, const std::vector<Shape>& shapes);

/// Links, order and boxes are equal. A box's zeros may differ in sign.
template <class Shape>
std::string tree_difference(const HostTree<Shape>& found, const HostTree<Shape>& expected);

/// The tree is the one that a new CPU back end builds from these shapes.
template <class Shape>
std::string fault_against_fresh_build(const HostTree<Shape>& tree,
                                      const std::vector<Shape>& shapes);

}  // namespace mortree::test

#define CHECK_HOLDS(backend, tree, shapes) \
  CHECK(mortree::test::fault_in(mortree::test::host_copy(backend, tree), shapes) == "")
#define CHECK_FRESH(backend, tree, shapes)                                                \
  CHECK(mortree::test::fault_against_fresh_build(mortree::test::host_copy(backend, tree), \
                                                 shapes) == "")

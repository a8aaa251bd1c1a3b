#pragma once

#include <mortree/bvh.hpp>
#include <mortree/detail/tree/reduce.hpp>
#include <mortree/radix_tree.hpp>

namespace mortree {

/// Gives every node a value: a leaf folds `value_of(id, primitive)` over its slots with
/// `combine(a, b)`, and an inner node combines its left child with its right. The order is fixed,
/// so floating-point sums repeat exactly. `values` has at least `tree.max_nodes()` elements.
/// On the GPU, nvcc must compile the calling file.
template <class Primitive, class Backend, class Values, class ValueOf, class Combine>
void reduce(const Backend& backend, const Bvh<Primitive, Backend>& tree, Values&& values,
            const ValueOf& value_of, const Combine& combine) {
  const detail::ProfileRange range("reduce");
  const auto view = tree.view();
  detail::reduce_nodes(backend, tree, Span(values),
                       detail::ValueOfPrimitive<BvhView<Primitive>, ValueOf>{view, value_of},
                       combine);
}

/// The same over keys, with `value_of(slot)`.
template <class Backend, class Values, class ValueOf, class Combine>
void reduce(const Backend& backend, const RadixTree<Backend>& tree, Values&& values,
            const ValueOf& value_of, const Combine& combine) {
  const detail::ProfileRange range("reduce");
  detail::reduce_nodes(backend, tree, Span(values), value_of, combine);
}

}  // namespace mortree

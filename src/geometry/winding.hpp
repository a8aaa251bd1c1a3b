#pragma once

#include <sstream>

#include <mortree/reduce.hpp>
#include <mortree/solid.hpp>

#include "geometry/closest.hpp"

namespace mortree::detail {

template <class T>
struct ExpandTriangle {
  MORTREE_HOST_DEVICE Expansion<T> operator()(Index /*id*/, const Triangle<T, 3>& triangle) const {
    return Expansion<T>::of(triangle);
  }
};

template <class T>
struct MergeExpansions {
  MORTREE_HOST_DEVICE Expansion<T> operator()(const Expansion<T>& left,
                                              const Expansion<T>& right) const {
    return Expansion<T>::of(left, right);
  }
};

template <class T, class Backend>
void Winding<T, Backend>::expand(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree,
                                 Buffer<Expansion<T>, Backend>& expansions) {
  // Sized for the tree's capacity, so that a view outlives rebuilds as the tree's does.
  const std::size_t nodes = Access::storage(tree).rule().max_nodes(tree.capacity());
  if (expansions.size() < nodes) {
    refuse_in_capture(backend, "grow a solid");
    expansions = {};
    expansions = Buffer<Expansion<T>, Backend>(backend, nodes);
  }
  reduce(backend, tree, expansions, ExpandTriangle<T>{}, MergeExpansions<T>{});
}

/// Distances in the target have been written, and only get their sign.
template <class T, class Memory>
struct WindRow {
  SolidView<T> solid;
  OrderedQueries<T, Memory> queries;
  T accuracy;
  WindingTarget<T> target;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index row = queries.row(i);
    const T number = winding_number(solid, queries.points[row], accuracy);
    const bool inside = number > T(0.5);
    if (target.numbers != nullptr) {
      target.numbers[row] = number;
    } else if (target.inside != nullptr) {
      target.inside[row] = inside ? 1 : 0;
    } else {
      T& distance =
          target.closest != nullptr ? target.closest[row].distance : target.distances[row];
      distance = with_sign(distance, inside);
    }
  }
};

template <class T, class Backend>
void Winding<T, Backend>::query(const Backend& backend, const SolidView<T>& solid,
                                const InputOf<Vec<T, 3>, Backend>& queries,
                                const WindingTarget<T>& target, std::size_t target_size,
                                const SolidOptions& options) {
  const T square = checked_square("max_distance", static_cast<T>(options.max_distance));
  if (!(options.accuracy >= 1)) {
    std::ostringstream message;
    message << "accuracy must be 1 or more, not " << options.accuracy;
    throw InputError(message.str());
  }
  require_size("the array of results", target_size, queries.size());

  const auto lock = lock_scratch(backend);
  const auto ordered = along_curve(backend, queries);
  if (target.closest != nullptr || target.distances != nullptr) {
    find_closest<T>(backend, {solid.tree, ordered, square, target.closest, target.distances});
  }
  for_each(backend, queries.size(),
           WindRow<T, typename Backend::Memory>{solid, ordered, static_cast<T>(options.accuracy),
                                                target});
}

}  // namespace mortree::detail

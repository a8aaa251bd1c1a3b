#pragma once

#include <sstream>

#include <mortree/reduce.hpp>
#include <mortree/solid.hpp>

#include "mesh/closest.hpp"
#include "mesh/outlines.hpp"
#include "mesh/repair.hpp"

// A Solid's update and its batch calls.
//
// An update repairs the winding if the tree has been rebuilt (repair.hpp), which gives each
// triangle a weight. It then sums the triangles' expansions up the tree (solid_angle.hpp), and in
// a mesh of slivers replaces them with outlines (outlines.hpp). A batch call sorts its queries
// along a curve, finds their closest points if it is to give distances, and takes one thread for
// the winding number of each.
namespace mortree::detail {

template <class T>
struct ExpandTriangle {
  BvhView<Triangle<T, 3>> tree;
  const std::int8_t* weights;

  MORTREE_HOST_DEVICE Expansion<T> operator()(Index slot) const {
    return Expansion<T>::of(tree.primitives[slot], weights[slot]);
  }
};

template <class T>
struct MergeExpansions {
  MORTREE_HOST_DEVICE Expansion<T> operator()(const Expansion<T>& left,
                                              const Expansion<T>& right) const {
    return Expansion<T>::of(left, right);
  }
};

/// Notes the tree's generation, by which a query tells that the solid is current.
struct FollowTree {
  const TreeHeader* header;
  SolidState* state;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    state->followed = header->generation;
  }
};

template <class T, class Backend>
void Winding<T, Backend>::update(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree,
                                 SolidStorage<T, Backend>& solid) {
  const TreeStorage<Backend>& source = Access::storage(tree);
  if (tree.size() > max_solid_triangles) {
    throw InputError(std::to_string(tree.size()) + " triangles are past the limit of " +
                     std::to_string(max_solid_triangles) + " for a solid");
  }
  if (solid.faults.record() == nullptr)
    solid.faults = FaultMailbox(backend, FaultSubject{"triangle", sizeof(T)});
  const auto view = tree.view();
  const auto lock = lock_scratch(backend);
  const bool is_new_tree = !solid.recall || *solid.recall || solid.tree.header != view.header;
  // The host cannot count the rebuilds that a graph makes. When in doubt, PlanRepair decides.
  const bool may_be_rebuilt = is_new_tree || is_capturing(backend) || !source.rebuilds() ||
                              source.rebuilds() != solid.rebuilds;
  // Sized for the tree's capacity, so that a view and a graph outlive rebuilds as the tree's do.
  const std::size_t capacity = lesser(tree.capacity(), max_solid_triangles);
  ShellJob<T> job = repair_scratch<T>(backend, capacity);

  Recall recall = is_new_tree ? make_recall() : solid.recall;
  const std::size_t nodes = source.rule().max_nodes(capacity);
  if (solid.nodes.size() < nodes || solid.weights.size() < capacity) {
    refuse_in_capture(backend, "grow a solid");
    solid.recall = nullptr;
    solid.nodes = {};
    solid.weights = Buffer<std::int8_t, Backend>(backend, capacity);
    solid.rims = Buffer<std::uint8_t, Backend>(backend, capacity);
    solid.state = Buffer<SolidState, Backend>(backend, 1);
    solid.nodes = Buffer<NodeRoom<T>, Backend>(backend, nodes);
  }
  // If anything throws from here on, the solid has no view.
  solid.recall = nullptr;
  solid.faults.route_to(backend);
  job.tree = solid.tree = view;
  job.state = solid.state.data();
  job.weights = solid.weights.data();
  for_each(backend, 1, FollowTree{view.header, job.state});
  if (may_be_rebuilt) repair_winding(backend, job, is_new_tree);
  auto* expansions = reinterpret_cast<Expansion<T>*>(solid.nodes.data());
  reduce_nodes(backend, tree, SpanOn<Expansion<T>, Backend>(expansions, solid.nodes.size()),
               ExpandTriangle<T>{view, job.weights}, MergeExpansions<T>{});
  choose_method(backend, solid, capacity, nodes);
  if (is_new_tree) source.borrowers().add(recall);
  solid.recall = std::move(recall);
  // A capture has run nothing, so the next update on a stream must look for itself.
  solid.rebuilds = is_capturing(backend) ? std::nullopt : source.rebuilds();
}

/// Finds one query's winding number, and writes what the target asks for. Distances have been
/// written already, and only get their sign.
template <class T, class Memory>
struct WindRow {
  SolidView<T> solid;
  OrderedQueries<T, Memory> queries;
  T accuracy;
  WindingTarget<T> target;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index row = queries.row(i);
    const T number = find_winding(solid, queries.points[row], accuracy, target.numbers == nullptr);
    if (target.numbers != nullptr) {
      target.numbers[row] = number;
    } else if (target.inside != nullptr) {
      target.inside[row] = number > T(0.5) ? 1 : 0;
    } else {
      T& distance =
          target.closest != nullptr ? target.closest[row].distance : target.distances[row];
      distance = with_sign(distance, number);
    }
  }
};

template <class T, class Backend>
void Winding<T, Backend>::query(const Backend& backend, const SolidView<T>& solid,
                                const InputOf<Vec<T, 3>, Backend>& queries,
                                const WindingTarget<T>& target, std::size_t target_size,
                                const SolidOptions& options) {
  const T squared_radius =
      checked_squared_radius("max_distance", static_cast<T>(options.max_distance));
  if (!(options.accuracy >= 1)) {
    std::ostringstream message;
    message << "accuracy must be 1 or more, not " << options.accuracy;
    throw InputError(message.str());
  }
  require_size("the array of results", target_size, queries.size());

  const auto lock = lock_scratch(backend);
  const auto ordered = along_curve(backend, queries);
  if (target.closest != nullptr || target.distances != nullptr) {
    find_closest<T>(backend, {solid.tree, solid.triangles, ordered, squared_radius, target.closest,
                              target.distances});
  }
  for_each(backend, queries.size(),
           WindRow<T, typename Backend::Memory>{solid, ordered, static_cast<T>(options.accuracy),
                                                target});
}

}  // namespace mortree::detail

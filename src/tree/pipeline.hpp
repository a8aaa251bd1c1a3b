#pragma once

#include <cstddef>

#include <mortree/bvh.hpp>

#include "shapes/instantiate.hpp"
#include "tree/fit.hpp"
#include "tree/topology.hpp"

// The order of the stages, once for both back ends. No launch depends on the data, only on the
// input's size, so that a build can be captured in a graph.
namespace mortree::detail {

/// Each 8 bits cost one pass of the sort. Crowds of equal keys get new ones later, so these only
/// need to be enough for ordinary data.
inline int key_bits(std::size_t size) { return size <= 131072 ? 24 : 32; }

template <class Center>
struct BuildScratch {
  TopologyScratch topology;
  KeyedIds<std::uint32_t> pairs;
  Survey<ScalarOf<Center>>* surveys;
  Center* centers;
};

template <class Primitive, class Backend>
auto build_scratch(const Backend& backend, std::size_t size, LeafRule rule) {
  using Center = VecOf<Primitive>;
  reserve_primitives(backend, static_cast<Index>(size));
  return stage_scratch(backend, [&](Arena& arena) {
    return BuildScratch<Center>{TopologyScratch::lay_out(backend, arena, size, rule),
                                take_keyed_ids(arena, size),
                                arena.take<Survey<ScalarOf<Center>>>(most_surveys),
                                arena.take<Center>(is_point<Primitive> ? 0 : size)};
  });
}

template <class Backend, class Input, class Center>
void launch_build(const Backend& backend, const TreeStorage<Backend>& tree, const Input& input,
                  const Request& request, const BuildScratch<Center>& scratch) {
  using Primitive = typename Input::Primitive;
  using T = ScalarOf<Primitive>;
  const TopologyScratch& topology = scratch.topology;
  const int bits = request.system_count > 1 ? 32 : key_bits(request.size);
  const Index subtree = subtree_size<Primitive>(tree.rule());
  Centers<T> centers;
  if constexpr (is_point<Primitive>) {
    centers = as_centers(input);
  } else {
    centers = as_centers(points(SpanOn<Center, Backend>(scratch.centers, request.size)));
  }

  make_keys(backend, input, scratch.centers,
            KeyJob<T>{request, bits - request.system_bits(), centers, scratch.surveys,
                      topology.plan, tree.arrays().faults, scratch.pairs.keys, scratch.pairs.ids,
                      topology.cleared, topology.cleared_bytes, tree.arrays().in_crown,
                      tree.rule().max_nodes(request.size)});
  const auto sorted = sort_by_key(backend, scratch.pairs, static_cast<Index>(request.size), bits);
  build_topology(backend, sorted, centers, tree, topology, subtree, request.system_of);
  fit_boxes(backend,
            FitJob<Input>{input, tree.arrays(), tree.rule(), subtree, sorted.ids, topology.plan});
}

template <class Primitive, class Backend>
void Builder<Primitive, Backend>::reserve(const Backend& backend, TreeStorage<Backend>& tree,
                                          std::size_t capacity) {
  const auto lock = lock_scratch(backend);
  tree.reserve(backend, capacity);
  build_scratch<Primitive>(backend, capacity, tree.rule());
}

/// `is_alike` says whether the input is of the kind that the tree holds, so that it may be kept.
template <class Backend>
Request checked_request(const TreeStorage<Backend>& tree, std::size_t size,
                        const RebuildControl<typename Backend::Memory>& control,
                        bool is_alike = true) {
  if (!control.count.empty()) require_size("the live count", control.count.size(), 1);
  if (!control.skip.empty()) require_size("the skip flag", control.skip.size(), 1);
  tree.require_within_limit(size);
  const bool may_skip = !control.skip.empty() && size > 0 && size == tree.size() && is_alike;
  return {control.count.empty() ? nullptr : control.count.data(),
          may_skip ? control.skip.data() : nullptr, size};
}

/// Does all that can fail for lack of memory, which comes before the old tree is given up.
template <class Primitive, class Backend>
auto make_room(const Backend& backend, TreeStorage<Backend>& tree, std::size_t size) {
  const auto scratch = build_scratch<Primitive>(backend, size, tree.rule());
  tree.make_room(backend, size);
  tree.set_size(size);
  tree.begin_change(backend, /*is_rebuild=*/true);
  return scratch;
}

template <class Backend, class Input>
void queue_refit(const Backend& backend, const TreeStorage<Backend>& tree, const Input& input,
                 bool is_by_slot = false) {
  const TreeArrays& arrays = tree.arrays();
  const Index subtree = subtree_size<typename Input::Primitive>(tree.rule());
  fit_boxes(backend, FitJob<Input>{input, arrays, tree.rule(), subtree, arrays.permutation, nullptr,
                                   is_by_slot});
}

template <class Backend>
void require_refittable(const TreeStorage<Backend>& tree, std::size_t size) {
  static_cast<void>(tree.arrays());
  require_size("the input of a refit", size, tree.size());
}

template <class Primitive, class Backend>
void Builder<Primitive, Backend>::rebuild(const Backend& backend, TreeStorage<Backend>& tree,
                                          const Input& input,
                                          const RebuildControl<typename Backend::Memory>& control) {
  const Request request = checked_request(tree, input.size(), control);
  launch_build(backend, tree, input, request, make_room<Primitive>(backend, tree, input.size()));
  tree.end_change();
}

template <class Primitive, class Backend>
void Builder<Primitive, Backend>::refit(const Backend& backend, TreeStorage<Backend>& tree,
                                        const Input& input) {
  require_refittable(tree, input.size());
  tree.begin_change(backend, /*is_rebuild=*/false);
  queue_refit(backend, tree, input);
  tree.end_change();
}

#define MORTREE_INSTANTIATE_BUILDER(Backend, Shape, T, D) \
  template struct Builder<Shape<T, D>, Backend>;

}  // namespace mortree::detail

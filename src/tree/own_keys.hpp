#pragma once

#include <mortree/morton.hpp>
#include <mortree/radix_tree.hpp>

#include "tree/topology.hpp"

// For callers who make and sort their own keys, once for both back ends.
namespace mortree {
namespace detail {

template <class Key>
struct FindUnsorted {
  const Key* keys;
  FaultRecord* fault;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (i > 0 && keys[i] < keys[i - 1]) report(fault, Fault::unsorted, i);
  }
};

struct PlanKeys {
  Request request;
  const FaultRecord* fault;
  Plan* plan;
  FaultRecord* tree_faults;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    *plan = make_plan(request, fault->word);
    report(tree_faults, fault->word);
  }
};

template <class Backend, class Key>
void build_radix_tree(const Backend& backend, TreeStorage<Backend>& tree, const Key* keys,
                      std::size_t size) {
  const auto lock = lock_scratch(backend);
  tree.require_within_limit(size);
  reserve_primitives(backend, static_cast<Index>(size));
  auto* fault = scratch_array<FaultRecord>(backend, Scratch::result, 1);
  const TopologyScratch scratch = stage_scratch(backend, [&](Arena& arena) {
    return TopologyScratch::lay_out(backend, arena, size, tree.rule());
  });
  tree.make_room(backend, size);
  tree.set_size(size);
  tree.begin_change(backend, /*is_rebuild=*/true);

  zero_bytes(backend, fault, sizeof(*fault));
  zero_bytes(backend, scratch.cleared, scratch.cleared_bytes);
  for_each(backend, size, FindUnsorted<Key>{keys, fault});
  for_each(backend, 1,
           PlanKeys{{nullptr, nullptr, size}, fault, scratch.plan, tree.arrays().faults});
  build_topology(backend, KeyedIds<Key>{const_cast<Key*>(keys), nullptr, nullptr, nullptr},
                 Centers<float>{}, tree, scratch, 0);
  tree.end_change();
}

template <class Input>
struct EncodePoints {
  Input input;
  BoxOf<typename Input::Primitive> domain;
  std::uint64_t* codes;

  MORTREE_HOST_DEVICE void operator()(Index i) const { codes[i] = morton_encode(input[i], domain); }
};

}  // namespace detail

template <class Backend>
void RadixTree<Backend>::rebuild(const Backend& backend,
                                 SpanOn<const std::uint32_t, Backend> keys) {
  const detail::ProfileRange range("RadixTree::rebuild");
  detail::build_radix_tree(backend, this->storage_, keys.data(), keys.size());
}

template <class Backend>
void RadixTree<Backend>::rebuild(const Backend& backend,
                                 SpanOn<const std::uint64_t, Backend> keys) {
  const detail::ProfileRange range("RadixTree::rebuild");
  detail::build_radix_tree(backend, this->storage_, keys.data(), keys.size());
}

template <class Backend, class T, int D>
void morton_encode(const Backend& backend, const Points<T, D, typename Backend::Memory>& input,
                   const Box<T, D>& domain, SpanOn<std::uint64_t, Backend> codes) {
  const detail::ProfileRange range("morton_encode");
  using Input = Points<T, D, typename Backend::Memory>;
  detail::require_size("the array of codes", codes.size(), input.size());
  for_each(backend, input.size(), detail::EncodePoints<Input>{input, domain, codes.data()});
}

#define MORTREE_INSTANTIATE_MORTON(Backend, Shape, T, D)                            \
  template void morton_encode(const Backend&, const Points<T, D, Backend::Memory>&, \
                              const Box<T, D>&, Span<std::uint64_t, Backend::Memory>);

}  // namespace mortree

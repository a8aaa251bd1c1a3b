#include "io/mtree/topology.hpp"

#include <algorithm>

namespace mortree::io::detail {
namespace {

/// Turns a file's list of sizes into skip links, and fails unless it is the preorder of one tree.
std::vector<RadixNode> link_nodes(const std::vector<U16>& sizes, core::LeafRule rule,
                                  std::size_t count) {
  std::vector<RadixNode> links(sizes.size() + 1);
  const auto end = static_cast<Index>(sizes.size());
  std::size_t slots = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] != 0 && (sizes[i] > rule.most || (sizes[i] < rule.fewest && end > 1))) {
      fail_invalid("node ", i, " is a leaf of the wrong size");
    }
    links[i].first = static_cast<Index>(slots);
    slots += sizes[i];
  }
  if (slots != count) fail_invalid("the leaves hold ", slots, " primitives, and not ", count);
  links.back() = {end, static_cast<Index>(count)};

  // Backwards through preorder, children come before their parent.
  for (std::size_t i = sizes.size(); i-- > 0;) {
    if (sizes[i] != 0) {
      links[i].skip = static_cast<Index>(i + 1);
      continue;
    }
    const Index right = links[i + 1].skip;
    if (right == end) fail_invalid("node ", i, " lacks a child");
    links[i].skip = links[static_cast<std::size_t>(right)].skip;
  }
  if (links[0].skip != end) fail_invalid("node ", links[0].skip, " is not below the root");
  return links;
}

void check_permutation(const std::vector<Index>& permutation) {
  std::vector<bool> seen(permutation.size());
  for (std::size_t slot = 0; slot < permutation.size(); ++slot) {
    const auto id = static_cast<std::size_t>(permutation[slot]);
    if (id >= seen.size() || seen[id]) fail_invalid("slot ", slot, " has a repeated or unknown id");
    seen[id] = true;
  }
}

/// The arrays that a build makes beside the links.
struct Derived {
  std::vector<Index> leaf_offsets;
  std::vector<Index> crown;
  std::vector<U8> in_crown;
};

Derived derive(const std::vector<RadixNode>& links, core::LeafRule rule, Index subtree_size) {
  const Index count = links.back().first;
  Derived derived{{}, {}, std::vector<U8>(rule.max_nodes(static_cast<std::size_t>(count)))};
  derived.in_crown[0] = count > 0 ? 1 : 0;
  for (std::size_t i = 0; i + 1 < links.size(); ++i) {
    const auto skip = static_cast<std::size_t>(links[i].skip);
    if (derived.in_crown[i] != 0) derived.crown.push_back(static_cast<Index>(i));
    if (skip == i + 1) {
      derived.leaf_offsets.push_back(links[i].first);
    } else if (links[skip].first - links[i].first > subtree_size) {
      derived.in_crown[i + 1] = derived.in_crown[static_cast<std::size_t>(links[i + 1].skip)] = 1;
    }
  }
  derived.leaf_offsets.push_back(count);
  return derived;
}

std::vector<Index> find_least_ids(const Topology& topology) {
  const std::vector<RadixNode>& links = topology.links;
  const auto ids = topology.permutation.begin();
  std::vector<Index> least(links.size() - 1);
  for (std::size_t i = least.size(); i-- > 0;) {
    const bool is_leaf = static_cast<std::size_t>(links[i].skip) == i + 1;
    least[i] = is_leaf ? *std::min_element(ids + links[i].first, ids + links[i + 1].first)
                       : std::min(least[i + 1], least[static_cast<std::size_t>(links[i + 1].skip)]);
  }
  return least;
}

}  // namespace

template <class Backend>
Topology download_topology(const Backend& backend, const core::TreeStorage<Backend>& tree) {
  const core::TreeHeader header = tree.read_header(backend);
  // A tree that was never built has no links at all.
  if (header.count == 0) return {{{0, 0}}, {}};
  const core::TreeArrays& arrays = tree.arrays();
  const SpanOn<const RadixNode, Backend> links(arrays.links, core::node_count(header) + 1);
  const SpanOn<const Index, Backend> ids(arrays.permutation,
                                         static_cast<std::size_t>(header.count));
  return {to_host(backend, links), to_host(backend, ids)};
}

void encode_topology(const Topology& topology, Sections& sections) {
  // An inner node starts where its left child does.
  const std::vector<RadixNode>& links = topology.links;
  std::vector<U16> sizes(links.size() - 1);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = static_cast<U16>(links[i + 1].first - links[i].first);
  }
  sections["NODE"] = encode_array<U16>(sizes);
  sections["PERM"] = encode_array<Index>(topology.permutation);
}

Topology decode_topology(Contents& file) {
  const auto sizes = decode_array<U16>(file.sections.read("NODE", file.node_count, sizeof(U16)));
  Topology topology{
      link_nodes(sizes, core::LeafRule::of_size(file.info.leaf_size), file.info.count),
      decode_array<Index>(file.sections.read("PERM", file.info.count, sizeof(Index)))};
  check_permutation(topology.permutation);
  return topology;
}

template <class Backend>
void upload_topology(const Backend& backend, core::TreeStorage<Backend>& tree,
                     const Topology& topology, Index subtree_size) {
  tree.reserve(backend, topology.permutation.size());
  tree.set_size(topology.permutation.size());
  const Derived derived = derive(topology.links, tree.rule(), subtree_size);
  const auto upload = [&](void* to, const auto& from) {
    core::upload_bytes(backend, to, from.data(), from.size() * sizeof(from[0]));
  };
  const core::TreeArrays& arrays = tree.arrays();
  upload(arrays.links, topology.links);
  upload(arrays.permutation, topology.permutation);
  upload(arrays.least_ids, find_least_ids(topology));
  upload(arrays.leaf_offsets, derived.leaf_offsets);
  upload(arrays.crown, derived.crown);
  upload(arrays.in_crown, derived.in_crown);

  core::TreeHeader header{};
  header.count = header.input_size = topology.links.back().first;
  header.leaf_count = static_cast<Index>(derived.leaf_offsets.size() - 1);
  header.crown_size = static_cast<Offset>(derived.crown.size());
  core::upload_bytes(backend, arrays.header, &header, sizeof(header));
}

template Topology download_topology(const Cpu&, const core::TreeStorage<Cpu>&);
template void upload_topology(const Cpu&, core::TreeStorage<Cpu>&, const Topology&, Index);
#ifdef MORTREE_HAS_CUDA
template Topology download_topology(const Cuda&, const core::TreeStorage<Cuda>&);
template void upload_topology(const Cuda&, core::TreeStorage<Cuda>&, const Topology&, Index);
#endif

}  // namespace mortree::io::detail

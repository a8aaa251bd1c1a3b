#pragma once

#include <cstddef>
#include <cstdint>

#include <mortree/backend.hpp>
#include <mortree/detail/tree/tree_storage.hpp>

namespace mortree {

/// The builder's tree over the caller's own sorted 32- or 64-bit keys. A node splits its keys at
/// their highest differing bit, or in half if they are equal. With leaves of one this is the exact
/// radix tree; larger leaves move a split that would leave a leaf under a quarter full.
/// A slot is a position among the keys. Move-only.
template <class Backend>
class RadixTree {
 public:
  using NodeType = RadixNode;

  /// Blocks, and throws InputError if the keys are not sorted.
  template <class Keys>
  RadixTree(const Backend& backend, const Keys& keys, int leaf_size = 1)
      : storage_(backend, {sizeof(RadixNode), 0, 0, "key"}, leaf_size, keys.size()) {
    const detail::ProfileRange range("RadixTree");
    rebuild(backend, keys);
    check(backend);
  }

  /// As Bvh::rebuild.
  void rebuild(const Backend& backend, SpanOn<const std::uint32_t, Backend> keys);
  void rebuild(const Backend& backend, SpanOn<const std::uint64_t, Backend> keys);

  /// The size of the last input.
  std::size_t size() const { return storage_.size(); }
  std::size_t capacity() const { return storage_.capacity(); }
  int leaf_size() const { return storage_.rule().most; }
  std::size_t memory_bytes() const { return storage_.bytes(); }

  /// The most nodes that an input of this size can give. Known without waiting.
  std::size_t max_nodes() const { return storage_.rule().max_nodes(size()); }

  /// Blocks, and throws what this tree has met, or else what any blocking call on the back end
  /// would.
  void check(const Backend& backend) const { storage_.read_header(backend); }

  /// The nodes, then the closing one. Blocks.
  SpanOn<const RadixNode, Backend> nodes(const Backend& backend) const {
    return storage_.template nodes<RadixNode>(backend);
  }

  /// Leaf j holds the slots from [j] up to [j + 1]. Blocks.
  SpanOn<const Index, Backend> leaf_offsets(const Backend& backend) const {
    return storage_.leaf_offsets(backend);
  }

  /// The nodes, for a kernel, without waiting. Their number is the root's `skip`.
  const RadixNode* view() const { return static_cast<const RadixNode*>(storage_.arrays().nodes); }

 private:
  friend detail::Access;
  detail::TreeStorage<Backend> storage_;
};

}  // namespace mortree

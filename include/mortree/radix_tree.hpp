#pragma once

#include <cstdint>

#include <mortree/backend.hpp>
#include <mortree/detail/tree/tree_storage.hpp>

namespace mortree {

/// The builder's tree over the caller's own sorted 32- or 64-bit keys. A node splits its keys at
/// their highest differing bit, or in half if they are equal. With leaves of one this is the exact
/// radix tree; larger leaves move a split that would leave a leaf under a quarter full.
/// A slot is a position among the keys. Move-only.
template <class Backend>
class RadixTree : public detail::Tree<RadixNode, Backend> {
 public:
  /// Blocks, and throws InputError if the keys are not sorted.
  template <class Keys>
  RadixTree(const Backend& backend, const Keys& keys, int leaf_size = 1)
      : detail::Tree<RadixNode, Backend>(backend, {sizeof(RadixNode), 0, 0, "key"}, leaf_size,
                                         keys.size()) {
    rebuild(backend, keys);
    this->check(backend);
  }

  /// As Bvh::rebuild.
  void rebuild(const Backend& backend, detail::SpanOn<const std::uint32_t, Backend> keys);
  void rebuild(const Backend& backend, detail::SpanOn<const std::uint64_t, Backend> keys);

  /// The nodes, for a kernel, without waiting. Their number is the root's `skip`.
  const RadixNode* view() const {
    return static_cast<const RadixNode*>(this->storage_.arrays().nodes);
  }
};

}  // namespace mortree

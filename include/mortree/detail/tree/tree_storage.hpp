#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>

#include <mortree/backend.hpp>
#include <mortree/traverse.hpp>

namespace mortree::detail {

/// A leaf holds from `fewest` to `most` primitives, unless it is the root. The lower bound is what
/// limits the number of nodes before the data has been seen.
struct LeafRule {
  Index fewest, most;

  /// Throws InputError for a size outside [1, max_leaf_size].
  static LeafRule of_size(int leaf_size);

  std::size_t max_leaves(std::size_t count) const {
    const std::size_t leaves = count / static_cast<std::size_t>(fewest);
    return leaves > 0 ? leaves : 1;
  }
  std::size_t max_nodes(std::size_t count) const { return 2 * max_leaves(count) - 1; }
};

inline constexpr int crown_tile_size = 32;

struct TreeArrays {
  TreeHeader* header;
  void* nodes;
  RadixNode* links;  ///< The nodes without their boxes, so that a fit reads a quarter of the bytes.
  Index* leaf_offsets;
  Index* permutation;
  void* primitives;
  Index* least_ids;  ///< The least id in each node. A refit leaves them as they are.
  Index* crown;      ///< In preorder: nodes too large for one block to fit, and their children.
  std::uint8_t* in_crown;
  void* crown_tiles;  ///< One node for each `crown_tile_size` entries: the GPU's partial unions.
  FaultRecord* faults;
};

/// What the elements are, for sizes and for messages.
struct TreeKind {
  std::size_t node_bytes;
  std::size_t primitive_bytes;  ///< Zero for a tree over keys alone.
  std::size_t scalar_bytes;
  const char* noun;
};

inline std::size_t node_count(const TreeHeader& header) {
  return header.leaf_count > 0 ? 2 * static_cast<std::size_t>(header.leaf_count) - 1 : 0;
}

/// The memory of one tree, whatever its primitive.
template <class Backend>
class TreeStorage {
 public:
  TreeStorage(const Backend& backend, const TreeKind& kind, int leaf_size, std::size_t capacity);

  /// Throws InputError if no tree with this leaf size can hold so many.
  void require_within_limit(std::size_t count) const;

  /// Blocks if it has to grow. Keeps the tree.
  void reserve(const Backend& backend, std::size_t capacity);

  /// Makes room for a rebuild, which will overwrite the tree.
  void make_room(const Backend& backend, std::size_t count);

  /// Blocks, and throws a fault of the tree or the back end.
  TreeHeader read_header(const Backend& backend) const;

  /// The nodes, then the closing one. Blocks.
  template <class NodeType>
  SpanOn<const NodeType, Backend> nodes(const Backend& backend) const {
    return {static_cast<const NodeType*>(arrays().nodes), node_count(read_header(backend)) + 1};
  }

  /// Blocks.
  SpanOn<const Index, Backend> leaf_offsets(const Backend& backend) const {
    return {arrays().leaf_offsets, static_cast<std::size_t>(read_header(backend).leaf_count) + 1};
  }

  /// Comes before the work of a rebuild or a refit is queued.
  void begin_change(const Backend& backend, bool is_rebuild);
  /// Comes after that work. The CPU has finished, so it need not leave a fault for later.
  void end_change() const {
    if constexpr (std::is_same_v<Backend, Cpu>) faults_.throw_own();
  }

  /// How many rebuilds have been queued. None if a graph has captured one, and may replay it.
  std::optional<std::uint64_t> rebuilds() const { return rebuilds_; }

  const FaultMailbox& faults() const { return faults_; }
  Borrowers& borrowers() const { return *borrowers_; }

  /// Throws on a tree that was moved from.
  const TreeArrays& arrays() const;

  LeafRule rule() const { return rule_; }
  std::size_t capacity() const { return block_.bytes() > 0 ? capacity_ : 0; }
  std::size_t bytes() const { return block_.bytes(); }

  /// The size of the last input.
  std::size_t size() const { return block_.bytes() > 0 ? size_ : 0; }
  void set_size(std::size_t size) { size_ = size; }

 private:
  /// Makes one with no mailbox for faults, to take over from a smaller tree.
  TreeStorage(const Backend& backend, const TreeKind& kind, LeafRule rule, std::size_t capacity);

  std::size_t max_capacity() const;
  void replace_with(TreeStorage larger);

  TreeKind kind_;
  LeafRule rule_;
  std::size_t capacity_;
  std::size_t size_ = 0;
  Allocation block_;
  TreeArrays arrays_{};
  FaultMailbox faults_;
  std::optional<std::uint64_t> rebuilds_ = 0;
  std::unique_ptr<Borrowers> borrowers_ = std::make_unique<Borrowers>();
};

}  // namespace mortree::detail

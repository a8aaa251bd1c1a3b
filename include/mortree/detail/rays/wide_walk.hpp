#pragma once

#include <mortree/detail/rays/wide_ray.hpp>

namespace mortree::detail {

/// Consecutive nodes or slots, and which of them are still to be visited.
struct alignas(8) Pending {
  Index first;
  std::uint32_t bits;  ///< The high half is what is left of the low half, a node's mask.

  MORTREE_HOST_DEVICE bool is_empty() const { return bits <= 0xFFFF; }
  MORTREE_HOST_DEVICE Index take(std::uint32_t bit) {
    bits ^= bit;
    return first + count_ones(bits & ((bit >> 16) - 1));
  }
};

inline constexpr int wide_stack_size = 16;

/// Apart from the walk, whose members could not otherwise stay in registers.
using WideStack = Pending[wide_stack_size];

#ifdef __CUDA_ARCH__
/// In as few reads as can be: nvcc would fetch the 16-bit members once more.
template <class T>
__device__ WideNode<T> read_whole(const WideNode<T>& node) {
  uint4 words[sizeof(node) / sizeof(uint4)];
#pragma unroll
  for (unsigned i = 0; i < sizeof(node) / sizeof(uint4); ++i)
    words[i] = reinterpret_cast<const uint4*>(&node)[i];
  return same_bits<WideNode<T>>(words);
}
#else
template <class T>
MORTREE_HOST_DEVICE const WideNode<T>& read_whole(const WideNode<T>& node) {
  return node;
}
#endif

/// Whether a ray that has a slot to test should do so now. A warp puts that off until enough of its
/// rays have one, since the others have to wait.
MORTREE_HOST_DEVICE inline bool is_turn_of_slots(bool has_slot) {
#ifdef __CUDA_ARCH__
  const unsigned lanes = __activemask();
  return 3 * __popc(__ballot_sync(lanes, has_slot)) >= __popc(lanes) && has_slot;
#else
  return has_slot;
#endif
}

/// One ray's way through a wide tree, a step at a time. Children are visited in an order that
/// depends only on the direction. So below the depth at which the stack is full, the walk can go
/// back up by the parent links and tell which children are left.
template <class T>
class WideWalk {
 public:
  /// A walk that is over.
  WideWalk() = default;

  MORTREE_HOST_DEVICE WideWalk(const WideTree<T>& tree, const Ray<T, 3>& ray, T spread = 0)
      : ray_(ray, tree.header->bounds, spread),
        nodes_{0, tree.header->node_count > 0 ? 0x10001U : 0} {
    const std::uint32_t x = near_side(0, 0x1111);
    const std::uint32_t y = near_side(1, 0x0505);
    const std::uint32_t z = near_side(2, 0x0055);
    // The axis that the ray runs along most has the first say.
    const Vec<T, 3> size = magnitudes(ray.direction);
    const bool x_beats_y = size.x > size.y;
    const bool z_leads = size.z >= greater(size.x, size.y);
    const std::uint32_t leader = x_beats_y ? x : y;
    near_sides_[0] = kept_in_register(z_leads ? z : leader);
    near_sides_[1] = kept_in_register(z_leads ? leader : z);
    near_sides_[2] = kept_in_register(x_beats_y ? y : x);
  }

  MORTREE_HOST_DEVICE bool is_over() const { return (nodes_.bits | slots_.bits) <= 0xFFFF; }
  MORTREE_HOST_DEVICE bool has_slot() const { return !slots_.is_empty(); }
  MORTREE_HOST_DEVICE Index take_slot() { return slots_.take(1U << highest_bit(slots_.bits)); }

  MORTREE_HOST_DEVICE bool has_node() const { return !nodes_.is_empty(); }

  /// Tests the children of the next node. Slots that have not been taken are lost.
  MORTREE_HOST_DEVICE void open_node(const WideTree<T>& tree, WideStack& stack, T tmax) {
    Index index = nodes_.take(nearest(nodes_.bits));
    if (depth_ < wide_stack_size && has_node()) stack[depth_] = nodes_;
    depth_ += depth_ >= wide_stack_size || has_node() ? 1 : 0;
    const WideNode<T>& node = read_whole(tree.nodes[index]);
    const std::uint32_t met = ray_.children_met(node, tmax) * 0x30003 & node.masks;
    nodes_ = {node.first_child, (met & 0xFFFF0000) | node.inner_mask()};
    slots_ = {node.first_slot, met << 16 | node.slot_mask()};

    while (depth_ > wide_stack_size && !has_node()) index = climb(tree, index);
    if (depth_ > 0 && !has_node()) nodes_ = stack[--depth_];
  }

  MORTREE_HOST_DEVICE void stop() { nodes_.bits = slots_.bits = 0; }

 private:
  MORTREE_HOST_DEVICE std::uint32_t near_side(int axis, std::uint32_t low_side) const {
    return (ray_.is_backwards(axis) ? low_side ^ child_bits : low_side) << 16;
  }

  MORTREE_HOST_DEVICE std::uint32_t nearest(std::uint32_t bits) const {
    bits &= 0xFFFF0000;
    MORTREE_UNROLL
    for (const std::uint32_t side : near_sides_) bits = (bits & side) != 0 ? bits & side : bits;
    return bits;
  }

  /// Leaves all the later siblings pending, met or not, and returns the parent.
  MORTREE_HOST_DEVICE Index climb(const WideTree<T>& tree, Index child) {
    const Index parent = tree.parents[child];
    nodes_ = {tree.nodes[parent].first_child, tree.nodes[parent].inner_mask() * 0x10001};
    while (nodes_.take(nearest(nodes_.bits)) != child) {
    }
    --depth_;
    return parent;
  }

  WideRay<T> ray_;
  Pending nodes_{};
  Pending slots_{};
  std::uint32_t near_sides_[3];
  int depth_ = 0;
};

}  // namespace mortree::detail

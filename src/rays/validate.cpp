#include <algorithm>
#include <string>

#include "rays/sizes.hpp"
#include "shapes/load.hpp"

// Checks the arrays of a RayBvh that came from outside, so that walks and refits stay within them
// and end. It does not check that boxes hold what is below them.
namespace mortree::detail {
namespace {

void require(bool holds, const char* problem) {
  if (!holds) throw InputError(std::string("invalid ray tree: ") + problem);
}

void require(bool holds, const char* noun, std::size_t index, const char* problem) {
  if (!holds) require(false, (noun + (" " + std::to_string(index)) + " " + problem).c_str());
}

bool lies_within(Index first, int count, std::size_t size) {
  return first >= 0 && static_cast<std::size_t>(first) + static_cast<std::size_t>(count) <= size;
}

/// Returns each node's parent. Throws unless the root reaches every node and slot exactly once.
template <class T>
std::vector<Index> find_parents(const std::vector<WideNode<T>>& nodes, std::size_t slot_count) {
  std::vector<Index> parents(nodes.size(), no_id);
  std::vector<bool> is_used(slot_count);
  std::vector<std::size_t> reached(nodes.empty() ? 0 : 1);
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const std::size_t index = reached[next];
    const WideNode<T>& node = nodes[index];
    const std::uint32_t inner = node.inner_mask();
    const std::uint32_t firsts = node.slot_mask() & child_bits;
    const std::uint32_t seconds = node.slot_mask() >> 1 & child_bits;
    require(node.masks != 0 && (inner & (firsts | ~child_bits)) == 0 && (seconds & ~firsts) == 0,
            "node", index, "has bad masks");
    bool has_grid = within_limit(node.origin);
    for (int axis = 0; axis < 3; ++axis)
      has_grid &= node.spacing(axis) > 0 && node.spacing(axis) <= coordinate_limit<T>();
    require(has_grid, "node", index, "has a bad grid");

    require(lies_within(node.first_child, count_ones(inner), nodes.size()), "node", index,
            "has a child out of range");
    for (int rank = 0; rank < count_ones(inner); ++rank) {
      const auto child =
          static_cast<std::size_t>(node.first_child) + static_cast<std::size_t>(rank);
      require(child != 0 && parents[child] == no_id, "node", child, "is reached twice");
      parents[child] = static_cast<Index>(index);
      reached.push_back(child);
    }
    require(lies_within(node.first_slot, count_ones(node.slot_mask()), slot_count), "node", index,
            "has a slot out of range");
    for (int rank = 0; rank < count_ones(node.slot_mask()); ++rank) {
      const auto slot = static_cast<std::size_t>(node.first_slot) + static_cast<std::size_t>(rank);
      require(!is_used[slot], "slot", slot, "is reached twice");
      is_used[slot] = true;
    }
  }
  require(reached.size() == nodes.size(), "a node is never reached");
  require(std::find(is_used.begin(), is_used.end(), false) == is_used.end(),
          "a slot is never reached");
  return parents;
}

}  // namespace

template <class Primitive>
std::vector<Index> validate_arrays(const RayBvhArrays<Primitive>& arrays) {
  require(arrays.quality == Quality::fast || arrays.quality == Quality::high,
          "the quality is unknown");
  require(arrays.size <= max_ray_primitives && arrays.size <= arrays.slots.size(),
          "there are fewer slots than primitives");
  const std::size_t most_slots = max_references<Primitive>(arrays.size, arrays.quality);
  require(arrays.slots.size() <= most_slots, "there are too many slots");
  require(arrays.nodes.size() <= max_wide_nodes(most_slots), "there are too many nodes");
  require(check_primitive(arrays.bounds) == Fault::none, "the bounds are not a box");

  std::vector<bool> has_slot(arrays.size);
  for (std::size_t index = 0; index < arrays.slots.size(); ++index) {
    const WideSlot<Primitive>& slot = arrays.slots[index];
    require(lies_within(slot.id(), 1, arrays.size), "slot", index, "has an id out of range");
    require(check_primitive(slot.shape()) == Fault::none, "slot", index, "has a bad primitive");
    has_slot[static_cast<std::size_t>(slot.id())] = true;
  }
  require(std::find(has_slot.begin(), has_slot.end(), false) == has_slot.end(),
          "a primitive has no slot");
  return find_parents(arrays.nodes, arrays.slots.size());
}

#define MORTREE_INSTANTIATE_RAY_CHECKS(Backend, Shape, T) \
  template std::vector<Index> validate_arrays(const RayBvhArrays<Shape<T, 3>>&);
MORTREE_EACH_RAY_PRIMITIVE(MORTREE_INSTANTIATE_RAY_CHECKS, Cpu)

}  // namespace mortree::detail

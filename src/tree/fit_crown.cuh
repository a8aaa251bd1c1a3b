#pragma once

#include <mortree/detail/tree/tree_storage.hpp>

#include <mortree/detail/core/warp.cuh>

// The crown is the nodes too large for one block to fit, and their children, whose boxes are done.
// It is listed in preorder, so a node's box is the union of the entries that follow it, up to
// its skip link. All of its nodes are therefore fitted at once, where climbing would take a trip
// to memory for each level. Long runs of entries are read as whole tiles.
//
// Until it is done, a node above the subtrees holds part of its box. Other warps may read it at
// any stage: it lies inside their unions either way. Least ids are found in the same way.
namespace mortree::detail {

inline constexpr int crown_warps = 8;
static_assert(crown_tile_size == 32, "a tile is a warp");

template <class T, int D>
struct Crown {
  Node<T, D>* nodes;
  Index* least_ids;
  /// The union of a tile's entries. `skip` is their least id, and `first` the last of their nodes.
  Node<T, D>* tiles;
  const Index* entries;
  const Offset* size;

  __device__ Offset tile_count() const { return (*size + crown_tile_size - 1) / crown_tile_size; }

  /// This lane's node in the tile, or `max_count` past the end.
  __device__ Index lane_entry(Offset tile) const {
    const Offset entry = tile * crown_tile_size + lane();
    return entry < *size ? entries[entry] : max_count;
  }
};

template <class T, int D>
__device__ Box<T, D> box_of_lane(Box<T, D> box, unsigned from) {
  for (int axis = 0; axis < D; ++axis) {
    box.min[axis] = __shfl_sync(all_lanes, box.min[axis], from);
    box.max[axis] = __shfl_sync(all_lanes, box.max[axis], from);
  }
  return box;
}

template <class T, int D>
__device__ Box<T, D> warp_union(Box<T, D> box) {
  for (unsigned bit = 1; bit < 32; bit *= 2) box = merged(box, box_of_lane(box, threadIdx.x ^ bit));
  return box;
}

/// A warp to each tile: every node takes in the entries below it that share its tile.
template <class T, int D>
__global__ void __launch_bounds__(32 * crown_warps) fit_within_tiles(Crown<T, D> crown) {
  for (Offset tile = Offset{blockIdx.x} * crown_warps + threadIdx.x / 32; tile < crown.tile_count();
       tile += Offset{gridDim.x} * crown_warps) {
    const Index index = crown.lane_entry(tile);
    const Node<T, D> node =
        index < max_count ? crown.nodes[index] : Node<T, D>{Box<T, D>::empty(), 0, 0};
    const Index own_id = index < max_count ? crown.least_ids[index] : max_count;
    Box<T, D> box = node.box;
    Index least_id = own_id;
    for (unsigned other = 1; other < 32; ++other) {
      const Box<T, D> other_box = box_of_lane(node.box, other);
      const Index other_index = __shfl_sync(all_lanes, index, other);
      const Index other_id = __shfl_sync(all_lanes, own_id, other);
      if (index < other_index && other_index < node.skip) {
        box = merged(box, other_box);
        least_id = lesser(least_id, other_id);
      }
    }
    if (box != node.box) crown.nodes[index].box = box;
    if (least_id != own_id) crown.least_ids[index] = least_id;
    const Node<T, D> whole{warp_union(node.box), least_of_lanes(own_id), index};
    if (lane() == 31) crown.tiles[tile] = whole;
  }
}

/// A block to each tile, and a warp to each of its nodes that reach into later tiles.
template <class T, int D>
__global__ void __launch_bounds__(32 * crown_warps) fit_across_tiles(Crown<T, D> crown) {
  constexpr int reads_in_flight = sizeof(T) == 4 ? 8 : 4;
  const Offset tile_count = crown.tile_count();
  for (Offset tile = blockIdx.x; tile + 1 < tile_count; tile += gridDim.x) {
    const Index index = crown.lane_entry(tile);
    const Index lane_skip = crown.nodes[index].skip;
    unsigned reaching =
        __ballot_sync(all_lanes, lane_skip > crown.entries[(tile + 1) * crown_tile_size]);
    for (unsigned turn = 0; reaching != 0; reaching &= reaching - 1, ++turn) {
      if (turn % crown_warps != threadIdx.x / 32) continue;
      const int owner = lowest_lane(reaching);
      const Index skip = __shfl_sync(all_lanes, lane_skip, owner);
      Box<T, D> box = lane() == owner ? crown.nodes[index].box : Box<T, D>::empty();
      Index least_id = lane() == owner ? crown.least_ids[index] : max_count;

      Offset next = tile + 1;
      for (int taken = 32 * reads_in_flight; taken == 32 * reads_in_flight; next += taken) {
        Node<T, D> later[reads_in_flight];
#pragma unroll
        for (int k = 0; k < reads_in_flight; ++k) {
          later[k] = crown.tiles[lesser(next + 32 * k + lane(), tile_count - 1)];
        }
        taken = 0;
#pragma unroll
        for (int k = 0; k < reads_in_flight; ++k) {
          const bool is_below = next + 32 * k + lane() < tile_count && later[k].first < skip;
          if (is_below) box = merged(box, later[k].box);
          if (is_below) least_id = lesser(least_id, later[k].skip);
          taken += __popc(__ballot_sync(all_lanes, is_below));
        }
      }
      const Index last = crown.lane_entry(next);
      if (last < skip) box = merged(box, crown.nodes[last].box);
      if (last < skip) least_id = lesser(least_id, crown.least_ids[last]);
      box = warp_union(box);
      least_id = least_of_lanes(least_id);
      if (lane() == owner) crown.least_ids[index] = least_id;
      if (lane() == owner) crown.nodes[index].box = box;
    }
  }
}

template <class T, int D>
void fit_crown(const Cuda& backend, const TreeArrays& tree, unsigned expected_entries) {
  const Crown<T, D> crown{static_cast<Node<T, D>*>(tree.nodes), tree.least_ids,
                          static_cast<Node<T, D>*>(tree.crown_tiles), tree.crown,
                          &tree.header->crown_size};
  const unsigned tiles = expected_entries / crown_tile_size + 1;
  fit_within_tiles<<<tiles / crown_warps + 1, 32 * crown_warps, 0, stream_of(backend)>>>(crown);
  check_launch("fit_within_tiles");
  fit_across_tiles<<<tiles, 32 * crown_warps, 0, stream_of(backend)>>>(crown);
  check_launch("fit_across_tiles");
}

}  // namespace mortree::detail

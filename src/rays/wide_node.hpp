#pragma once

#include <mortree/detail/rays/wide_tree.hpp>

// From the boxes of a node's children to their numbers and their planes.
namespace mortree::detail {

template <class T>
using ChildBoxes = Box<T, 3>[wide_children];

template <class T>
inline constexpr auto least_cell = static_cast<T>(sizeof(T) == 4 ? 0x1p-100 : 0x1p-900);

/// As a share of the node's longest side.
template <class T>
inline constexpr auto finest_cell = T(0x1p-11);

/// A child that is not there has `Box::empty()`.
template <class T>
MORTREE_HOST_DEVICE Box<T, 3> around(const ChildBoxes<T>& boxes) {
  Box<T, 3> box = boxes[0];
  MORTREE_UNROLL
  for (int child = 1; child < wide_children; ++child) box = merged(box, boxes[child]);
  return box;
}

/// Sets the node's grid and planes, and returns its exact box. WideRay allows for the rounding.
template <class T>
MORTREE_HOST_DEVICE Box<T, 3> set_boxes(WideNode<T>& node, const ChildBoxes<T>& boxes) {
  const Box<T, 3> box = around(boxes);
  const Vec<T, 3> side = box.max - box.min;
  const T finest = greater(least_cell<T>, largest_component(side) * finest_cell<T>);
  node.origin = box.min;
  MORTREE_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const auto bits = same_bits<BitsOf<T>>(greater(finest, side[axis] * (T(1) / 255)));
    node.cells[axis] = static_cast<std::uint16_t>((bits >> (8 * sizeof(T) - 16)) + 1);
    const T scale = 1 / node.cell(axis);
    // The cells that a child leaves free at each end, in loops that the host can vectorise. A child
    // that is not there leaves them all.
    T gaps[2 * wide_children];
    MORTREE_UNROLL
    for (int child = 0; child < wide_children; ++child) {
      gaps[2 * child] = lesser(side[axis], boxes[child].min[axis] - box.min[axis]) * scale;
      gaps[2 * child + 1] = 255 - greater(T(0), boxes[child].max[axis] - box.min[axis]) * scale;
    }
    std::uint8_t planes[2 * wide_children];
    MORTREE_UNROLL
    for (int i = 0; i < 2 * wide_children; ++i) {
      planes[i] = static_cast<std::uint8_t>(static_cast<int>(gaps[i]) ^ (i % 2 * 255));
    }
    memcpy(node.planes[axis], planes, sizeof(planes));
  }
  return box;
}

/// Gives each of the `wanted` children, greedily, the free number whose corner it lies farthest
/// towards, and the others what is left. Four bits for each child.
template <class T>
MORTREE_HOST_DEVICE std::uint32_t number_children(const ChildBoxes<T>& boxes,
                                                  std::uint32_t wanted) {
  // Sixteen bits are one instruction for a whole row on the host.
#ifdef __CUDA_ARCH__
  using Score = int;
#else
  using Score = std::int16_t;
#endif
  const Box<T, 3> box = around(boxes);
  const T scale = 80 / largest_component(box.max - box.min);
  Score scores[wide_children][wide_children];
  MORTREE_UNROLL
  for (int child = 0; child < wide_children; ++child) {
    const Vec<T, 3> offset = (boxes[child].min - box.min) + (boxes[child].max - box.max);
    const auto steps = [&](T length) {
      return static_cast<int>(clamped<T>(length * scale, -80, 80));
    };
    const int x = steps(offset.x);
    const int y = steps(offset.y);
    const int z = steps(offset.z);
    const int keeps = (wanted >> child & 1) != 0 ? -1 : 0;
    MORTREE_UNROLL
    for (int number = 0; number < wide_children; ++number) {
      const int towards = (number & 1 ? x : -x) + (number & 2 ? y : -y) + (number & 4 ? z : -z);
      scores[child][number] =
          static_cast<Score>(((256 + towards) & keeps) << 6 | child << 3 | number);
    }
  }

  std::uint32_t numbers = 0;
  for (int turn = 0; turn < wide_children; ++turn) {
    Score best = 0;
    MORTREE_UNROLL
    for (const auto& row : scores) {
      MORTREE_UNROLL
      for (const Score score : row) best = greater(best, score);
    }
    numbers |= static_cast<std::uint32_t>(best & 7) << 4 * (best >> 3 & 7);
    MORTREE_UNROLL
    for (int child = 0; child < wide_children; ++child) {
      MORTREE_UNROLL
      for (int number = 0; number < wide_children; ++number) {
        const bool is_taken = child == (best >> 3 & 7) || number == (best & 7);
        scores[child][number] = is_taken ? Score{0} : scores[child][number];
      }
    }
  }
  return numbers;
}

}  // namespace mortree::detail

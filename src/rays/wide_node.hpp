#pragma once

#include <mortree/detail/rays/wide_tree.hpp>

// From the boxes of a node's children to their numbers and their planes.
namespace mortree::detail {

/// A child that is not there has `Box::empty()`.
template <class T>
using ChildBoxes = Box<T, 3>[wide_children];

/// The least spacing of a grid. One over it is finite, and WideRay's margins do not underflow.
template <class T>
inline constexpr auto least_spacing = static_cast<T>(sizeof(T) == 4 ? 0x1p-100 : 0x1p-900);

/// The least spacing as a share of the node's longest side. WideRay's margin is a share of the
/// spacing, and must cover errors that grow with the longest side, even across a flat node.
template <class T>
inline constexpr auto finest_spacing = T(0x1p-11);

template <class T>
MORTREE_HOST_DEVICE Box<T, 3> around(const ChildBoxes<T>& boxes) {
  Box<T, 3> box = boxes[0];
  MORTREE_UNROLL
  for (int child = 1; child < wide_children; ++child) box = merged(box, boxes[child]);
  return box;
}

/// Sets the node's grid and planes, and returns its exact box. Planes are rounded outwards, but
/// from a position that has itself rounded up to four times. So one may lie inside its box by 4 x
/// 255 eps of the spacing, which WideRay allows for.
template <class T>
MORTREE_HOST_DEVICE Box<T, 3> set_boxes(WideNode<T>& node, const ChildBoxes<T>& boxes) {
  const Box<T, 3> box = around(boxes);
  const Vec<T, 3> side = box.max - box.min;
  const T finest = greater(least_spacing<T>, largest_component(side) * finest_spacing<T>);
  node.origin = box.min;
  MORTREE_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const auto bits = same_bits<BitsOf<T>>(greater(finest, side[axis] * (T(1) / 255)));
    // Rounded up, so that 255 spacings span the box.
    node.spacings[axis] = static_cast<std::uint16_t>((bits >> (8 * sizeof(T) - 16)) + 1);
    const T scale = 1 / node.spacing(axis);
    // The spacings that a child leaves free at each end, in loops that the host can vectorise.
    // Truncating either rounds outwards. A child that is not there leaves them all free.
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

/// Returns a number for each child, in four bits each. A number stands for a corner of the node.
/// The `wanted` children, a bit each, greedily take the free corners that they lie farthest
/// towards, and the others get what is left.
///
/// A score is how far a child lies towards a corner, from 16 to 496 or zero if it is not wanted,
/// followed by three bits each for the child and the number. So the greatest score names both.
template <class T>
MORTREE_HOST_DEVICE std::uint32_t number_children(const ChildBoxes<T>& boxes,
                                                  std::uint32_t wanted) {
  // With 16-bit scores, the host compares a whole row in one instruction.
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

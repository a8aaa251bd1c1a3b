#pragma once

#include <cstdint>
#include <type_traits>

#include <mortree/detail/core/generation.hpp>
#include <mortree/shapes.hpp>

// What a RayBvh stores: a *wide tree*, whose nodes have up to eight children (after Ylitie, Karras
// and Laine 2017, "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide BVHs").
//
// A node lays a grid of 256 planes an axis over its own box, and gives each child's box as six of
// those planes, rounded outwards. A child is a node, or one or two slots. A slot holds a copy of a
// primitive, and stands for all of it, or for a part of a long triangle.
//
// No type here has padding, and both back ends use the same bytes.
namespace mortree::detail {

/// The unsigned integer that is as wide as a float or a double.
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

inline constexpr int wide_children = 8;

/// Masks over a node's children have two bits for each. These are the lower ones.
inline constexpr std::uint32_t child_bits = 0x5555;

/// Children are numbered from 0 to 7. Among those that are nodes, bit `axis` of the number hints
/// that the child lies to the high side, which lets a ray order them without their distances.
template <class T>
struct alignas(16) WideNode {
  Vec<T, 3> origin;  ///< Where plane 0 of each axis lies.
  /// For each axis, the leading 16 bits of the spacing of its planes. The other bits are zero.
  /// The next entry says whether the node `is_turned`.
  std::uint16_t spacings[sizeof(T) == 4 ? 4 : 6];
  Index first_child;  ///< The children that are nodes follow one another, and so do the slots.
  Index first_slot;
  std::uint32_t masks;  ///< Bit 2c + k: child c has a slot k. Bit 16 + 2c: child c is a node.
  std::uint32_t planes[3][4];  ///< For each axis, a low and a high byte for each child.

  MORTREE_HOST_DEVICE std::uint32_t inner_mask() const { return masks >> 16; }
  MORTREE_HOST_DEVICE std::uint32_t slot_mask() const { return masks & 0xFFFF; }
  /// Whether the node has a TurnedNode.
  MORTREE_HOST_DEVICE bool is_turned() const { return spacings[3] != 0; }
  MORTREE_HOST_DEVICE void set_turned(bool is) { spacings[3] = is ? 1 : 0; }
  MORTREE_HOST_DEVICE T spacing(int axis) const {
    return same_bits<T>(BitsOf<T>{spacings[axis]} << (8 * sizeof(T) - 16));
  }
  /// The plane, from 0 to 255, of a child's low face (`side` 0) or high face (1).
  MORTREE_HOST_DEVICE std::uint32_t plane(int axis, int child, int side) const {
    return planes[axis][child / 2] >> (16 * (child % 2) + 8 * side) & 0xFF;
  }
};
static_assert(sizeof(WideNode<float>) == 80 && sizeof(WideNode<double>) == 96);

/// The part of a triangle that one slot stands for: bounds on the three barycentric weights, a
/// byte each, in 255ths. They hold however the corners move.
struct Part {
  std::uint32_t low = 0;
  std::uint32_t high = 0xFFFFFF;

  MORTREE_HOST_DEVICE bool is_whole() const { return low == 0 && high == 0xFFFFFF; }
};

/// The slot of a sphere or a box: the shape, and its id.
template <class Shape>
struct WideSlot {
  Shape stored;
  BitsOf<ScalarOf<Shape>> tag;  ///< The id, as wide as a coordinate so that there is no padding.

  MORTREE_HOST_DEVICE static WideSlot of(const Shape& shape, Index id, const Part& /*part*/) {
    return {shape, static_cast<std::uint32_t>(id)};
  }
  MORTREE_HOST_DEVICE Shape shape() const { return stored; }
  MORTREE_HOST_DEVICE Index id() const { return static_cast<Index>(tag); }
  MORTREE_HOST_DEVICE Part part() const { return {}; }
};

/// The slot of a triangle. It has a row for each axis, so that a ray turns the triangle into its
/// frame by the order of its reads.
template <class T>
struct WideSlot<Triangle<T, 3>> {
  struct alignas(16) Row {
    T a, b, c;
    BitsOf<T> tag;  ///< In turn: the id, `Part::low` and `Part::high`.
  };
  Row rows[3];

  /// Set in the id of a triangle that has no area.
  static constexpr std::uint32_t degenerate = 0x80000000;

  MORTREE_HOST_DEVICE static WideSlot of(const Triangle<T, 3>& shape, Index id, const Part& part) {
    const Vec<T, 3> u = shape.b - shape.a;
    const Vec<T, 3> v = shape.c - shape.a;
    const bool has_area = difference_of_products(u.y, v.z, u.z, v.y) != 0 ||
                          difference_of_products(u.z, v.x, u.x, v.z) != 0 ||
                          difference_of_products(u.x, v.y, u.y, v.x) != 0;
    const std::uint32_t tag = static_cast<std::uint32_t>(id) | (has_area ? 0 : degenerate);
    return {{{shape.a.x, shape.b.x, shape.c.x, tag},
             {shape.a.y, shape.b.y, shape.c.y, part.low},
             {shape.a.z, shape.b.z, shape.c.z, part.high}}};
  }
  MORTREE_HOST_DEVICE Triangle<T, 3> shape() const {
    return {{rows[0].a, rows[1].a, rows[2].a},
            {rows[0].b, rows[1].b, rows[2].b},
            {rows[0].c, rows[1].c, rows[2].c}};
  }
  MORTREE_HOST_DEVICE Index id() const { return static_cast<Index>(rows[0].tag & ~degenerate); }
  MORTREE_HOST_DEVICE Part part() const {
    return {static_cast<std::uint32_t>(rows[1].tag), static_cast<std::uint32_t>(rows[2].tag)};
  }
};

/// What only the device knows after an asynchronous build. All zero is an empty tree.
template <class T>
struct alignas(16) WideHeader {
  Box<T, 3> bounds;
  Index node_count;
  Index slot_count;
  std::uint64_t input_size;  ///< What a refit must bring; zero after a failed build.
  Generation generation;
  std::uint64_t has_slivers;  ///< Whether the build has looked for nodes to turn.
};

/// The part of a tree that does not depend on its kind of primitive. Node 0 is the root.
template <class T>
struct WideTree {
  const WideHeader<T>* header;
  const WideNode<T>* nodes;
  const Index* parents;  ///< By node, for refits and for walks whose stack is full.
};

template <class T>
MORTREE_HOST_DEVICE T largest_component(const Vec<T, 3>& v) {
  return greater(std::fabs(v.x), greater(std::fabs(v.y), std::fabs(v.z)));
}

}  // namespace mortree::detail

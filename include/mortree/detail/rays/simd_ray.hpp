#pragma once

#include <cstdint>

#include <mortree/detail/rays/wide_ray.hpp>
#include <mortree/detail/shapes/simd_box.hpp>
#include <mortree/shapes.hpp>

#ifdef MORTREE_HAS_AVX2

namespace mortree::detail::avx2 {

inline constexpr int sign_bit = -0x7FFFFFFF - 1;

/// WideRay moves each plane by a share of the distance to the node's corner. Here that is split
/// into a share of the 255 cells from there to the plane, and a share of the plane's own distance.
/// This is the latter, in units of the last place and for both sides of a comparison.
inline constexpr int tolerance = 2 * static_cast<int>(WideRay<float>::rounding * 0x1p24F);

/// The distance at a ray's tmax, and above zero, in every lane.
struct Limit {
  Words bits;

  /// The last key of `Branches` that is within it.
  MORTREE_AVX2 Words last_key() const { return (bits + tolerance) | sign_bit | 7; }
};

/// The children of a node that are nodes and are still to be visited. A key is the distance, with
/// the sign set and the child's rank in the last three bits. Any other child has a key from -8 up.
struct Branches {
  Words keys;
  const WideNode<float>* first;

  MORTREE_AVX2 bool has_any() const { return bits_of(keys > -9) != 0xFF; }
  MORTREE_AVX2 bool has_any_within(const Limit& limit) const {
    return bits_of(keys > limit.last_key()) != 0xFF;
  }

  /// Its key, in every lane.
  MORTREE_AVX2 Words nearest() const { return lowest(keys); }

  MORTREE_AVX2 const WideNode<float>* take(Words key) {
    keys |= keys == key;
    return first + (key[0] & 7);
  }
};

/// The slots of a node that are still to be tested.
struct Leaves {
  std::uint32_t left;
  std::uint32_t masks;
  Index first;

  MORTREE_AVX2 Index take() {
    const Index slot = first + __builtin_popcount(masks & (left - 1) & ~left);
    left &= left - 1;
    return slot;
  }
};

/// A WideRay and a TriangleRay in one, which tests all the boxes of a node at once, and all the
/// edges of a triangle.
class VectorRay {
 public:
  /// Not a constructor, so that a ray in an array is set up where it lies.
  MORTREE_AVX2 void aim(const Ray3f& ray, const Box3f& bounds, float spread) {
    const HalfFloats origin = lanes_of(ray.origin);
    const HalfFloats direction = lanes_of(ray.direction);
    const HalfFloats size = magnitude(direction);
    const HalfFloats speed = highest_of_three(size);
    // As `PreparedRay::is_valid`. One over the last number is infinite.
    is_valid_ = bits_of((magnitude(origin) <= coordinate_limit<float>()) &
                        (size < infinity<float>()) & (speed > 0x1p-128F)) == 15 &&
                ray.tmin <= ray.tmax;
    speed_ = speed[0];
    aim_at_boxes(origin, direction, speed, ray.tmin, bounds, spread);
    aim_at_triangles(origin, direction, __builtin_ctz(bits_of(size == speed) | 4));
  }

  bool is_valid() const { return is_valid_; }

  MORTREE_AVX2 Limit limit(float tmax) const {
    const float distance = tmax * speed_ - start_;
    return {high(reinterpret_cast<Words>(distance - Floats{}),
                 Words{} + same_bits<int>(WideRay<float>::least_limit))};
  }

  MORTREE_AVX2 void open(const WideNode<float>* nodes, const WideNode<float>& node,
                         const Limit& limit, Branches& branches, Leaves& leaves) const {
    const Words cell_bytes = {0x01008080, 0x03028080, 0x05048080, -1,
                              0x01008080, 0x03028080, 0x05048080, -1};
    const auto cell = reinterpret_cast<Floats>(
        __builtin_ia32_pshufb256(twice<Bytes>(node.cells), reinterpret_cast<Bytes>(cell_bytes)));
    const Floats corner = twice<Floats>(&node) - origin_;
    const Slabs slabs{cell * slope_,
                      multiply_add(corner, slope_, multiply_add(cell, -cell_margin_, early_)),
                      multiply_add(corner, slope_, multiply_add(cell, cell_margin_, late_))};

    // Floats compare as integers where it matters: from zero up.
    const Range x = range_along<0>(node, slabs);
    const Range y = range_along<1>(node, slabs);
    const Range z = range_along<2>(node, slabs);
    const Words enter = high(high(x.enter, y.enter), high(z.enter, Words{}));
    const Words exit = low(low(x.exit, y.exit), low(z.exit, limit.bits));
    const Words misses = enter - tolerance > exit;

    const std::uint32_t masks = node.masks;
    branches = {(enter & ~7) | ranks(masks) | misses, nodes + node.first_child};
    leaves = {~(__builtin_ia32_pdep_si(bits_of(misses), child_bits) * 3) & masks & 0xFFFF, masks,
              node.first_slot};
  }

  /// False for nearly all the triangles that `crosses` is false for, and sooner.
  MORTREE_AVX2 bool may_cross(const WideSlot<Triangle3f>& slot) const {
    return !differ_in_sign(in_frame(slot).weights().rough());
  }

  /// The same bits as `TriangleRay::crosses`.
  MORTREE_AVX2 bool crosses(const WideSlot<Triangle3f>& slot, Crossing<float>& found) const {
    const Corners corners = in_frame(slot);
    const Minors minors = corners.weights();
    if (differ_in_sign(minors.rough())) return false;

    const HalfFloats weights = minors.accurate();
    if (greater(bits_of(weights > 0), bits_of(weights < 0)) == 15) {
      const HalfFloats shares = magnitude(quotient(weights, sum_of_three(weights)));
      const HalfFloats rises = rounded_product(shares, corners.z - picked<0, 0, 0, 0>(corners.z));
      found = {corners.z[0] + rises[1] + rises[2], shares[1], shares[2], false};
    } else {
      // A copy, so that `found` can stay in registers.
      Crossing<float> on_edge{};
      if (!crosses_near_edge(corners.x, corners.y, corners.z, on_edge)) return false;
      found = on_edge;
    }
    found.depth /= along_;
    return (slot.rows[0].tag & slot.degenerate) == 0;
  }

 private:
  static constexpr float cell_margin = WideRay<float>::cell_margin + 512 * WideRay<float>::rounding;

  /// A lane for each axis, in both halves.
  struct Slabs {
    Floats step, enter, exit;
  };

  /// A lane for each child.
  struct Range {
    Words enter, exit;
  };

  /// Lanes a, b, c and a again.
  struct Corners {
    HalfFloats x, y, z;

    /// Those of `cross_triangle`.
    MORTREE_AVX2 Minors weights() const {
      return {picked<2, 0, 1, 2>(x), picked<1, 2, 0, 1>(y), picked<2, 0, 1, 2>(y),
              picked<1, 2, 0, 1>(x)};
    }
  };

  /// The keys of `Branches`, without their distances.
  MORTREE_AVX2 static Words ranks(std::uint32_t masks) {
    // Four bits for each child: the nodes before it, and 8 unless it is one.
    const std::uint32_t nodes = __builtin_ia32_pdep_si(masks >> 16, 0x33333333);
    const auto digits = static_cast<int>(nodes * (0x11111110 - 8) + 0x88888888);
    return (Words{} + digits) << Words{28, 24, 20, 16, 12, 8, 4, 0} >> 28 | sign_bit;
  }

  MORTREE_AVX2 static bool differ_in_sign(HalfFloats weights) {
    return bits_of(weights > 0) * bits_of(weights < 0) != 0;
  }

  MORTREE_AVX2 __attribute__((noinline, cold)) static bool crosses_near_edge(
      HalfFloats x, HalfFloats y, HalfFloats z, Crossing<float>& found) {
    return cross_triangle<float>({x[0], y[0], z[0]}, {x[1], y[1], z[1]}, {x[2], y[2], z[2]}, found);
  }

  /// As the constructor of WideRay.
  MORTREE_AVX2 void aim_at_boxes(HalfFloats origin, HalfFloats direction, HalfFloats speed,
                                 float tmin, const Box3f& bounds, float spread) {
    const HalfFloats steepest = all_four(WideRay<float>::steepest);
    const HalfFloats reach = 2 * highest_of_three(high(magnitude(lanes_of(bounds.min) - origin),
                                                       magnitude(lanes_of(bounds.max) - origin)));
    const HalfFloats start = low(high(-reach, tmin * speed), reach);
    const HalfFloats slope = low(high(-steepest, quotient(speed, direction)), steepest);
    const HalfFloats rise = magnitude(slope);
    const auto along =
        reinterpret_cast<HalfFloats>(reinterpret_cast<HalfWords>(reach) & (rise == steepest));
    const HalfFloats slack =
        along + WideRay<float>::rounding * magnitude(start) + spread * reach * rise;
    start_ = start[0];
    origin_ = twice(origin);
    slope_ = twice(slope);
    cell_margin_ = twice(cell_margin * rise);
    early_ = twice(-start - slack);
    late_ = twice(slack - start);

    // These pick the low byte of each child, as the low byte of a word.
    const Words lows = Words{0, 2, 4, 6, 8, 10, 12, 14} - 0x7F7F8000;
    const Floats signs = twice(direction);
    entries_[0] = lows - (reinterpret_cast<Words>(spread_out<0>(signs)) >> 31);
    entries_[1] = lows - (reinterpret_cast<Words>(spread_out<1>(signs)) >> 31);
    entries_[2] = lows - (reinterpret_cast<Words>(spread_out<2>(signs)) >> 31);
  }

  MORTREE_AVX2 void aim_at_triangles(HalfFloats origin, HalfFloats direction, int main_axis) {
    rows_[0] = axis_after(main_axis, 1);
    rows_[1] = axis_after(main_axis, 2);
    rows_[2] = main_axis;
    const HalfWords turn = {rows_[0], rows_[1], main_axis, main_axis};
    const HalfFloats turned = __builtin_ia32_vpermilvarps(direction, turn);
    turned_origin_ = __builtin_ia32_vpermilvarps(origin, turn);
    shear_ = quotient(turned, picked<2, 2, 2, 2>(turned));
    along_ = turned[2];
  }

  template <int Axis>
  MORTREE_AVX2 Words distances(Bytes planes, Words picks, Floats steps, Floats offsets) const {
    const auto cells =
        reinterpret_cast<Words>(__builtin_ia32_pshufb256(planes, reinterpret_cast<Bytes>(picks)));
    const Floats counts = __builtin_convertvector(cells, Floats);
    const Floats sums = multiply_add(counts, spread_out<Axis>(steps), spread_out<Axis>(offsets));
    return reinterpret_cast<Words>(sums);
  }

  template <int Axis>
  MORTREE_AVX2 Range range_along(const WideNode<float>& node, const Slabs& slabs) const {
    const auto planes = twice<Bytes>(node.planes[Axis]);
    return {distances<Axis>(planes, entries_[Axis], slabs.step, slabs.enter),
            distances<Axis>(planes, entries_[Axis] ^ 1, slabs.step, slabs.exit)};
  }

  /// The tag stays out, since it could be a denormal number, which some CPUs are slow to multiply.
  template <int Axis>
  MORTREE_AVX2 HalfFloats from_origin(const WideSlot<Triangle3f>& slot) const {
    return picked<0, 1, 2, 0>(same_bits<HalfFloats>(slot.rows[rows_[Axis]])) - turned_origin_[Axis];
  }

  MORTREE_AVX2 Corners in_frame(const WideSlot<Triangle3f>& slot) const {
    const HalfFloats z = from_origin<2>(slot);
    return {from_origin<0>(slot) - rounded_product(all_four(shear_[0]), z),
            from_origin<1>(slot) - rounded_product(all_four(shear_[1]), z), z};
  }

  Floats origin_, slope_, cell_margin_;
  Floats early_, late_;  ///< Minus the start, with the slack.
  Words entries_[3];
  HalfFloats turned_origin_, shear_;
  int rows_[3];
  float speed_, start_;
  float along_;  ///< The speed, with its sign.
  bool is_valid_;
};

}  // namespace mortree::detail::avx2

#endif

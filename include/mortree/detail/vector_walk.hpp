#pragma once

#include <mortree/detail/wide_ray.hpp>
#include <mortree/ray_view.hpp>
#include <mortree/traverse.hpp>

// The walk of a float tree on a CPU with AVX2. It is written with the compiler's built-ins, since
// <immintrin.h> would slow down every file that includes the library. Older releases of nvcc
// have not been tried on them.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__CUDA_ARCH__) && \
    (!defined(__NVCC__) || __CUDACC_VER_MAJOR__ >= 13)
#define MORTREE_HAS_VECTOR_WALK
#define MORTREE_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

namespace mortree::detail {

inline bool can_walk_with_vectors() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("fma");
}

/// Tests all the boxes of a node at once. Unlike WideWalk it takes children by their distance, and
/// drops those that a hit has since put out of reach.
class VectorWalk {
 public:
  MORTREE_AVX2 explicit VectorWalk(const WideRay<float>& ray)
      : ray_(ray),
        origin_(widened(ray.origin())),
        slope_(widened(ray.slope())),
        slack_(widened(ray.slack())) {
    // These pick the low byte of each child, as the low byte of a word.
    const Words evens = {0, 2, 4, 6, 8, 10, 12, 14};
    const Words lows = evens - 0x7F7F8000;
    for (int axis = 0; axis < 3; ++axis) entries_[axis] = lows + (ray.is_backwards(axis) ? 1 : 0);
  }

  /// `visit(slot)` returns a Walk, and may lower `tmax`. False if the stack ran out first.
  template <class Visit>
  MORTREE_AVX2 bool run(const Geometry<float>& geometry, const float& tmax, int& steps,
                        const Visit& visit) const {
    constexpr int stack_size = 32;
    Children stack[stack_size];
    int depth = 0;
    const WideNode<float>* nodes = geometry.tree.nodes;
    float limit = ray_.limit(tmax);
    for (const WideNode<float>* node = nodes;; ++steps) {
      // Most of the time goes into waiting for memory, so what may come next is asked for now.
      prefetch(nodes + node->first_child, 6);
      prefetch(geometry.slots + geometry.slot_bytes * static_cast<std::size_t>(node->first_slot),
               5);
      Floats enter;
      const Words met = test(*node, limit, enter);
      const std::uint32_t masks = node->masks;
      const Words kinds = (Words{} + static_cast<int>(masks)) >> Words{0, 2, 4, 6, 8, 10, 12, 14};
      // Sixteen bits of a distance are enough to order children by.
      const Words keys =
          (reinterpret_cast<Words>(enter) >> 15 | ~(met & kinds << 15 >> 31)) & 0xFFFF;
      Children children{narrowed(keys), node->first_child, masks >> 16};

      const auto lanes =
          static_cast<std::uint32_t>(__builtin_ia32_movmskps256(reinterpret_cast<Floats>(met)));
      for (std::uint32_t left = __builtin_ia32_pdep_si(lanes, child_bits) * 3 & masks; left != 0;
           left &= left - 1) {
        if (visit(node->first_slot + __builtin_popcount(masks & (left - 1) & ~left)) == Walk::stop)
          return true;
        limit = ray_.limit(tmax);
      }

      const std::uint32_t farthest = same_bits<std::uint32_t>(limit) >> 15;
      std::uint32_t nearest = children.nearest();
      while ((nearest & 0xFFFF) > farthest) {
        if (depth == 0) return true;
        children = stack[--depth];
        nearest = children.nearest();
      }
      node = nodes + children.at(nearest);
      children.keys |= Keys{0, 1, 2, 3, 4, 5, 6, 7} == static_cast<short>(nearest >> 16);
      if (depth == stack_size) return false;
      stack[depth] = children;
      depth += (children.nearest() & 0xFFFF) <= farthest ? 1 : 0;
    }
  }

 private:
  using Floats = float __attribute__((vector_size(32)));
  using Words = int __attribute__((vector_size(32)));
  using Bytes = char __attribute__((vector_size(32)));
  using HalfWords = int __attribute__((vector_size(16)));
  using Keys = short __attribute__((vector_size(16)));

  struct Children {
    Keys keys;  ///< All ones for a child that is not to be visited.
    Index first;
    std::uint32_t inner_mask;

    /// Its key, and in the high half its number.
    MORTREE_AVX2 std::uint32_t nearest() const {
      return static_cast<std::uint32_t>(
          reinterpret_cast<HalfWords>(__builtin_ia32_phminposuw128(keys))[0]);
    }
    MORTREE_AVX2 Index at(std::uint32_t found) const {
      return first + __builtin_popcount(inner_mask & ((1U << 2 * (found >> 16)) - 1));
    }
  };

  __attribute__((always_inline)) static void prefetch(const void* from, std::uintptr_t lines) {
    // As a number, since it may lie past the end of the array.
    const auto address = reinterpret_cast<std::uintptr_t>(from);
    for (std::uintptr_t line = 0; line < lines; ++line) {
      __builtin_prefetch(
          reinterpret_cast<const void*>(address + 64 * line));  // NOLINT(performance-no-int-to-ptr)
    }
  }

  MORTREE_AVX2 static Floats widened(const Vec3f& v) {
    return Floats{v.x, v.y, v.z, 0, v.x, v.y, v.z, 0};
  }
  MORTREE_AVX2 static Floats magnitude(Floats v) {
    return reinterpret_cast<Floats>(reinterpret_cast<Words>(v) & 0x7FFFFFFF);
  }
  MORTREE_AVX2 static Keys narrowed(const Words& w) {
    return __builtin_ia32_packusdw128(HalfWords{w[0], w[1], w[2], w[3]},
                                      HalfWords{w[4], w[5], w[6], w[7]});
  }

  template <class Vector>
  MORTREE_AVX2 static Vector twice(const void* sixteen_bytes) {
    Vector both;
    asm("vbroadcastf128 %1, %0" : "=x"(both) : "m"(*static_cast<const char(*)[16]>(sixteen_bytes)));
    return both;
  }

  // In assembly, since a compiler that knew of the instruction could also fuse a triangle's test.
  MORTREE_AVX2 static Floats multiply_add(Floats a, Floats b, Floats c) {
    asm("vfmadd231ps %2, %1, %0" : "+x"(c) : "x"(a), "xm"(b));
    return c;
  }

  /// A lane for each axis, in both halves.
  struct Slabs {
    Floats step, enter, exit;
  };

  /// A lane for each child.
  struct Range {
    Floats enter, exit;
  };

  template <int Axis>
  MORTREE_AVX2 Floats distances(const WideNode<float>& node, Words picks, Floats steps,
                                Floats offsets) const {
    const Bytes planes =
        __builtin_ia32_pshufb256(twice<Bytes>(node.planes[Axis]), reinterpret_cast<Bytes>(picks));
    return multiply_add(__builtin_convertvector(reinterpret_cast<Words>(planes), Floats),
                        __builtin_ia32_vpermilvarps256(steps, Words{} + Axis),
                        __builtin_ia32_vpermilvarps256(offsets, Words{} + Axis));
  }

  template <int Axis>
  MORTREE_AVX2 Range range_along(const WideNode<float>& node, const Slabs& slabs) const {
    return {distances<Axis>(node, entries_[Axis], slabs.step, slabs.enter),
            distances<Axis>(node, entries_[Axis] ^ 1, slabs.step, slabs.exit)};
  }

  /// The sums of `WideRay::slab`, for all three axes at once.
  MORTREE_AVX2 Words test(const WideNode<float>& node, float limit, Floats& enter) const {
    const Words cell_bytes = {0x01008080, 0x03028080, 0x05048080, -1,
                              0x01008080, 0x03028080, 0x05048080, -1};
    const auto corner =
        reinterpret_cast<Floats>(twice<Words>(&node) & Words{-1, -1, -1, 0, -1, -1, -1, 0});
    const Floats step = reinterpret_cast<Floats>(__builtin_ia32_pshufb256(
                            twice<Bytes>(node.cells), reinterpret_cast<Bytes>(cell_bytes))) *
                        slope_;
    const Floats base = multiply_add(corner - origin_, slope_, Floats{} - ray_.start());
    const Floats margin =
        multiply_add(magnitude(base), Floats{} + WideRay<float>::rounding,
                     multiply_add(magnitude(step), Floats{} + WideRay<float>::cell_margin, slack_));
    const Slabs slabs{step, base - margin, base + margin};

    const Range x = range_along<0>(node, slabs);
    const Range y = range_along<1>(node, slabs);
    const Range z = range_along<2>(node, slabs);
    enter = __builtin_ia32_maxps256(__builtin_ia32_maxps256(x.enter, y.enter),
                                    __builtin_ia32_maxps256(z.enter, Floats{}));
    const Floats exit = __builtin_ia32_minps256(__builtin_ia32_minps256(x.exit, y.exit),
                                                __builtin_ia32_minps256(z.exit, Floats{} + limit));
    return enter <= exit;
  }

  const WideRay<float>& ray_;
  Floats origin_, slope_, slack_;
  Words entries_[3];
};

/// `flatten` inlines the visits, so that they are compiled for this instruction set too.
template <class Visit>
MORTREE_AVX2 __attribute__((flatten)) bool walk_with_vectors(Geometry<float> geometry,
                                                             const Ray3f& ray, float spread,
                                                             const float& tmax, int& steps,
                                                             const Visit& visit) {
  if (geometry.tree.header->node_count == 0) return true;
  const WideRay<float> prepared(ray, geometry.tree.header->bounds, spread);
  return VectorWalk(prepared).run(geometry, tmax, ++steps, visit);
}

}  // namespace mortree::detail

#endif

#pragma once

#include <mortree/ray_bvh.hpp>
#include <mortree/scan.hpp>

#include "core/stage.hpp"
#include "rays/parts.hpp"
#include "rays/sizes.hpp"
#include "tree/keys.hpp"

// The first stage of a build. A *reference* is a box that will become one slot: that of a
// primitive, or of a part of a triangle (see parts.hpp).
//
// A survey checks and bounds each primitive. Where triangles may be cut, each then wishes for a
// number of cuts, a scan adds the wishes up, and one thread for each reference cuts out its part.
// If the wishes are over the budget, all are scaled down alike, so the memory is known beforehand.
//
// Reference i stands for primitive i, or for its first part. The other parts come after all those.
namespace mortree::detail {

/// What a reference stands for.
struct Reference {
  Index id;
  Part part;
};

template <class T>
struct References {
  Box<T, 3>* boxes;
  Reference* owners;  ///< Null if no triangle may be cut.
  /// By triangle, in turn: its wasted area's bits, the cuts that it wants, and their running sum.
  std::uint64_t* cuts;
  Survey<T>* surveys;  ///< One for each share of the input. The first ends up as that of it all.
  Index* count;        ///< The number of references, or zero after a fault.
};

/// Writes a primitive's box and its wasted area, and returns its survey.
template <class Input>
struct BoundPrimitive {
  using T = ScalarOf<typename Input::Primitive>;

  Input input;
  References<T> references;

  MORTREE_HOST_DEVICE Survey<T> operator()(Index id) const {
    const auto loaded = load(input, id);
    const Box<T, 3> box = references.boxes[id] = bounds(loaded.primitive);
    if constexpr (is_triangle<typename Input::Primitive>) {
      if (references.owners != nullptr) {
        references.cuts[id] = same_bits<BitsOf<T>>(wasted_area(loaded.primitive));
      }
    }
    return {box, fault_word(loaded.fault(), id)};
  }
};

/// Takes the survey of the whole input, empties the tree, and reports the first bad primitive.
template <class T>
struct CloseSurvey {
  References<T> references;
  WideArrays<T> tree;
  Index size;

  MORTREE_HOST_DEVICE void operator()(const Survey<T>& whole) const {
    references.surveys[0] = whole;
    *references.count = whole.fault == 0 ? size : 0;
    *tree.header = {
        {}, 0, 0, static_cast<std::uint64_t>(*references.count), tree.header->generation, 0};
    tree.count_change();
    report(tree.faults, whole.fault);
  }
};

/// Decides how many cuts a triangle wants, at most 1,023. Its waste is measured in shares: the area
/// of the mesh's box over the number of triangles. Each further cut saves less, so their number
/// grows as the cube root of that.
template <class T>
struct WishForCuts {
  /// This is more than the triangles of an even mesh waste, since those are best left whole.
  static constexpr T least_shares = 24;

  References<T> references;
  Index size;

  MORTREE_HOST_DEVICE void operator()(Index id) const {
    const T wasted = same_bits<T>(static_cast<BitsOf<T>>(references.cuts[id]));
    const T shares = wasted / half_area(references.surveys[0].box) * static_cast<T>(size);
    Index cuts = 0;
    if (shares >= least_shares) {
      // Bit by bit, since `cbrt` rounds differently on the two back ends.
      for (Index bit = 512; bit > 0; bit /= 2) {
        const Index more = cuts + bit;
        cuts = static_cast<T>(more * more * more) <= T(0.6) * shares ? more : cuts;
      }
    }
    references.cuts[id] = static_cast<std::uint64_t>(cuts);
  }
};

/// Finds the triangle that a reference belongs to, and cuts out its part.
template <class Input>
struct CutTriangles {
  using T = ScalarOf<typename Input::Primitive>;

  Input input;
  References<T> references;
  Index size;
  Index budget;  ///< The most cuts in all.

  /// The cuts of the triangles up to and including `id`, when each gets this share of its wish.
  MORTREE_HOST_DEVICE Index cuts_through(Index id, double share) const {
    return id < 0 ? 0 : static_cast<Index>(static_cast<double>(references.cuts[id]) * share);
  }

  MORTREE_HOST_DEVICE void operator()(Index reference) const {
    if (references.surveys[0].fault != 0) return;
    const auto wanted = static_cast<double>(references.cuts[size - 1]);
    const double share = wanted > budget ? budget / wanted : 1;
    const Index total = size + cuts_through(size - 1, share);
    if (reference == 0) *references.count = total;
    if (reference >= total) return;

    Index id = reference;
    if (reference >= size) {
      id = 0;
      for (Index last = size - 1; id < last;) {
        const Index middle = (id + last) / 2;
        const bool is_later = cuts_through(middle, share) <= reference - size;
        id = is_later ? middle + 1 : id;
        last = is_later ? last : middle;
      }
    }
    const Index before = cuts_through(id - 1, share);
    const Index parts = cuts_through(id, share) - before + 1;
    Part part;
    if (parts > 1) {
      const TriangleCutter<T> cutter(load(input, id).primitive);
      const auto polygon = cutter.part(reference < size ? 0 : reference - size - before + 1, parts);
      references.boxes[reference] = cutter.bounds_of(polygon);
      part = part_around(polygon);
    }
    references.owners[reference] = {id, part};
  }
};

/// Merges `item(i)` over all i below `count`, and calls `close` with the result.
template <class T, class Item>
void survey_all(const Cpu& backend, std::size_t count, const Item& item,
                const CloseSurvey<T>& close);
#ifdef MORTREE_HAS_CUDA
template <class T, class Item>
void survey_all(const Cuda& backend, std::size_t count, const Item& item,
                const CloseSurvey<T>& close);
#endif

template <class Backend, class Input, class T>
void make_references(const Backend& backend, const Input& input, const References<T>& references,
                     std::size_t capacity, const WideArrays<T>& tree) {
  const auto size = static_cast<Index>(input.size());
  survey_all(backend, input.size(), BoundPrimitive<Input>{input, references},
             CloseSurvey<T>{references, tree, size});
  if constexpr (is_triangle<typename Input::Primitive>) {
    if (references.owners == nullptr || size == 0) return;
    run_stage(backend, input.size(), WishForCuts<T>{references, size});
    const SpanOn<std::uint64_t, Backend> cuts(references.cuts, input.size());
    inclusive_scan(backend, cuts, cuts);
    run_stage(backend, capacity,
              CutTriangles<Input>{input, references, size, static_cast<Index>(capacity) - size});
  }
}

}  // namespace mortree::detail

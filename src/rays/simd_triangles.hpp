#pragma once

#include "rays/cpu_stages.hpp"
#include "rays/pipeline.hpp"
#include "tree/packed_input.hpp"

// The two stages that read a mesh, for float on a CPU with AVX2. They give the same bytes.
#ifdef MORTREE_HAS_AVX2

namespace mortree::detail {

MORTREE_AVX2 __attribute__((flatten)) inline bool run_in_vectors(
    const SurveyPart<float, BoundPrimitive<avx2::Mesh>>& stage, Index begin, Index end) {
  // Triangles that may be cut need more than their bounds.
  if (stage.item.references.owners != nullptr) return false;
  const auto keep = [boxes = stage.item.references.boxes](Index id, const avx2::VectorBox& box)
                        MORTREE_AVX2 { box.store(boxes[id]); };
  Box3f whole{};
  if (!avx2::bound_each(stage.item.input, begin, end, whole, keep)) return false;
  stage.survey->box = merged(stage.survey->box, whole);
  return true;
}

namespace avx2 {

/// As `WideSlot::of`.
MORTREE_AVX2 inline void fill_slot(WideSlot<Triangle3f>& slot, const Mesh& mesh,
                                   const Reference& owner) {
  const Index* corners = packed_address(mesh.corners, owner.id);
  const HalfFloats a = packed_point(mesh.vertices, corners[0]);
  const HalfFloats b = packed_point(mesh.vertices, corners[1]);
  const HalfFloats c = packed_point(mesh.vertices, corners[2]);
  auto id = static_cast<std::uint32_t>(owner.id);
  if (cross_minors(b - a, c - a).are_zero()) id |= slot.degenerate;
  const auto tags =
      reinterpret_cast<HalfFloats>(HalfWords{static_cast<int>(id), static_cast<int>(owner.part.low),
                                             static_cast<int>(owner.part.high), 0});
  const HalfFloats ab[2] = {{a[0], b[0], a[1], b[1]}, {a[2], b[2], a[3], b[3]}};
  const HalfFloats ct[2] = {{c[0], tags[0], c[1], tags[1]}, {c[2], tags[2], c[3], tags[3]}};
  const auto set_row = [&](int axis, HalfFloats row)
                           MORTREE_AVX2 { memcpy(&slot.rows[axis], &row, sizeof(row)); };
  set_row(0, __builtin_ia32_shufps(ab[0], ct[0], 0x44));
  set_row(1, __builtin_ia32_shufps(ab[0], ct[0], 0xEE));
  set_row(2, __builtin_ia32_shufps(ab[1], ct[1], 0x44));
}

}  // namespace avx2

MORTREE_AVX2 __attribute__((flatten)) inline bool run_in_vectors(FillSlots<avx2::Mesh> stage,
                                                                 Index begin, Index end) {
  if (!avx2::is_packed(stage.input)) return false;
  auto* slots = static_cast<WideSlot<Triangle3f>*>(stage.tree.slots);
  end = lesser(end, stage.tree.header->slot_count);
  const Index last = stage.tree.header->slot_count - 1;
  const auto owner_of = [&](Index slot) {
    const Index reference = stage.permutation[stage.radix_slots[slot]];
    return stage.owners != nullptr ? stage.owners[reference] : Reference{reference, {}};
  };
  // The mesh is read in no order, so its indices and then its vertices are asked for ahead.
  const auto corners = [&](Index slot) {
    return avx2::packed_address(stage.input.corners, owner_of(lesser(slot, last)).id);
  };
  for (Index slot = begin; slot < end; ++slot) {
    __builtin_prefetch(corners(slot + 32));
    const Index* soon = corners(slot + 16);
    for (int i = 0; i < 3; ++i)
      __builtin_prefetch(avx2::packed_address(stage.input.vertices, soon[i]));
    avx2::fill_slot(slots[slot], stage.input, owner_of(slot));
  }
  return true;
}

}  // namespace mortree::detail

#endif

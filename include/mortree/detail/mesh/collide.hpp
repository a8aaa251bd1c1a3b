#pragma once

#include <type_traits>

#include <mortree/bvh.hpp>
#include <mortree/csr.hpp>

// Brings all the calls of <mortree/collide.hpp> down to `run_pairs`.
namespace mortree::detail {

/// A tree whose kind of primitive is known only at run time, so that one kernel serves all pairs
/// of kinds.
template <class T, int D>
struct AnyTree {
  template <template <class, int> class Shape>
  explicit AnyTree(const BvhView<Shape<T, D>>& view)
      : nodes(view.nodes),
        permutation(view.permutation),
        primitives(view.primitives),
        header(view.header),
        kind(ShapeTraits<Shape<T, D>>::kind) {
    require_plain(view, "collision queries");
  }

  const Node<T, D>* nodes;
  const Index* permutation;
  const void* primitives;
  const TreeHeader* header;
  PrimitiveKind kind;
};

enum class PairTest { boxes, triangles };

/// Which primitives of the second tree may go in row i.
enum class Partners {
  all,     ///< The trees are two.
  others,  ///< They are one, and i is not its own partner.
  higher,  ///< They are one, and only ids above i count.
};

inline Partners partners_within(bool half) { return half ? Partners::higher : Partners::others; }

/// Compiled into the library. `storage` is the first tree's.
template <PairTest Test, class T, int D, class Backend>
CsrStatus<Backend> run_pairs(const Backend& backend, const TreeStorage<Backend>& storage,
                             const AnyTree<T, D>& tree, const AnyTree<T, D>& other,
                             std::size_t other_size, Partners partners,
                             const ListTarget<T, D, Backend>& target);

template <PairTest Test, class Primitive, class Other, class Backend>
CsrStatus<Backend> find_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                              const Bvh<Other, Backend>& other, Partners partners,
                              const TargetFor<Primitive, Backend>& target) {
  static_assert(std::is_same_v<BoxOf<Primitive>, BoxOf<Other>>,
                "the trees differ in precision or dimensions");
  using Any = AnyTree<ScalarOf<Primitive>, Primitive::dimensions>;
  return run_pairs<Test>(backend, Access::storage(tree), Any(tree.view()), Any(other.view()),
                         other.size(), partners, target);
}

/// `find_pairs` into a Csr. That waits anyway, so bad input in the second tree is thrown too.
template <PairTest Test, class Primitive, class Other, class Backend>
void grow_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                const Bvh<Other, Backend>& other, Partners partners,
                CsrFor<Primitive, Backend>& list) {
  static_cast<void>(find_pairs<Test>(backend, tree, other, partners, list));
  if (partners == Partners::all) other.check(backend);
}

}  // namespace mortree::detail

#pragma once

#include <mortree/bvh.hpp>
#include <mortree/csr.hpp>

// Pairs of primitives, within one tree or between two. Row i belongs to id i of the first tree, and
// holds ids of the second in a repeatable order that is not sorted. Distances are zero. Each call
// writes to a Csr, or to the caller's buffers; their status reports bad input in the first tree,
// and `other.check()` in the second.
namespace mortree {

struct CollideOptions {
  /// Within one tree, keeps id j in row i only if i < j.
  bool half = false;
};

namespace detail {

/// A tree whose kind of primitive is known only at run time, so that one kernel serves all pairs
/// of kinds.
template <class T, int D>
struct AnyTree {
  enum class Kind { point, box, sphere, triangle };

  template <template <class, int> class Shape>
  explicit AnyTree(const BvhView<Shape<T, D>>& view)
      : nodes(view.nodes),
        permutation(view.permutation),
        primitives(view.primitives),
        header(view.header),
        kind(kind_of(view.primitives)) {
    require_plain(view, "collision queries");
  }

  const Node<T, D>* nodes;
  const Index* permutation;
  const void* primitives;
  const TreeHeader* header;
  Kind kind;

 private:
  static Kind kind_of(const Vec<T, D>* /*primitives*/) { return Kind::point; }
  static Kind kind_of(const Box<T, D>* /*primitives*/) { return Kind::box; }
  static Kind kind_of(const Sphere<T, D>* /*primitives*/) { return Kind::sphere; }
  static Kind kind_of(const Triangle<T, D>* /*primitives*/) { return Kind::triangle; }
};

enum class PairTest { boxes, triangles };
enum class Partners { all, others, higher };

inline Partners partners_within(const CollideOptions& options) {
  return options.half ? Partners::higher : Partners::others;
}

template <PairTest Test, class T, int D, class Backend>
CsrStatus<Backend> run_pairs(const Backend& backend, const TreeStorage<Backend>& storage,
                             const AnyTree<T, D>& tree, const AnyTree<T, D>& other,
                             Partners partners, const ListTarget<T, D, Backend>& target);

template <PairTest Test, class Primitive, class Other, class Backend>
CsrStatus<Backend> find_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                              const Bvh<Other, Backend>& other, Partners partners,
                              const TargetFor<Primitive, Backend>& target) {
  static_assert(std::is_same_v<BoxOf<Primitive>, BoxOf<Other>>,
                "the trees differ in precision or dimensions");
  using Any = AnyTree<ScalarOf<Primitive>, Primitive::dimensions>;
  return run_pairs<Test>(backend, Access::storage(tree), Any(tree.view()), Any(other.view()),
                         partners, target);
}

template <PairTest Test, class Primitive, class Other, class Backend>
void grow_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                const Bvh<Other, Backend>& other, Partners partners,
                CsrFor<Primitive, Backend>& list) {
  static_cast<void>(find_pairs<Test>(backend, tree, other, partners, list));
  if (partners == Partners::all) other.check(backend);
}

}  // namespace detail

/// The pairs in one tree whose bounds touch.
template <class Primitive, class Backend>
void box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               detail::CsrFor<Primitive, Backend>& list, const CollideOptions& options = {}) {
  detail::grow_pairs<detail::PairTest::boxes>(backend, tree, tree, detail::partners_within(options),
                                              list);
}

template <class Primitive, class Backend>
CsrStatus<Backend> box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const detail::SpansFor<Primitive, Backend>& list,
                             const CollideOptions& options = {}) {
  return detail::find_pairs<detail::PairTest::boxes>(backend, tree, tree,
                                                     detail::partners_within(options), list);
}

/// The same between two trees, whose primitives may be of different kinds.
template <class Primitive, class Other, class Backend>
void box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               const Bvh<Other, Backend>& other, detail::CsrFor<Primitive, Backend>& list) {
  detail::grow_pairs<detail::PairTest::boxes>(backend, tree, other, detail::Partners::all, list);
}

template <class Primitive, class Other, class Backend>
CsrStatus<Backend> box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const Bvh<Other, Backend>& other,
                             const detail::SpansFor<Primitive, Backend>& list) {
  return detail::find_pairs<detail::PairTest::boxes>(backend, tree, other, detail::Partners::all,
                                                     list);
}

/// The pairs of a mesh's triangles for which `self_intersects` holds.
template <class T, class Backend>
void triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                    Csr<T, Backend>& list, const CollideOptions& options = {}) {
  detail::grow_pairs<detail::PairTest::triangles>(backend, mesh, mesh,
                                                  detail::partners_within(options), list);
}

template <class T, class Backend>
CsrStatus<Backend> triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                                  const detail::SpansFor<Triangle<T, 3>, Backend>& list,
                                  const CollideOptions& options = {}) {
  return detail::find_pairs<detail::PairTest::triangles>(backend, mesh, mesh,
                                                         detail::partners_within(options), list);
}

/// The pairs of triangles, one from each mesh, that have a point in common.
template <class T, class Backend>
void triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                    const Bvh<Triangle<T, 3>, Backend>& other, Csr<T, Backend>& list) {
  detail::grow_pairs<detail::PairTest::triangles>(backend, mesh, other, detail::Partners::all,
                                                  list);
}

template <class T, class Backend>
CsrStatus<Backend> triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                                  const Bvh<Triangle<T, 3>, Backend>& other,
                                  const detail::SpansFor<Triangle<T, 3>, Backend>& list) {
  return detail::find_pairs<detail::PairTest::triangles>(backend, mesh, other,
                                                         detail::Partners::all, list);
}

}  // namespace mortree

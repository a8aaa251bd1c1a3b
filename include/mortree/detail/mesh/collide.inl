#pragma once

#include <mortree/detail/mesh/collide.hpp>
#include <mortree/detail/mesh/triangle_pair.hpp>

// The bodies of <mortree/collide.hpp>.
namespace mortree {

template <class Primitive, class Backend>
void box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               CsrFor<Primitive, Backend>& list, const CollideOptions& options) {
  const detail::ProfileRange range("box_pairs");
  detail::grow_pairs<detail::PairTest::boxes>(backend, tree, tree,
                                              detail::partners_within(options.half), list);
}

template <class Primitive, class Backend>
CsrStatus<Backend> box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const CsrSpansFor<Primitive, Backend>& list,
                             const CollideOptions& options) {
  const detail::ProfileRange range("box_pairs");
  return detail::find_pairs<detail::PairTest::boxes>(backend, tree, tree,
                                                     detail::partners_within(options.half), list);
}

template <class Primitive, class Other, class Backend>
void box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               const Bvh<Other, Backend>& other, CsrFor<Primitive, Backend>& list) {
  const detail::ProfileRange range("box_pairs");
  detail::grow_pairs<detail::PairTest::boxes>(backend, tree, other, detail::Partners::all, list);
}

template <class Primitive, class Other, class Backend>
CsrStatus<Backend> box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const Bvh<Other, Backend>& other,
                             const CsrSpansFor<Primitive, Backend>& list) {
  const detail::ProfileRange range("box_pairs");
  return detail::find_pairs<detail::PairTest::boxes>(backend, tree, other, detail::Partners::all,
                                                     list);
}

template <class T, class Backend>
void triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                    Csr<T, Backend>& list, const CollideOptions& options) {
  const detail::ProfileRange range("triangle_pairs");
  detail::grow_pairs<detail::PairTest::triangles>(backend, mesh, mesh,
                                                  detail::partners_within(options.half), list);
}

template <class T, class Backend>
CsrStatus<Backend> triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                                  const CsrSpansFor<Triangle<T, 3>, Backend>& list,
                                  const CollideOptions& options) {
  const detail::ProfileRange range("triangle_pairs");
  return detail::find_pairs<detail::PairTest::triangles>(
      backend, mesh, mesh, detail::partners_within(options.half), list);
}

template <class T, class Backend>
void triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                    const Bvh<Triangle<T, 3>, Backend>& other, Csr<T, Backend>& list) {
  const detail::ProfileRange range("triangle_pairs");
  detail::grow_pairs<detail::PairTest::triangles>(backend, mesh, other, detail::Partners::all,
                                                  list);
}

template <class T, class Backend>
CsrStatus<Backend> triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                                  const Bvh<Triangle<T, 3>, Backend>& other,
                                  const CsrSpansFor<Triangle<T, 3>, Backend>& list) {
  const detail::ProfileRange range("triangle_pairs");
  return detail::find_pairs<detail::PairTest::triangles>(backend, mesh, other,
                                                         detail::Partners::all, list);
}

template <class T>
MORTREE_HOST_DEVICE bool overlaps(const Triangle<T, 3>& a, const Triangle<T, 3>& b) {
  return overlaps(bounds(a), bounds(b)) &&
         detail::triangles_meet(detail::corners_of(a), detail::corners_of(b));
}

template <class T>
MORTREE_HOST_DEVICE bool self_intersects(const Triangle<T, 3>& a, const Triangle<T, 3>& b) {
  return overlaps(bounds(a), bounds(b)) &&
         detail::meet_beyond_shared(detail::corners_of(a), detail::corners_of(b));
}

}  // namespace mortree

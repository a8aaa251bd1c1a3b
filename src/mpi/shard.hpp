#pragma once

#include "mpi/route.hpp"

// What an mpi::Tree holds on each rank.
//
// The points of all ranks are cut into equal ranges of the Morton curve, and each rank gets a copy
// of one range, its *share*, and builds a Bvh over it. Queries are answered for the share, and the
// plan that brought the points takes the answers back to the ranks that gave them.
namespace mortree::mpi::detail {

/// Packs the caller's points, however they lie.
struct PackPoints {
  AnyPoints points;
  int dimensions;
  void* packed;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Vec3d point = points[i];
    for (int axis = 0; axis < dimensions; ++axis) {
      const Offset at = Offset{i} * dimensions + axis;
      if (points.x.is_double) {
        static_cast<double*>(packed)[at] = point[axis];
      } else {
        static_cast<float*>(packed)[at] = static_cast<float>(point[axis]);
      }
    }
  }
};

/// A rank's share of a distributed tree, less what depends on the type of the points. It is in
/// order of global id, so that the local queries break ties as one process would.
template <class Backend>
struct Share {
  std::shared_ptr<Channel> channel;
  std::uint64_t serial;  ///< Tells the ranks whether they all mean the same tree.
  Plan<Backend> home;    ///< The way from the caller's points to the share.
  Buffer<GlobalId, Backend> ids;
  GlobalId highest_id;  ///< No id on any rank is higher.
  bool is_as_given;     ///< Whether the share is the caller's points, in the caller's order.
  Atlas atlas = {};

  std::size_t size() const { return ids.size(); }
  std::size_t given_size() const { return home.origin().size; }
};

/// A share with its points and their tree.
template <class T, int D, class Backend>
struct Shard : Share<Backend> {
  Cell<T, D> cell;
  Buffer<Vec<T, D>, Backend> points;  ///< With the coordinates as given, not wrapped.
  Bvh<Vec<T, D>, Backend> tree;
};

template <class Tree>
auto& shard_of(const Tree& tree) {
  const auto& shard = Access::storage(tree);
  if (!shard) throw InputError("the tree was moved from");
  return *shard;
}

}  // namespace mortree::mpi::detail

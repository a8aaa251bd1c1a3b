#pragma once

#include <memory>

#include <mortree/csr.hpp>
#include <mortree/knn.hpp>
#include <mortree/mpi/communicator.hpp>
#include <mortree/pairs.hpp>

// Queries among the points of all ranks. Row i belongs to this rank's point i, and has what one
// process would find with all the points in order of id.
namespace mortree::mpi {
namespace detail {

template <class T, int D, class Backend>
struct Shard;

template <class T, int D, class Backend>
std::shared_ptr<Shard<T, D, Backend>> make_shard(
    const Backend& backend, const Communicator& communicator,
    const Systems<T, D, typename Backend::Memory>& input, SpanOn<const GlobalId, Backend> ids);

}  // namespace detail

/// An index over the points of all ranks. It keeps its own balanced copy of them, so the caller's
/// may lie on any rank. Move-only.
template <class Point, class Backend>
class Tree {
 public:
  /// From `points(...)` or `periodic(...)`. `ids` are distinct over all ranks, and not negative.
  /// Without them, the points are numbered from 0 in the order of the ranks.
  Tree(const Backend& backend, const Communicator& communicator,
       const detail::QueriesFor<Point, Backend>& input,
       detail::SpanOn<const GlobalId, Backend> ids = {})
      : storage_(detail::make_shard(backend, communicator, input, ids)) {}
  Tree(Tree&&) noexcept = default;
  Tree& operator=(Tree&&) noexcept = default;

 private:
  friend detail::Access;
  std::shared_ptr<detail::Shard<typename Point::Scalar, Point::dimensions, Backend>> storage_;
};

template <class Backend, class Input, class... Ids>
Tree(const Backend&, const Communicator&, const Input&, const Ids&...)
    -> Tree<typename Input::Primitive, Backend>;

/// As mortree::Csr, with global ids. If a query throws, the list is empty.
template <class T, class Backend, int D = 3>
class Csr : mortree::Csr<T, Backend, D> {
  using Local = mortree::Csr<T, Backend, D>;

 public:
  Csr() = default;
  /// All ranks store the same.
  explicit Csr(Store store) : Local(store) {}

  std::size_t size() const { return ids().size(); }
  detail::SpanOn<const GlobalId, Backend> ids() const {
    return detail::used(ids_, detail::Access::storage<const Local>(*this).size);
  }
  using Local::counts;
  using Local::displacements;
  using Local::distances;
  using Local::offsets;
  using Local::shifts;

 private:
  template <class U, int E, class Other>
  friend void neighbors(const Other&, const Tree<Vec<U, E>, Other>&, detail::ScalarOf<Vec<U, E>>,
                        Csr<U, Other, E>&, const NeighborOptions&);
  Buffer<GlobalId, Backend> ids_;
};

/// The k nearest of each point, as mortree::knn gives them.
template <class T, int D, class Backend>
void knn(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree, int k,
         detail::SpanOn<GlobalId, Backend> ids, detail::SpanOn<T, Backend> distances,
         const KnnOptions& options = {});

/// For each point, the others at most `radius` away. The order within a row is repeatable, but
/// depends on the number of ranks. There is no `tree_order`.
template <class T, int D, class Backend>
void neighbors(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree,
               detail::ScalarOf<Vec<T, D>> radius, Csr<T, Backend, D>& list,
               const NeighborOptions& options);

template <class T, int D, class Backend>
void neighbors(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree,
               detail::ScalarOf<Vec<T, D>> radius, Csr<T, Backend, D>& list) {
  neighbors(backend, tree, radius, list, {});
}

/// Friends-of-friends. Labels run from 0 in the order of each group's lowest id. Returns the number
/// of groups on all ranks.
template <class T, int D, class Backend>
GlobalId cluster(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree,
                 detail::ScalarOf<Vec<T, D>> eps, detail::SpanOn<GlobalId, Backend> labels);

}  // namespace mortree::mpi

#include "mpi/lists.hpp"

#include <mortree/lists.hpp>
#include <mortree/mpi.hpp>

#include "core/radius.hpp"
#include "mpi/channel.hpp"
#include "mpi/ids.hpp"
#include "mpi/shard.hpp"
#include "shapes/instantiate.hpp"

// Neighbour lists over all ranks.
//
// A rank fetches the halo of its share, builds a tree over both, and lists the neighbours of its
// own points there. It puts the points in order of global id first, so that half lists and the
// nearest of a row come out as in one process. The rows then go back to the ranks that gave the
// points, and their local ids become global ones as they are packed.
namespace mortree::mpi {
namespace detail {
namespace {

/// The values of this rank's points, and then those of its halo.
template <class Element, class Backend>
Buffer<Element, Backend> with_halo(const Backend& backend, Plan<Backend>& halo,
                                   const Buffer<Element, Backend>& own) {
  Buffer<Element, Backend> all(backend, own.size() + halo.target().size);
  checked_count(all.size(), "points with their halo");
  copy_bytes(backend, all.data(), own.data(), own.size() * sizeof(Element));
  halo.forward(backend, own.data(), all.data() + own.size(), sizeof(Element));
  return all;
}

/// Returns each own point's row in `local`, and sets `global_ids` to the global id of each row.
template <class T, int D, class Backend>
Buffer<Index, Backend> list_locally(const Backend& backend, const Shard<T, D, Backend>& shard,
                                    T radius, const NeighborOptions& options,
                                    mortree::Csr<T, Backend, D>& local,
                                    Buffer<GlobalId, Backend>& global_ids) {
  Plan<Backend> halo = plan_halo(backend, shard.channel, shard.atlas, radius);
  global_ids = with_halo(backend, halo, shard.ids);
  const auto order = order_of_ids(backend, global_ids, shard.highest_id);
  global_ids = gathered(backend, global_ids.data(), order);
  const Bvh tree(
      backend,
      periodic(points(gathered(backend, with_halo(backend, halo, shard.points).data(), order)),
               shard.cell));

  Buffer<T, Backend> reaches(backend, order.size());
  launch(backend, order.size(),
         WriteRadii<T>{order.data(), static_cast<Index>(shard.size()), radius, reaches.data()});
  mortree::neighbors(backend, tree, radii(reaches), local, options);
  return inverse(backend, order);
}

/// Sends the `rows` of `local` to the ranks that gave their points, and fills the caller's list.
template <class T, int D, class Backend>
void return_list(const Backend& backend, Share<Backend>& share,
                 const mortree::Csr<T, Backend, D>& local, SpanOn<const Index, Backend> rows,
                 const GlobalId* global_ids, CsrStorage<T, D, Backend>& list,
                 Buffer<GlobalId, Backend>& ids, std::size_t& total) {
  Buffer<Offset, Backend> starts(backend, share.size()), lengths(backend, share.size());
  launch(backend, share.size(),
         LocateRows{local.offsets().data(), rows.data(), starts.data(), lengths.data()});
  const auto offsets = list.rows.open(backend, share.given_size(), "size a Csr");
  const auto ragged = share.home.lay_out(backend, starts.data(), lengths.data(), offsets);
  total = ragged.total;

  const auto send = [&](const void* from, auto& to, const GlobalId* renamed = nullptr) {
    grow(backend, to, total);
    share.home.backward(backend, ragged, from, to.data(), sizeof(*to.data()), renamed);
  };
  send(local.ids().data(), ids, global_ids);
  if (list.keeps(Store::distances)) send(local.distances().data(), list.distances);
  if (list.keeps(Store::displacements)) send(local.displacements().data(), list.displacements);
  if (list.keeps(Store::shifts)) send(local.shifts().data(), list.shifts);
  if (list.keeps(Store::counts)) {
    grow(backend, list.counts, share.given_size());
    share.home.backward(backend, gathered(backend, local.counts().data(), rows).data(),
                        list.counts.data(), sizeof(Offset));
  }
  share.home.release_buffers();
}

}  // namespace
}  // namespace detail

template <class T, int D, class Backend>
void neighbors(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree,
               ScalarOf<Vec<T, D>> radius, Csr<T, Backend, D>& list,
               const NeighborOptions& options) {
  const detail::ProfileRange range("mpi::neighbors");
  auto& shard = detail::shard_of(tree);
  auto& storage = detail::Access::storage<mortree::Csr<T, Backend, D>>(list);
  storage.rows.clear();
  std::size_t total = 0;
  shard.channel->together([&] {
    detail::checked_squared_radius("the radius", radius);
    if (options.tree_order) throw InputError("a list over several ranks has no tree order");
    shard.channel->require_same(
        "tree, radius, options and stored arrays",
        {static_cast<double>(shard.serial), radius, options.half ? 1.0 : 0.0,
         options.max_neighbors ? *options.max_neighbors : detail::infinity<double>(),
         static_cast<double>(storage.store)});

    mortree::Csr<T, Backend, D> local(storage.store);
    Buffer<GlobalId, Backend> global_ids;
    const auto rows = detail::list_locally(backend, shard, radius, options, local, global_ids);
    detail::return_list(backend, shard, local, {rows.data(), shard.size()}, global_ids.data(),
                        storage, list.ids_, total);
  });
  storage.rows.close(shard.given_size(), total);
}

#define MORTREE_INSTANTIATE_LISTS(Backend, Shape, T, D)                                            \
  template void neighbors(const Backend&, const Tree<Vec<T, D>, Backend>&, T, Csr<T, Backend, D>&, \
                          const NeighborOptions&);
MORTREE_EACH_SHARD(MORTREE_INSTANTIATE_LISTS)

}  // namespace mortree::mpi

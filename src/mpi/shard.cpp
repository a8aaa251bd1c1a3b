#include "mpi/shard.hpp"

#include <mortree/mpi.hpp>

#include "mpi/channel.hpp"
#include "mpi/cut.hpp"
#include "mpi/ids.hpp"
#include "shapes/instantiate.hpp"

namespace mortree::mpi::detail {
namespace {

template <class Backend>
Share<Backend> make_share(const Backend& backend, const std::shared_ptr<Channel>& channel,
                          const AnyPoints& points, const Frame& frame,
                          SpanOn<const GlobalId, Backend> given_ids) {
  const bool has_ids = channel->max_of(given_ids.size()) > 0;
  if (has_ids) require_size("the array of ids", given_ids.size(), points.count);
  auto home = Plan<Backend>::to_ranks(backend, channel, cut_curve(backend, *channel, points, frame),
                                      nullptr, points.count);
  const bool stays = home.origin().remote() == 0 && home.target().remote() == 0;

  Buffer<GlobalId, Backend> ids;
  GlobalId highest = 0;
  if (has_ids) {
    highest = highest_id(backend, *channel, given_ids);
    ids = home.forward(backend, given_ids.data());
    const auto order = order_of_ids(backend, ids, highest);
    ids = gathered(backend, ids.data(), order);
    home.reorder(backend, inverse(backend, order));
  } else {
    // Points arrive rank by rank, so these ids arrive sorted.
    const Prefix prefix = prefix_of(*channel, points.count);
    highest = prefix.total;
    ids = home.forward(backend, sequence(backend, points.count, prefix.before).data());
  }
  return {channel, channel->serial(), std::move(home), std::move(ids), highest, stays && !has_ids};
}

}  // namespace

template <class T, int D, class Backend>
std::shared_ptr<Shard<T, D, Backend>> make_shard(
    const Backend& backend, const Communicator& communicator,
    const Systems<T, D, typename Backend::Memory>& input, SpanOn<const GlobalId, Backend> ids) {
  const ProfileRange range("mpi::Tree");
  const auto& channel = channel_of(communicator);
  std::shared_ptr<Shard<T, D, Backend>> shard;
  channel->together([&] {
    channel->require_same("arguments to the tree", {});
    const auto [given, cell, frame] = survey_input(backend, *channel, input);
    Share<Backend> share = make_share(backend, channel, given, frame, ids);

    Buffer<Vec<T, D>, Backend> own(backend, given.count);
    launch(backend, given.count, PackPoints{given, D, own.data()});
    own = share.home.forward(backend, own.data());
    share.home.release_buffers();

    Bvh tree(backend, periodic(points(own), cell), {routed_leaf_size});
    share.atlas = make_atlas(backend, *channel, AnyTree::of(backend, tree), frame);
    shard.reset(new Shard<T, D, Backend>{std::move(share), cell, std::move(own), std::move(tree)});
  });
  return shard;
}

#define MORTREE_INSTANTIATE_SHARD(Backend, Shape, T, D)                                            \
  template std::shared_ptr<Shard<T, D, Backend>> make_shard(const Backend&, const Communicator&,   \
                                                            const Systems<T, D, Backend::Memory>&, \
                                                            SpanOn<const GlobalId, Backend>);
MORTREE_EACH_SHARD(MORTREE_INSTANTIATE_SHARD)

}  // namespace mortree::mpi::detail

#include "mpi/cluster.hpp"

#include <mortree/cluster.hpp>
#include <mortree/mpi.hpp>
#include <mortree/scan.hpp>

#include "core/radius.hpp"
#include "mpi/channel.hpp"
#include "mpi/ids.hpp"
#include "mpi/shard.hpp"
#include "shapes/instantiate.hpp"

namespace mortree::mpi {
namespace detail {
namespace {

template <class Backend>
struct LocalGroups {
  Buffer<Index, Backend> labels;
  Buffer<Index, Backend> firsts;  ///< The first point with each label.
};

template <class T, int D, class Backend>
LocalGroups<Backend> group_locally(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree,
                                   T eps) {
  Buffer<Index, Backend> labels(backend, tree.size());
  const auto count = static_cast<std::size_t>(mortree::cluster(backend, tree, eps, labels));
  auto firsts = sequence(backend, count, max_count, 0);
  launch(backend, labels.size(), FindFirstMembers{labels.data(), firsts.data()});
  return {std::move(labels), std::move(firsts)};
}

/// The values of the points that go to other ranks, then of those that come.
template <class Element, class Backend>
Buffer<Element, Backend> near_border(const Backend& backend, Plan<Backend>& halo,
                                     const Buffer<Element, Backend>& own) {
  const auto sent = halo.origin().remote_rows();
  Buffer<Element, Backend> values(backend, sent.size() + halo.target().size);
  copy_rows(backend, sent.size(), {own.data(), sent.data()}, {values.data()}, sizeof(Element));
  halo.forward(backend, own.data(), values.data() + sent.size(), sizeof(Element));
  return values;
}

template <class Backend>
std::vector<FragmentLink> find_links(const Backend& backend, const Channel& channel,
                                     Plan<Backend>& halo, const LocalGroups<Backend>& own,
                                     const GlobalId* lowest_ids,
                                     const LocalGroups<Backend>& border) {
  Buffer<Fragment, Backend> fragments(backend, own.labels.size());
  launch(backend, fragments.size(),
         NameFragments{own.labels.data(), lowest_ids, channel.rank(), fragments.data()});
  fragments = near_border(backend, halo, fragments);

  Buffer<FragmentLink, Backend> links(backend, fragments.size()), kept(backend, fragments.size());
  Buffer<std::uint8_t, Backend> flags(backend, fragments.size());
  launch(backend, fragments.size(),
         LinkFragments{fragments.data(), border.labels.data(), border.firsts.data(), links.data(),
                       flags.data()});
  const auto count = static_cast<std::size_t>(compact(backend, links, flags, kept));
  return to_host(backend, kept.span().subspan(0, count));
}

/// Writes the caller's labels, and returns the number of groups.
template <class Backend>
GlobalId label_groups(const Backend& backend, Share<Backend>& share, Plan<Backend>& halo,
                      const LocalGroups<Backend>& own, const LocalGroups<Backend>& border,
                      GlobalId* labels) {
  const auto lowest_ids = gathered(backend, share.ids.data(), own.firsts);
  std::vector<Index> joined;
  std::vector<Fragment> their_roots;
  for (const auto& [label, root] :
       join_fragments(share.channel,
                      find_links(backend, *share.channel, halo, own, lowest_ids.data(), border))) {
    joined.push_back(label);
    their_roots.push_back(root);
  }
  const auto joined_rows = to_backend(backend, joined);

  // Every other fragment has its group's lowest id, and takes that id's place among such ids.
  const std::size_t count = lowest_ids.size();
  auto is_root = sequence<Index>(backend, count, 1, 0);
  scatter(backend, zeros<Index>(backend, joined.size()).data(), joined_rows, is_root.data());
  Buffer<Index, Backend> positions(backend, count);
  const SpanOn<const Index, Backend> roots(
      positions.data(), static_cast<std::size_t>(compact_indices(backend, is_root, positions)));
  const auto numbers = number_ids(backend, share.channel,
                                  gathered(backend, lowest_ids.data(), roots), share.highest_id);
  Buffer<GlobalId, Backend> of_fragment(backend, count);
  scatter(backend, numbers.data(), roots, of_fragment.data());

  const auto fetched = fetch_labels(share.channel, their_roots, [&](const auto& asked) {
    std::vector<Index> rows(asked.size());
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = asked[i].label;
    return to_host(backend, gathered(backend, of_fragment.data(), to_backend(backend, rows)));
  });
  scatter(backend, to_backend(backend, fetched).data(), joined_rows, of_fragment.data());

  share.home.backward(backend, gathered(backend, of_fragment.data(), own.labels).data(), labels,
                      sizeof(GlobalId));
  share.home.release_buffers();
  return prefix_of(*share.channel, roots.size()).total;
}

}  // namespace
}  // namespace detail

template <class T, int D, class Backend>
GlobalId cluster(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree,
                 ScalarOf<Vec<T, D>> eps, SpanOn<GlobalId, Backend> labels) {
  const detail::ProfileRange range("mpi::cluster");
  auto& shard = detail::shard_of(tree);
  GlobalId count = 0;
  shard.channel->together([&] {
    detail::checked_squared_radius("eps", eps);
    detail::require_size("the array of labels", labels.size(), shard.given_size());
    shard.channel->require_same("tree and eps", {static_cast<double>(shard.serial), eps});

    const auto own = detail::group_locally(backend, shard.tree, eps);
    auto halo = detail::plan_halo(backend, shard.channel, shard.atlas, eps);
    const auto near = detail::near_border(backend, halo, shard.points);
    const auto border =
        detail::group_locally(backend, Bvh(backend, periodic(points(near), shard.cell)), eps);
    count = detail::label_groups(backend, shard, halo, own, border, labels.data());
  });
  return count;
}

#define MORTREE_INSTANTIATE_CLUSTER(Backend, Shape, T, D)                       \
  template GlobalId cluster(const Backend&, const Tree<Vec<T, D>, Backend>&, T, \
                            SpanOn<GlobalId, Backend>);
MORTREE_EACH_SHARD(MORTREE_INSTANTIATE_CLUSTER)

}  // namespace mortree::mpi

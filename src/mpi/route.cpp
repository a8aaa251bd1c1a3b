#include "mpi/route.hpp"

#include <algorithm>
#include <array>

#include <mortree/scan.hpp>

#include "mpi/channel.hpp"

namespace mortree::mpi::detail {
namespace {

/// A range of the curve is not convex, and may be in two pieces, so one box would reach far into
/// other ranks.
constexpr std::size_t boxes_per_rank = 32;

/// A patch has at most 1 / `least_patches` of a rank's points, or as many as a leaf can.
constexpr std::size_t least_patches = 2048;

template <class Backend>
std::vector<Patch> find_patches(const Backend& backend, const AnyTree& tree, const Frame& frame,
                                int rank) {
  const std::size_t count = tree.points.count;
  if (count == 0) return {};
  auto flags = zeros<std::uint8_t>(backend, count + 1);
  const Index most = std::max(routed_leaf_size, static_cast<Index>(count / least_patches));
  launch(backend, tree.leaf_count, FlagPatches{tree, most, flags.data()});
  Buffer<Index, Backend> borders(backend, count + 1);
  Buffer<Patch, Backend> patches(
      backend, static_cast<std::size_t>(compact_indices(backend, flags, borders) - 1));
  launch(backend, patches.size(), BoundPatches{tree, frame, borders.data(), rank, patches.data()});
  return to_host(backend, patches);
}

/// Shows each rank the patches that are near its boxes, and returns those that were shown here.
std::vector<Patch> trade_patches(const std::shared_ptr<Channel>& channel, const Atlas& atlas,
                                 double radius) {
  const RankTreeView others{atlas.others.data(), static_cast<Index>(atlas.others.size()),
                            atlas.frame};
  std::vector<Index> ranks, sources;
  for (std::size_t i = 0; i < atlas.patches.size(); ++i) {
    others.for_each_near(atlas.patches[i].box, atlas.frame.widened(radius), [&](const auto& leaf) {
      ranks.push_back(leaf.rank);
      sources.push_back(static_cast<Index>(i));
      return true;
    });
  }
  const Cpu host(1);
  auto plan = Plan<Cpu>::to_ranks(host, channel, ranks, sources.data(), atlas.patches.size());
  return to_host(host, plan.forward(host, atlas.patches.data()));
}

}  // namespace

template <class Backend>
Atlas make_atlas(const Backend& backend, Channel& channel, const AnyTree& tree,
                 const Frame& frame) {
  Atlas atlas{tree, frame, find_patches(backend, tree, frame, channel.rank()), {}};
  const std::vector<Box3d> boxes = cover(atlas.patches, boxes_per_rank);
  std::array<Box3d, boxes_per_rank> padded;
  std::fill(std::copy(boxes.begin(), boxes.end(), padded.begin()), padded.end(), Box3d::empty());

  std::vector<Patch> theirs;
  Offset rank = 0;
  for (const auto& of_rank : channel.gather(padded)) {
    for (const Box3d& box : of_rank) {
      if (rank != channel.rank() && is_ordered(box)) theirs.push_back({box, rank});
    }
    ++rank;
  }
  atlas.others = build_rank_tree(theirs);
  return atlas;
}

template <class Backend>
Buffer<Offset, Backend> count_routes(const Backend& backend, const Routing& routing) {
  auto offsets = zeros<Offset>(backend, routing.tree.points.count + 1);
  if (routing.others.size == 0) return offsets;
  launch(backend, routing.tree.leaf_count, CountRoutes{routing, offsets.data()});
  exclusive_scan(backend, offsets, offsets);
  return offsets;
}

template <class Backend>
Routes<Backend> list_routes(const Backend& backend, const Routing& routing, const Offset* offsets,
                            std::size_t begin, std::size_t end, std::size_t count) {
  checked_count(count, "particles to send");
  Routes<Backend> routes{{backend, count}, {backend, count}};
  launch(backend, count > 0 ? routing.tree.leaf_count : 0,
         ListRoutes{routing, offsets, static_cast<Index>(begin), static_cast<Index>(end),
                    routes.ranks.data(), routes.sources.data()});
  return routes;
}

template <class Backend>
Plan<Backend> plan_halo(const Backend& backend, const std::shared_ptr<Channel>& channel,
                        const Atlas& atlas, double radius) {
  const auto nodes = to_backend(backend, build_rank_tree(trade_patches(channel, atlas, radius)));
  const Routing routing{
      atlas.tree, {nodes.data(), static_cast<Index>(nodes.size()), atlas.frame}, radius};
  const std::size_t size = atlas.tree.points.count;
  const auto offsets = count_routes(backend, routing);
  const auto count = static_cast<std::size_t>(download(backend, offsets.data() + size));
  const auto routes = list_routes(backend, routing, offsets.data(), 0, size, count);
  return Plan<Backend>::to_ranks(backend, channel, routes.ranks, routes.sources.data(), size);
}

#define MORTREE_INSTANTIATE_ROUTE(Backend)                                                         \
  template Atlas make_atlas(const Backend&, Channel&, const AnyTree&, const Frame&);               \
  template Buffer<Offset, Backend> count_routes(const Backend&, const Routing&);                   \
  template Routes<Backend> list_routes(const Backend&, const Routing&, const Offset*, std::size_t, \
                                       std::size_t, std::size_t);                                  \
  template Plan<Backend> plan_halo(const Backend&, const std::shared_ptr<Channel>&, const Atlas&,  \
                                   double);
MORTREE_EACH_BACKEND(MORTREE_INSTANTIATE_ROUTE)

}  // namespace mortree::mpi::detail

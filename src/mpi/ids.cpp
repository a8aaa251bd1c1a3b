#include "mpi/ids.hpp"

#include <algorithm>
#include <numeric>
#include <string>

#include "core/sort.hpp"
#include "mpi/channel.hpp"
#include "mpi/cut.hpp"
#include "mpi/plan.hpp"

namespace mortree::mpi::detail {
namespace {

/// Whether each rank's rising ids are above those of the ranks before it.
template <class Backend>
bool are_in_rank_order(const Backend& backend, Channel& channel,
                       SpanOn<const GlobalId, Backend> ids) {
  struct Range {
    GlobalId first = no_id, last = no_id;
  };
  Range own;
  if (!ids.empty()) own = {download(backend, ids.begin()), download(backend, ids.end() - 1)};
  GlobalId last = no_id;
  for (const Range& range : channel.gather(own)) {
    if (range.first == no_id) continue;
    if (range.first <= last) return false;
    last = range.last;
  }
  return true;
}

}  // namespace

Prefix prefix_of(Channel& channel, std::size_t count) {
  const std::vector<GlobalId> counts = channel.gather(static_cast<GlobalId>(count));
  return {std::accumulate(counts.begin(), counts.begin() + channel.rank(), GlobalId{0}),
          std::accumulate(counts.begin(), counts.end(), GlobalId{0})};
}

template <class Backend>
GlobalId highest_id(const Backend& backend, Channel& channel, SpanOn<const GlobalId, Backend> ids) {
  auto found = zeros<std::uint64_t>(backend, 2);
  launch(backend, ids.size(), SurveyIds{ids.data(), found.data()});
  const std::vector<std::uint64_t> words = to_host(backend, found);
  if (words[1] != 0) {
    throw InputError("point " + std::to_string(max_count - static_cast<Index>(words[1])) +
                     " has a negative id");
  }
  return static_cast<GlobalId>(channel.max_of(words[0]));
}

template <class Backend>
Buffer<Index, Backend> order_of_ids(const Backend& backend, SpanOn<const GlobalId, Backend> ids,
                                    GlobalId highest) {
  const std::size_t count = ids.size();
  Buffer<Index, Backend> order(backend, count);
  auto repeated = zeros<std::uint64_t>(backend, 1);

  const auto lock = lock_scratch(backend);
  auto pairs = stage_scratch(backend, [&](Arena& arena) { return take_keyed_ids(arena, count); });
  launch(backend, count, Sequence<Index>{pairs.ids, 0, 1});
  const int bits = width_of(static_cast<std::uint64_t>(highest));
  for (int shift = 0; shift < bits; shift += 32) {
    launch(backend, count, TakeIdBits{ids.data(), pairs.ids, shift, pairs.keys});
    pairs = sort_by_key(backend, pairs, static_cast<Index>(count), std::min(32, bits - shift));
  }
  copy_bytes(backend, order.data(), pairs.ids, count * sizeof(Index));

  launch(backend, count, FindRepeatedId{ids.data(), order.data(), repeated.data()});
  const std::uint64_t word = download(backend, repeated.data());
  if (word != 0) throw InputError("two points have the id " + std::to_string(word - 1));
  return order;
}

template <class Backend>
Buffer<GlobalId, Backend> number_ids(const Backend& backend,
                                     const std::shared_ptr<Channel>& channel,
                                     SpanOn<const GlobalId, Backend> ids, GlobalId highest) {
  if (are_in_rank_order(backend, *channel, ids)) {
    return sequence(backend, ids.size(), prefix_of(*channel, ids.size()).before);
  }
  auto plan = Plan<Backend>::to_ranks(backend, channel, cut_ids(backend, *channel, ids, highest),
                                      nullptr, ids.size());
  const auto order = order_of_ids(backend, plan.forward(backend, ids.data()), highest);
  plan.reorder(backend, inverse(backend, order));
  const auto in_order = sequence(backend, order.size(), prefix_of(*channel, order.size()).before);
  Buffer<GlobalId, Backend> numbers(backend, ids.size());
  plan.backward(backend, in_order.data(), numbers.data(), sizeof(GlobalId));
  return numbers;
}

#define MORTREE_INSTANTIATE_IDS(Backend)                                                         \
  template GlobalId highest_id(const Backend&, Channel&, SpanOn<const GlobalId, Backend>);       \
  template Buffer<Index, Backend> order_of_ids(const Backend&, SpanOn<const GlobalId, Backend>,  \
                                               GlobalId);                                        \
  template Buffer<GlobalId, Backend> number_ids(const Backend&, const std::shared_ptr<Channel>&, \
                                                SpanOn<const GlobalId, Backend>, GlobalId);
MORTREE_EACH_BACKEND(MORTREE_INSTANTIATE_IDS)

}  // namespace mortree::mpi::detail

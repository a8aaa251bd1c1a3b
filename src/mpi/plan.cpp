#include "mpi/plan.hpp"

#include <mortree/scan.hpp>

#include "core/sort.hpp"
#include "mpi/channel.hpp"

namespace mortree::mpi::detail {
namespace {

template <class Backend>
Packing<Backend> packing_of(const Backend& backend, const Side<Backend>& side,
                            const Offset* lengths) {
  auto starts = zeros<Offset>(backend, side.remote() + 1);
  copy_rows(backend, side.remote(), {lengths, side.rows.data()}, {starts.data()}, sizeof(Offset));
  exclusive_scan(backend, starts, starts);
  auto borders =
      to_host(backend, gathered(backend, starts.data(), to_backend(backend, side.borders)));
  return {std::move(starts), std::move(borders)};
}

}  // namespace

template <class Backend>
Side<Backend> sort_by_rank(const Backend& backend, const Channel& channel,
                           SpanOn<const Index, Backend> ranks, const Index* sources,
                           std::size_t size) {
  const Index count = checked_count(ranks.size(), "particles to send");
  const auto rank_count = static_cast<std::size_t>(channel.size());
  Side<Backend> side;
  side.size = size;
  side.rows = Buffer<Index, Backend>(backend, ranks.size());
  auto ends = zeros<Index>(backend, rank_count + 1);

  const auto lock = lock_scratch(backend);
  auto pairs =
      stage_scratch(backend, [&](Arena& arena) { return take_keyed_ids(arena, ranks.size()); });
  launch(backend, ranks.size(),
         KeyByRank{ranks.data(), sources, channel.rank(), channel.size(), pairs.keys, pairs.ids});
  pairs = sort_by_key(backend, pairs, count, width_of(rank_count));
  launch(backend, ranks.size(), FindEnds{pairs.keys, count, ends.data()});
  copy_bytes(backend, side.rows.data(), pairs.ids, ranks.size() * sizeof(Index));

  const std::vector<Index> found = to_host(backend, ends);
  for (std::size_t rank = 0; rank < rank_count; ++rank) {
    if (found[rank] == 0) continue;
    side.ranks.push_back(static_cast<int>(rank));
    side.borders.push_back(found[rank]);
  }
  return side;
}

template <class Backend>
std::vector<Offset> count_arrivals(Channel& channel, const Side<Backend>& origin) {
  std::vector<Offset> counts(static_cast<std::size_t>(channel.size()));
  for (std::size_t i = 0; i < origin.ranks.size(); ++i) {
    counts[static_cast<std::size_t>(origin.ranks[i])] = origin.borders[i + 1] - origin.borders[i];
  }
  counts[static_cast<std::size_t>(channel.rank())] = static_cast<Offset>(origin.kept());
  return channel.transpose(counts);
}

template <class Backend>
Plan<Backend>::Plan(const Backend& backend, std::shared_ptr<Channel> channel, Side<Backend> origin,
                    const std::vector<Offset>& arrivals)
    : channel_(std::move(channel)), origin_(std::move(origin)) {
  target_.size = total_of(arrivals);
  checked_count(target_.size, "particles for one rank");
  Index before = 0;
  for (int rank = 0; rank < channel_->size(); ++rank) {
    const auto count = static_cast<Index>(arrivals[static_cast<std::size_t>(rank)]);
    if (rank == channel_->rank()) before = target_.borders.back();
    if (rank == channel_->rank() || count == 0) continue;
    target_.ranks.push_back(rank);
    target_.borders.push_back(target_.borders.back() + count);
  }

  // The rows that stay take their rank's turn in the array.
  target_.rows = Buffer<Index, Backend>(backend, target_.size);
  const auto number = [&](Index begin, Index end, Index first) {
    launch(backend, static_cast<std::size_t>(end - begin),
           Sequence<Index>{target_.rows.data() + begin, first, 1});
  };
  const Index remote = target_.borders.back();
  const auto kept = static_cast<Index>(origin_.kept());
  number(0, before, 0);
  number(before, remote, before + kept);
  number(remote, remote + kept, before);
}

template <class Backend>
Plan<Backend> Plan<Backend>::to_ranks(const Backend& backend,
                                      const std::shared_ptr<Channel>& channel,
                                      SpanOn<const Index, Backend> ranks, const Index* sources,
                                      std::size_t size) {
  Side<Backend> origin = sort_by_rank(backend, *channel, ranks, sources, size);
  const std::vector<Offset> arrivals = count_arrivals(*channel, origin);
  return Plan(backend, channel, std::move(origin), arrivals);
}

template <class Backend>
void Plan<Backend>::reorder(const Backend& backend, const Buffer<Index, Backend>& places) {
  target_.rows = gathered(backend, places.data(), target_.rows);
}

template <class Backend>
void Plan<Backend>::forward(const Backend& backend, const void* from, void* to, std::size_t bytes) {
  transfer(backend, {origin_}, {target_}, from, to, bytes, nullptr);
}

template <class Backend>
void Plan<Backend>::backward(const Backend& backend, const void* from, void* to,
                             std::size_t bytes) {
  transfer(backend, {target_}, {origin_}, from, to, bytes, nullptr);
}

template <class Backend>
Ragged<Backend> Plan<Backend>::lay_out(const Backend& backend, const Offset* starts,
                                       const Offset* lengths, SpanOn<Offset, Backend> offsets) {
  Offset* total = offsets.data() + origin_.size;
  backward(backend, lengths, offsets.data(), sizeof(Offset));
  zero_bytes(backend, total, sizeof(Offset));
  Ragged<Backend> ragged{starts, offsets.data(), packing_of(backend, target_, lengths),
                         packing_of(backend, origin_, offsets.data()), 0};
  exclusive_scan(backend, offsets, offsets);
  ragged.total = static_cast<std::size_t>(download(backend, total));
  return ragged;
}

template <class Backend>
void Plan<Backend>::backward(const Backend& backend, const Ragged<Backend>& ragged,
                             const void* from, void* to, std::size_t bytes,
                             const GlobalId* global_ids) {
  transfer(backend, {target_, ragged.starts, &ragged.sent},
           {origin_, ragged.offsets, &ragged.received}, from, to, bytes, global_ids);
}

template <class Backend>
void Plan<Backend>::release_buffers() {
  outbox_ = {};
  inbox_ = {};
  staged_outbox_ = {};
  staged_inbox_ = {};
}

template <class Backend>
void Plan<Backend>::transfer(const Backend& backend, const End& sender, const End& receiver,
                             const void* from, void* to, std::size_t bytes,
                             const GlobalId* global_ids) {
  const auto border = [&](const End& end, std::size_t i) {
    const Offset elements = end.packing != nullptr ? end.packing->borders[i] : end.side.borders[i];
    return static_cast<std::size_t>(elements) * bytes;
  };
  const auto messages = [&](const End& end, char* box) {
    std::vector<Message> list;
    list.reserve(end.side.ranks.size());
    for (std::size_t i = 0; i < end.side.ranks.size(); ++i) {
      list.push_back(
          {end.side.ranks[i], box + border(end, i), border(end, i + 1) - border(end, i)});
    }
    return list;
  };
  const auto packed_starts = [](const End& end) {
    return end.packing != nullptr ? end.packing->starts.data() : nullptr;
  };
  const std::size_t out_bytes = border(sender, sender.side.ranks.size());
  const std::size_t in_bytes = border(receiver, receiver.side.ranks.size());
  const Index* sources = sender.side.rows.data();
  const Index* targets = receiver.side.rows.data();

  grow(backend, outbox_, out_bytes);
  grow(backend, inbox_, in_bytes);
  copy_rows(backend, sender.side.remote(), {from, sources, sender.starts},
            {outbox_.data(), nullptr, packed_starts(sender)}, bytes, global_ids);
  if (std::is_same_v<Backend, Cpu> || channel_->uses_device_buffers()) {
    // MPI knows nothing of the stream.
    backend.synchronize();
    channel_->trade(messages(sender, outbox_.data()), messages(receiver, inbox_.data()));
  } else {
    const Cpu host(1);
    grow(host, staged_outbox_, out_bytes);
    grow(host, staged_inbox_, in_bytes);
    download_bytes(backend, staged_outbox_.data(), outbox_.data(), out_bytes);
    channel_->trade(messages(sender, staged_outbox_.data()),
                    messages(receiver, staged_inbox_.data()));
    upload_bytes(backend, inbox_.data(), staged_inbox_.data(), in_bytes);
  }
  copy_rows(backend, receiver.side.remote(), {inbox_.data(), nullptr, packed_starts(receiver)},
            {to, targets, receiver.starts}, bytes);
  if (from != to) {
    copy_rows(backend, sender.side.kept(), {from, sources + sender.side.remote(), sender.starts},
              {to, targets + receiver.side.remote(), receiver.starts}, bytes, global_ids);
  }
  backend.synchronize();
}

#define MORTREE_INSTANTIATE_PLAN(Backend)                                                       \
  template Side<Backend> sort_by_rank(const Backend&, const Channel&,                           \
                                      SpanOn<const Index, Backend>, const Index*, std::size_t); \
  template std::vector<Offset> count_arrivals(Channel&, const Side<Backend>&);                  \
  template class Plan<Backend>;
MORTREE_EACH_BACKEND(MORTREE_INSTANTIATE_PLAN)

}  // namespace mortree::mpi::detail

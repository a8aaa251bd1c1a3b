#include <mortree/mpi.hpp>

#include "core/radius.hpp"
#include "mpi/channel.hpp"
#include "mpi/cut.hpp"
#include "mpi/route.hpp"
#include "shapes/instantiate.hpp"

// `decompose`, `halo`, and the transfers through the Exchange that they return.
namespace mortree::mpi::detail {
namespace {

template <class Backend>
void adopt(ExchangeStorage<Backend>& exchange, Plan<Backend> plan) {
  exchange.source_size = plan.origin().size;
  exchange.size = plan.target().size;
  exchange.sent = plan.origin().remote();
  exchange.plan = std::make_shared<Plan<Backend>>(std::move(plan));
}

}  // namespace

template <class Backend>
void run_transfer(const Backend& backend, const ExchangeStorage<Backend>& exchange,
                  const Transfer& transfer) {
  Channel& channel = *channel_of(exchange.communicator);
  channel.together([&] {
    const bool is_forward = transfer.direction == Direction::forward;
    if (!is_forward && exchange.is_halo) {
      throw InputError("a halo cannot go backward: a particle may have copies on several ranks");
    }
    if (transfer.width > max_count / transfer.element_bytes) {
      throw InputError("a width of " + std::to_string(transfer.width) +
                       " is past the limit of 2^31 - 1 bytes for each particle");
    }
    const std::size_t bytes = transfer.element_bytes * transfer.width;
    const std::size_t sources = is_forward ? exchange.source_size : exchange.size;
    const std::size_t targets = is_forward ? exchange.size : exchange.source_size;
    require_size("the array to send", transfer.from_size, sources * transfer.width);
    if (transfer.to_size < targets * transfer.width) {
      throw BufferTooSmall(static_cast<Offset>(targets * transfer.width),
                           static_cast<Offset>(transfer.to_size), "array to fill");
    }
    if (sources > 0 && targets > 0) {
      require_apart(transfer.from, sources * bytes, transfer.to, targets * bytes);
    }
    channel.require_same(
        "exchange, direction and bytes for each particle",
        {static_cast<double>(exchange.serial), is_forward ? 1.0 : 0.0, static_cast<double>(bytes)});
    if (is_forward) return exchange.plan->forward(backend, transfer.from, transfer.to, bytes);
    exchange.plan->backward(backend, transfer.from, transfer.to, bytes);
  });
}

template <class T, int D, class Backend>
ExchangeStorage<Backend> run_decompose(const Backend& backend, const Communicator& communicator,
                                       const Systems<T, D, typename Backend::Memory>& input,
                                       SpanOn<const T, Backend> weights) {
  const auto& channel = channel_of(communicator);
  ExchangeStorage<Backend> exchange{communicator, channel->serial()};
  channel->together([&] {
    channel->require_same("arguments to decompose", {});
    const auto surveyed = survey_input(backend, *channel, input);
    const auto owners =
        cut_curve(backend, *channel, surveyed.points, surveyed.frame,
                  AnyColumn::of(column<T>(weights.data(), 0, sizeof(T))), weights.size());
    adopt(exchange, Plan<Backend>::to_ranks(backend, channel, owners, nullptr, input.size()));
    backend.synchronize();
  });
  return exchange;
}

template <class T, int D, class Backend>
ExchangeStorage<Backend> run_halo(const Backend& backend, const Communicator& communicator,
                                  const Systems<T, D, typename Backend::Memory>& input, T radius) {
  const auto& channel = channel_of(communicator);
  ExchangeStorage<Backend> exchange{communicator, channel->serial()};
  exchange.is_halo = true;
  channel->together([&] {
    checked_squared_radius("the radius", radius);
    channel->require_same("radius of the halo", {radius});
    const Frame frame = survey_input(backend, *channel, input).frame;
    const Bvh tree(backend, input, {routed_leaf_size});
    const Atlas atlas = make_atlas(backend, *channel, AnyTree::of(backend, tree), frame);
    adopt(exchange, plan_halo(backend, channel, atlas, radius));
    backend.synchronize();
  });
  return exchange;
}

#define MORTREE_INSTANTIATE_TRANSFER(Backend) \
  template void run_transfer(const Backend&, const ExchangeStorage<Backend>&, const Transfer&);
MORTREE_EACH_BACKEND(MORTREE_INSTANTIATE_TRANSFER)

#define MORTREE_INSTANTIATE_EXCHANGES(Backend, Shape, T, D)                              \
  template ExchangeStorage<Backend> run_decompose(const Backend&, const Communicator&,   \
                                                  const Systems<T, D, Backend::Memory>&, \
                                                  SpanOn<const T, Backend>);             \
  template ExchangeStorage<Backend> run_halo(const Backend&, const Communicator&,        \
                                             const Systems<T, D, Backend::Memory>&, T);
MORTREE_EACH_SHARD(MORTREE_INSTANTIATE_EXCHANGES)

}  // namespace mortree::mpi::detail

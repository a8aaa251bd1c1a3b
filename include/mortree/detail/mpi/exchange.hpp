#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <mortree/buffer.hpp>
#include <mortree/systems.hpp>

// The exchanges and trees that are compiled into the library.
namespace mortree::mpi {

using GlobalId = std::int64_t;

class Communicator;

template <class Backend>
class Exchange;

namespace detail {

using namespace mortree::detail;

class Channel;

template <class Backend>
class Plan;

enum class Direction { forward, backward };

/// Exchanges only move bytes, so one compiled form serves every element type.
struct Transfer {
  Direction direction;
  const void* from;
  std::size_t from_size;
  void* to;
  std::size_t to_size;
  std::size_t element_bytes;
  std::size_t width;  ///< The elements for each particle.
};

template <class Backend>
struct ExchangeStorage {
  /// A Communicator. Its type is made to depend on the back end, as it is not complete here.
  std::conditional_t<true, Communicator, Backend> communicator;
  std::uint64_t serial;  ///< Tells the ranks whether they all mean the same exchange.
  std::shared_ptr<Plan<Backend>> plan = {};
  std::size_t source_size = 0, size = 0, sent = 0;
  bool is_halo = false;
};

template <class Backend>
Exchange<Backend> exchange_of(ExchangeStorage<Backend> storage) {
  return Exchange<Backend>(std::move(storage));
}

template <class Backend>
void run_transfer(const Backend& backend, const ExchangeStorage<Backend>& exchange,
                  const Transfer& transfer);

template <class T, int D, class Backend>
ExchangeStorage<Backend> run_decompose(const Backend& backend, const Communicator& communicator,
                                       const Systems<T, D, typename Backend::Memory>& input,
                                       SpanOn<const T, Backend> weights);

template <class T, int D, class Backend>
ExchangeStorage<Backend> run_halo(const Backend& backend, const Communicator& communicator,
                                  const Systems<T, D, typename Backend::Memory>& input, T radius);

template <class T, int D, class Backend>
struct Shard;

template <class T, int D, class Backend>
std::shared_ptr<Shard<T, D, Backend>> make_shard(
    const Backend& backend, const Communicator& communicator,
    const Systems<T, D, typename Backend::Memory>& input, SpanOn<const GlobalId, Backend> ids);

}  // namespace detail

}  // namespace mortree::mpi

#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <mortree/buffer.hpp>
#include <mortree/mpi/communicator.hpp>
#include <mortree/systems.hpp>

namespace mortree::mpi {
namespace detail {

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
  std::size_t width;
};

template <class Backend>
struct ExchangeStorage {
  Communicator communicator;
  std::uint64_t serial;  ///< Tells the ranks whether they all mean the same exchange.
  std::shared_ptr<Plan<Backend>> plan = {};
  std::size_t source_size = 0, size = 0, sent = 0;
  bool is_halo = false;
};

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

}  // namespace detail

/// Says which particles go to which ranks, and takes any number of their arrays there without a
/// search. Made by `decompose` and `halo`. Move-only.
///
/// An array has `width` trivially copyable elements for each particle. Particles arrive in the
/// order of the ranks that they come from.
template <class Backend>
class Exchange {
 public:
  explicit Exchange(detail::ExchangeStorage<Backend> storage) : storage_(std::move(storage)) {}
  Exchange(Exchange&&) noexcept = default;
  Exchange& operator=(Exchange&&) noexcept = default;

  /// The number of particles that this rank gave.
  std::size_t source_size() const { return storage_.source_size; }
  /// The number that it gets, with those that stay.
  std::size_t size() const { return storage_.size; }
  /// The number that it sends to other ranks, counting each copy.
  std::size_t sent() const { return storage_.sent; }

  /// From `source_size()` particles to the front of `to`. Throws BufferTooSmall unless that has
  /// room for `size()`.
  template <class From, class To, class = detail::DataOf<To>>
  void forward(const Backend& backend, const From& from, To&& to, std::size_t width = 1) const {
    transfer<detail::ElementOf<To>>(backend, detail::Direction::forward, from, to, width);
  }

  /// The same into a new array.
  template <class From>
  auto forward(const Backend& backend, const From& from, std::size_t width = 1) const {
    Buffer<detail::ValueOf<From>, Backend> to;
    storage_.communicator.together([&] { to = decltype(to)(backend, size() * width); });
    forward(backend, from, to, width);
    return to;
  }

  /// From `size()` particles back to where each came from. Not for a halo.
  template <class From, class To>
  void backward(const Backend& backend, const From& from, To&& to, std::size_t width = 1) const {
    transfer<detail::ElementOf<To>>(backend, detail::Direction::backward, from, to, width);
  }

 private:
  template <class Element>
  void transfer(const Backend& backend, detail::Direction direction,
                detail::SpanOn<const Element, Backend> from, detail::SpanOn<Element, Backend> to,
                std::size_t width) const {
    static_assert(std::is_trivially_copyable_v<Element>);
    detail::run_transfer(
        backend, storage_,
        {direction, from.data(), from.size(), to.data(), to.size(), sizeof(Element), width});
  }

  friend detail::Access;
  detail::ExchangeStorage<Backend> storage_;
};

/// Cuts the Morton curve through all ranks' `points(...)` or `periodic(...)` into one range a
/// rank, of equal count or of equal weight, and returns the way to the new owners.
template <class Backend, class Input>
Exchange<Backend> decompose(
    const Backend& backend, const Communicator& communicator, const Input& input,
    detail::SpanOn<const detail::ScalarOf<typename Input::Primitive>, Backend> weights = {}) {
  return Exchange(
      detail::run_decompose(backend, communicator, detail::SystemsOf<Input>(input), weights));
}

/// Brings each rank a copy of every particle of another rank that is within `radius` of one of its
/// own, and of a few that are farther. A particle comes once, however many of its images are near.
/// Any decomposition is right, and a compact one makes the halo small.
template <class Backend, class Input>
Exchange<Backend> halo(const Backend& backend, const Communicator& communicator, const Input& input,
                       detail::ScalarOf<typename Input::Primitive> radius) {
  return Exchange(detail::run_halo(backend, communicator, detail::SystemsOf<Input>(input), radius));
}

}  // namespace mortree::mpi

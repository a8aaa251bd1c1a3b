#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <mortree/csr.hpp>
#include <mortree/detail/mpi/exchange.hpp>
#include <mortree/detail/mpi/particles.hpp>
#include <mortree/knn.hpp>
#include <mortree/pairs.hpp>
#include <mortree/particle_set.hpp>

// Particles on the ranks of an MPI communicator. Link mortree::mpi.
//
// Every call that takes a communicator, or something that was made with one, is collective and
// blocks. If it throws on one rank, it throws the same error on all.
namespace mortree::mpi {

/// Names a particle on all ranks.
using GlobalId = std::int64_t;

struct CommunicatorOptions {
  /// Whether MPI is handed device memory, or copies of it on the host. By default, MPI is asked.
  std::optional<bool> device_buffers = {};
  /// Longer messages go in pieces. From 1 to 2^31 - 1, and the same on all ranks.
  std::size_t max_message_bytes = std::size_t{1} << 30;
};

/// What this rank has sent.
struct Traffic {
  std::uint64_t messages = 0;  ///< Messages to single ranks.
  std::uint64_t bytes = 0;     ///< The bytes in those messages.
  std::uint64_t collectives = 0;
  std::uint64_t collective_bytes = 0;  ///< The bytes in the results of the collectives.
};

/// A duplicate of the caller's communicator, so that no message can meet one of the caller's.
/// Copies share it, as do the exchanges and trees that are made with it. They are for one thread
/// at a time, and may outlive MPI_Finalize.
class Communicator {
 public:
  explicit Communicator(MPI_Comm communicator, const CommunicatorOptions& options = {});

  int rank() const;
  int size() const;
  bool uses_device_buffers() const;
  Traffic traffic() const;

  /// Runs `work`, and throws on all ranks if that throws on any. It may make mortree's collective
  /// calls, but none of MPI's own, where the others would wait for a rank that has failed.
  void together(const std::function<void()>& work) const;

 private:
  friend detail::Access;
  std::shared_ptr<detail::Channel> storage_;
};

/// Says which particles go to which ranks, and takes any number of their arrays there without a
/// search. Made by `decompose` and `halo`. Move-only.
///
/// An array has `width` trivially copyable elements for each particle. Particles arrive in the
/// order of the ranks that they come from.
template <class Backend>
class Exchange {
 public:
  Exchange(Exchange&&) noexcept = default;
  Exchange& operator=(Exchange&&) noexcept = default;

  /// The number of particles that this rank gave.
  std::size_t source_size() const { return storage_.source_size; }
  /// The number that it gets, with those that stay.
  std::size_t size() const { return storage_.size; }
  /// The number that it sends to other ranks, counting each copy.
  std::size_t sent() const { return storage_.sent; }

  /// Takes the values of `source_size()` particles to the front of `to`. Throws BufferTooSmall
  /// unless that has room for those of `size()`.
  template <class From, class To, class = std::enable_if_t<!std::is_convertible_v<To, std::size_t>>>
  void forward(const Backend& backend, const From& from, To&& to, std::size_t width = 1) const {
    const detail::ProfileRange range("mpi::Exchange::forward");
    transfer<detail::ElementOf<To>>(backend, detail::Direction::forward, from, to, width);
  }

  /// The same into a new array.
  template <class From>
  auto forward(const Backend& backend, const From& from, std::size_t width = 1) const {
    const detail::ProfileRange range("mpi::Exchange::forward");
    Buffer<detail::ValueOf<From>, Backend> to;
    storage_.communicator.together([&] { to = decltype(to)(backend, size() * width); });
    forward(backend, from, to, width);
    return to;
  }

  /// Takes the values of `size()` particles back to where each came from. A halo refuses this.
  template <class From, class To>
  void backward(const Backend& backend, const From& from, To&& to, std::size_t width = 1) const {
    const detail::ProfileRange range("mpi::Exchange::backward");
    transfer<detail::ElementOf<To>>(backend, detail::Direction::backward, from, to, width);
  }

 private:
  friend Exchange detail::exchange_of<Backend>(detail::ExchangeStorage<Backend> storage);
  explicit Exchange(detail::ExchangeStorage<Backend> storage) : storage_(std::move(storage)) {}

  template <class Element>
  void transfer(const Backend& backend, detail::Direction direction,
                SpanOn<const Element, Backend> from, SpanOn<Element, Backend> to,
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
    SpanOn<const ScalarOf<typename Input::Primitive>, Backend> weights = {}) {
  const detail::ProfileRange range("mpi::decompose");
  return detail::exchange_of(
      detail::run_decompose(backend, communicator, SystemsOf<Input>(input), weights));
}

/// Brings each rank a copy of every particle of another rank that is within `radius` of one of its
/// own, and of a few that are farther. A particle comes once, however many of its images are near.
/// Any decomposition is right, and a compact one makes the halo small.
template <class Backend, class Input>
Exchange<Backend> halo(const Backend& backend, const Communicator& communicator, const Input& input,
                       ScalarOf<typename Input::Primitive> radius) {
  const detail::ProfileRange range("mpi::halo");
  return detail::exchange_of(
      detail::run_halo(backend, communicator, SystemsOf<Input>(input), radius));
}

// Queries among the points of all ranks. Row i belongs to this rank's point i, and has what one
// process would find with all the points in order of id.

/// An index over the points of all ranks. It keeps its own balanced copy of them, so the caller's
/// may lie on any rank. Move-only.
template <class Point, class Backend>
class Tree {
 public:
  /// Builds from `points(...)` or `periodic(...)`. `ids` are distinct over all ranks, and not
  /// negative. Without them, the points are numbered from 0 in the order of the ranks.
  Tree(const Backend& backend, const Communicator& communicator,
       const QueriesFor<Point, Backend>& input, SpanOn<const GlobalId, Backend> ids = {})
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
  /// All ranks must pass the same `store`.
  explicit Csr(Store store) : Local(store) {}

  std::size_t size() const { return ids().size(); }
  SpanOn<const GlobalId, Backend> ids() const {
    return detail::Access::storage<const Local>(*this).rows.of_entries(ids_);
  }
  using Local::counts;
  using Local::displacements;
  using Local::distances;
  using Local::offsets;
  using Local::shifts;

 private:
  template <class U, int E, class Other>
  friend void neighbors(const Other&, const Tree<Vec<U, E>, Other>&, ScalarOf<Vec<U, E>>,
                        Csr<U, Other, E>&, const NeighborOptions&);
  Buffer<GlobalId, Backend> ids_;
};

/// The k nearest of each point, as mortree::knn gives them.
template <class T, int D, class Backend>
void knn(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree, int k,
         SpanOn<GlobalId, Backend> ids, SpanOn<T, Backend> distances,
         const KnnOptions& options = {});

/// For each point, the others at most `radius` away. The order within a row is repeatable, but
/// depends on the number of ranks. There is no `tree_order`.
template <class T, int D, class Backend>
void neighbors(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree,
               ScalarOf<Vec<T, D>> radius, Csr<T, Backend, D>& list,
               const NeighborOptions& options);

template <class T, int D, class Backend>
void neighbors(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree,
               ScalarOf<Vec<T, D>> radius, Csr<T, Backend, D>& list) {
  neighbors(backend, tree, radius, list, {});
}

/// Friends-of-friends. Labels run from 0 in the order of each group's lowest id. Returns the number
/// of groups on all ranks.
template <class T, int D, class Backend>
GlobalId cluster(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree,
                 ScalarOf<Vec<T, D>> eps, SpanOn<GlobalId, Backend> labels);

// Particle sets, one on each rank. They have the same attributes, states and cell, and ids that
// differ: see ParticleOptions. Constants and set-wide arrays are each rank's own.

/// Takes the particles, with all their attributes, to the owners that `decompose` gives them, and
/// updates the set. `weight` may name an attribute of the positions' scalar type. The set grows if
/// it must, and may have no births or deaths pending. Returns the number that left this rank.
template <class Point, class Backend>
std::size_t migrate(const Backend& backend, const Communicator& communicator,
                    ParticleSet<Point, Backend>& set, std::string_view weight = {}) {
  const detail::ProfileRange range("mpi::migrate");
  using T = typename Point::Scalar;
  std::size_t sent = 0;
  communicator.together([&] {
    const auto input = detail::positions_in_use(backend, set);
    SpanOn<const T, Backend> weights;
    if (!weight.empty()) {
      detail::Access::storage(set).layout().entry(weight, detail::FieldKind::attribute,
                                                  detail::tag_of<T>());
      weights = set.template span<T>(weight).subspan(0, input.size());
    }
    const Exchange<Backend> exchange = decompose(backend, communicator, input, weights);
    detail::move_particles(backend, exchange, set, set);
    sent = exchange.sent();
  });
  return sent;
}

/// Keeps a second set filled with copies of the other ranks' particles that are near. Move-only.
template <class Backend>
class ParticleHalo {
 public:
  /// Replaces the particles of `ghosts` with the `halo` of `set`, gives it the same cell, and
  /// updates it. It has the same attributes and states, and grows if it must.
  template <class Point>
  ParticleHalo(const Backend& backend, const Communicator& communicator,
               const ParticleSet<Point, Backend>& set, ScalarOf<Point> radius,
               ParticleSet<Point, Backend>& ghosts)
      : link_{{communicator, 0}} {
    const detail::ProfileRange range("mpi::ParticleHalo");
    communicator.together([&] {
      if (&set == &ghosts) throw InputError("a set cannot hold its own ghosts");
      const auto input = detail::positions_in_use(backend, set);
      Exchange<Backend> exchange = halo(backend, communicator, input, radius);
      if (input.is_periodic() || !ghosts.cell().empty()) {
        ghosts.set_cell(backend,
                        input.is_periodic() ? to_host(backend, input.cells)[0] : input.cell);
      }
      detail::move_particles(backend, exchange, set, ghosts);
      link_.exchange = std::move(detail::Access::storage(exchange));
      link_.follow(backend, detail::Access::storage(set), detail::Access::storage(ghosts),
                   ghosts.origins().data());
    });
  }

  /// Copies these attributes to the ghosts again, with no search. An update sorts a set, so after
  /// one this throws InputError, and it takes a new halo.
  template <class Point>
  void refresh(const Backend& backend, const ParticleSet<Point, Backend>& set,
               ParticleSet<Point, Backend>& ghosts,
               const std::vector<std::string_view>& names) const {
    const detail::ProfileRange range("mpi::ParticleHalo::refresh");
    link_.refresh(backend, detail::Access::storage(set), detail::Access::storage(ghosts), names);
  }

 private:
  detail::GhostLink<Backend> link_;
};

}  // namespace mortree::mpi

#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include <mortree/detail/mpi/exchange.hpp>
#include <mortree/particle_set.hpp>

// Moving the rows of particle sets through an exchange.
namespace mortree::mpi::detail {

/// Replaces the particles of `to` with those that the exchange takes from `from`, which may be the
/// same set. `to` changes only once all ranks have them.
template <class Backend>
void move_particles(const Backend& backend, const ExchangeStorage<Backend>& exchange,
                    const FieldStorage<Backend>& from, FieldStorage<Backend>& to,
                    LifeStorage<Backend>& life, const std::function<void(std::size_t)>& reserve);

template <class Point, class Backend>
void move_particles(const Backend& backend, const Exchange<Backend>& exchange,
                    const ParticleSet<Point, Backend>& from, ParticleSet<Point, Backend>& to) {
  move_particles(backend, Access::storage(exchange), Access::storage(from), Access::storage(to),
                 Access::life(to), [&](std::size_t capacity) { to.reserve(backend, capacity); });
  to.update(backend);
  to.check(backend);
}

template <class Point, class Backend>
auto positions_in_use(const Backend& backend, const ParticleSet<Point, Backend>& set) {
  SystemsOf<InputOf<Point, Backend>> input(points(set.positions().subspan(0, set.size(backend))));
  input.cells = set.cell();
  return input;
}

/// What a ParticleHalo keeps: the exchange from a set's rows to those of its ghosts.
template <class Backend>
struct GhostLink {
  ExchangeStorage<Backend> exchange;
  /// The ids in the rows of the exchange when it was made. They differ once a set has been sorted.
  Buffer<GlobalId, Backend> sent_ids = {}, ghost_ids = {};

  /// Redirects the exchange to the rows that the ghosts' update, with these `origins`, has sorted
  /// them into, and notes the ids.
  void follow(const Backend& backend, const FieldStorage<Backend>& set,
              const FieldStorage<Backend>& ghosts, const Index* origins);
  void refresh(const Backend& backend, const FieldStorage<Backend>& set,
               FieldStorage<Backend>& ghosts, const std::vector<std::string_view>& names) const;
};

}  // namespace mortree::mpi::detail

#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include <mortree/mpi/exchange.hpp>
#include <mortree/particle_set.hpp>

// Particle sets, one on each rank. They have the same attributes, states and cell, and ids that
// differ: see ParticleOptions. Constants and set-wide arrays are each rank's own.
namespace mortree::mpi {
namespace detail {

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

template <class Backend>
struct GhostLink {
  ExchangeStorage<Backend> exchange;
  /// What the rows of the exchange held when it was made, which shows if a set has been sorted.
  Buffer<GlobalId, Backend> sent_ids = {}, ghost_ids = {};

  /// `origins` are those of the ghosts' update.
  void follow(const Backend& backend, const FieldStorage<Backend>& set,
              const FieldStorage<Backend>& ghosts, const Index* origins);
  void refresh(const Backend& backend, const FieldStorage<Backend>& set,
               FieldStorage<Backend>& ghosts, const std::vector<std::string_view>& names) const;
};

}  // namespace detail

/// Takes the particles, with all their attributes, to the owners that `decompose` gives them, and
/// updates the set. `weight` may name an attribute of the positions' scalar type. The set grows if
/// it must, and may have no births or deaths pending. Returns the number that left this rank.
template <class Point, class Backend>
std::size_t migrate(const Backend& backend, const Communicator& communicator,
                    ParticleSet<Point, Backend>& set, std::string_view weight = {}) {
  using T = typename Point::Scalar;
  std::size_t sent = 0;
  communicator.together([&] {
    const auto input = detail::positions_in_use(backend, set);
    detail::SpanOn<const T, Backend> weights;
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
               const ParticleSet<Point, Backend>& set, detail::ScalarOf<Point> radius,
               ParticleSet<Point, Backend>& ghosts)
      : link_{{communicator, 0}} {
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
    link_.refresh(backend, detail::Access::storage(set), detail::Access::storage(ghosts), names);
  }

 private:
  detail::GhostLink<Backend> link_;
};

}  // namespace mortree::mpi

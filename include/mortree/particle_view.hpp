#pragma once

#include <mortree/field_view.hpp>
#include <mortree/view.hpp>

namespace mortree {

/// What a particle is known by for life. Its index changes at every update.
using ParticleId = std::int64_t;

namespace detail {

/// Every set's first attributes.
enum BuiltInAttribute : Index { position_attribute, id_attribute, further_attributes };

/// What kernels have asked for since the last update, and what the updates have to tell.
struct LifeStatus {
  Index has_deaths;
  Index lacked_room, lacked_source;
  Index bad_source;
  Index updated_size;  ///< The size after the last update.
  /// The newborn that have found no room stay in their rows, which start here.
  Index first_waiting, waiting;
  Offset serial;          ///< The next id is the first one, and this many steps.
  Generation generation;  ///< Counts the updates.

  MORTREE_HOST_DEVICE bool is_waiting(Index row) const {
    return first_waiting <= row && row - first_waiting < waiting;
  }
};

struct LifeArrays {
  LifeStatus* status;
  std::uint8_t* stays;  ///< Zero for the killed, and for rows not in use.
  Index* births_of;     ///< For each source, how many it has emitted.
  Index sources;
  Index rows;
};

/// Until the update gives it an id, a newborn has its place among the births there.
struct BirthTicket {
  static constexpr Index waits = -1;  ///< As the source: the ordinal counts among all who wait.

  Index source, ordinal;
};

/// Looks before it writes, since many threads may come. True for the first of them.
MORTREE_HOST_DEVICE inline bool raise_flag(Index& flag) {
  return load_relaxed(&flag) == 0 && fetch_max(flag, 1) == 0;
}

}  // namespace detail

/// A particle set or a message list as a kernel sees it. It stays valid across updates, until its
/// owner grows, gets its first cell or is destroyed. Births and deaths wait for the next update.
template <class Point, Checks Mode = default_checks>
class ParticleView : public FieldsView<Mode> {
 public:
  ParticleView() = default;
  ParticleView(const FieldsView<Mode>& fields, const BvhView<Point>& tree,
               const detail::LifeArrays& life)
      : FieldsView<Mode>(fields), tree_(tree), life_(life) {}

  /// Over the positions at the last update. Its ids are indices into the attributes.
  MORTREE_HOST_DEVICE const BvhView<Point>& tree() const { return tree_; }

  MORTREE_HOST_DEVICE Field<Point, Mode> positions() const {
    return this->template attribute<Point>("position");
  }

  MORTREE_HOST_DEVICE ParticleId id(Index i) const {
    return this->template attribute<ParticleId>("id")[i];
  }

  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE bool is_in(Index i, const Name& state) const {
    const int number = this->state_number(state);
    return states()[i] == number;
  }

  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE void set_state(Index i, const Name& state) const {
    const int number = this->state_number(state);
    if (number >= 0) states()[i] = static_cast<std::uint8_t>(number);
  }

  /// Any thread may kill any particle below `size()`, and more than once.
  MORTREE_HOST_DEVICE void kill(Index i) const {
    if (!this->allows("kill", i, this->size())) return;
    life_.stays[i] = 0;
    detail::raise_flag(life_.status->has_deaths);
  }

  /// Adds a particle with the initial values, and returns the index at which to write others. Its
  /// id comes with the update, and must not be written before.
  ///
  /// `source` is usually the thread's own index. Newborns get their ids in the order of their
  /// sources, and of the calls for each, so runs repeat if no two threads of a launch share one.
  MORTREE_HOST_DEVICE Index emit(Index source, const Point& position) const {
    detail::LifeStatus& status = *life_.status;
    const Offset row = fetch_add(this->table()->status.end, 1);
    if (row >= life_.rows) {
      detail::raise_flag(status.lacked_room);
      return life_.rows;
    }
    if (source < 0 || source >= life_.sources) {
      if (detail::raise_flag(status.lacked_source)) status.bad_source = source;
      return static_cast<Index>(row);
    }
    positions()[row] = position;
    const detail::BirthTicket ticket{source, fetch_add(life_.births_of[source], 1)};
    this->template attribute<ParticleId>("id")[row] = detail::same_bits<ParticleId>(ticket);

    this->table()->reset_row(row, detail::further_attributes);
    return static_cast<Index>(row);
  }

 private:
  MORTREE_HOST_DEVICE Field<std::uint8_t, Mode> states() const {
    return this->template attribute<std::uint8_t>("state");
  }

  BvhView<Point> tree_{};
  detail::LifeArrays life_{};
};

}  // namespace mortree

#pragma once

#include <cstdint>

#include <mortree/config.hpp>
#include <mortree/detail/core/generation.hpp>

// What kernels and a set's update tell each other about births and deaths.
namespace mortree::detail {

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

}  // namespace mortree::detail

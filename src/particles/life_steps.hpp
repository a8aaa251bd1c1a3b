#pragma once

#include <mortree/detail/life_storage.hpp>

// The steps of an update, once for both back ends.
namespace mortree::detail {

struct LifeJob {
  FieldTable* table;
  LifeArrays life;
  LifePlan* plan;
  LifeRules rules;
  Index capacity;
  /// The rows that will live, in an order that no race has touched: the survivors as they lay,
  /// then the newborn by source.
  Index* living;

  MORTREE_HOST_DEVICE ParticleId* ids() const {
    return reinterpret_cast<ParticleId*>(table->at(table->entries[id_attribute].place));
  }
  MORTREE_HOST_DEVICE ParticleId id_of(Offset serial) const {
    return rules.first_id + rules.id_step * serial;
  }
};

/// Which births found a row depends on a race, so if one found none, all are dropped.
struct PlanUpdate : LifeJob {
  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    LifeStatus& status = *life.status;
    const Index size = table->status.size;
    const Offset end = table->status.end;
    const Offset needed = rules.are_messages ? end - size : end;
    const bool lacks_room = needed > capacity || status.lacked_room != 0;
    if (lacks_room) status.needed = greater(status.needed, needed);
    const bool drops_births = lacks_room || status.lacked_source != 0;
    const bool has_deaths = status.has_deaths != 0 || (rules.are_messages && size > 0);
    *plan = {has_deaths || end > size ? 1 : 0,
             size,
             drops_births ? 0 : static_cast<Index>(end - size),
             static_cast<Index>(lesser(end, Offset{life.rows})),
             0,
             status.serial};
    status.updated_size = size;
    ++status.updates;
  }
};

struct CountLiving : LifeJob {
  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    LifeStatus& status = *life.status;
    status.updated_size = static_cast<Index>(plan->survivors) + plan->births;
    table->status.end = table->status.size = status.updated_size;
    status.serial += plan->births;
    status.has_deaths = status.lacked_room = status.lacked_source = 0;
  }
};

/// Once `births_of` has been scanned.
struct PlaceNewborn : LifeJob {
  MORTREE_HOST_DEVICE void operator()(Index k) const {
    const Index row = plan->old_size + k;
    const BirthTicket ticket = same_bits<BirthTicket>(ids()[row]);
    const Index rank = life.births_of[ticket.source] + ticket.ordinal;
    living[plan->survivors + rank] = row;
    ids()[row] = id_of(plan->first_serial + rank);
  }
};

/// Marks the rows from `first` on as living, or as not in use.
struct MarkRow : LifeJob {
  Index first;

  MORTREE_HOST_DEVICE void operator()(Index k) const {
    const Index row = first + k;
    const bool is_used = row < table->status.size;
    life.stays[row] = is_used && !rules.are_messages ? 1 : 0;
    if (!is_used) table->reset(table->entries[position_attribute], row);
  }
};

struct AppendRow : LifeJob {
  RawPoints positions;
  Index first;
  Offset first_serial;

  MORTREE_HOST_DEVICE void operator()(Index k) const {
    const Offset row = first + k;
    const FieldEntry& entry = table->entries[position_attribute];
    unsigned char* to = table->at(entry.place) + row * entry.value_bytes;
    for (std::size_t axis = 0; axis < positions.dimensions; ++axis) {
      const Column<char> from = positions.axes[axis];
      FieldTable::copy_value(to + axis * positions.scalar_bytes,
                             from.data + static_cast<std::size_t>(k) * from.stride,
                             positions.scalar_bytes);
    }
    ids()[row] = id_of(first_serial + k);
    table->reset_row(row, further_attributes);
  }
};

}  // namespace mortree::detail

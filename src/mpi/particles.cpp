#include <mortree/mpi.hpp>

#include <algorithm>

#include "mpi/channel.hpp"
#include "mpi/ids.hpp"
#include "mpi/plan.hpp"

// Moving the particles of a set to other ranks, attribute by attribute, and refreshing their
// ghosts.
namespace mortree::mpi::detail {
namespace {

/// A hash of the names and types, which must agree wherever a particle goes. It has 53 bits, so
/// that a double holds it exactly.
double fingerprint(const std::vector<const FieldEntry*>& entries) {
  std::uint64_t hash = 0;
  for (const FieldEntry* entry : entries) {
    const TypeTag& type = entry->type;
    const std::uint32_t words[] = {entry->hash,        static_cast<std::uint32_t>(entry->kind),
                                   entry->value_bytes, static_cast<std::uint32_t>(type.scalar),
                                   type.dimensions,    type.scalar_bytes};
    hash = hashed(hash, words, sizeof(words));
  }
  return static_cast<double>(hash >> 11);
}

double fingerprint(const FieldLayout& layout) {
  std::vector<const FieldEntry*> entries;
  for (const FieldEntry& entry : layout.entries) {
    if (entry.kind == FieldKind::attribute || entry.kind == FieldKind::state) {
      entries.push_back(&entry);
    }
  }
  return fingerprint(entries);
}

void require_alike(const FieldLayout& set, const FieldLayout& ghosts) {
  if (fingerprint(set) == fingerprint(ghosts)) return;
  throw InputError("the ghosts need the attributes and states of the set, in the same order");
}

template <class Backend>
const GlobalId* ids_of(const FieldStorage<Backend>& fields) {
  return static_cast<const GlobalId*>(fields.data(fields.layout().values("id", nullptr)));
}

/// Whether the set has the size of this side, and the side's rows still have these ids.
template <class Backend>
bool still_holds(const Backend& backend, const FieldStorage<Backend>& fields,
                 const Side<Backend>& side, const Buffer<GlobalId, Backend>& ids) {
  if (static_cast<std::size_t>(fields.read_status(backend).size) != side.size) return false;
  const auto lock = lock_scratch(backend);
  auto* has_changed = scratch_array<std::uint64_t>(backend, Scratch::result, 1);
  zero_bytes(backend, has_changed, sizeof(*has_changed));
  launch(backend, ids.size(),
         FindChangedId{ids_of(fields), side.rows.data(), ids.data(), has_changed});
  return download(backend, has_changed) == 0;
}

}  // namespace

template <class Backend>
void move_particles(const Backend& backend, const ExchangeStorage<Backend>& exchange,
                    const FieldStorage<Backend>& from, FieldStorage<Backend>& to,
                    LifeStorage<Backend>& life, const std::function<void(std::size_t)>& reserve) {
  Channel& channel = *channel_of(exchange.communicator);
  require_alike(from.layout(), to.layout());
  // This throws for pending births and deaths, while nothing is lost by it.
  life.resize(backend, to, static_cast<std::size_t>(to.read_status(backend).size));
  if (exchange.size > to.capacity()) {
    reserve(std::min<std::size_t>(exchange.size + exchange.size / 8, max_count));
  }
  std::vector<Buffer<char, Backend>> arrivals(from.layout().attribute_count);
  channel.require_same("attributes and states", {fingerprint(from.layout())});
  for (std::size_t k = 0; k < arrivals.size(); ++k) {
    const FieldEntry& entry = from.layout().entries[k];
    arrivals[k] = Buffer<char, Backend>(backend, exchange.size * entry.value_bytes);
    exchange.plan->forward(backend, from.data(entry), arrivals[k].data(), entry.value_bytes);
  }

  // Allocations are over, and all ranks have got this far.
  life.resize(backend, to, exchange.size);
  for (std::size_t k = 0; k < arrivals.size(); ++k) {
    copy_bytes(backend, to.data(to.layout().entries[k]), arrivals[k].data(), arrivals[k].size());
  }
  backend.synchronize();
}

template <class Backend>
void GhostLink<Backend>::follow(const Backend& backend, const FieldStorage<Backend>& set,
                                const FieldStorage<Backend>& ghosts, const Index* origins) {
  Plan<Backend>& plan = *exchange.plan;
  plan.reorder(backend, inverse(backend, {origins, exchange.size}));
  sent_ids = gathered(backend, ids_of(set), plan.origin().rows);
  ghost_ids = gathered(backend, ids_of(ghosts), plan.target().rows);
  backend.synchronize();
}

template <class Backend>
void GhostLink<Backend>::refresh(const Backend& backend, const FieldStorage<Backend>& set,
                                 FieldStorage<Backend>& ghosts,
                                 const std::vector<std::string_view>& names) const {
  Channel& channel = *channel_of(exchange.communicator);
  channel.together([&] {
    Plan<Backend>& plan = *exchange.plan;
    require_alike(set.layout(), ghosts.layout());
    std::vector<const FieldEntry*> entries;
    for (const std::string_view name : names) {
      entries.push_back(&set.layout().values(name, nullptr));
      set.layout().entry(name, FieldKind::attribute, entries.back()->type);
    }
    if (!still_holds(backend, set, plan.origin(), sent_ids) ||
        !still_holds(backend, ghosts, plan.target(), ghost_ids)) {
      throw InputError(
          "the set or its ghosts have changed order since the halo was made: make a new one");
    }
    channel.require_same("halo and attributes",
                         {static_cast<double>(exchange.serial), fingerprint(entries)});
    for (std::size_t k = 0; k < names.size(); ++k) {
      plan.forward(backend, set.data(*entries[k]),
                   ghosts.data(ghosts.layout().values(names[k], nullptr)), entries[k]->value_bytes);
    }
  });
}

#define MORTREE_INSTANTIATE_PARTICLES(Backend)                                                  \
  template void move_particles(const Backend&, const ExchangeStorage<Backend>&,                 \
                               const FieldStorage<Backend>&, FieldStorage<Backend>&,            \
                               LifeStorage<Backend>&, const std::function<void(std::size_t)>&); \
  template struct GhostLink<Backend>;
MORTREE_EACH_BACKEND(MORTREE_INSTANTIATE_PARTICLES)

}  // namespace mortree::mpi::detail

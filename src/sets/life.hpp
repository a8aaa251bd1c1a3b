#pragma once

#include <algorithm>
#include <exception>
#include <string>

#include <mortree/scan.hpp>

#include "core/launch_if.hpp"
#include "core/sort.hpp"
#include "sets/life_steps.hpp"
#include "sets/rows.hpp"

// The update of a particle set or a message list. life_steps.hpp has its kernels.
//
// Between updates, `kill` clears a row's flag, and `emit` takes the next free row by an atomic
// counter and leaves a BirthTicket in it. Which row a newborn gets is a race, but its ticket is
// not.
//
// 1. Compaction lists the survivors. A scan of the births of each source turns the tickets into
//    places behind them, and into ids. So the list of the living has an order that no race touched.
// 2. The positions alone are packed in that order, and the tree is rebuilt from them.
// 3. The other attributes move once, through the list and the tree's permutation together. The
//    permutation then becomes the identity, so a particle's index is both its slot and its id in
//    the tree.
//
// No launch depends on a count, so all can be captured. In a CUDA graph, step 1 and the packing are
// skipped if nothing was born or died.
namespace mortree::detail {

/// The rows that a set of this capacity has memory for. Messages are read while the next ones are
/// written behind them. Behind particles, one newborn for each source can wait for room.
inline std::size_t rows_for(const LifeRules& rules, std::size_t capacity) {
  checked_count(capacity, "particles or messages");
  if (rules.are_messages) return 2 * capacity;
  return greater(capacity,
                 lesser<std::size_t>(capacity + greater(capacity, rules.sources), max_count - 1));
}

/// A buffer of `size` elements: those of `old`, and then zeros.
template <class T, class Backend>
Buffer<T, Backend> zero_padded(const Backend& backend, const Buffer<T, Backend>& old,
                               std::size_t size) {
  Buffer<T, Backend> buffer(backend, size);
  copy_bytes(backend, buffer.data(), old.data(), old.size() * sizeof(T));
  zero_bytes(backend, buffer.data() + old.size(), (size - old.size()) * sizeof(T));
  return buffer;
}

template <class Backend>
FieldStorage<Backend> LifeStorage<Backend>::make_fields(const Backend& backend, Schema position,
                                                        const Schema& schema,
                                                        const LifeRules& rules,
                                                        std::size_t capacity) {
  checked_count(rules.sources, "sources");
  if (rules.id_step < 1) {
    throw InputError("the step between ids must be 1 or more, not " +
                     std::to_string(rules.id_step));
  }
  position.attribute<ParticleId>("id", no_id);
  const auto& names = Access::storage(schema);
  const auto is_state = [](const Declaration& name) { return name.kind == FieldKind::state; };
  if (std::any_of(names.begin(), names.end(), is_state)) position.attribute<std::uint8_t>("state");
  FieldLayout layout(with_built_in(std::move(position), schema), rows_for(rules, capacity),
                     capacity);
  return {backend, std::move(layout), 0};
}

template <class Backend>
LifeStorage<Backend>::LifeStorage(const Backend& backend, const Fields& fields,
                                  const LifeRules& rules)
    : rules_(rules),
      faults_(backend, FaultSubject{"particle", 0}),
      status_(
          std::make_shared<Buffer<LifeStatus, Backend>>(zero_padded<LifeStatus>(backend, {}, 1))),
      plan_(backend, 1) {
  grow_arrays(backend, fields);
}

template <class Backend>
void LifeStorage<Backend>::grow_arrays(const Backend& backend, const Fields& fields) {
  auto stays = zero_padded(backend, stays_, fields.layout().rows);
  auto births_of = zero_padded(backend, births_of_, greater(fields.capacity(), rules_.sources));
  auto origins = zero_padded(backend, origins_, fields.capacity());
  wait(backend);
  stays_ = std::move(stays);
  births_of_ = std::move(births_of);
  origins_ = std::move(origins);
}

template <class Backend>
void LifeStorage<Backend>::reserve(const Backend& backend, Fields& fields, std::size_t capacity) {
  if (capacity > fields.capacity()) {
    Fields larger = fields.grown(backend, rows_for(rules_, capacity), capacity);
    grow_arrays(backend, larger);
    fields = std::move(larger);
  }
  take_scratch(backend, fields);
}

/// Grows the scratch that an update uses beside the builder's, so that it need not allocate later.
template <class Backend>
LifeScratch LifeStorage<Backend>::take_scratch(const Backend& backend, const Fields& fields) const {
  if (births_of_.size() > fields.capacity()) {
    reserve_primitives(backend, static_cast<Index>(births_of_.size()));
  }
  scratch(backend, Scratch::result, sizeof(FaultRecord));
  return {scratch_array<Index>(backend, Scratch::input, fields.capacity()),
          scratch_array<unsigned char>(backend, Scratch::stage, fields.layout().staging_bytes)};
}

template <class Backend>
LifeArrays LifeStorage<Backend>::arrays(const Fields& fields) const {
  return {status_->data(), const_cast<std::uint8_t*>(stays_.data()),
          const_cast<Index*>(births_of_.data()), static_cast<Index>(births_of_.size()),
          static_cast<Index>(fields.layout().rows)};
}

template <class Backend>
LifeJob make_job(const LifeStorage<Backend>& life, const FieldStorage<Backend>& fields,
                 LifePlan* plan = nullptr, Index* living = nullptr) {
  return {fields.table(), life.arrays(fields), life.faults().record(),
          plan,           life.rules(),        static_cast<Index>(fields.capacity()),
          living};
}

template <class Backend>
void LifeStorage<Backend>::resize(const Backend& backend, Fields& fields, std::size_t size) {
  const FieldStatus before = fields.read_status(backend);
  if (before.end != before.size || download(backend, status_->data()).has_deaths != 0) {
    throw InputError("the set has births or deaths pending: update it first");
  }
  if (size > fields.capacity()) {
    throw BufferTooSmall(static_cast<Offset>(size), static_cast<Offset>(fields.capacity()),
                         "particle set");
  }
  const auto after = static_cast<Index>(size);
  const Index first = lesser(before.size, after);
  fields.set_size(backend, size);
  for_each(backend, static_cast<std::size_t>(greater(before.size, after) - first),
           MarkRow{make_job(*this, fields), first});
}

template <class Backend>
Index LifeStorage<Backend>::append(const Backend& backend, Fields& fields,
                                   const RawPoints& positions) {
  const Index count = checked_count(positions.count, "particles");
  const Index first = fields.read_status(backend).size;
  resize(backend, fields, static_cast<std::size_t>(first) + positions.count);
  Offset* serial = &status_->data()->serial;
  copy_bytes(backend, &plan_.data()->first_serial, serial, sizeof(Offset));
  for_each(backend, static_cast<std::size_t>(first), PassId{make_job(*this, fields, plan_.data())});
  const Offset first_serial = download(backend, serial), next_serial = first_serial + count;
  for_each(backend, positions.count,
           AppendRow{make_job(*this, fields), positions, first, first_serial});
  upload_bytes(backend, serial, &next_serial, sizeof(Offset));
  return first;
}

/// Lists the rows that will live, and packs their positions for the builder. The other attributes
/// move only once, after the build. With no changes, it changes nothing and moves nothing.
template <class Backend>
void apply_changes(const Backend& backend, const LifeJob& job, RowMove positions) {
  const auto capacity = static_cast<std::size_t>(job.capacity);
  const SpanOn<Index, Backend> births_of(job.life.births_of,
                                         static_cast<std::size_t>(job.life.sources));
  if (!job.rules.are_messages) {
    compact_indices(backend, SpanOn<const std::uint8_t, Backend>(job.life.stays, capacity),
                    SpanOn<Index, Backend>(job.living, capacity), {&job.plan->survivors, 1});
  }
  exclusive_scan(backend, births_of, births_of);
  for_each_below(backend, &job.plan->read_ids, PassId{job});
  for_each(backend, 1, CountLiving{job});
  for_each_below(backend, &job.plan->births, PlaceNewborn{job});
  zero_bytes(backend, births_of.data(), births_of.size() * sizeof(Index));
  positions.count = &job.plan->packed;
  move_rows(backend, positions, {job.living});
  for_each_below(backend, &job.plan->touched, MarkRow{job, 0});
}

/// Once ids are slots, a node's least id is its first slot. Each call takes two nodes.
struct RenameLeastIds {
  TreeArrays tree;

  MORTREE_HOST_DEVICE void operator()(Index pair) const {
    for (Index node = greater(0, 2 * pair - 1); node <= 2 * pair; ++node)
      tree.least_ids[node] = tree.links[node].first;
  }
};

/// The positions in the tree's order. The tree has them, unless it has wrapped them.
template <class Backend>
unsigned char* sorted_positions(const Backend& backend, RowMove positions, const TreeArrays& tree,
                                bool is_periodic) {
  if (!is_periodic) return static_cast<unsigned char*>(tree.primitives);
  positions.count = &tree.header->count;
  gather_rows(backend, positions, {tree.permutation});
  return positions.staging;
}

template <class Backend>
void LifeStorage<Backend>::update(const Backend& backend, Fields& fields, const TreeArrays& tree,
                                  bool is_periodic, const Rebuild& rebuild) {
  const LifeScratch scratch = take_scratch(backend, fields);
  const LifeJob job = make_job(*this, fields, plan_.data(), scratch.living);
  const RowMove positions{job.table,         position_attribute,
                          id_attribute,      &job.table->status.size,
                          fields.capacity(), scratch.staging};

  faults_.route_to(backend);
  fields.faults().route_to(backend);
  for_each(backend, 1, PlanUpdate{job});
  launch_if(backend, &job.plan->has_changes,
            [&](const Backend& branch) { apply_changes(branch, job, positions); });

  RowMove all = positions;
  all.last = static_cast<Index>(fields.layout().attribute_count);
  RowOrigins origins{job.living, &job.plan->has_changes};
  origins.kept = origins_.data();

  // The other attributes have to follow the packed positions, whatever becomes of the build.
  all.first = id_attribute;
  std::exception_ptr failure;
  try {
    rebuild(backend);
    all.first = position_attribute;
    origins.permutation = tree.permutation;
    origins.permuted = all.first_count = &tree.header->count;
    all.first_staged = sorted_positions(backend, positions, tree, is_periodic);
  } catch (...) {
    failure = std::current_exception();
  }
  move_rows(backend, all, origins);
  if (failure) std::rethrow_exception(failure);
  for_each_below(backend, &tree.header->leaf_count, RenameLeastIds{tree});
}

}  // namespace mortree::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include <mortree/detail/sets/life_status.hpp>
#include <mortree/detail/tree/tree_storage.hpp>
#include <mortree/fields.hpp>

namespace mortree::detail {

struct LifeRules {
  bool are_messages;  ///< Then each update drops what the last one brought.
  std::size_t sources;
  std::int64_t first_id, id_step;
};

/// What an update decides on the device.
struct LifePlan {
  Index has_changes;
  Index read_ids;  ///< The old size, or zero if there are no changes.
  Index first_birth;
  Index births;   ///< Those that wait included, and those that are dropped not.
  Index waited;   ///< Those that wait from earlier steps, and come first.
  Index joining;  ///< All of them, or none.
  Index packed;   ///< The new size, or zero if there are no changes.
  Index touched;  ///< The rows in use or written by a birth, or zero if there are no changes.
  Offset survivors;
  Offset first_serial;
};

struct LifeScratch {
  Index* living;         ///< One for each row.
  unsigned char* stage;  ///< As large as the attributes.
};

/// Points of any type.
struct RawPoints {
  Column<char> axes[3];
  std::uint32_t scalar_bytes, dimensions;
  std::size_t count;
};

/// How a graph learns where the last update has put each particle.
struct Renumbering {
  const Index* origins;
  std::shared_ptr<const LifeStatus> status;  ///< In the back end's memory, which it keeps.
  const Offset* rows_in_use;
  std::size_t capacity, rows;
};

/// Births, deaths and the order of a set's rows, whatever its point type.
template <class Backend>
class LifeStorage {
 public:
  using Fields = FieldStorage<Backend>;
  using Rebuild = std::function<void(const Backend&)>;

  /// `position` is the initial one, which marks a row that is not in use.
  static Fields make_fields(const Backend& backend, Schema position, const Schema& schema,
                            const LifeRules& rules, std::size_t capacity);

  LifeStorage(const Backend& backend, const Fields& fields, const LifeRules& rules);

  void reserve(const Backend& backend, Fields& fields, std::size_t capacity);

  /// Blocks. The rows below `size` hold living particles from now on, and the caller writes those
  /// that are new. Throws if births or deaths are pending.
  void resize(const Backend& backend, Fields& fields, std::size_t size);

  /// Blocks, and returns the first new row.
  Index append(const Backend& backend, Fields& fields, const RawPoints& positions);

  /// `rebuild` builds `tree` from the positions, and must not need memory.
  void update(const Backend& backend, Fields& fields, const TreeArrays& tree, bool is_periodic,
              const Rebuild& rebuild);

  const FaultMailbox& faults() const { return faults_; }

  LifeArrays arrays(const Fields& fields) const;
  Renumbering renumbering(const Fields& fields) const {
    const Offset* rows_in_use = &fields.table()->status.end;
    return {origins_.data(),
            {status_, status_->data()},
            rows_in_use,
            fields.capacity(),
            fields.layout().rows};
  }
  const LifeRules& rules() const { return rules_; }
  std::size_t bytes() const {
    return stays_.size() + (births_of_.size() + origins_.size()) * sizeof(Index);
  }

 private:
  void grow_arrays(const Backend& backend, const Fields& fields);
  LifeScratch take_scratch(const Backend& backend, const Fields& fields) const;

  LifeRules rules_;
  FaultMailbox faults_;
  std::shared_ptr<Buffer<LifeStatus, Backend>> status_;
  Buffer<LifePlan, Backend> plan_;
  Buffer<std::uint8_t, Backend> stays_;
  Buffer<Index, Backend> births_of_;
  Buffer<Index, Backend> origins_;
};

}  // namespace mortree::detail

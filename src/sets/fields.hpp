#pragma once

#include <cstring>
#include <memory>
#include <string>

#include <mortree/detail/core/math.hpp>
#include <mortree/fields.hpp>
#include <mortree/for_each.hpp>

#include "sets/wording.hpp"

// The members of FieldStorage, once for both back ends.
namespace mortree::detail {

struct ResetValues {
  FieldTable* table;
  FieldEntry entry;

  MORTREE_HOST_DEVICE void operator()(Index row) const { table->reset(entry, row); }
};

/// Turns the fault of a failed check into its exception.
struct ThrowFailure {
  std::vector<FieldEntry> declared;

  [[noreturn]] void operator()(const FaultRecord& record) const {
    Failure failure{};
    std::memcpy(static_cast<void*>(&failure), record.details, sizeof(failure));
    throw_failure(failure, declared);
  }
};

/// The start of a block, to be uploaded: the table, and the initial values after it.
inline std::vector<unsigned char> make_head(const FieldLayout& layout, std::size_t size,
                                            FaultRecord* faults) {
  const auto table = std::make_unique<FieldTable>();
  table->status.size = static_cast<Index>(size);
  table->status.end = table->status.size;
  table->faults = faults;
  table->attribute_count = static_cast<Index>(layout.attribute_count);
  std::vector<unsigned char> head(layout.head_bytes);
  for (std::size_t k = 0; k < layout.entries.size(); ++k) {
    const FieldEntry& entry = table->entries[k] = layout.entries[k];
    table->buckets[layout.hash.bucket(entry.hash)] = {
        lookup_key(entry.hash, entry.kind, entry.type), entry.place};
    table->entry_in_bucket[layout.hash.bucket(entry.hash)] = static_cast<std::uint8_t>(k);
    std::memcpy(&head[entry.initial_place * field_unit], layout.declarations[k].initial.data(),
                entry.value_bytes);
  }
  std::memcpy(head.data(), table.get(), sizeof(FieldTable));
  return head;
}

template <class Backend>
FieldStorage<Backend>::FieldStorage(const Backend& backend, FieldLayout layout, std::size_t size)
    : FieldStorage(backend, std::move(layout), size, nullptr) {}

template <class Backend>
FieldStorage<Backend>::FieldStorage(const Backend& backend, FieldLayout layout, std::size_t size,
                                    std::shared_ptr<FaultMailbox> faults)
    : layout_(std::move(layout)), block_(backend, layout_.bytes), faults_(std::move(faults)) {
  if (!faults_) faults_ = std::make_shared<FaultMailbox>(backend, ThrowFailure{layout_.entries});
  const std::vector<unsigned char> head = make_head(layout_, size, faults_->record());
  upload_bytes(backend, block_.data(), head.data(), head.size());
  for (const FieldEntry& entry : layout_.entries) reset(backend, entry);
}

template <class Backend>
FieldStorage<Backend> FieldStorage<Backend>::grown(const Backend& backend, std::size_t rows,
                                                   std::size_t capacity) const {
  FieldStorage larger(backend, FieldLayout(layout_.declarations, rows, capacity), 0, faults_);
  copy_bytes(backend, &larger.table()->status, &table()->status, sizeof(FieldStatus));
  for (std::size_t k = 0; k < layout_.entries.size(); ++k) {
    const FieldEntry& entry = layout_.entries[k];
    const std::size_t kept = k < layout_.attribute_count ? layout_.rows : length(entry);
    if (kept == 0) continue;
    copy_bytes(backend, larger.data(larger.layout_.entries[k]), data(entry),
               kept * entry.value_bytes);
  }
  wait(backend);
  return larger;
}

template <class Backend>
FieldStatus FieldStorage<Backend>::read_status(const Backend& backend) const {
  const FieldStatus status = download(backend, &table()->status);
  faults_->throw_any(backend);
  return status;
}

template <class Backend>
void FieldStorage<Backend>::set_size(const Backend& backend, std::size_t size) {
  const FieldStatus status{static_cast<Offset>(size), static_cast<Index>(size)};
  upload_bytes(backend, &table()->status, &status, sizeof(status));
}

template <class Backend>
void FieldStorage<Backend>::write(const Backend& backend, std::string_view name, TypeTag type,
                                  const void* values, std::size_t count, std::size_t first) {
  const auto rows = static_cast<std::size_t>(read_status(backend).size);
  const FieldEntry& entry = layout_.values(name, &type);
  const std::size_t size = entry.kind == FieldKind::attribute ? rows : length(entry);
  if (first > size || count > size - first) {
    throw InputError(std::to_string(count) + " values from index " + std::to_string(first) +
                     " on do not fit " + quoted(name) + ", which has " + std::to_string(size));
  }
  upload_bytes(backend, static_cast<char*>(data(entry)) + first * entry.value_bytes, values,
               count * entry.value_bytes);
}

template <class Backend>
void FieldStorage<Backend>::reset(const Backend& backend, const FieldEntry& entry) {
  for_each(backend, static_cast<std::size_t>(entry.length), ResetValues{table(), entry});
}

template <class Backend>
FieldTable* FieldStorage<Backend>::table() const {
  if (block_.size() == 0) throw InputError("the set or graph was moved from");
  return reinterpret_cast<FieldTable*>(const_cast<unsigned char*>(block_.data()));
}

}  // namespace mortree::detail

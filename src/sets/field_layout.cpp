#include <omp.h>

#include <algorithm>
#include <bitset>
#include <string>

#include <mortree/detail/core/require.hpp>
#include <mortree/fields.hpp>

#include "sets/wording.hpp"

// Laying out a block of named values, as field_table.hpp describes it, and saying why a name is not
// what it was taken for.
namespace mortree::detail {
namespace {

bool parts_all(const BucketHash& hash, const std::vector<Declaration>& declarations) {
  std::bitset<most_buckets> taken;
  for (const Declaration& declaration : declarations) {
    const std::uint32_t bucket = hash.bucket(declaration.name.hash());
    if (taken[bucket]) return false;
    taken[bucket] = true;
  }
  return true;
}

/// The smallest table, of 8 buckets or more, for which a short search finds a multiplier. At the
/// largest, the search is a thousand times as long as `most_names` need on average.
BucketHash find_hash(const std::vector<Declaration>& declarations) {
  for (BucketHash hash{0, 29};; --hash.shift) {
    const bool is_largest = hash.bucket_count() == most_buckets;
    for (std::uint32_t attempt = 0; attempt < (is_largest ? 1U << 22 : 1U << 10); ++attempt) {
      hash.multiplier = (2 * attempt + 1) * 2654435769U;
      if (parts_all(hash, declarations)) return hash;
    }
    if (is_largest) throw InputError("the names' hashes do not fit one table: rename one of them");
  }
}

const FieldEntry* find(const FieldLayout& layout, std::string_view name) {
  for (std::size_t k = 0; k < layout.entries.size(); ++k) {
    if (layout.declarations[k].name.text() == name) return &layout.entries[k];
  }
  return nullptr;
}

/// Why `name`, which has that entry or none, is not of that kind and type.
std::string mismatch(const FieldEntry* entry, std::string_view name, FieldKind kind,
                     const TypeTag& type) {
  if (entry == nullptr) return "the name " + quoted(name) + " is not declared";
  if (entry->kind != kind) {
    return quoted(name) + " is " + describe(entry->kind) + ", not " + describe(kind);
  }
  const bool are_arrays = entry->type.length > 0 && type.length > 0;
  if (are_arrays && entry->type.has_elements_of(type)) {
    return quoted(name) + " has the length " + std::to_string(entry->type.length) + ", not " +
           std::to_string(type.length);
  }
  return quoted(name) + " has the type " + describe(entry->type) + ", not " + describe(type);
}

}  // namespace

FieldLayout::FieldLayout(std::vector<Declaration> names, std::size_t row_count,
                         std::size_t shown_rows)
    : declarations(std::move(names)),
      rows(row_count),
      capacity(shown_rows),
      bytes(sizeof(FieldTable)) {
  checked_count(rows + 1, "rows of attributes");
  const auto is_attribute = [](const Declaration& d) { return d.kind == FieldKind::attribute; };
  attribute_count = static_cast<std::size_t>(
      std::stable_partition(declarations.begin(), declarations.end(), is_attribute) -
      declarations.begin());
  hash = find_hash(declarations);

  const auto take = [&](std::size_t size) {
    const std::size_t place = bytes / field_unit;
    bytes += (size + field_unit - 1) / field_unit * field_unit;
    if (bytes / field_unit > UINT32_MAX) {
      throw InputError("the named values are past the limit of 2^40 bytes");
    }
    return static_cast<std::uint32_t>(place);
  };
  for (const Declaration& declaration : declarations) {
    const std::size_t size = declaration.initial.size();
    const std::size_t length = is_attribute(declaration) ? rows + 1 : declaration.length;
    entries.push_back({declaration.name.hash(), declaration.kind, declaration.type,
                       static_cast<std::uint32_t>(size), 0, take(size), 0,
                       static_cast<Offset>(length)});
  }
  head_bytes = bytes;

  const auto place = [&](FieldEntry& entry) {
    entry.place = take(static_cast<std::size_t>(entry.length) * entry.value_bytes);
  };
  std::uint32_t states = 0;
  for (std::size_t k = attribute_count; k < entries.size(); ++k) {
    place(entries[k]);
    if (entries[k].kind == FieldKind::state) entries[k].place = states++;
  }
  for (std::size_t k = 0; k < attribute_count; ++k) {
    place(entries[k]);
    entries[k].staging_place = static_cast<std::uint32_t>(staging_bytes / field_unit);
    staging_bytes += (capacity * entries[k].value_bytes / field_unit + 1) * field_unit;
  }
}

const FieldEntry& FieldLayout::values(std::string_view name, const TypeTag* type) const {
  const FieldEntry* found = find(*this, name);
  const bool has_values = found != nullptr && found->kind != FieldKind::state;
  if (!has_values) throw InputError(mismatch(found, name, FieldKind::attribute, {}));
  return type != nullptr ? entry(name, found->kind, *type) : *found;
}

const FieldEntry& FieldLayout::entry(std::string_view name, FieldKind kind, TypeTag type) const {
  const FieldEntry* found = find(*this, name);
  if (found != nullptr && found->kind == kind && found->type == type) return *found;
  throw InputError(mismatch(found, name, kind, type));
}

void throw_failure(const Failure& failure, Span<const FieldEntry, Host> declared) {
  const FailedCheck check = failure.check;
  const std::string_view name = failure.name.text();
  std::string cause;
  if (check == FailedCheck::lookup) {
    const FieldEntry* entry =
        std::find_if(declared.begin(), declared.end(),
                     [&](const auto& other) { return other.hash == failure.name.hash(); });
    cause = mismatch(entry != declared.end() ? entry : nullptr, name, failure.kind, failure.type);
  } else {
    cause = (check == FailedCheck::index ? "index " : "array element ") +
            std::to_string(failure.index) + " is out of range for " + quoted(name) +
            ", which has " + std::to_string(failure.limit);
  }
  const std::string place =
      failure.block < 0 ? "on the CPU" : "in block " + std::to_string(failure.block);
  throw InputError("a check failed in thread " + std::to_string(failure.thread) + ", " + place +
                   ": " + cause);
}

Offset host_thread_number() { return omp_get_thread_num(); }

}  // namespace mortree::detail

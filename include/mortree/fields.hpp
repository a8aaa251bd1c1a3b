#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <mortree/buffer.hpp>
#include <mortree/detail/sets/field_storage.hpp>
#include <mortree/schema.hpp>

// Named values: as the host sees them, and then as a kernel does.
namespace mortree {

/// Every view catches an unknown name and a wrong type or length. With checks on, it also catches
/// an index out of range, which is otherwise undefined. A kernel runs on without touching other
/// memory, and the next blocking call throws InputError. On the host with checks off, the lookup
/// itself throws.
enum class Checks { off, on };

#ifdef MORTREE_CHECKED
constexpr Checks default_checks = Checks::on;
#else
constexpr Checks default_checks = Checks::off;
#endif

template <Checks Mode = default_checks>
class FieldsView;

/// The host's side of the values that a Schema names: those of a particle set, a message list, or
/// a graph's vertices or edges. Each call throws InputError for an unknown name or a wrong type.
template <class Backend>
class Fields {
 public:
  using Memory = typename Backend::Memory;

  /// The values in the back end's memory: for an attribute, as many as the capacity. Known without
  /// waiting, and valid until the owner grows, so a captured graph may hold it.
  template <class T>
  Span<T, Memory> span(std::string_view name) {
    const detail::FieldEntry& entry = find<T>(name);
    return {static_cast<T*>(storage_.data(entry)), storage_.length(entry)};
  }
  template <class T>
  Span<const T, Memory> span(std::string_view name) const {
    return const_cast<Fields&>(*this).span<T>(name);
  }

  /// Copies the values to the host: for an attribute, those of the rows in use. Blocks.
  template <class T>
  std::vector<T> read(const Backend& backend, std::string_view name) const {
    const detail::ProfileRange range("Fields::read");
    const auto all = span<T>(name);
    const auto size = static_cast<std::size_t>(storage_.read_status(backend).size);
    const bool is_attribute = find<T>(name).kind == detail::FieldKind::attribute;
    const auto used = all.subspan(0, is_attribute ? size : all.size());
    if constexpr (std::is_same_v<T, bool>) {
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(used.data());
      const auto flags = to_host(backend, Span<const std::uint8_t, Memory>(bytes, used.size()));
      return {flags.begin(), flags.end()};
    } else {
      return to_host(backend, used);
    }
  }

  /// Copies a host container over the values from `first` on. Blocks.
  template <class Container>
  void write(const Backend& backend, std::string_view name, const Container& values,
             std::size_t first = 0) {
    const detail::ProfileRange range("Fields::write");
    using T = detail::ValueOf<Container>;
    const Span<const T, Host> from(values);
    storage_.write(backend, name, detail::tag_of<T>(), from.data(), from.size(), first);
  }

  /// Gives a constant a new value, which a captured graph reads at its next replay. Blocks.
  template <class T>
  void set_constant(const Backend& backend, std::string_view name, const T& value) {
    const detail::ProfileRange range("Fields::set_constant");
    storage_.layout().entry(name, detail::FieldKind::constant, detail::tag_of<T>());
    storage_.write(backend, name, detail::tag_of<T>(), &value, 1, 0);
  }

  /// Gives the values their initial one again, as a counter needs at each step. Queued.
  void reset(const Backend& backend, std::string_view name) {
    const detail::ProfileRange range("Fields::reset");
    storage_.reset(backend, storage_.layout().values(name, nullptr));
  }

 protected:
  Fields() = default;
  explicit Fields(detail::FieldStorage<Backend> storage) : storage_(std::move(storage)) {}

  template <Checks Mode>
  FieldsView<Mode> fields_view() const {
    return {storage_.table(), storage_.layout().hash};
  }

  friend detail::Access;
  template <class>
  friend class DirectedGraph;
  detail::FieldStorage<Backend> storage_;

 private:
  template <class T>
  const detail::FieldEntry& find(std::string_view name) const {
    static_cast<void>(storage_.table());
    const detail::TypeTag type = detail::tag_of<T>();
    return storage_.layout().values(name, &type);
  }
};

/// The values of one attribute or set-wide array, as a kernel reads and writes them.
template <class T, Checks Mode = default_checks>
class Field {
 public:
  template <class Integer>
  MORTREE_HOST_DEVICE T& operator[](Integer i) const {
    return values_[+i & static_cast<decltype(+i)>(mask_)];
  }

  /// Element k of the Array in row i.
  template <class Integer>
  MORTREE_HOST_DEVICE auto& operator()(Integer i, Index k) const {
    return (*this)[i].values[k];
  }

 private:
  friend FieldsView<Mode>;
  MORTREE_HOST_DEVICE Field(T* values, bool exists) : values_(values), mask_(exists ? -1 : 0) {}

  T* values_;
  int mask_;  ///< Zero after a failed lookup, so that every index gives one spare value.
};

/// The same, with every index checked.
template <class T>
class Field<T, Checks::on> {
 public:
  template <class Integer>
  MORTREE_HOST_DEVICE T& operator[](Integer i) const {
    const bool is_good =
        entry_ != nullptr && detail::check_index(table_, name_, static_cast<Offset>(i), rows());
    if (is_good) return reinterpret_cast<T*>(table_->at(entry_->place))[i];
    return *reinterpret_cast<T*>(table_->at(detail::FieldTable::spare_place()));
  }

  template <class Integer>
  MORTREE_HOST_DEVICE auto& operator()(Integer i, Index k) const {
    const bool is_good = detail::check_index(table_, name_, k, detail::tag_of<T>().length,
                                             detail::FailedCheck::component);
    if (is_good) return (*this)[i].values[k];
    return Field(table_, nullptr, name_)[0].values[0];
  }

 private:
  friend FieldsView<Checks::on>;

  /// `entry` is null after a failed lookup.
  MORTREE_HOST_DEVICE Field(detail::FieldTable* table, const detail::FieldEntry* entry,
                            const Name& name)
      : table_(table), entry_(entry), name_(name) {}

  MORTREE_HOST_DEVICE Offset rows() const {
    if (entry_->kind != detail::FieldKind::attribute) return entry_->length;
    const Offset end = detail::load_relaxed(&table_->status.end);
    return end < entry_->length ? end : entry_->length;
  }

  detail::FieldTable* table_;
  const detail::FieldEntry* entry_;
  Name name_;
};

/// Room for a view's table of names in a block's shared memory.
class SharedNames {
  template <Checks>
  friend class FieldsView;
  detail::NameBucket buckets_[detail::most_buckets];
};

/// Named values as a kernel sees them. Trivially copyable, and valid until its owner grows or is
/// destroyed. A lookup is one read from a table, and one comparison.
template <Checks Mode>
class FieldsView {
 public:
  FieldsView() = default;

  /// The number of particles, vertices or edges.
  MORTREE_HOST_DEVICE Index size() const { return table_->status.size; }

  template <class T>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE Field<T, Mode> attribute(const Name& name) const {
    return find<T>(name, detail::FieldKind::attribute);
  }

  template <class T>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE const T& constant(const Name& name) const {
    return find<T>(name, detail::FieldKind::constant)[0];
  }

  /// Element k of a constant that is an Array.
  template <class T>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE const auto& constant(const Name& name, Index k) const {
    return find<T>(name, detail::FieldKind::constant)(0, k);
  }

  template <class T>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE Field<T, Mode> array(const Name& name) const {
    return find<T>(name, detail::FieldKind::array);
  }

#ifdef __CUDACC__
  /// Copies the table to shared memory, where this view then looks names up. Every thread of the
  /// block must call it, on a copy of the view that is not the kernel's parameter.
  __device__ void load_names(SharedNames& shared) {
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    for (unsigned bucket = thread; bucket < hash_.bucket_count(); bucket += threads) {
      shared.buckets_[bucket] = buckets_[bucket];
    }
    __syncthreads();
    buckets_ = shared.buckets_;
  }
#endif

 protected:
  MORTREE_HOST_DEVICE detail::FieldTable* table() const { return table_; }

  /// Whether `index` may be used. With checks on, one that is out of range is reported.
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE bool allows(const Name& what, Offset index,
                                                       Offset limit) const {
    return Mode == Checks::off || detail::check_index(table_, what, index, limit);
  }

  /// The number of a state, or -1 if none has that name, which is reported.
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE int state_number(const Name& name) const {
    std::uint32_t place = 0;
    return look_up<std::uint8_t>(name, detail::FieldKind::state, place) ? static_cast<int>(place)
                                                                        : -1;
  }

 private:
  template <Checks>
  friend class GraphView;
  template <class>
  friend class Fields;

  FieldsView(detail::FieldTable* table, detail::BucketHash hash)
      : table_(table), buckets_(table->buckets), hash_(hash) {}

  template <class T>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE bool look_up(const Name& name, detail::FieldKind kind,
                                                        std::uint32_t& place) const {
    constexpr detail::TypeTag type = detail::tag_of<T>();
    const detail::NameBucket found = buckets_[hash_.bucket(name.hash())];
    place = found.place;
    if (__builtin_expect(found.key == detail::lookup_key(name.hash(), kind, type), 1)) return true;
    detail::fail_lookup(table_, name, kind, type, Mode == Checks::off);
    place = detail::FieldTable::spare_place();
    return false;
  }

  template <class T>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE Field<T, Mode> find(const Name& name,
                                                               detail::FieldKind kind) const {
    std::uint32_t place = 0;
    const bool exists = look_up<T>(name, kind, place);
    if constexpr (Mode == Checks::on) {
      const auto* entry = &table_->entries[table_->entry_in_bucket[hash_.bucket(name.hash())]];
      return {table_, exists ? entry : nullptr, name};
    } else {
      return {reinterpret_cast<T*>(table_->at(place)), exists};
    }
  }

  detail::FieldTable* table_ = nullptr;
  const detail::NameBucket* buckets_ = nullptr;
  detail::BucketHash hash_{};
};

}  // namespace mortree

#pragma once

#include <mortree/detail/field_table.hpp>

// Named values as a kernel sees them.
namespace mortree {

/// With checks on, a view catches an unknown name, a wrong type or length, and an index out of
/// range. The kernel runs on without touching other memory, and the owner's next blocking call
/// throws InputError. With checks off, each of those is undefined.
enum class Checks { off, on };

#ifdef MORTREE_CHECKED
constexpr Checks default_checks = Checks::on;
#else
constexpr Checks default_checks = Checks::off;
#endif

/// The values of one attribute or set-wide array. With checks off, it is one pointer.
template <class T, Checks Mode = default_checks>
class Field {
 public:
  MORTREE_HOST_DEVICE explicit Field(T* values) : values_(values) {}

  template <class Integer>
  MORTREE_HOST_DEVICE T& operator[](Integer i) const {
    return values_[i];
  }

  /// Element k of the Array in row i.
  template <class Integer>
  MORTREE_HOST_DEVICE auto& operator()(Integer i, Index k) const {
    return values_[i].values[k];
  }

 private:
  T* values_;
};

template <class T>
class Field<T, Checks::on> {
 public:
  /// `entry` is null after a failed lookup.
  MORTREE_HOST_DEVICE Field(detail::FieldTable* table, const detail::FieldEntry* entry,
                            const Name& name)
      : table_(table), entry_(entry), name_(name) {}

  template <class Integer>
  MORTREE_HOST_DEVICE T& operator[](Integer i) const {
    const bool is_good =
        entry_ != nullptr && detail::check_index(table_, name_, static_cast<Offset>(i), rows());
    if (is_good) return reinterpret_cast<T*>(table_->at(entry_->place))[i];
    return *reinterpret_cast<T*>(
        table_->at(offsetof(detail::FieldTable, nowhere) / detail::field_unit));
  }

  template <class Integer>
  MORTREE_HOST_DEVICE auto& operator()(Integer i, Index k) const {
    const bool is_good = detail::check_index(table_, name_, k, detail::tag_of<T>().length,
                                             detail::FailedCheck::component);
    if (is_good) return (*this)[i].values[k];
    return Field(table_, nullptr, name_)[0].values[0];
  }

 private:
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
struct SharedNames {
  std::uint32_t places[detail::most_table_slots];
};

/// Trivially copyable, and valid until its owner grows or is destroyed. A lookup is one read from
/// a table.
template <Checks Mode = default_checks>
class FieldsView {
 public:
  FieldsView() = default;
  FieldsView(detail::FieldTable* table, detail::SlotHash hash)
      : table_(table), places_(table->places), hash_(hash) {}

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
    for (unsigned slot = thread; slot < hash_.slots(); slot += threads) {
      shared.places[slot] = places_[slot];
    }
    __syncthreads();
    places_ = shared.places;
  }
#endif

 protected:
  MORTREE_HOST_DEVICE detail::FieldTable* table() const { return table_; }

  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE bool allows(const Name& what, Offset index,
                                                       Offset limit) const {
    return Mode == Checks::off || detail::check_index(table_, what, index, limit);
  }

  /// With checks on, -1 if there is no such state.
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE int state_number(const Name& name) const {
    if constexpr (Mode == Checks::on) {
      const auto type = detail::tag_of<std::uint8_t>();
      if (!detail::check_lookup(table_, hash_, name, detail::FieldKind::state, type)) return -1;
    }
    return static_cast<int>(places_[hash_.slot(name.hash())]);
  }

 private:
  template <Checks>
  friend class GraphView;

  template <class T>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE Field<T, Mode> find(
      const Name& name, [[maybe_unused]] detail::FieldKind kind) const {
    if constexpr (Mode == Checks::on) {
      return {table_, detail::check_lookup(table_, hash_, name, kind, detail::tag_of<T>()), name};
    } else {
      return Field<T, Mode>(reinterpret_cast<T*>(table_->at(places_[hash_.slot(name.hash())])));
    }
  }

  detail::FieldTable* table_ = nullptr;
  const std::uint32_t* places_ = nullptr;
  detail::SlotHash hash_{};
};

}  // namespace mortree

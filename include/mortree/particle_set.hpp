#pragma once

#include <limits>
#include <optional>

#include <mortree/bvh.hpp>
#include <mortree/detail/sets/life_storage.hpp>

namespace mortree {

struct ParticleOptions {
  /// The sources of `emit` run up to this or the capacity, whichever is more. Set it where a larger
  /// set emits into this one.
  std::size_t sources = 0;
  /// Ids are `first_id`, `first_id + id_step` and so on, so that several sets need share none.
  ParticleId first_id = 0;
  ParticleId id_step = 1;
  std::optional<int> leaf_size = {};
};

namespace detail {

/// What ParticleSet and MessageList have in common.
template <class Point, class Backend>
class Population : public Fields<Backend> {
  static_assert(is_point<Point>, "a position is a Vec2f, Vec3f, Vec2d or Vec3d");
  using T = typename Point::Scalar;
  using CellType = Cell<T, Point::dimensions>;

 public:
  using Memory = typename Backend::Memory;

  std::size_t capacity() const { return this->storage_.capacity(); }
  std::size_t memory_bytes() const {
    return this->storage_.bytes() + life_.bytes() + tree_.memory_bytes();
  }

  /// The number at the last update. Blocks, and throws as `check` does.
  std::size_t size(const Backend& backend) const {
    const Index size = download(backend, &this->storage_.table()->status.size);
    this->storage_.faults().throw_own();
    Access::storage(tree_).faults().throw_own();
    life_.faults().throw_any(backend);
    return static_cast<std::size_t>(size);
  }

  /// Blocks, and throws what has gone wrong, as any blocking call on the back end does: InputError
  /// for a failed check or a bad position, and BufferTooSmall if births found no room.
  void check(const Backend& backend) const { static_cast<void>(size(backend)); }

  /// Keeps everything, and the newborn that wait. If it has to grow, it blocks, and invalidates
  /// views, spans and captured graphs; the tree gets its new rows at the next update.
  void reserve(const Backend& backend, std::size_t capacity) {
    const auto lock = lock_scratch(backend);
    tree_.reserve(backend, capacity);
    life_.reserve(backend, this->storage_, capacity);
  }

  /// Applies the deaths and births, sorts every attribute into the tree's order, and rebuilds the
  /// tree. It neither allocates nor waits, and can be captured in a CUDA graph. A bad position
  /// leaves the tree empty and the particles unsorted.
  void update(const Backend& backend) {
    const auto lock = lock_scratch(backend);
    tree_.reserve(backend, capacity());
    life_.update(backend, this->storage_, Access::storage(tree_).arrays(), is_periodic(),
                 [&](const Backend& target) { rebuild(target); });
    if constexpr (std::is_same_v<Backend, Cpu>) check(backend);
  }

  /// Makes the set periodic from the next update on. Blocks. The first call invalidates views.
  void set_cell(const Backend& backend, const CellType& cell) {
    auto copy = to_backend(backend, host_span(&cell, 1));
    if (is_periodic()) {
      copy_bytes(backend, cell_.data(), copy.data(), sizeof(cell));
      return wait(backend);
    }
    // This checks the cell, and takes the memory that an update may not.
    tree_.rebuild(backend, periodic(points(positions().subspan(0, 0)), cell));
    cell_ = std::move(copy);
  }

  /// Empty, or the cell in the back end's memory, where a kernel may change it.
  Span<CellType, Memory> cell() { return cell_.span(); }
  Span<const CellType, Memory> cell() const { return cell_.span(); }

  /// One for each row of the capacity. Those not in use are NaN, so as queries they find nothing.
  Span<Point, Memory> positions() { return this->template span<Point>("position"); }
  Span<const Point, Memory> positions() const { return this->template span<Point>("position"); }

  /// Over the positions at the last update. Its ids are indices into the attributes, and a self
  /// query has as many rows as the capacity.
  const Bvh<Point, Backend>& tree() const { return tree_; }

  template <Checks Mode = default_checks>
  ParticleView<Point, Mode> view() const {
    return {this->template fields_view<Mode>(), tree_.view(), life_.arrays(this->storage_)};
  }

 protected:
  Population(const Backend& backend, const Schema& schema, std::size_t capacity,
             const ParticleOptions& options, bool are_messages)
      : Population(backend, schema, capacity,
                   {are_messages, options.sources, options.first_id, options.id_step},
                   BuildOptions{options.leaf_size}) {}

  friend Access;
  LifeStorage<Backend> life_;

 private:
  Population(const Backend& backend, const Schema& schema, std::size_t capacity,
             const LifeRules& rules, const BuildOptions& options)
      : Fields<Backend>(
            LifeStorage<Backend>::make_fields(backend, nowhere(), schema, rules, capacity)),
        life_(backend, this->storage_, rules),
        tree_(backend, options) {
    update(backend);
  }

  static Schema nowhere() {
    Point point{};
    for (int axis = 0; axis < Point::dimensions; ++axis) {
      point[axis] = std::numeric_limits<T>::quiet_NaN();
    }
    return Schema{}.attribute<Point>("position", point);
  }

  bool is_periodic() const { return cell_.size() > 0; }

  void rebuild(const Backend& backend) {
    SystemsOf<decltype(points(positions()))> input(points(positions()));
    input.cells = cell_.span();
    tree_.rebuild(backend, input, {{&this->storage_.table()->status.size, 1}});
  }

  Bvh<Point, Backend> tree_;
  Buffer<CellType, Backend> cell_;
};

template <class Function>
struct ForLiving {
  const Index* size;
  const std::uint8_t* states;  ///< Null to take all.
  std::uint8_t state;
  Function function;

  MORTREE_ANY_CALLBACK
  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (i < *size && (states == nullptr || states[i] == state)) function(i);
  }
};

template <class Backend, class Function>
void for_living(const Backend& backend, const FieldStorage<Backend>& fields,
                const ForLiving<Function>& living) {
  if constexpr (std::is_same_v<Backend, Cpu>) {
    for_each(backend, static_cast<std::size_t>(*living.size), living);
    fields.faults().throw_own();
  } else {
    for_each(backend, fields.capacity(), living);
  }
}

}  // namespace detail

/// Particles with named attributes, which are born and die in kernels and are kept in the order of
/// their own tree. Beside the schema's attributes, each has a "position", an "id" and, if there are
/// states, a "state": their number as a std::uint8_t. Move-only.
template <class Point, class Backend>
class ParticleSet : public detail::Population<Point, Backend> {
 public:
  /// Empty. The capacity is to hold the particles of one update and those born before the next. If
  /// it does not, the newborn wait for a `reserve`. Memory is kept for as many to wait as the
  /// capacity, or the sources.
  ParticleSet(const Backend& backend, const Schema& schema, std::size_t capacity,
              const ParticleOptions& options = {})
      : detail::Population<Point, Backend>(backend, schema, capacity, options, false) {}

  /// Adds particles with the initial values and the next ids, and returns the index of the first.
  /// They count at once, and join the tree at the next update. Blocks. Throws BufferTooSmall if
  /// they do not fit, and InputError if births or deaths are pending.
  Index append(const Backend& backend, const detail::InputOf<Point, Backend>& positions) {
    detail::RawPoints raw{{}, sizeof(typename Point::Scalar), Point::dimensions, positions.size()};
    for (int axis = 0; axis < Point::dimensions; ++axis) {
      raw.axes[axis] = {positions.axes[axis].data, positions.axes[axis].stride};
    }
    return this->life_.append(backend, this->storage_, raw);
  }

  /// The index that each particle had before the last update; for a newborn, what `emit` returned.
  Span<const Index, typename Backend::Memory> origins() const {
    return {this->life_.renumbering(this->storage_).origins, this->capacity()};
  }
};

/// Records with a position, which kernels emit and others find by radius. An update publishes those
/// emitted since the last one and drops the older, so a kernel may read while it emits. Move-only.
template <class Point, class Backend>
class MessageList : public detail::Population<Point, Backend> {
 public:
  /// The capacity is the most messages between two updates.
  MessageList(const Backend& backend, const Schema& schema, std::size_t capacity,
              const ParticleOptions& options = {})
      : detail::Population<Point, Backend>(backend, schema, capacity, options, true) {}
};

/// Calls `function(i)` in parallel for each particle or message, without asking the device for
/// their number. The killed are included until the update, and the newborn are not.
template <class Point, class Backend, class Function>
void for_each(const Backend& backend, const detail::Population<Point, Backend>& set,
              const Function& function) {
  const auto& fields = detail::Access::storage(set);
  detail::for_living(
      backend, fields,
      detail::ForLiving<Function>{&fields.table()->status.size, nullptr, 0, function});
}

/// The same for those in one state.
template <class Point, class Backend, class Function>
void for_each(const Backend& backend, const detail::Population<Point, Backend>& set,
              std::string_view state, const Function& function) {
  const auto& fields = detail::Access::storage(set);
  const Index* size = &fields.table()->status.size;
  const auto& entry =
      fields.layout().entry(state, detail::FieldKind::state, detail::tag_of<std::uint8_t>());
  detail::for_living(
      backend, fields,
      detail::ForLiving<Function>{size, set.template span<std::uint8_t>("state").data(),
                                  static_cast<std::uint8_t>(entry.place), function});
}

}  // namespace mortree

#pragma once

#include <memory>

#include "support/pair_reference.hpp"

// From a world to the library's types, and from its answers back.
namespace mortree::test {

template <class T>
Nearest<double> widened(const Nearest<T>& nearest) {
  return {nearest.ids, {nearest.distances.begin(), nearest.distances.end()}};
}

/// A world in a back end's memory.
template <class Point, class Backend>
class Stored {
 public:
  using CellType = Cell<ScalarOf<Point>, Point::dimensions>;

  Stored(const Backend& backend, const World& world)
      : points_(backend, world.points.size()),
        cells_(backend, world.cells.size()),
        starts_(backend, world.starts.size()) {
    replace(backend, world);
  }

  /// With a world of the same sizes, at the same addresses.
  void replace(const Backend& backend, const World& world) {
    std::vector<Point> positions(world.points.size());
    for (std::size_t i = 0; i < positions.size(); ++i)
      positions[i] = resized<Point>(world.points[i]);
    std::vector<CellType> cells(world.cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      for (int axis = 0; axis < Point::dimensions; ++axis) {
        cells[i].vectors[axis] = resized<Point>(world.cells[i].vectors[axis]);
        cells[i].periodic[axis] = world.cells[i].periodic[axis];
      }
    }
    overwrite(backend, points_, positions);
    overwrite(backend, cells_, cells);
    overwrite(backend, starts_, world.starts);
    is_by_value_ = cells.size() == 1 && !world.has_cells_in_memory;
    if (is_by_value_) cell_ = cells[0];
  }

  auto input() const {
    Systems<ScalarOf<Point>, Point::dimensions, typename Backend::Memory> input(points(points_));
    if (starts_.size() > 0) input = batch(input, starts_);
    if (is_by_value_) return periodic(input, cell_);
    return cells_.size() > 0 ? periodic(input, cells_) : input;
  }

 private:
  Buffer<Point, Backend> points_;
  Buffer<CellType, Backend> cells_;
  Buffer<Index, Backend> starts_;
  CellType cell_{};
  bool is_by_value_ = false;
};

/// All of a list's arrays. The caller's buffers start as `unwritten`, and have some past the room.
struct RawList {
  std::vector<Offset> offsets, counts;
  std::vector<Entry> entries;
};

inline constexpr Index unwritten = -2;

/// From a Csr or CsrSpans' arrays, in that order.
template <class Backend, class Offsets, class Ids, class Distances, class Ways, class Shifts>
RawList read_raw(const Backend& backend, const Offsets& offsets, const Ids& ids,
                 const Distances& distances, const Ways& displacements, const Shifts& shifts,
                 const Offsets& counts) {
  RawList list{to_host(backend, offsets), to_host(backend, counts), std::vector<Entry>(ids.size())};
  const auto read = [&](const auto& array, const auto& set) {
    auto entry = list.entries.begin();
    for (const auto& value : to_host(backend, array)) set(*entry++, value);
  };
  read(ids, [](Entry& entry, Index id) { entry.j = id; });
  read(distances, [](Entry& entry, double distance) { entry.distance = distance; });
  read(displacements, [](Entry& entry, auto way) { entry.displacement = resized<Vec3d>(way); });
  read(shifts, [](Entry& entry, auto shift) { entry.shift = resized<Vec3i>(shift); });
  return list;
}

/// The caller's own buffers for a list.
template <class Point, class Backend>
class ListBuffers {
 public:
  ListBuffers(const Backend& backend, std::size_t rows, std::size_t room, Store store)
      : room_(room),
        offsets_(filled<Offset>(backend, rows + 1, unwritten)),
        counts_(filled<Offset>(backend, has(store, Store::counts) ? rows : 0, unwritten)),
        ids_(backend, room + 40),
        distances_(backend, has(store, Store::distances) ? ids_.size() : 0),
        displacements_(backend, has(store, Store::displacements) ? ids_.size() : 0),
        shifts_(backend, has(store, Store::shifts) ? ids_.size() : 0) {
    clear(backend);
  }

  void clear(const Backend& backend) {
    overwrite(backend, ids_, std::vector<Index>(ids_.size(), unwritten));
    const auto zero = [&](auto& buffer) {
      detail::zero_bytes(backend, buffer.data(), buffer.size() * sizeof(*buffer.data()));
    };
    zero(distances_);
    zero(displacements_);
    zero(shifts_);
  }

  CsrSpansFor<Point, Backend> spans() {
    const auto part = [&](auto& buffer) { return front(buffer, std::min(room_, buffer.size())); };
    return {offsets_, part(ids_), part(distances_), part(displacements_), part(shifts_), counts_};
  }

  RawList read(const Backend& backend) const {
    return read_raw(backend, offsets_.span(), ids_.span(), distances_.span(), displacements_.span(),
                    shifts_.span(), counts_.span());
  }

 private:
  std::size_t room_;
  Buffer<Offset, Backend> offsets_, counts_;
  Buffer<Index, Backend> ids_;
  Buffer<ScalarOf<Point>, Backend> distances_;
  Buffer<Point, Backend> displacements_;
  Buffer<Vec<Index, Point::dimensions>, Backend> shifts_;
};

/// A question's radii and probes in a back end's memory.
template <class Point, class Backend>
struct StoredQuestion {
  using T = ScalarOf<Point>;

  Buffer<T, Backend> each;
  RadiusFor<Point, Backend> radius;
  Stored<Point, Backend> probes;

  StoredQuestion(const Backend& backend, const Question& question)
      : each(to_backend(backend, std::vector<T>(question.radii.begin(), question.radii.end()))),
        radius(static_cast<T>(question.radius)),
        probes(backend, question.probes.value_or(World{})) {
    if (!question.radii.empty()) radius = radii(each, question.combine);
  }
};

template <class Point, class Backend, class Filter = KeepAll>
RawList list_for(const Backend& backend, const Bvh<Point, Backend>& tree,
                 const Stored<Point, Backend>& stored, const Question& question,
                 const Filter& filter = {}) {
  const StoredQuestion<Point, Backend> asked(backend, question);
  const NeighborOptions& options = question.options;
  const auto ask = [&](auto&& list) {
    if (!question.uses_tree) {
      const auto radius = static_cast<ScalarOf<Point>>(question.radius);
      return neighbors(backend, stored.input(), radius, list, options, filter);
    }
    if (!question.probes) return neighbors(backend, tree, asked.radius, list, options, filter);
    return neighbors(backend, tree, asked.probes.input(), asked.radius, list, options, filter);
  };
  if (!question.room) {
    CsrFor<Point, Backend> list(question.store);
    ask(list);
    return read_raw(backend, list.offsets(), list.ids(), list.distances(), list.displacements(),
                    list.shifts(), list.counts());
  }
  const std::size_t rows = (question.probes ? asked.probes : stored).input().size();
  ListBuffers<Point, Backend> buffers(backend, rows, *question.room, question.store);
  const Offset needed = ask(buffers.spans()).needed(backend);
  RawList list = buffers.read(backend);
  CHECK(needed == list.offsets.back());
  return list;
}

/// `rows` is from `brute_force_pairs`. Empty if the list is right, in all that it has room for.
std::string fault_in_list(const RawList& list, const Question& question, EntryRows rows);

/// A tree of any type on any back end, with the world that it was last given.
class Subject {
 public:
  virtual ~Subject() = default;

  virtual const World& world() const = 0;

  // All of these block, and throw what the library reports.
  /// `live` and `skips` go into a RebuildControl.
  virtual void rebuild(const World& world, std::optional<Index> live = {}, bool skips = false) = 0;
  virtual void refit(const World& world) = 0;
  virtual void reserve(std::size_t capacity) = 0;
  virtual RawList list(const Question& question) const = 0;
  virtual Nearest<double> nearest(const std::optional<World>& probes, int k,
                                  const KnnOptions& options) const = 0;
  virtual std::vector<Index> labels(double eps, Index min_points) const = 0;
  virtual std::vector<Index> permutation() const = 0;

  /// Validates the tree, and gives each node's links.
  virtual std::vector<Index> links() const = 0;
};

template <class Backend>
std::unique_ptr<Subject> subject_of(const Backend& backend, const World& world, int leaf_size = 32);

int draw_leaf_size(Random& random);

// Each compares one query with brute force.
void check_list(const Subject& subject, const Question& question);
void check_nearest(const Subject& subject, const std::optional<World>& probes, int k,
                   const KnnOptions& options = {});
void check_clusters(const Subject& subject, double eps, Index min_points);

/// Checks so many drawn lists, with a kNN query and a clustering for every three.
void check_drawn_queries(Random& random, const Subject& subject, int lists, double pairs = 20'000);

}  // namespace mortree::test

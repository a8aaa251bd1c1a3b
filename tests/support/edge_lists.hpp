#pragma once

#include "support/subject.hpp"

// Lists of edges as the tests read them.
namespace mortree::test {

/// Calls `visit(Point{})` with the type of a world's points.
template <class Visit>
auto with_point_of(const Space& space, const Visit& visit) {
  if (space.is_float) return space.dimensions == 3 ? visit(Vec3f{}) : visit(Vec2f{});
  return space.dimensions == 3 ? visit(Vec3d{}) : visit(Vec2d{});
}

/// All of a list's room.
struct RawEdges {
  Offset count;
  std::vector<Index> i;
  std::vector<Entry> entries;

  /// The edges, without the padding. Checks that they are in order of i.
  EntryRows rows(std::size_t point_count) const {
    EntryRows found(point_count);
    CHECK(std::is_sorted(i.begin(), i.end()));
    for (std::size_t at = 0; at < static_cast<std::size_t>(count); ++at)
      found.at(static_cast<std::size_t>(i.at(at))).push_back(entries[at]);
    return found;
  }
};

template <class Backend, class Ids, class Shifts, class Ways, class Distances>
RawEdges read_edges(const Backend& backend, SpanOn<const Offset, Backend> count, const Ids& index,
                    const Shifts& shifts, const Ways& displacements, const Distances& distances) {
  const std::size_t room = index.size() / 2;
  const auto ids = to_host(backend, index);
  RawEdges edges{to_host(backend, count).at(0), {}, std::vector<Entry>(room)};
  for (std::size_t at = 0; at < room; ++at) {
    edges.i.push_back(static_cast<Index>(ids[at]));
    edges.entries[at].j = static_cast<Index>(ids[room + at]);
  }
  const auto read = [&](const auto& array, const auto& set) {
    auto entry = edges.entries.begin();
    for (const auto& value : to_host(backend, array)) set(*entry++, value);
  };
  read(distances, [](Entry& entry, double distance) { entry.distance = distance; });
  read(displacements, [](Entry& entry, auto way) { entry.displacement = resized<Vec3d>(way); });
  read(shifts, [](Entry& entry, auto shift) { entry.shift = resized<Vec3i>(shift); });
  return edges;
}

template <class Backend, class T, int D, class Id>
RawEdges read_edges(const Backend& backend, const Edges<T, Backend, D, Id>& edges) {
  return read_edges(backend, edges.count(), edges.index(), edges.shifts(), edges.displacements(),
                    edges.distances());
}

/// The caller's own buffers for a list of edges.
template <class Point, class Backend>
class EdgeBuffers {
 public:
  EdgeBuffers(const Backend& backend, std::size_t room)
      : count_(filled<Offset>(backend, 1, unwritten)),
        index_(filled<Index>(backend, 2 * room, unwritten)),
        shifts_(filled<Vec<Index, Point::dimensions>>(backend, room)),
        displacements_(filled<Point>(backend, room)),
        distances_(filled<ScalarOf<Point>>(backend, room)) {}

  EdgeSpans<ScalarOf<Point>, typename Backend::Memory, Point::dimensions> spans() {
    return {count_, index_, shifts_, displacements_, distances_};
  }

  RawEdges read(const Backend& backend) const {
    return read_edges(backend, count_, index_.span(), shifts_.span(), displacements_.span(),
                      distances_.span());
  }

 private:
  Buffer<Offset, Backend> count_;
  Buffer<Index, Backend> index_;
  Buffer<Vec<Index, Point::dimensions>, Backend> shifts_;
  Buffer<Point, Backend> displacements_;
  Buffer<ScalarOf<Point>, Backend> distances_;
};

}  // namespace mortree::test

#include <cstdint>

#include "support/trees.hpp"

namespace mortree::test {
namespace {

struct Segment {
  Vec3f from, to;
};

SMALL_BACKEND_TEST("the caller's own primitives are indexed by their bounds") {
  const Backend backend;
  Buffer<Segment, Backend> stored(backend, 600);
  const auto input = bounded(stored, [] MORTREE_HOST_DEVICE(const Segment& segment) {
    return merged(bounds(segment.from), bounds(segment.to));
  });
  std::vector<Segment> segments(stored.size());
  const auto move_segments = [&](std::uint64_t seed) {
    auto extents = shapes_of<Box3f>(uniform_cloud(segments.size(), seed));
    for (std::size_t i = 0; i < segments.size(); ++i)
      segments[i] = {extents[i].max, extents[i].min};
    overwrite(backend, stored, segments);
    return extents;
  };

  auto extents = move_segments(0);
  Bvh tree(backend, input);
  CHECK_FRESH(backend, tree, extents);
  for (std::uint64_t step = 1; step < 3; ++step) {
    extents = move_segments(step);
    tree.refit(backend, input);
    CHECK_HOLDS(backend, tree, extents);
    tree.rebuild(backend, input);
    CHECK_FRESH(backend, tree, extents);
  }

  segments[17].to.y = inf;
  overwrite(backend, stored, segments);
  CHECK_REFUSED("box 17 ", tree.rebuild(backend, input); tree.check(backend));
}

}  // namespace
}  // namespace mortree::test

#include <cmath>

#include <mortree/mortree.hpp>

#include "cliffs.hpp"

// The cliffs of meshes. Trees are built beforehand.
namespace mortree::bench::cliffs {
namespace {

using Faces = std::vector<Triangle3f>;

/// A rotation that leaves no axis along an axis, where a long triangle would have a thin box.
Vec3f slanted(const Vec3d& point) {
  const auto along = [&](const Vec3d& row) { return static_cast<float>(dot(row, point) / 7); };
  return {along({2, 3, 6}), along({3, -6, 2}), along({6, 2, -3})};
}

/// Turns a line of (radius, height) about an axis. A line from the axis up to the axis gives a
/// closed mesh.
Faces turned(const std::vector<Vec2d>& outline, std::size_t around) {
  const auto corner = [&](std::size_t ring, std::size_t step) {
    const double angle =
        2 * std::acos(-1.0) * static_cast<double>(step % around) / static_cast<double>(around);
    const auto [radius, height] = outline[ring];
    return slanted(Vec3d{radius * std::cos(angle), radius * std::sin(angle), height} * 0.7);
  };
  Faces faces;
  for (std::size_t ring = 0; ring + 1 < outline.size(); ++ring) {
    for (std::size_t step = 0; step < around; ++step) {
      const Vec3f low = corner(ring, step);
      const Vec3f high = corner(ring + 1, step + 1);
      if (outline[ring].x > 0) faces.push_back({low, corner(ring, step + 1), high});
      if (outline[ring + 1].x > 0) faces.push_back({low, high, corner(ring + 1, step)});
    }
  }
  return faces;
}

// Each of these has about `count` triangles.

Faces ball(std::size_t count) {
  const auto rings = static_cast<std::size_t>(std::sqrt(static_cast<double>(count) / 2));
  std::vector<Vec2d> outline{{0, -1}};
  for (std::size_t ring = 1; ring <= rings; ++ring) {
    const double angle =
        std::acos(-1.0) * static_cast<double>(ring) / static_cast<double>(rings + 1);
    outline.push_back({std::sin(angle), -std::cos(angle)});
  }
  outline.push_back({0, 1});
  return turned(outline, rings);
}

/// As CAD exports it: each triangle spans the height, or the radius of a lid.
Faces cylinder(std::size_t count) { return turned({{0, -1}, {1, -1}, {1, 1}, {0, 1}}, count / 4); }

/// A low cone, whose triangles all share its tip.
Faces fan(std::size_t count) { return turned({{1, 0}, {0, 0.2}}, count); }

/// In the cube from -1 to 1.
Points around_origin(std::size_t count, std::uint64_t seed) {
  Points cloud = scatter(count, seed, {2, 2, 2});
  for (Vec3f& point : cloud) point = point - Vec3f{1, 1, 1};
  return cloud;
}

template <class Backend>
Bvh<Triangle3f, Backend> tree_of(const Backend& backend, const Faces& faces) {
  return {backend, triangles(to_backend(backend, faces))};
}

/// The check is the number of queries that are inside.
template <class Backend>
Timed time_inside(const Suite& suite, const Faces& faces, const Points& queries) {
  const Backend backend{};
  const auto tree = tree_of(backend, faces);
  const Solid solid(backend, tree);
  const auto sent = to_backend(backend, queries);
  Buffer<std::uint8_t, Backend> flags(backend, queries.size());
  const double ms =
      time_briefly(suite, backend, [&] { are_inside(backend, solid, points(sent), flags); });

  const auto found = to_host(backend, flags);
  for (const std::size_t i : sampled_rows(queries.size())) {
    double angle = 0;
    for (const Triangle3f& face : faces) angle += detail::solid_angle(queries[i], face);
    require_right((found[i] != 0) == (std::fabs(angle) > 2 * std::acos(-1.0)));
  }
  return {ms, static_cast<double>(std::count(found.begin(), found.end(), 1))};
}

/// The check is the sum of the hits' t.
template <class Backend>
Timed time_rays(const Suite& suite, const Faces& faces, std::size_t count) {
  const Backend backend{};
  const RayBvh tree(backend, triangles(to_backend(backend, faces)));
  const Points origins = around_origin(count, 1);
  const Points directions = around_origin(count, 2);
  std::vector<Ray3f> rays(count);
  for (std::size_t i = 0; i < count; ++i) rays[i] = {origins[i], directions[i]};
  const auto sent = to_backend(backend, rays);
  Buffer<Hit<float>, Backend> hits(backend, count);
  const double ms = time_briefly(suite, backend, [&] { closest_hits(backend, tree, sent, hits); });

  const auto found = to_host(backend, hits);
  for (const std::size_t i : sampled_rows(count)) {
    float t = Hit<float>{}.t;
    for (const Triangle3f& face : faces) t = std::min(t, intersect(rays[i], face).t);
    require_right(found[i].t == t || std::fabs(found[i].t - t) < 1e-4F);
  }
  double sum = 0;
  for (const Hit<float>& hit : found) sum += hit ? hit.t : 0;
  return {ms, sum};
}

/// The check is the sum of the distances.
template <class Backend>
Timed time_closest(const Suite& suite, const Faces& faces, const Points& queries) {
  const Backend backend{};
  const auto tree = tree_of(backend, faces);
  const auto sent = to_backend(backend, queries);
  Buffer<ClosestPoint<float>, Backend> closest(backend, queries.size());
  const double ms =
      time_briefly(suite, backend, [&] { closest_points(backend, tree, points(sent), closest); });

  const auto found = to_host(backend, closest);
  for (const std::size_t i : sampled_rows(queries.size())) {
    float least = detail::infinity<float>();
    for (const Triangle3f& face : faces)
      least = std::min(least, distance_squared(queries[i], face));
    require_right(found[i].distance == std::sqrt(least));
  }
  double sum = 0;
  for (const auto& answer : found) sum += answer.distance;
  return {ms, sum};
}

/// Between two meshes, or with no `others` within one. The check is the number of pairs.
template <class Backend>
Timed time_pairs(const Suite& suite, const Faces& faces, const Faces& others = {}) {
  const Backend backend{};
  const auto tree = tree_of(backend, faces);
  const auto other_tree = tree_of(backend, others);
  Csr<float, Backend> list;
  const double ms = time_briefly(suite, backend, [&] {
    if (others.empty()) return triangle_pairs(backend, tree, list);
    triangle_pairs(backend, tree, other_tree, list);
  });

  const std::vector<Offset> offsets = to_host(backend, list.offsets());
  for (const std::size_t i : sampled_rows(faces.size())) {
    Offset expected = 0;
    for (const Triangle3f& other : others) expected += overlaps(faces[i], other) ? 1 : 0;
    for (std::size_t j = 0; others.empty() && j < faces.size(); ++j) {
      expected += j != i && self_intersects(faces[i], faces[j]) ? 1 : 0;
    }
    require_right(offsets[i + 1] - offsets[i] == expected);
  }
  return {ms, static_cast<double>(list.size())};
}

}  // namespace

template <class Backend>
void add_mesh_rows(Suite& suite) {
  const std::size_t n = full_size<Backend>(suite);
  const std::size_t part_size = 8192 * suite.cliff_scale;
  const auto part = [&](bool is_thin) { return is_thin ? cylinder(part_size) : ball(part_size); };
  // The mesh grows with the scale, so the queries do not.
  const std::size_t queries = n / 10 / suite.cliff_scale;

  add(suite, "thin-inside", [&](bool is_awkward) {
    return time_inside<Backend>(suite, part(is_awkward), around_origin(queries, 1));
  });
  add(suite, "thin-rays",
      [&](bool is_awkward) { return time_rays<Backend>(suite, part(is_awkward), queries); });
  add(suite, "thin-closest", [&](bool is_awkward) {
    return time_closest<Backend>(suite, part(is_awkward), around_origin(queries, 1));
  });
  add(suite, "fan", [&](bool is_awkward) {
    const std::size_t count = std::is_same_v<Backend, Cpu> ? part_size / 8 : part_size;
    return time_pairs<Backend>(suite, is_awkward ? fan(count) : ball(count));
  });
  // All the triangles are nearly as far from the centre. The other queries are close to them.
  add(suite, "sphere-centre", [&](bool is_awkward) {
    const Faces faces = ball(n / 4);
    Points near(n / 10);
    for (std::size_t i = 0; i < near.size(); ++i) near[i] = faces[2 * i].a * 1.01F;
    if (is_awkward) near[0] = {};
    return time_closest<Backend>(suite, faces, near);
  });
  // Two balls that cross, and in the first a triangle that cuts the second in half.
  add(suite, "huge-triangle", [&](bool is_awkward) {
    const Faces others = ball(n / 4);
    const Vec3f way{0.3F, 0.1F, 0};
    Faces faces;
    for (const auto& [a, b, c] : others) faces.push_back({a + way, b + way, c + way});
    if (is_awkward) faces[0] = {{9, 0, -9}, {-9, 9, 0}, {0, -9, 9}};
    return time_pairs<Backend>(suite, faces, others);
  });
}

template void add_mesh_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_mesh_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench::cliffs

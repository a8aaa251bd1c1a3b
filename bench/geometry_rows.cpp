#include "geometry_rows.hpp"

#include <algorithm>
#include <cmath>

#include <mortree/collide.hpp>
#include <mortree/solid.hpp>

#include "workloads.hpp"

// The trees are built beforehand. Each answer is verified by brute force on a sample.
namespace mortree::bench {
namespace {

using Model = io::Model<float>;

constexpr std::size_t samples = 4;

Box3f bounds_of(const Model& model) {
  auto box = Box3f::empty();
  for (const Vec3f& vertex : model.vertices) box = merged(box, bounds(vertex));
  return box;
}

std::vector<Vec3f> points_in(const Box3f& box) {
  Random random(4);
  std::vector<Vec3f> queries(std::size_t{1} << 20);
  for (Vec3f& query : queries) {
    for (int axis = 0; axis < 3; ++axis) {
      query[axis] = box.min[axis] + random.unit() * (box.max[axis] - box.min[axis]);
    }
  }
  return queries;
}

template <class Backend>
struct Mesh {
  std::vector<Triangle3f> faces;
  Bvh<Triangle3f, Backend> tree;

  Mesh(const Backend& backend, const Model& model)
      : tree(backend,
             triangles(to_backend(backend, model.vertices), to_backend(backend, model.triangles))) {
    const Span vertices(model.vertices);
    faces.reserve(model.triangles.size());
    for (const auto& [a, b, c] : model.triangles) {
      faces.push_back({vertices[a], vertices[b], vertices[c]});
    }
  }
};

enum class Query { closest, signed_distance, box_pairs, mesh_pairs, self_pairs, solid };
constexpr const char* row_prefixes[] = {"closest/", "signed/",       "collide-boxes/",
                                        "collide/", "collide-self/", "solid/"};

/// The check is the mean distance. A signed row includes updating the solid.
template <class Backend>
Row distance_row(const Suite& suite, const std::string& name, const Model& model, bool is_signed) {
  const Backend backend{};
  const Mesh mesh(backend, model);
  const std::vector<Vec3f> queries = points_in(bounds_of(model));
  const auto sent = to_backend(backend, queries);
  Buffer<ClosestPoint<float>, Backend> closest(backend, queries.size());
  Solid solid(backend, mesh.tree);
  const double ms = suite.time(backend, [&] {
    if (!is_signed) return closest_points(backend, mesh.tree, points(sent), closest);
    solid.update(backend, mesh.tree);
    signed_distances(backend, solid, points(sent), closest);
  });

  const auto found = to_host(backend, closest);
  for (std::size_t i = 0; i < samples; ++i) {
    detail::NearestTriangle<float> nearest{detail::infinity<float>()};
    double angle = 0;
    for (std::size_t id = 0; id < mesh.faces.size(); ++id) {
      nearest.offer({distance_squared(queries[i], mesh.faces[id]), static_cast<Index>(id)});
      if (is_signed) angle += detail::solid_angle(queries[i], mesh.faces[id]);
    }
    const float sign = angle > 2 * std::acos(-1.0) ? -1.0F : 1.0F;
    expect(found[i].id == nearest.id &&
               found[i].distance == sign * std::sqrt(nearest.squared_distance),
           name, "a query differs from brute force");
  }
  double sum = 0;
  for (const auto& answer : found) sum += answer.distance;
  return {name, ms, sum / static_cast<double>(found.size())};
}

/// A rebuild of the tree, and the update that repairs the winding of a mesh whose every third
/// triangle is turned round. The check is the volume, or zero if the mesh is open.
template <class Backend>
Row solid_row(const Suite& suite, const std::string& name, Model model) {
  const Backend backend{};
  const Mesh clean(backend, model);
  const SolidStats expected = stats(backend, Solid(backend, clean.tree));
  for (std::size_t i = 0; i < model.triangles.size(); i += 3) {
    std::swap(model.triangles[i].x, model.triangles[i].y);
  }
  Mesh mesh(backend, model);
  const auto faces = to_backend(backend, mesh.faces);
  Solid solid(backend, mesh.tree);
  const double ms = suite.time(backend, [&] {
    mesh.tree.rebuild(backend, triangles(faces));
    solid.update(backend, mesh.tree);
  });
  const SolidStats found = stats(backend, solid);
  expect(found.is_closed == expected.is_closed &&
             !(std::fabs(found.volume - expected.volume) > 1e-4 * expected.volume),
         name, "the volume is not that of the clean mesh");
  return {name, ms, found.is_closed ? found.volume : 0};
}

/// The check is the number of pairs: with i < j in one mesh, or with a copy that is moved by a
/// tenth of the box's diagonal.
template <class Backend>
Row pairs_row(const Suite& suite, const std::string& name, Model model, Query query) {
  const Backend backend{};
  const Mesh mesh(backend, model);
  const Box3f box = bounds_of(model);
  for (Vec3f& vertex : model.vertices) vertex = vertex + (box.max - box.min) * 0.1F;
  const Mesh copy(backend, query == Query::mesh_pairs ? model : Model{});
  Csr<float, Backend> list;
  const double ms = suite.time(backend, [&] {
    if (query == Query::mesh_pairs) return triangle_pairs(backend, mesh.tree, copy.tree, list);
    if (query == Query::box_pairs) return box_pairs(backend, mesh.tree, list, {/*half=*/true});
    triangle_pairs(backend, mesh.tree, list, {/*half=*/true});
  });

  const std::vector<Offset> offsets = to_host(backend, list.offsets());
  std::vector<Index> ids = to_host(backend, list.ids());
  const auto& others = query == Query::mesh_pairs ? copy.faces : mesh.faces;
  const auto is_pair = [&](const Triangle3f& a, const Triangle3f& b) {
    if (query == Query::box_pairs) return overlaps(bounds(a), bounds(b));
    return query == Query::mesh_pairs ? overlaps(a, b) : self_intersects(a, b);
  };
  Random random(7);
  for (std::size_t sample = 0; sample < 2 * samples; ++sample) {
    // Most rows are empty, so every other sample moves on to one that is not.
    std::size_t i = random.next() % mesh.faces.size();
    while (sample % 2 == 1 && i > 0 && offsets[i] == offsets[i + 1]) --i;
    std::vector<Index> expected;
    for (std::size_t j = query == Query::mesh_pairs ? 0 : i + 1; j < others.size(); ++j) {
      if (is_pair(mesh.faces[i], others[j])) expected.push_back(static_cast<Index>(j));
    }
    std::sort(ids.begin() + offsets[i], ids.begin() + offsets[i + 1]);
    expect(std::equal(expected.begin(), expected.end(), ids.begin() + offsets[i],
                      ids.begin() + offsets[i + 1]),
           name, "a row differs from brute force");
  }
  return {name, ms, static_cast<double>(ids.size())};
}

}  // namespace

template <class Backend>
void add_geometry_rows(Suite& suite) {
  const auto add = [&](const std::string& mesh, std::initializer_list<Query> queries) {
    Model model;
    for (const Query query : queries) {
      const std::string name = row_prefixes[static_cast<int>(query)] + mesh;
      if (!suite.wants_file(name)) continue;
      if (model.vertices.empty()) {
        model = mesh == "igea16" ? subdivided(subdivided(io::load(suite.data / "igea.ply")))
                                 : io::load(suite.data / (mesh + ".ply"));
      }
      if (query == Query::solid) {
        suite.rows.push_back(solid_row<Backend>(suite, name, model));
        continue;
      }
      const bool is_signed = query == Query::signed_distance;
      suite.rows.push_back(query == Query::closest || is_signed
                               ? distance_row<Backend>(suite, name, model, is_signed)
                               : pairs_row<Backend>(suite, name, model, query));
    }
  };
  add("sponza", {Query::closest, Query::mesh_pairs, Query::self_pairs, Query::solid});
  add("staircase", {Query::closest});
  for (const char* mesh : {"igea", "igea16"}) {
    add(mesh, {Query::closest, Query::signed_distance, Query::box_pairs, Query::mesh_pairs,
               Query::self_pairs, Query::solid});
  }
}

template void add_geometry_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_geometry_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench

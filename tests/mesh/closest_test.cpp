#include "support/drawn.hpp"
#include "support/solids.hpp"

// Closest points, winding numbers and signed distances, as batch calls.
namespace mortree::test {
namespace {

template <class T>
Vec3d wide(const Vec<T, 3>& point) {
  return {point.x, point.y, point.z};
}

double length(const Vec3d& v) { return std::hypot(v.x, v.y, v.z); }

/// The answer's point lies on its triangle, at its weights and at its distance.
template <class T>
bool is_consistent(const ClosestPoint<T>& found, const Triangle<T, 3>& triangle,
                   const Vec<T, 3>& query) {
  const Vec3d a = wide(triangle.a);
  const Vec3d ab = wide(triangle.b) - a;
  const Vec3d ac = wide(triangle.c) - a;
  const double error = 16 * detail::unit_roundoff<T>() *
                           (length(a) + length(ab) + length(ac) + length(wide(query))) +
                       std::sqrt(std::numeric_limits<T>::min());
  return found.u >= 0 && found.v >= 0 && found.u + found.v <= 1 &&
         length(a + ab * found.u + ac * found.v - wide(found.point)) <= error &&
         std::fabs(length(wide(found.point) - wide(query)) - found.distance) <= error;
}

/// Against a loop over every triangle, with no limit and with one that some answer lies on.
template <class T, class Backend>
void check_closest(const Backend& backend, const Faces<T>& faces,
                   const std::vector<Vec<T, 3>>& queries,
                   std::initializer_list<int> leaf_sizes = {4}) {
  std::vector<Index> ids(queries.size(), no_id);
  std::vector<T> distances(queries.size(), inf);
  for (std::size_t row = 0; row < queries.size(); ++row) {
    if (!detail::within_limit(queries[row])) continue;
    T least = inf;
    for (std::size_t id = 0; id < faces.size(); ++id) {
      const T square = distance_squared(queries[row], faces[id]);
      if (square < least) ids[row] = static_cast<Index>(id);
      least = std::min(least, square);
    }
    distances[row] = std::sqrt(least);
  }

  for (const int leaf_size : leaf_sizes) {
    INFO("leaves of ", leaf_size);
    const auto tree = tree_of(backend, faces, leaf_size);
    auto found = closest_to(backend, tree, queries);
    CHECK_SAME(each(found, &ClosestPoint<T>::id), ids);
    CHECK_SAME(each(found, &ClosestPoint<T>::distance), distances);
    int inconsistent = 0;
    for (std::size_t row = 0; row < queries.size(); ++row) {
      if (ids[row] == no_id) continue;
      inconsistent += !is_consistent(found[row], Span(faces)[ids[row]], queries[row]);
    }
    CHECK(inconsistent == 0);

    const T limit = distances[queries.size() / 2];
    for (auto& answer : found) answer = answer.distance <= limit ? answer : ClosestPoint<T>{};
    CHECK_SAME(closest_to(backend, tree, queries, {limit}), found);
  }
}

DRAWN_TEST("drawn closest points match brute force") {
  const Backend backend;
  for_each_drawn_case(8, [&](Random& random) {
    const Cloud cloud = draw_cloud(random, 300);
    INFO(cloud.name);
    const auto check = [&](auto scalar) {
      using T = decltype(scalar);
      check_closest(backend, shapes_of<Triangle<T, 3>>(cloud),
                    shapes_of<Vec<T, 3>>(probes_of(cloud, 40)), {one_of(random, {1, 4, 4, 32})});
    };
    one_in(random, 4) ? check(0.0) : check(0.0F);
  });
}

template <class Backend>
ClosestPoint<float> closest_in(const Faces<float>& faces, const Vec3f& query,
                               const ClosestOptions& options = {}) {
  const Backend backend{};
  const ClosestPoint<float> found =
      closest_to(backend, tree_of(backend, faces), {query}, options)[0];
  if (found.id != no_id) CHECK(is_consistent(found, Span(faces)[found.id], query));
  return found;
}

#define CHECK_CLOSEST(found, at, away)        \
  do {                                        \
    const ClosestPoint<float> answer = found; \
    CHECK(answer.point == at);                \
    CHECK(answer.distance == away);           \
  } while (false)

BACKEND_TEST("the closest point is right in each region of a triangle, in any order of corners") {
  const Vec3f corners[3] = {unit_triangle.a, unit_triangle.b, unit_triangle.c};
  int order[3] = {0, 1, 2};
  do {
    const Faces<float> faces{{corners[order[0]], corners[order[1]], corners[order[2]]}};
    const Vec3f inner{0.25F, 0.25F, 0};
    CHECK_CLOSEST(closest_in<Backend>(faces, {0.25F, 0.25F, 2}), inner, 2);
    CHECK_CLOSEST(closest_in<Backend>(faces, {1, 1, 0}), inner * 2, std::sqrt(0.5F));
    CHECK_CLOSEST(closest_in<Backend>(faces, inner), inner, 0);
    CHECK_CLOSEST(closest_in<Backend>(faces, {-3, -4, 0}), Vec3f{}, 5);
    CHECK_CLOSEST(closest_in<Backend>(faces, {-3, -4, 0}, {5}), Vec3f{}, 5);
    CHECK(closest_in<Backend>(faces, {-3, -4, 0}, {std::nextafter(5.0F, 0.0F)}).id == no_id);
  } while (std::next_permutation(order, order + 3));
}

BACKEND_TEST("degenerate and tiny triangles have closest points") {
  const Vec3f on_line{1.5F, 0, 0};
  CHECK_CLOSEST(closest_in<Backend>({{{}, {2, 0, 0}, {1, 0, 0}}}, {1.5F, 3, 4}), on_line, 5);
  const Vec3f one{1, 1, 1};
  CHECK_CLOSEST(closest_in<Backend>({{one, one, one}}, {1, 4, 5}), one, 5);
  const float s = 0x1p-20F;
  CHECK_CLOSEST(closest_in<Backend>({{{}, {-s, 0, 0}, {0, -s, 0}}}, {3, 4, 0}), Vec3f{}, 5);
}

BACKEND_TEST("the closest triangle need not have the closest box") {
  const Faces<float> faces{unit_triangle, {{1, 1, 0.5F}, {2, 1, 0.5F}, {1, 2, 0.5F}}};
  const std::vector<Vec3f> query{{1, 1, 0}};
  CHECK(closest_in<Backend>(faces, query[0]).id == 1);
  CHECK(closest_in<Backend>(faces, query[0]).distance == 0.5F);

  const Backend backend{};
  const auto stored = to_backend(backend, query);
  Csr<float, Backend> list;
  neighbors(backend, tree_of(backend, faces), points(stored), 0.6F, list);
  CHECK_SAME(to_host(backend, list.ids()), {1});
}

SMALL_BACKEND_TEST("signed distances to a cube are exact, with or without shared vertices") {
  const Backend backend{};
  const std::vector<Vec3f> queries{{0.5F, 0.5F, 0.5F}, {0, 0.5F, 0.5F}, {2, 0.5F, 0.5F},
                                   {-1, -1, 0},        {2, 2, 2},       {1, 1, 1}};
  const auto check = [&](const Bvh<Triangle3f, Backend>& tree) {
    const std::vector<float> expected{-0.5F, 0, 1, std::sqrt(2.0F), std::sqrt(3.0F), 0};
    CHECK(same_bytes(signed_distances_to(backend, Solid(backend, tree), queries), expected));
  };

  Faces<float> faces = cube_faces<float>();
  std::vector<Vec3f> vertices;
  for (const float x : {0.0F, 1.0F}) {
    vertices.insert(vertices.end(), {{x, 0, 0}, {x, 0, 1}, {x, 1, 0}, {x, 1, 1}});
  }
  std::vector<Index> corners;
  for (const auto& [a, b, c] : faces) {
    for (const Vec3f& at : {a, b, c}) corners.push_back(static_cast<Index>(dot(at, {4, 2, 1})));
  }
  check({backend, triangles(to_backend(backend, vertices), to_backend(backend, corners))});
  check(tree_of(backend, faces));
  faces.push_back({{}, {0, 0, 1}, {0, 0, 0.5F}});
  check(tree_of(backend, faces));
}

BACKEND_TEST("the sign does not come from the nearest face") {
  const Vec3f a{0, 0, 0}, b{0, 0, 1}, c{8, 1, 0.5F}, d{8, -1, 0.5F};
  const Backend backend{};
  const auto tree = tree_of<Triangle3f>(backend, {{a, b, c}, {a, d, b}, {a, c, d}, {b, d, c}});
  const auto found = signed_distances_to(backend, Solid(backend, tree),
                                         {{-0.75F, 1, 0.5F}, {-0.75F, -1, 0.5F}, {4, 0, 0.5F}});
  CHECK(found[0] == 1.25F);
  CHECK(found[1] == 1.25F);
  CHECK(found[2] < 0);
}

BACKEND_TEST("closest points on awkward soups are those of brute force") {
  const Backend backend{};
  for (const Cloud& cloud : awkward_clouds(300)) {
    INFO(cloud.name);
    const Cloud probes = probes_of(cloud, 70);
    check_closest(backend, shapes_of<Triangle3f>(cloud), shapes_of<Vec3f>(probes), {1, 4, 100});
    check_closest(backend, shapes_of<Triangle<double, 3>>(cloud), shapes_of<Vec3d>(probes));
  }
}

BACKEND_TEST("closest points on a surface are those of brute force, at any scale and place") {
  const Backend backend{};
  for (const double scale : {1e-20, 1e-12, 1.0, 1e11, 5e17}) {
    INFO("scale ", scale);
    check_closest(backend, torus_faces<float>(32, 12, {}, scale),
                  torus_probes<float>(100, {}, scale));
  }
  for (const Vec3d& center : {Vec3d{3e3, -2e3, 1e3}, Vec3d{3e6, 1e6, 1e6}}) {
    check_closest(backend, torus_faces<float>(32, 12, center), torus_probes<float>(100, center));
  }
  check_closest(backend, torus_faces<double>(32, 12, {}, 1e149),
                torus_probes<double>(100, {}, 1e149));
  check_closest(backend, torus_faces<float>(3, 200), torus_probes<float>(100));  // Slivers.
  check_closest(backend, torus_faces<float>(32, 12), torus_probes<float>(100, {}, 1e5));
}

SMALL_BACKEND_TEST("sorted batches, long walks and ties give the closest points of brute force") {
  const Backend backend{};
  auto queries = torus_probes<float>(4200);
  queries[7].y = not_a_number;
  queries[0].x = inf;
  queries[4199].z = 2e18F;
  check_closest(backend, torus_faces<float>(12, 6), queries);

  // From its axis, a whole circle of a ring is equally far.
  std::vector<Vec3d> on_axis(70);
  for (std::size_t i = 0; i < on_axis.size(); ++i) on_axis[i].z = static_cast<double>(i) / 64;
  check_closest(backend, torus_faces<double>(256, 4), on_axis);
  check_closest(backend, torus_faces<float>(256, 4), shapes_of<Vec3f>({"", on_axis}));

  // Deeper than the stack, and with every sibling in reach.
  Cloud peeled = powers_of_two(-30, 0, 100);
  peeled.reach = 0;
  Faces<float> fan = shapes_of<Triangle3f>(peeled);
  check_closest<float>(backend, fan, {{}, {-1, -1, -1}, {-1e9F, 0, 0}}, {1});
  for (Triangle3f& blade : fan) blade.b = blade.a * -0.5F;
  check_closest(backend, fan, std::vector<Vec3f>(40), {1});
}

/// The sum of solid angles as spherical excesses, which shares no formula with the library's.
template <class T>
double exact_winding(const Faces<T>& faces, const Vec<T, 3>& query) {
  const auto toward = [&](const Vec<T, 3>& corner) {
    const Vec3d offset = wide(corner) - wide(query);
    return offset * (1 / length(offset));
  };
  const double pi = std::acos(-1.0);
  double sum = 0;
  for (const auto& face : faces) {
    const Vec3d to[3] = {toward(face.a), toward(face.b), toward(face.c)};
    const double volume = dot(to[0], cross(to[1], to[2]));
    if (volume == 0) continue;
    double excess = -pi;
    for (int i = 0; i < 3; ++i) {
      excess += std::atan2(std::fabs(volume),
                           dot(cross(to[i], to[(i + 1) % 3]), cross(to[i], to[(i + 2) % 3])));
    }
    sum += volume > 0 ? excess : -excess;
  }
  return sum / (4 * pi);
}

template <class T, class Backend>
void check_winding(const Backend& backend, const Faces<T>& faces,
                   const std::vector<Vec<T, 3>>& queries) {
  std::vector<double> exact(queries.size());
  for (std::size_t i = 0; i < queries.size(); ++i) exact[i] = exact_winding(faces, queries[i]);
  CHECK(*std::min_element(exact.begin(), exact.end()) < 0.1);
  CHECK(*std::max_element(exact.begin(), exact.end()) > 0.9);

  const auto tree = tree_of(backend, faces);
  const Solid solid(backend, tree);
  const auto stored = to_backend(backend, queries);
  const auto worst_error = [&](const SolidOptions& options) {
    auto numbers = filled<T>(backend, queries.size(), inf);
    winding_numbers(backend, solid, points(stored), numbers, options);
    const std::vector<T> found = to_host(backend, numbers);
    double worst = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      worst = std::isnan(found[i]) ? inf : std::max(worst, std::fabs(found[i] - exact[i]));
    }
    return worst;
  };
  CHECK(worst_error({}) < 0.06);
  CHECK(worst_error({8}) < 0.002);
  CHECK(worst_error({inf}) < (sizeof(T) == 4 ? 1e-4 : 1e-9));
}

BACKEND_TEST("winding numbers approach the sum of solid angles, at any scale and place") {
  const Backend backend{};
  for (const double scale : {1e-15, 1.0, 5e17}) {
    INFO("scale ", scale);
    check_winding(backend, torus_faces<float>(32, 12, {}, scale),
                  torus_probes<float>(100, {}, scale));
  }
  const Vec3d far{3e5, -2e5, 1e5};
  check_winding(backend, torus_faces<float>(32, 12, far), torus_probes<float>(100, far));
  check_winding(backend, torus_faces<double>(32, 12, {}, 1e149),
                torus_probes<double>(100, {}, 1e149));

  Faces<double> holed = torus_faces<double>(32, 12);
  holed.resize(holed.size() - 60);
  const Faces<double> second = torus_faces<double>(16, 8, {0.5, 0, 0});
  holed.insert(holed.end(), second.begin(), second.end());
  check_winding(backend, holed, torus_probes<double>(100));
}

BACKEND_TEST("points just off faces, edges and corners are on their own side") {
  const Backend backend{};
  // Slivers 1,000 times as long as wide, on a convex solid that is turned off the axes.
  const auto turned = [](const Vec3d& p) {
    return Vec3d{dot(p, {2, -1, 2}), dot(p, {2, 2, -1}), dot(p, {-1, 2, 2})} * (1.0 / 3);
  };
  constexpr int sides = 600;
  const auto rim = [&](int i, double z) {
    const double angle = 2 * std::acos(-1.0) * (i % sides) / sides;
    return rounded_to<float>(turned({0.1 * std::cos(angle), 0.1 * std::sin(angle), z}));
  };
  Faces<float> faces;
  for (int i = 0; i < sides; ++i) {
    faces.insert(faces.end(),
                 {{rim(i, -0.5), rim(i + 1, -0.5), rim(i + 1, 0.5)},
                  {rim(i, -0.5), rim(i + 1, 0.5), rim(i, 0.5)},
                  {rounded_to<float>(turned({0, 0, 0.5})), rim(i, 0.5), rim(i + 1, 0.5)},
                  {rounded_to<float>(turned({0, 0, -0.5})), rim(i + 1, -0.5), rim(i, -0.5)}});
  }

  Random random(12);
  std::vector<Vec3f> queries;
  std::vector<std::uint8_t> expected;
  for (int i = 0; i < 600; ++i) {
    const Triangle3f& face = faces[random.below(faces.size())];
    const double u = i % 3 == 0 ? 0 : random.between(0, 0.5);
    const double v = i % 3 == 2 ? random.between(0, 0.5) : 0;
    const Vec3d on = wide(face.a) * (1 - u - v) + wide(face.b) * v + wide(face.c) * u;
    queries.push_back(rounded_to<float>(on * (i % 2 == 0 ? 1 - 1e-5 : 1 + 1e-5)));
    expected.push_back(i % 2 == 0);
  }
  const auto tree = tree_of(backend, faces);
  const auto stored = to_backend(backend, queries);
  auto inside = filled<std::uint8_t>(backend, queries.size(), 2);
  are_inside(backend, Solid(backend, tree), points(stored), inside);
  CHECK_SAME(to_host(backend, inside), expected);
}

template <class T, class Backend>
void check_signed_distances(const Backend& backend) {
  // With a hole, whose cap the winding number supplies.
  const auto faces_at = [](const Vec3d& center) {
    Faces<T> faces = torus_faces<T>(16, 8, center);
    faces.erase(faces.begin() + 40);
    return faces;
  };
  auto tree = tree_of(backend, faces_at({5, 0, 0}));
  Solid solid(backend, tree);
  tree.refit(backend, Scene(backend, faces_at({})).input());
  solid.update(backend, tree);

  const auto queries = torus_probes<T>(4100);
  const auto stored = to_backend(backend, queries);
  const SolidOptions band{default_winding_accuracy, 0.2};
  auto closest = filled<ClosestPoint<T>>(backend, queries.size(), {-2, -2});
  signed_distances(backend, solid, points(stored), closest, band);
  const auto found = to_host(backend, closest);
  CHECK_SAME(signed_distances_to(backend, solid, queries, band),
             each(found, &ClosestPoint<T>::distance));

  auto expected = closest_to(backend, tree, queries, {band.max_distance});
  int deep = 0;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    const Vec3d at = wide(queries[i]);
    const double to_circle = std::hypot(std::hypot(at.x, at.y) - 1, at.z);
    // The facets cut up to 0.06 off the true ring, and add less.
    const bool inside =
        std::fabs(to_circle - 0.38) < 0.05 ? found[i].distance < 0 : to_circle < 0.4;
    if (inside) expected[i].distance = -expected[i].distance;
    deep += expected[i].distance == -inf;
  }
  CHECK(deep > 50);
  CHECK_SAME(found, expected);
}

SMALL_BACKEND_TEST("signed distances follow a refit, and keep their sign past the limit") {
  check_signed_distances<float>(Backend{});
  check_signed_distances<double>(Backend{});
}

SMALL_BACKEND_TEST("a solid follows its tree from empty to large and back") {
  const Backend backend{};
  Bvh<Triangle3f, Backend> tree(backend);
  Solid solid(backend, tree);
  const std::vector<Vec3f> queries{{0.5F, 0.5F, 0.25F}, {not_a_number, 0, 0}};
  const auto rebuilt = [&](const Faces<float>& faces) {
    tree.rebuild(backend, Scene(backend, faces).input());
    solid.update(backend, tree);
    return signed_distances_to(backend, solid, queries);
  };
  CHECK_SAME(signed_distances_to(backend, solid, queries), {inf, inf});
  CHECK_SAME(rebuilt({unit_triangle}), {0.25F, inf});
  CHECK_SAME(rebuilt(cube_faces<float>()), {-0.25F, inf});
  CHECK_SAME(signed_distances_to(backend, solid, {}), {});
  CHECK_SAME(rebuilt({}), {inf, inf});
  CHECK_SAME(closest_to(backend, tree, queries), {{}, {}});
}

BACKEND_TEST("mesh queries refuse bad arguments by name") {
  const Backend backend{};
  const auto tree = tree_of(backend, cube_faces<float>());
  Solid solid(backend, tree);
  const auto queries = filled<Vec3f>(backend, 2);
  Buffer<ClosestPoint<float>, Backend> one(backend, 1);
  CHECK_REFUSED("closest points", closest_points(backend, tree, points(queries), one));
  CHECK_REFUSED("results", signed_distances(backend, solid, points(queries), one));
  CHECK_REFUSED("max_distance", closest_to(backend, tree, {{}}, {-1}));
  CHECK_REFUSED("max_distance", signed_distances_to(backend, solid, {{}}, {2, not_a_number}));
  CHECK_REFUSED("accuracy", signed_distances_to(backend, solid, {{}}, {0.5}));
  const Solid taken = std::move(solid);
  CHECK(taken.memory_bytes() > 0);
  CHECK_FAILS(Error, "moved from", solid.view());  // NOLINT(bugprone-use-after-move)
}

}  // namespace
}  // namespace mortree::test

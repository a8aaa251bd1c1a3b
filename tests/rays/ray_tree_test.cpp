#include "support/drawn.hpp"
#include "support/rays.hpp"

namespace mortree::test {
namespace {

/// Long, slanted and thin, among small ones: what a build of high quality cuts up.
template <class T = float>
std::vector<Triangle<T, 3>> slivers(std::size_t count, std::uint64_t seed, double shift = 0) {
  auto faces = shapes_of<Triangle<T, 3>>(uniform_cloud(count, seed));
  const auto ends = shapes_of<Vec<T, 3>>(uniform_cloud(count, seed + 100));
  const Vec<T, 3> by = Vec<T, 3>{1, -1, 1} * static_cast<T>(shift);
  for (std::size_t i = 0; i < count; ++i) {
    if (i % 4 == 0) faces[i].c = ends[i];
    if (i % 16 == 0) faces[i].b = faces[i].a + (faces[i].b - faces[i].a) * T(1e-3);
    faces[i] = {faces[i].a + by, faces[i].b + by, faces[i].c + by};
  }
  return faces;
}

/// Each at a point of a triangle, some from far away and some nearly in its plane.
template <class T>
std::vector<Ray<T, 3>> rays_through(const std::vector<Triangle<T, 3>>& faces, std::size_t count) {
  Random random(9);
  const auto steps = shapes_of<Vec<T, 3>>(uniform_cloud(count, 10));
  std::vector<Ray<T, 3>> rays(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto& [a, b, c] = faces[random.below(faces.size())];
    const auto u = static_cast<T>(random.between(0, 1));
    const auto v = static_cast<T>(random.between(0, 1 - u));
    Vec<T, 3> direction = (steps[i] - Vec<T, 3>{0.5, 0.5, 0.5}) * (i % 3 == 0 ? 1000 : 1);
    if (i % 3 == 1) direction = c - a + direction * T(1e-3);
    rays[i] = {a + (b - a) * u + (c - a) * v - direction, direction};
  }
  return rays;
}

/// Where rounding puts a hit exactly on an edge, the reference has not merged it.
template <class T>
bool has_merged_hits(std::vector<SurfaceHit<T>> row) {
  const auto is_inner = [](const SurfaceHit<T>& hit) {
    return hit.u != 0 && hit.v != 0 && hit.u + hit.v <= T(0.999999);
  };
  row.erase(std::remove_if(row.begin(), row.end(), is_inner), row.end());
  const auto tie = [](const auto& a, const auto& b) { return a.t == b.t; };
  return std::adjacent_find(row.begin(), row.end(), tie) != row.end();
}

template <class Backend, class Shape, class T>
void check_answers(const Backend& backend, const RayBvh<Shape, Backend>& tree,
                   const std::vector<Ray<T, 3>>& rays, const HitRows<T>& expected) {
  CHECK_NOTHROW(detail::validate_arrays(detail::host_copy(backend, tree)));
  CHECK_SAME(first_hits(backend, tree, rays), firsts_of(expected));
  auto rows = every_hit(backend, tree, rays);
  if constexpr (std::is_same_v<Shape, Triangle<T, 3>>) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (has_merged_hits(expected[i])) rows[i] = expected[i];
    }
  }
  CHECK_SAME(rows, expected);
}

template <class Backend, class Shape, class T>
void check_builds(const Backend& backend, const std::vector<Shape>& shapes,
                  const std::vector<Ray<T, 3>>& rays) {
  const auto expected = crossings_of(shapes, rays);
  for (const Quality quality : both_qualities) {
    check_answers(backend, ray_tree_of(backend, shapes, quality), rays, expected);
  }
}

template <class Visit>
void for_each_ray_primitive(const Visit& visit) {
  visit(Triangle3f{});
  visit(Sphere3f{});
  visit(Box3f{});
  visit(Triangle<double, 3>{});
  visit(Sphere<double, 3>{});
  visit(Box<double, 3>{});
}

template <class Shape>
bool same_tree(const detail::RayBvhArrays<Shape>& a, const detail::RayBvhArrays<Shape>& b) {
  return a.bounds == b.bounds && same_bytes(a.nodes, b.nodes) && same_bytes(a.slots, b.slots);
}

BACKEND_TEST("ray trees agree with brute force on awkward input") {
  const Backend backend;
  for (const Cloud& cloud : awkward_clouds(200)) {
    for_each_ray_primitive([&](auto shape) {
      using Shape = decltype(shape);
      INFO(cloud.name, ", ", name_of<Shape>());
      check_builds(backend, shapes_of<Shape>(cloud), rays_at<ScalarOf<Shape>, 3>(cloud, 21));
    });
  }
}

DRAWN_TEST("drawn rays through ray trees match brute force") {
  const Backend backend;
  for_each_drawn_case(10, [&](Random& random) {
    const Cloud cloud = draw_cloud(random, 200);
    std::size_t turn = one_in(random, 2) ? 0 : random.below(6);
    for_each_ray_primitive([&](auto shape) {
      using Shape = decltype(shape);
      if (turn-- != 0) return;
      INFO(cloud.name, ", ", name_of<Shape>());
      check_builds(backend, shapes_of<Shape>(cloud), rays_at<ScalarOf<Shape>, 3>(cloud, 21));
    });
  });
}

BACKEND_TEST("ray trees of every small size agree with brute force") {
  const Backend backend;
  for (std::size_t size = 1; size <= 40; ++size) {
    INFO(size);
    const auto faces = slivers(size, size);
    check_builds(backend, faces, rays_through(faces, 60));
  }
}

BACKEND_TEST("cut triangles are hit once and wherever they are hit whole, also after a refit") {
  const Backend backend;
  const auto check = [&](auto scalar, double shift) {
    using T = decltype(scalar);
    const auto faces = slivers<T>(400, 1, shift);
    auto tree = ray_tree_of(backend, faces);
    CHECK(detail::host_copy(backend, tree).slots.size() > faces.size() + 50);
    auto rays = rays_through(faces, 1500);
    const auto expected = crossings_of(faces, rays);
    check_answers(backend, tree, rays, expected);

    // A ray that is no longer than its hit meets only the boxes right around it.
    const auto firsts = firsts_of(expected);
    for (std::size_t i = 0; i < rays.size(); ++i) rays[i].tmin = rays[i].tmax = firsts[i].t;
    CHECK_SAME(first_hits(backend, tree, rays), firsts);

    const auto others = slivers<T>(400, 2, shift);
    tree.refit(backend, Scene(backend, others).input());
    rays = rays_through(others, 500);
    check_answers(backend, tree, rays, crossings_of(others, rays));
  };
  check(0.0F, 0);
  check(0.0F, 500);
  check(0.0, 1e6);
}

BACKEND_TEST("high quality costs less, and the cost tells when a refitted tree should be rebuilt") {
  const Backend backend;
  const auto faces = slivers(2000, 3);
  const auto others = slivers(2000, 4);
  auto tree = ray_tree_of(backend, faces);
  const double cost = stats(backend, tree).sah_cost;
  CHECK(cost < 0.8 * stats(backend, ray_tree_of(backend, faces, Quality::fast)).sah_cost);

  tree.refit(backend, Scene(backend, faces).input());
  CHECK(stats(backend, tree).sah_cost < 1.25 * cost);
  tree.refit(backend, Scene(backend, others).input());
  CHECK(stats(backend, tree).sah_cost > 3 * cost);
  tree.rebuild(backend, Scene(backend, faces).input());
  CHECK(stats(backend, tree).sah_cost == cost);
}

/// A chain of nodes whose boxes are all the unit cube. Each has the next, and one with six boxes
/// that a ray along `sign` (1, 1, 1) leaves for later.
template <class T>
auto chain_of(const std::vector<Box<T, 3>>& boxes, int sign) {
  const auto one = ray_tree_of<Box<T, 3>>(Cpu{}, {{{0, 0, 0}, {1, 1, 1}}});
  auto arrays = detail::host_copy(Cpu{}, one);
  auto node = arrays.nodes[0];
  for (auto& axis : node.planes) std::fill_n(axis, 4, 0xFF00FF00);
  arrays.size = boxes.size();
  arrays.slots.clear();
  for (const auto& box : boxes) {
    arrays.slots.push_back({box, static_cast<std::uint32_t>(arrays.slots.size())});
  }
  const auto levels = static_cast<Index>(boxes.size() / 6);
  const auto with = [&](Index first_child, Index first_slot, std::uint32_t masks) {
    node.first_child = first_child;
    node.first_slot = first_slot;
    node.masks = masks;
    return node;
  };
  const auto link = [&](Index level) {
    return level == levels - 1 ? with(0, 0, 0x3F) : with(2 * level + 1, 0, 0x40010000);
  };
  arrays.nodes = {link(0)};
  for (Index level = 1; level < levels; ++level) {
    const auto twig = with(0, 6 * level, 0x3F);
    arrays.nodes.push_back(sign > 0 ? link(level) : twig);
    arrays.nodes.push_back(sign > 0 ? twig : link(level));
  }
  return arrays;
}

BACKEND_TEST("a ray tree is right at depths past the stack's") {
  const Backend backend;
  const auto check = [&](auto scalar) {
    using T = decltype(scalar);
    Cloud cloud{"", uniform_cloud(6 * 70).points, 0.1};
    for (Vec3d& point : cloud.points) point = point * 0.8 + Vec3d{0.1, 0.1, 0.1};
    const auto boxes = shapes_of<Box<T, 3>>(cloud);
    const auto rays = rays_at<T, 3>(cloud, 100);
    for (const int sign : {1, -1}) {
      const RayBvh<Box<T, 3>, Backend> tree(backend, chain_of(boxes, sign));
      check_answers(backend, tree, rays, crossings_of(boxes, rays));
    }
  };
  check(0.0F);
  check(0.0);

  // Each of these is around all the smaller ones, so a build makes a chain of them too.
  std::vector<Box<double, 3>> nested;
  for (int level = 0; level < 300; ++level) {
    const double side = std::pow(2.5, level);
    nested.push_back({Vec3d{-1, -1, -1} * side, Vec3d{1.2, 1.1, 1.3} * side});
  }
  check_builds(backend, nested, std::vector<Ray<double, 3>>{{{}, {1, -1, 2}}, {{}, {-1, 2, -1}}});
}

BACKEND_TEST("a ray tree has the same bytes on every run and back end, and moves between them") {
  const Backend backend;
  const auto faces = slivers(6000, 5);
  const Scene input(backend, faces);
  const auto rays = rays_through(faces, 100);
  for (const Quality quality : both_qualities) {
    const auto reference = ray_tree_of(Cpu(1), faces, quality);
    const auto arrays = detail::host_copy(Cpu(1), reference);
    RayBvh<Triangle3f, Backend> tree(backend, quality);
    for (int run = 0; run < 3; ++run) {
      tree.rebuild(backend, input.input());
      CHECK(same_tree(detail::host_copy(backend, tree), arrays));
    }

    RayBvh<Triangle3f, Backend> copy(backend, arrays);
    CHECK(copy.quality() == quality);
    CHECK_SAME(first_hits(backend, copy, rays), first_hits(Cpu(1), reference, rays));
    copy.reserve(backend, 7000);
    copy.refit(backend, input.input());
    tree.refit(backend, input.input());
    CHECK(same_tree(detail::host_copy(backend, copy), detail::host_copy(backend, tree)));
    copy.rebuild(backend, input.input());
    CHECK(same_tree(detail::host_copy(backend, copy), arrays));
  }
}

CPU_TEST("damaged arrays of a ray tree are refused") {
  const Cpu cpu;
  const auto sound = detail::host_copy(cpu, ray_tree_of(cpu, slivers(300, 6)));
  const auto load_with = [&](const auto& damage) {
    auto arrays = sound;
    damage(arrays);
    const RayBvh<Triangle3f, Cpu> tree(cpu, arrays);
  };
  CHECK_REFUSED("node 0 has a child out of range",
                load_with([](auto& a) { a.nodes[0].first_child = max_count; }));
  CHECK_REFUSED("node 0 is reached twice", load_with([](auto& a) { a.nodes[0].first_child = 0; }));
  CHECK_REFUSED("slot out of range", load_with([](auto& a) { a.nodes.back().first_slot = -1; }));
  CHECK_REFUSED("node 1 has bad masks", load_with([](auto& a) { a.nodes[1].masks |= 0x20000; }));
  CHECK_REFUSED("node 2 has a bad grid", load_with([](auto& a) { a.nodes[2].origin.y = inf; }));
  CHECK_REFUSED("node is never reached", load_with([](auto& a) { a.nodes.push_back(a.nodes[0]); }));
  CHECK_REFUSED("slot 3 has an id out of range",
                load_with([](auto& a) { a.slots[3].rows[0].tag = 300; }));
  CHECK_REFUSED("slot 4 has a bad primitive",
                load_with([](auto& a) { a.slots[4].rows[1].b = not_a_number; }));
  CHECK_REFUSED("primitive has no slot", load_with([](auto& a) { ++a.size; }));
  CHECK_REFUSED("fewer slots", load_with([](auto& a) { a.size = std::size_t{1} << 40; }));
  CHECK_REFUSED("too many slots", load_with([](auto& a) { a.quality = Quality::fast; }));
}

SMALL_BACKEND_TEST("a ray tree of each kind builds, refits and answers") {
  const Backend backend;
  for_each_ray_primitive([&](auto shape) {
    using Shape = decltype(shape);
    INFO(name_of<Shape>());
    Cloud cloud = uniform_cloud(150);
    cloud.reach = 0.3;
    const auto rays = rays_at<ScalarOf<Shape>, 3>(cloud, 40);
    check_builds(backend, shapes_of<Shape>(cloud), rays);

    auto tree = ray_tree_of(backend, shapes_of<Shape>(uniform_cloud(150, 2)));
    const auto moved = shapes_of<Shape>(cloud);
    tree.refit(backend, Scene(backend, moved).input());
    check_answers(backend, tree, rays, crossings_of(moved, rays));
  });
}

SMALL_BACKEND_TEST("a large batch answers in the caller's order") {
  const Backend backend;
  const auto faces = shapes_of<Triangle3f>(uniform_cloud(20));
  auto few = rays_through(faces, 101);
  few[3].origin.x = few[5].direction.z = not_a_number;
  few[7].direction = {};
  const auto firsts = firsts_of(crossings_of(faces, few));
  std::vector<Ray3f> rays(40001);
  std::vector<SurfaceHit<float>> expected(rays.size());
  for (std::size_t i = 0; i < rays.size(); ++i) {
    rays[i] = few[i % few.size()];
    expected[i] = firsts[i % few.size()];
  }
  CHECK_SAME(first_hits(backend, ray_tree_of(backend, faces), rays), expected);
}

BACKEND_TEST("all hits into a short array report the room needed, and stay within it") {
  const Backend backend;
  const auto tree = ray_tree_of(backend, unit_cube());
  const auto rays = to_backend(backend, std::vector<Ray3f>(3, {{0.3F, 0.4F, -1}, {0, 0, 1}}));
  auto offsets = filled<Offset>(backend, 4, -2);
  auto hits = filled<SurfaceHit<float>>(backend, 6, {-2, -2, -2});
  const auto status = all_hits(backend, tree, rays, offsets, front(hits, 5));
  CHECK(status.needed(backend) == 6);
  CHECK_THROWS_AS(status.check(backend), BufferTooSmall);
  CHECK_SAME(to_host(backend, offsets), {0, 2, 4, 6});
  CHECK_SAME(each(to_host(backend, hits), &SurfaceHit<float>::t), {1, 2, 1, 2, -2, -2});

  RaySteps steps;
  CHECK_REFUSED("offsets has 3",
                all_hits(backend, tree, rays, front(offsets, 3), hits).check(backend));
  CHECK_REFUSED("hits has 6", closest_hits(backend, tree, rays, hits));
  CHECK_REFUSED("count steps",
                closest_hits(backend, tree, rays, front(hits, 3), RayOptions{}.with_steps(steps)));
}

BACKEND_TEST("a ray tree names bad input, is then empty, and recovers") {
  const Backend backend;
  const std::vector<Ray3f> ray{{{0.3F, 0.4F, -1}, {0, 0, 1}}};
  auto faces = unit_cube();
  faces[7].a.x = not_a_number;
  faces[3].c.z = 2e18F;
  const Scene good(backend, unit_cube());
  const Scene bad(backend, faces);
  const Scene none(backend, std::vector<Triangle3f>{});
  for (const Quality quality : both_qualities) {
    RayBvh<Triangle3f, Backend> tree(backend, quality);
    CHECK(!first_hits(backend, tree, ray)[0]);
    CHECK_REFUSED("triangle 3 has a coordinate past", tree.rebuild(backend, bad.input()),
                  tree.check(backend));
    CHECK(!first_hits(backend, tree, ray)[0]);
    CHECK_REFUSED("cannot refit", tree.refit(backend, good.input()), tree.check(backend));

    tree.rebuild(backend, good.input());
    CHECK_REFUSED("triangle 3", tree.refit(backend, bad.input()), tree.check(backend));
    CHECK_REFUSED("input of a refit", tree.refit(backend, none.input()));
    CHECK_REFUSED("past the limit", tree.reserve(backend, max_ray_primitives + 1));
    tree.refit(backend, good.input());
    CHECK(first_hits(backend, tree, ray)[0].t == 1);

    tree.rebuild(backend, none.input());
    tree.refit(backend, none.input());
    CHECK(every_hit(backend, tree, ray)[0].empty());
    CHECK(stats(backend, tree).sah_cost == 0);
    CHECK(RayBvh<Triangle3f, Backend>(backend, detail::host_copy(backend, tree)).size() == 0);
  }
}

/// Refuses one allocation.
struct FailingMemory : std::pmr::memory_resource {
  int calls_left = -1;

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (calls_left-- == 0) throw std::bad_alloc();
    return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(block, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

CPU_TEST("a ray tree stays as it was when memory runs out") {
  const auto faces = slivers(300, 7);
  const auto rays = rays_through(faces, 20);
  int failures = 0;
  for (bool has_failed = true; has_failed; failures += has_failed ? 1 : 0) {
    FailingMemory memory;
    const Cpu cpu(1, &memory);
    auto tree = ray_tree_of(cpu, unit_cube());
    const Scene input(cpu, faces);
    const auto before = detail::host_copy(cpu, tree);
    memory.calls_left = failures;
    has_failed = unexpected_outcome<OutOfMemory>("out of memory", [&] {
                   tree.rebuild(cpu, input.input());
                 }).empty();
    memory.calls_left = -1;
    CHECK(same_tree(detail::host_copy(cpu, tree), before) == has_failed);
    tree.rebuild(cpu, input.input());
    CHECK_SAME(first_hits(cpu, tree, rays), firsts_of(crossings_of(faces, rays)));
  }
  CHECK(failures >= 3);
}

}  // namespace
}  // namespace mortree::test

#include <numeric>

#include "core/sort.hpp"
#include "rays/simd_nodes.hpp"
#include "rays/simd_open.hpp"
#include "support/rays.hpp"

// The CPU's quicker ways, each against the plain one.
namespace mortree::test {
namespace {

/// Every third has a corner twice, and all share vertices.
std::vector<Vec3i> corners_among(std::size_t vertices, std::size_t count) {
  Random random(4);
  const auto any = [&] { return static_cast<Index>(random.below(vertices)); };
  std::vector<Vec3i> corners(count);
  for (std::size_t i = 0; i < count; ++i) {
    corners[i] = {any(), any(), any()};
    if (i % 3 == 0) corners[i].z = corners[i].x;
  }
  return corners;
}

CPU_TEST("the sort is stable for any width of key, however the keys crowd") {
  Random random(1);
  for (const auto& sizes : {std::pair(1000, 32), {40000, 5}, {70001, 19}, {150000, 32}}) {
    const Index count = sizes.first;
    const int bits = sizes.second;
    INFO("count ", count, ", bits ", bits);
    const auto size = static_cast<std::size_t>(count);
    std::vector<std::uint32_t> given(size);
    for (std::uint32_t& key : given) {
      key = static_cast<std::uint32_t>(random.below(std::size_t{1} << 32) >> 8 * random.below(4));
    }
    const auto low_bits = [&](Index id) { return Span(given)[id] << (32 - bits); };
    std::vector<Index> expected(size);
    std::iota(expected.begin(), expected.end(), 0);
    std::stable_sort(expected.begin(), expected.end(),
                     [&](Index a, Index b) { return low_bits(a) < low_bits(b); });

    for (const int threads : {1, 3}) {
      std::vector<std::uint32_t> keys = given;
      std::vector<Index> ids(2 * size);
      keys.resize(2 * size);
      std::iota(ids.begin(), ids.end(), 0);
      const auto sorted = detail::sort_by_key(
          Cpu(threads), {keys.data(), ids.data(), &keys[size], &ids[size]}, count, bits);
      CHECK_SAME(std::vector<Index>(sorted.ids, sorted.ids + count), expected);
      CHECK(std::equal(expected.begin(), expected.end(), sorted.keys,
                       [&](Index id, std::uint32_t key) { return Span(given)[id] == key; }));
    }
  }
}

CPU_TEST("a mesh gives the same tree whether or not its coordinates are packed, and on a refit") {
  const Cpu cpu(3);
  const auto vertices = shapes_of<Vec3f>(uniform_cloud(500));
  const auto corners = corners_among(vertices.size(), 3000);
  const auto packed = triangles(vertices, corners);
  std::vector<float> heights;
  heights.reserve(vertices.size());
  for (const Vec3f& vertex : vertices) heights.push_back(vertex.z);
  auto apart = packed;
  apart.vertices.axes[2] = detail::column<float>(heights.data(), 0, sizeof(float));

  RayBvh tree(cpu, packed, Quality::fast);
  const auto expected = detail::host_copy(cpu, RayBvh(cpu, apart, Quality::fast));
  CHECK(same_bytes(detail::host_copy(cpu, tree).nodes, expected.nodes));
  CHECK(same_bytes(detail::host_copy(cpu, tree).slots, expected.slots));
  // A refit has only the plain way to set a node's planes.
  tree.refit(cpu, packed);
  CHECK(same_bytes(detail::host_copy(cpu, tree).nodes, expected.nodes));
}

CPU_TEST("a ray has the same normal and clearance alone, in a batch and by the plain sums") {
  const Cpu cpu;
  for (const Cloud& cloud : awkward_clouds(100)) {
    INFO(cloud.name);
    const auto faces = shapes_of<Triangle3f>(cloud);
    const auto rays = rays_at<float, 3>(cloud, 100);
    const auto tree = ray_tree_of(cpu, faces);
    auto expected = firsts_of(crossings_of(faces, rays));
    std::vector<SurfaceHit<float>> alone;
    for (std::size_t i = 0; i < rays.size(); ++i) {
      alone.push_back(closest_hit(tree.view(), rays[i]));
      if (!expected[i]) continue;
      expected[i] = detail::with_surface(expected[i], Span(faces)[expected[i].id], rays[i]);
    }
    CHECK(same_bytes(alone, expected));
    CHECK(same_bytes(first_hits(cpu, tree, rays), expected));
  }
}

CPU_TEST("a batch on a mesh is right at depths past its stack's") {
  // Each link has the next link and then a twig of six slots, and every box is the whole cube.
  constexpr Index links = 50;
  const Cpu cpu;
  Cloud cloud{"", uniform_cloud(6 * links).points, 0.1};
  for (Vec3d& point : cloud.points) point = point * 0.6 + Vec3d{0.2, 0.2, 0.2};
  const auto faces = shapes_of<Triangle3f>(cloud);
  auto arrays = detail::host_copy(cpu, ray_tree_of(cpu, unit_cube()));
  auto node = arrays.nodes[0];
  for (auto& axis : node.planes) std::fill_n(axis, 4, 0xFF00FF00);
  const auto add_node = [&](Index first_child, Index first_slot, std::uint32_t masks) {
    node.first_child = first_child;
    node.first_slot = first_slot;
    node.masks = masks;
    arrays.nodes.push_back(node);
  };
  arrays.nodes.clear();
  for (Index link = 0; link < links; ++link) {
    add_node(2 * link + 1, 0, link == links - 1 ? 0x3F : 0x50000);
    if (link > 0) add_node(0, 6 * link, 0x3F);
  }
  arrays.size = faces.size();
  arrays.slots.clear();
  for (Index id = 0; id < 6 * links; ++id)
    arrays.slots.push_back(detail::WideSlot<Triangle3f>::of(Span(faces)[id], id, {}));

  const auto rays = rays_at<float, 3>(cloud, 100);
  CHECK_SAME(first_hits(cpu, RayBvh<Triangle3f, Cpu>(cpu, arrays), rays),
             firsts_of(crossings_of(faces, rays)));
}

#ifdef MORTREE_HAS_SIMD
/// Opens and numbers every draft of a radix tree both ways.
MORTREE_SIMD bool are_drafted_alike(const detail::RadixSource<float>& source) {
  bool are_alike = true;
  for (std::vector<detail::Subtree> stack{source.root()}; !stack.empty();) {
    const detail::Subtree tree = stack.back();
    stack.pop_back();
    if (tree.size() < 3) continue;
    detail::Children expected{};
    source.open(tree, expected);
    detail::simd::Opening opening;
    opening.start(tree);
    for (int count = 1; count < detail::wide_children; ++count) {
      opening.find_largest(source.radix.nodes);
      if (!opening.open_largest(source.radix.nodes, count)) break;
    }
    detail::Children children;
    opening.copy_to(children);
    are_alike &=
        std::memcmp(children, expected, sizeof(children)) == 0 && opening.key() == source.key(tree);

    detail::ChildBoxes<float> boxes;
    detail::load_boxes(source, expected, boxes);
    detail::simd::BoxPlaces places;
    detail::simd::BoxFinder(source).find(expected, places);
    const std::uint32_t inner = detail::simd::Sizes(expected).is_node;
    are_alike &= detail::simd::choose_numbers(detail::simd::Family(places), inner) ==
                 detail::number_children(boxes, inner);
    stack.insert(stack.end(), std::begin(expected), std::end(expected));
  }
  return are_alike;
}

CPU_TEST("vectors choose and number the children that the plain stages do") {
  if (!detail::simd::is_available()) return;
  const Cpu cpu;
  for (const Cloud& cloud : awkward_clouds(1000)) {
    INFO(cloud.name);
    const auto shapes = shapes_of<Box3f>(cloud);
    const Bvh radix(cpu, boxes(shapes), BuildOptions{detail::RadixSource<float>::leaf_size});
    CHECK(are_drafted_alike({radix.view()}));
  }
}
#endif

}  // namespace
}  // namespace mortree::test

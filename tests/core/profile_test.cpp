#include <unistd.h>

#include <filesystem>
#include <functional>
#include <future>

#include <mortree/io.hpp>
#include <mortree/tree_file.hpp>

#include "support/ranges.hpp"
#include "support/solids.hpp"

// Each public call that does real work has one range, and what the library calls within it has
// none. The inputs are in std::vector, which the CPU reads without a call.
namespace mortree::test {
namespace {

PROFILE_TEST("copies, loops, scans and compactions have a range each") {
  const Cpu cpu;
  new_ranges();
  auto values = to_backend(cpu, std::vector<Index>{1, 0, 2});
  to_host(cpu, values);
  CHECK(new_ranges() == "to_backend()to_host()");
  for_each(cpu, 1000, [](Index) {});
  CHECK(new_ranges() == "for_each()");
  std::vector<Index> output(3);
  inclusive_scan(cpu, values, output);
  exclusive_scan(cpu, values, output);
  CHECK(new_ranges() == "inclusive_scan()exclusive_scan()");
  compact(cpu, values, values, output);
  compact_indices(cpu, values, output);
  CHECK(new_ranges() == "compact()compact_indices()");
}

PROFILE_TEST("a range ends when its call throws, and does not hide another thread's") {
  const Cpu cpu(1);
  const auto bad = on_x_axis({not_a_number});
  new_ranges();
  CHECK_REFUSED("point 0", Bvh(cpu, points(bad)));
  to_host(cpu, bad);
  CHECK(new_ranges() == "Bvh()to_host()");
  for_each(cpu, 1,
           [&](Index) { std::async(std::launch::async, [&] { to_host(Cpu(1), bad); }).get(); });
  CHECK(new_ranges() == "for_each(to_host())");
}

PROFILE_TEST("building and reading a tree have a range for each call") {
  const Cpu cpu;
  const auto cloud = unit_steps(100);
  std::vector<std::uint64_t> keys(cloud.size());
  new_ranges();
  Bvh tree(cpu, points(cloud));
  tree.reserve(cpu, 200);
  tree.rebuild(cpu, points(cloud));
  tree.refit(cpu, points(cloud));
  CHECK(new_ranges() == "Bvh()Bvh::reserve()Bvh::rebuild()Bvh::refit()");
  std::vector<Index> sums(tree.max_nodes());
  reduce(
      cpu, tree, sums, [](Index id, const Vec3f&) { return id; }, std::plus<>());
  stats(cpu, tree);
  validate(cpu, tree);
  CHECK(new_ranges() == "reduce()stats()validate()");
  morton_encode(cpu, points(cloud), tree.bounds(cpu), keys);
  RadixTree radix(cpu, keys);
  radix.rebuild(cpu, keys);
  CHECK(new_ranges() == "morton_encode()RadixTree()RadixTree::rebuild()");
}

PROFILE_TEST("each search for neighbours has a range") {
  const Cpu cpu;
  const auto cloud = unit_steps(100);
  const std::vector<Box3f> regions{{{}, {1, 1, 1}}};
  const Bvh tree(cpu, points(cloud));
  std::vector<Index> ids(cloud.size());
  std::vector<float> distances(cloud.size());
  Csr<float, Cpu> list;
  const auto ignore = [](const Pair<float, 3>&) {};
  new_ranges();
  knn(cpu, tree, 1, ids, distances);
  cluster(cpu, tree, 1, ids);
  CHECK(new_ranges() == "knn()cluster()");
  neighbors(cpu, tree, 1, list);
  neighbors(cpu, points(cloud), 1, list);
  overlaps(cpu, tree, boxes(regions), list);
  for_each_neighbor(cpu, tree, 1, ignore);
  CHECK(new_ranges() == "neighbors()neighbors()overlaps()for_each_neighbor()");
  VerletList verlet(cpu, points(cloud), 1.0F, 0.5F);
  verlet.reserve(cpu, 10'000);
  verlet.update(cpu, points(cloud));
  for_each_neighbor(cpu, verlet, ignore);
  CHECK(new_ranges() == "VerletList()VerletList::reserve()VerletList::update()for_each_neighbor()");
}

PROFILE_TEST("ray trees, scenes and their queries have a range for each call") {
  const Cpu cpu;
  const auto faces = cube_faces<float>();
  const std::vector<Instance<float>> instances(1);
  const std::vector<Ray3f> rays{{{0.3F, 0.4F, -1}, {0, 0, 1}}};
  std::vector<SurfaceHit<float>> hits(1);
  std::vector<std::uint8_t> flags(1);
  HitLists<float, Cpu> lists;
  new_ranges();
  RayBvh mesh(cpu, triangles(faces));
  mesh.rebuild(cpu, triangles(faces));
  mesh.refit(cpu, triangles(faces));
  CHECK(new_ranges() == "RayBvh()RayBvh::rebuild()RayBvh::refit()");
  mortree::Scene<float, Cpu> scene(cpu, {mesh.view()});
  scene.rebuild(cpu, instances);
  CHECK(new_ranges() == "Scene()Scene::rebuild()");
  closest_hits(cpu, mesh, rays, hits);
  any_hits(cpu, scene, rays, flags);
  all_hits(cpu, scene, rays, lists);
  CHECK(new_ranges() == "closest_hits()any_hits()all_hits()");
}

PROFILE_TEST("solids and each query on a mesh have a range") {
  const Cpu cpu;
  const auto faces = cube_faces<float>();
  const auto queries = unit_steps(3);
  const Bvh tree(cpu, triangles(faces));
  std::vector<ClosestPoint<float>> closest(3);
  std::vector<float> numbers(3);
  std::vector<std::uint8_t> flags(3);
  Csr<float, Cpu> pairs;
  new_ranges();
  closest_points(cpu, tree, points(queries), closest);
  box_pairs(cpu, tree, pairs);
  triangle_pairs(cpu, tree, pairs);
  CHECK(new_ranges() == "closest_points()box_pairs()triangle_pairs()");
  Solid solid(cpu, tree);
  solid.update(cpu, tree);
  CHECK(new_ranges() == "Solid()Solid::update()");
  winding_numbers(cpu, solid, points(queries), numbers);
  are_inside(cpu, solid, points(queries), flags);
  signed_distances(cpu, solid, points(queries), numbers);
  CHECK(new_ranges() == "winding_numbers()are_inside()signed_distances()");
}

PROFILE_TEST("particle sets, message lists and graphs have a range for each call") {
  const Cpu cpu;
  const auto cloud = unit_steps(3);
  const std::vector<Edge> bonds{{0, 1}};
  new_ranges();
  ParticleSet<Vec3f, Cpu> set(cpu, Schema{}.attribute<float>("mass"), 10);
  const MessageList<Vec3f, Cpu> calls(cpu, {}, 10);
  CHECK(new_ranges() == "ParticleSet()MessageList()");
  set.append(cpu, points(cloud));
  set.reserve(cpu, 20);
  for_each(cpu, set, [](Index) {});
  CHECK(new_ranges() == "ParticleSet::append()Population::reserve()for_each()");
  set.write(cpu, "mass", set.read<float>(cpu, "mass"));
  CHECK(new_ranges() == "Fields::read()Fields::write()");
  DirectedGraph graph(cpu, set, bonds);
  set.update(cpu);
  graph.follow(cpu, set);
  CHECK(new_ranges() == "DirectedGraph()Population::update()DirectedGraph::follow()");
}

PROFILE_TEST("reading and writing a file have a range for each call") {
  const Cpu cpu;
  const auto cloud = unit_steps(3);
  const Bvh tree(cpu, points(cloud));
  const auto path =
      std::filesystem::temp_directory_path() / ("ranges-" + std::to_string(getpid()) + ".mtree");
  new_ranges();
  io::save(cpu, path, tree);
  io::inspect(path);
  io::load_tree<Vec3f>(cpu, path);
  io::load(path);
  CHECK(new_ranges() == "io::save()io::inspect()io::load_tree()io::load()");
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace mortree::test

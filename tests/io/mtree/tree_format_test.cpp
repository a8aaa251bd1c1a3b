#include <map>
#include <tuple>

#include "io/mtree/tree_support.hpp"
#include "rays/sizes.hpp"

// The files in trees/ were written by version 1 and stay as they are: every release must read them.
// Damaged files are made from them here, by docs/tree-files.md and without the library.
namespace mortree::io::test {
namespace {

namespace fs = std::filesystem;
using Sections = std::map<std::string, std::string>;
using Sphere3d = Sphere<double, 3>;
using Box2f = Box<float, 2>;

fs::path kept(const std::string& name) { return fs::path(MORTREE_TREES_DIR) / (name + ".mtree"); }

std::string word(std::uint32_t value) { return pack({value}); }

std::size_t word_at(const std::string& bytes, std::size_t at) {
  std::size_t value = 0;
  for (std::size_t i = 4; i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[at + i]);
  return value;
}

std::string checksum(const std::string& bytes) {
  static const auto table = [] {
    std::vector<std::uint32_t> rests(256);
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t& rest = rests[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest % 2 * 0xEDB88320);
    }
    return rests;
  }();
  const std::uint32_t* rests = table.data();
  std::uint32_t rest = 0xFFFFFFFF;
  for (const char *at = bytes.data(), *end = at + bytes.size(); at != end; ++at) {
    rest = rest >> 8 ^ rests[(rest ^ static_cast<unsigned char>(*at)) & 0xFF];
  }
  return word(~rest);
}

Sections sections_in(const std::string& bytes) {
  const std::size_t count = word_at(bytes, 12);
  Sections sections;
  for (std::size_t i = 1, offset = 20 + 16 * count; i <= count; ++i) {
    const std::size_t size = word_at(bytes, 16 * i + 8);
    sections[bytes.substr(16 * i, 4)] = bytes.substr(offset, size);
    offset += size;
  }
  return sections;
}

Sections sections_of(const std::string& name) { return sections_in(bytes_of(kept(name))); }

/// With checksums that are right.
std::string sealed(const Sections& sections) {
  std::string head = "\x89MTREE\r\n" + word(1) + word(static_cast<std::uint32_t>(sections.size()));
  std::string body;
  for (const auto& [tag, bytes] : sections) {
    head += tag + checksum(bytes) + pack<std::uint64_t>({bytes.size()});
    body += bytes;
  }
  return head + checksum(head) + body;
}

fs::path edited(const std::string& name, const std::string& tag, std::size_t at,
                const std::string& bytes) {
  Sections sections = sections_of(name);
  sections[tag].replace(at, bytes.size(), bytes);
  return write_file("bad.mtree", sealed(sections));
}

/// As `nearest_ids`, among the ids from `begin` up to `end`.
template <class Point, class Square>
std::vector<Index> nearest_by_loop(std::size_t begin, std::size_t end, const Square& square) {
  std::vector<Index> ids;
  for (const Point& probe :
       scattered<typename Point::Scalar, Point::dimensions>(probe_count, probe_seed)) {
    std::map<std::pair<double, std::size_t>, Index> in_order;
    for (std::size_t id = begin; id < end; ++id) {
      in_order[{square(probe, id), id}] = static_cast<Index>(id);
    }
    ids.push_back(in_order.begin()->second);
    ids.push_back(std::next(in_order.begin())->second);
  }
  return ids;
}

template <class Primitive, class Backend>
Bvh<Primitive, Backend> checked_tree(const Backend& backend, const fs::path& path) {
  const std::vector<Primitive> shapes = Shapes<Primitive, Cpu>(Cpu{}, 30, 1).host;
  auto tree = load_tree<Primitive>(backend, path);
  CHECK(nearest_ids(backend, tree) == nearest_by_loop<mortree::VecOf<Primitive>>(
                                          0, shapes.size(), [&](const auto& probe, std::size_t id) {
                                            return distance_squared(probe, shapes[id]);
                                          }));
  return tree;
}

template <class Primitive, class Backend>
RayBvh<Primitive, Backend> checked_ray_tree(const Backend& backend, const fs::path& path) {
  using T = typename Primitive::Scalar;
  const std::vector<Primitive> shapes = Shapes<Primitive, Cpu>(Cpu{}, 30, 1).host;
  std::vector<double> expected;
  for (const Ray<T, 3>& ray : probe_rays<T>()) {
    Hit<T> first;
    for (std::size_t id = 0; id < shapes.size(); ++id) {
      const T t = intersect(ray, shapes[id]).t;
      if (t < first.t) first = {static_cast<Index>(id), t};
    }
    expected.insert(expected.end(), {static_cast<double>(first.id), first.t});
  }
  CHECK(std::count(expected.begin(), expected.end(), no_id) < 30);
  auto tree = load_ray_tree<Primitive>(backend, path);
  CHECK(first_hits(backend, tree) == expected);
  return tree;
}

BACKEND_TEST("files of version 1 open, answer rightly, and are written again as they were") {
  const Backend backend;
  const auto check_rewritten = [&](const std::string& name, const auto&... parts) {
    CHECK(bytes_of(saved("again.mtree", backend, parts...)) == bytes_of(kept(name)));
    CHECK(sealed(sections_of(name)) == bytes_of(kept(name)));
  };
  const Model<float> model = load<float>(kept("mesh"));
  check_same_model(model, full_model<float>(30, 1));
  check_rewritten("mesh", checked_tree<Triangle3f>(backend, kept("mesh")),
                  checked_ray_tree<Triangle3f>(backend, kept("mesh")), model);
  CHECK(word_at(sections_of("mesh")["RAYS"], 8) > 30);  // Some triangle is in parts.
  check_rewritten("spheres", checked_tree<Sphere3d>(backend, kept("spheres")),
                  checked_ray_tree<Sphere3d>(backend, kept("spheres")));
  check_rewritten("boxes", checked_tree<Box2f>(backend, kept("boxes")));

  // Refitted, with systems that start at 0, 25 and 25. The last has a slanted cell.
  const auto systems = load_tree<Vec2d>(backend, kept("systems"));
  const auto cloud = scattered<double, 2>(60, 1);
  CHECK(nearest_ids(backend, systems) ==
        nearest_by_loop<Vec2d>(25, 60, [&](const Vec2d& probe, std::size_t id) {
          double least = 1e9;
          for (int i = -4; i <= 4; i += 1) {
            for (int j = -4; j <= 4; j += 1) {
              const Vec2d way = cloud[id] - probe + Vec2d{8, 0} * i + Vec2d{2, 8} * j;
              least = std::min(least, dot(way, way));
            }
          }
          return least;
        }));
  check_rewritten("systems", systems);
}

TEST_CASE("trees have room for all that version 1 allows") {
  for (int size = 1; size <= max_leaf_size; ++size) {
    CHECK(mortree::detail::LeafRule::of_size(size).fewest <=
          std::max((size + 3) / 4, size > 2 ? 2 : 1));
  }
  for (std::size_t count = 1; count <= max_ray_primitives; count *= 3) {
    const std::size_t slots =
        count + std::max(count / 8, std::min<std::size_t>(count / 2 + 64, 262144));
    CHECK(mortree::detail::max_references<Triangle3f>(count, Quality::high) >= slots);
    CHECK(mortree::detail::max_wide_nodes(slots) >= slots * 8 / 21 + 1);
  }
}

TEST_CASE("a file that is cut off, corrupt, newer or foreign is refused by name and cause") {
  const Cpu cpu(1);
  const std::string good = bytes_of(kept("mesh"));
  const auto check_all_refuse = [&](const std::string& bytes, const char* cause) {
    const fs::path path = write_file("bad.mtree", bytes);
    check_refused(path, cause);
    CHECK_REFUSED(cause, load_tree<Triangle3f>(cpu, path));
    CHECK_REFUSED(cause, load_ray_tree<Triangle3f>(cpu, path));
  };
  for (std::size_t at = 1; at < good.size(); at += at < 300 ? 1 : 7) {
    CAPTURE(at);
    check_all_refuse(good.substr(0, at), "the file is cut off");
    std::string flipped = good;
    flipped[at] ^= 0x10;
    check_all_refuse(flipped, at < 16 ? "file" : "does not match its checksum");
  }
  check_all_refuse("", "the file is empty");
  check_all_refuse("ply\nformat ascii 1.0\n", "not a .mtree file");
  check_all_refuse(replaced(good, "\r\n", "\n"), "not a .mtree file");
  check_all_refuse(good + "x", "corrupt: its sections end at byte");
  check_all_refuse(std::string(good).replace(8, 4, word(2)), "version 2 of the format");
  check_all_refuse(std::string(good).replace(12, 4, word(0xFFFFFFFF)), "4294967295 sections");
  CHECK_REFUSED("none.mtree: cannot open", inspect(kept("none")));
  CHECK_REFUSED("cut off", inspect(write_file("bad.mtree", good.substr(0, good.size() - 1))));

  const std::size_t directory_end = 16 + 16 * word_at(good, 12);
  const auto with_entry = [&](std::size_t at, const std::string& bytes) {
    const std::string head = good.substr(0, directory_end).replace(at, bytes.size(), bytes);
    return head + checksum(head) + good.substr(directory_end + 4);
  };
  check_all_refuse(with_entry(24, pack({std::uint64_t{1} << 40})), "cut off");
  check_all_refuse(with_entry(24, pack({~std::uint64_t{0}})), "cut off");
  check_all_refuse(with_entry(16, "INFO"), "'INFO' comes twice");
}

TEST_CASE("an unknown section is skipped, unless its tag starts with a capital") {
  const Cpu cpu(1);
  checked_tree<Box2f>(cpu, edited("boxes", "note", 0, "from a later release"));
  const std::string corrupt =
      replaced(bytes_of(edited("boxes", "note", 0, "abcd")), "abcd", "abcx");
  CHECK_REFUSED("'note' does not match", load_tree<Box2f>(cpu, write_file("bad.mtree", corrupt)));
  CHECK_REFUSED("'Note' that needs a newer mortree", inspect(edited("boxes", "Note", 0, "")));
}

TEST_CASE("a broken tree is refused though its checksums are right") {
  const Cpu cpu(1);
  const auto box_tree = [&](const char* tag, std::size_t at, const std::string& bytes) {
    load_tree<Box2f>(cpu, edited("boxes", tag, at, bytes));
  };
  const auto nodes = [&](std::initializer_list<std::uint16_t> sizes) {
    Sections sections = sections_of("boxes");
    sections["TREE"] = pack<std::uint32_t>({20, static_cast<std::uint32_t>(sizes.size()), 1, 0});
    sections["NODE"] = pack(sizes);
    validate(cpu, load_tree<Box2f>(cpu, write_file("bad.mtree", sealed(sections))));
  };
  CHECK_NOTHROW(nodes({0, 10, 0, 10, 10}));
  CHECK_REFUSED("node 0 lacks a child", nodes({0, 0, 15, 15}));
  CHECK_REFUSED("node 3 lacks a child", nodes({0, 15, 15, 0}));
  CHECK_REFUSED("node 3 is not below the root", nodes({0, 10, 10, 10}));
  CHECK_REFUSED("node 1 is a leaf of the wrong size", nodes({0, 21, 9}));
  CHECK_REFUSED("node 1 is a leaf of the wrong size", nodes({0, 4, 0, 13, 13}));
  CHECK_REFUSED("hold 31 primitives, and not 30", nodes({0, 15, 16}));
  CHECK_REFUSED("hold 0 primitives", nodes({}));
  CHECK_REFUSED("and not 2000000000", box_tree("INFO", 12, word(2'000'000'000)));
  CHECK_REFUSED("should have 4000000000", box_tree("TREE", 4, word(2'000'000'000)));
  CHECK_REFUSED("the leaf size is 257", box_tree("TREE", 0, word(257)));
  CHECK_REFUSED("slot 1 has a repeated", box_tree("PERM", 0, word(3) + word(3)));
  CHECK_REFUSED("slot 0 has a repeated or unknown id", box_tree("PERM", 0, word(30)));
  CHECK_REFUSED("box 1 has a minimum above", box_tree("PRIM", 16, pack({99.0F})));
  CHECK_REFUSED("only points can be", box_tree("STRT", 0, word(0) + word(30)));

  const auto systems = [&](const char* tag, std::size_t at, const std::string& bytes) {
    load_tree<Vec2d>(cpu, edited("systems", tag, at, bytes));
  };
  CHECK_REFUSED("do not rise", systems("STRT", 4, word(26)));
  CHECK_REFUSED("a point of another system", systems("STRT", 4, word(10)));
  CHECK_REFUSED("'STRT' has 16 bytes", systems("TREE", 8, word(2'000'000'000)));
  CHECK_REFUSED("bad.mtree: cell 2 is singular", systems("CELL", 72, pack({0.0})));
  CHECK_REFUSED("bad.mtree: point 59 lies more than", systems("PRIM", 59 * 16, pack({1e12})));

  const auto ray_tree = [&](const char* tag, std::size_t at, const std::string& bytes) {
    load_ray_tree<Triangle3f>(cpu, edited("mesh", tag, at, bytes));
  };
  constexpr std::size_t first_child = 24 + 18;
  CHECK_REFUSED("bad.mtree: invalid ray tree: node 0 has a child out of range",
                ray_tree("WIDE", first_child, word(1000)));
  CHECK_REFUSED("node 0 is reached twice", ray_tree("WIDE", first_child, word(0)));
  CHECK_REFUSED("'SLOT' has", ray_tree("RAYS", 8, word(2'000'000'000)));
  CHECK_REFUSED("slot 0 has an id out of range", ray_tree("SLOT", 0, word(30)));
  CHECK_REFUSED("slot 0 stands for no part", ray_tree("SLOT", 4, "\xFF\xFF\xFF"));
  CHECK_REFUSED("triangle 1 has a vertex index", ray_tree("TRIS", 12, word(90)));
  check_refused(edited("mesh", "TRIS", 12, word(90)), "triangle 1 of the model has a vertex index");
  check_refused(edited("mesh", "VERT", 12, word(0x7FC00000)),
                "vertex 1 of the model is not finite");
  check_refused(edited("mesh", "MODL", 8, word(29)), "do not hold the model's");
  check_refused(edited("mesh", "NAME", 4, word(1)), "runs past the end");
}

/// The same primitives under a tree that no build makes: one long chain, in the order of the ids.
template <class Primitive, class Backend>
Bvh<Primitive, Backend> as_chain(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                                 bool leans_left) {
  Sections sections = sections_in(bytes_of(saved("built.mtree", backend, tree)));
  const auto count = static_cast<std::uint32_t>(tree.size());
  const std::string inner = pack<std::uint16_t>({0});
  const std::string leaf = pack<std::uint16_t>({1});
  sections["TREE"] = pack<std::uint32_t>({1, 2 * count - 1, 1, 1});
  sections["NODE"] = leaf;
  sections["PERM"] = word(0);
  for (std::uint32_t id = 1; id < count; ++id) {
    sections["NODE"].insert(0, leans_left ? inner : inner + leaf);
    if (leans_left) sections["NODE"] += leaf;
    sections["PERM"] += word(id);
  }
  return load_tree<Primitive>(backend, write_file("chain.mtree", sealed(sections)));
}

BACKEND_TEST("a file's tree may be as deep as it has leaves") {
  constexpr std::size_t count = 1200;
  const Backend backend;
  const Shapes<Vec3f, Backend> cloud(backend, count, 1);
  const Shapes<Triangle3f, Backend> mesh(backend, count, 1);
  const Shapes<Vec3f, Backend> probes(backend, count, 2);
  const auto point_answers = [&](const Bvh<Vec3f, Backend>& tree) {
    Buffer<Index, Backend> ids(backend, count);
    Buffer<float, Backend> distances(backend, count);
    Csr<float, Backend> list;
    knn(backend, tree, 1, ids, distances, {true});
    const std::vector<Index> nearest = to_host(backend, ids);
    cluster(backend, tree, 1.0F, ids);
    neighbors(backend, tree, 1.0F, list);
    return std::tuple(nearest, to_host(backend, ids), to_host(backend, list.offsets()));
  };
  const auto mesh_answers = [&](const Bvh<Triangle3f, Backend>& tree) {
    Buffer<ClosestPoint<float>, Backend> closest(backend, count);
    Csr<float, Backend> list;
    closest_points(backend, tree, probes.input(), closest);
    triangle_pairs(backend, tree, list);
    return std::tuple(mortree::test::each(to_host(backend, closest), &ClosestPoint<float>::id),
                      list.size(), nearest_ids(backend, tree));
  };
  const Bvh point_tree(backend, cloud.input());
  const Bvh mesh_tree(backend, mesh.input());
  for (const bool leans_left : {false, true}) {
    const auto point_chain = as_chain(backend, point_tree, leans_left);
    const auto mesh_chain = as_chain(backend, mesh_tree, leans_left);
    validate(backend, point_chain);
    validate(backend, mesh_chain);
    CHECK(stats(backend, point_chain).depth == count - 1);
    CHECK((point_answers(point_chain) == point_answers(point_tree)));
    CHECK((mesh_answers(mesh_chain) == mesh_answers(mesh_tree)));
  }
}

TEST_CASE("a loaded batch starts its walks where a built one does") {
  const Cpu cpu(1);
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    std::vector<Index> starts{0};
    for (int system = 0; system < 30; ++system) {
      const auto size = static_cast<Index>(random() % (random() % 4 == 0 ? 60 : 3));
      starts.push_back(starts.back() + size);
    }
    const auto cloud = scattered<float, 3>(static_cast<std::size_t>(starts.back()), 1);
    const Bvh built(cpu, batch(points(cloud), starts), {1 + round % 10 * 3});
    const auto loaded = load_tree<Vec3f>(cpu, saved("batch.mtree", cpu, built));
    for (std::size_t system = 0; system + 1 < starts.size(); ++system) {
      const auto slots_in = [&](const Bvh<Vec3f, Cpu>& tree) {
        const auto [begin, end, first_node, root] = tree.view().domain.systems[system].slots;
        return Indices{begin, end, first_node, root};
      };
      CHECK(slots_in(loaded) == slots_in(built));
    }
  }
}

/// Changes each byte of these sections in turn. `use` must throw an InputError, or return.
template <class Backend, class Use>
void try_every_change(const std::string& name, const Names& tags, const Use& use) {
  // The GPU spends its time allocating, and the checks are the host's.
  constexpr std::size_t step = std::is_same_v<Backend, Cpu> ? 1 : 11;
  std::mt19937 random(1);
  Sections sections = sections_of(name);
  int accepted = 0;
  int refused = 0;
  for (const std::string& tag : tags) {
    std::string& bytes = sections.at(tag);
    for (std::size_t at = 0; at < bytes.size(); at += step) {
      INFO(name, ", ", tag, ", byte ", at);
      const char before = bytes[at];
      bytes[at] ^= static_cast<char>(random() % 2 == 0 ? 1 << random() % 8 : 1 + random() % 255);
      try {
        use(write_file("bad.mtree", sealed(sections)));
        ++accepted;
      } catch (const InputError&) {
        ++refused;
      }
      bytes[at] = before;
    }
  }
  CHECK((accepted > 0 && refused > 0));
}

BACKEND_TEST("whatever a hostile file gets past the checks can be searched and refitted") {
  const Backend backend;
  const Shapes<Triangle3f, Backend> mesh(backend, 30, 2);
  const auto rays = to_backend(backend, probe_rays<float>());
  try_every_change<Backend>("mesh", {"INFO", "RAYS", "WIDE", "SLOT", "MODL", "TRIS"},
                            [&](const fs::path& path) {
                              auto tree = load_ray_tree<Triangle3f>(backend, path);
                              first_hits(backend, tree);
                              HitLists<float, Backend> lists;
                              all_hits(backend, tree, rays, lists);
                              tree.refit(backend, mesh.input());
                              first_hits(backend, tree);
                            });
  try_every_change<Backend>("mesh", {"TREE", "NODE", "PERM", "VERT"}, [&](const fs::path& path) {
    auto tree = load_tree<Triangle3f>(backend, path);
    validate(backend, tree);
    nearest_ids(backend, tree);
    tree.refit(backend, mesh.input());
    validate(backend, tree);
  });
  try_every_change<Backend>("systems", {"INFO", "TREE", "NODE", "PERM", "STRT", "CELL", "PRIM"},
                            [&](const fs::path& path) {
                              const auto tree = load_tree<Vec2d>(backend, path);
                              validate(backend, tree);
                              nearest_ids(backend, tree);
                            });
  try_every_change<Backend>("mesh", {"MODL", "FACE", "MATL", "NAME", "MBOX"},
                            [](const fs::path& path) { load<double>(path); });
}

}  // namespace
}  // namespace mortree::io::test

#include <memory_resource>

#include <mortree/io.hpp>

#include "support/brute_force.hpp"
#include "support/subject.hpp"

namespace mortree::test {
namespace {

/// Rows of (j, shift, distance), through the tree and without it, by value and from memory.
template <class Backend>
void check_known(const Backend& backend, World world, double radius, const EntryRows& expected) {
  Question question{radius};
  question.store = Store::shifts | Store::distances;
  for (const bool is_in_memory : {false, true}) {
    world.has_cells_in_memory = is_in_memory;
    const auto subject = subject_of(backend, world);
    for (const bool uses_tree : {false, true}) {
      question.uses_tree = uses_tree;
      CHECK(fault_in_list(subject->list(question), question, expected) == "");
    }
  }
}

BACKEND_TEST("lists, kNN and clusters find a pair across a face") {
  const Backend backend;
  const World world{{{0.5, 0, 0}, {9.5, 0, 0}}, {cube(10)}};
  check_known(backend, world, 1, {{{1, {-1, 0, 0}, 1}}, {{0, {1, 0, 0}, 1}}});
  const auto subject = subject_of(backend, world);
  CHECK_SAME(subject->nearest({}, 3, {}),
             Nearest<double>{{0, 1, no_id, 1, 0, no_id}, {0, 1, inf, 0, 1, inf}});
  CHECK_SAME(subject->labels(1, 1), {0, 0});
  CHECK_SAME(subject->labels(0.99, 1), {0, 1});
}

BACKEND_TEST("a list has a point's own images, and both images at half the cell") {
  const Backend backend;
  const auto lone = subject_of(backend, {{Vec3d{}}, {cube(1)}});
  for (const auto& [radius, images] : {std::pair(1.0, 6), std::pair(1.5, 18), std::pair(2.0, 32)}) {
    for (const bool half : {false, true}) {
      Question question{radius, {half}};
      CHECK(lone->list(question).offsets.back() == (half ? images / 2 : images));
      question.uses_tree = false;
      CHECK(lone->list(question).offsets.back() == (half ? images / 2 : images));
    }
  }
  CHECK_SAME(lone->nearest({}, 2, {true}).ids, {no_id, no_id});
  check_known(backend, {{{0, 0, 0}, {5, 0, 0}}, {cube(10)}}, 5,
              {{{1, {}, 5}, {1, {-1, 0, 0}, 5}}, {{0, {}, 5}, {0, {1, 0, 0}, 5}}});
}

BACKEND_TEST("shifts belong to the coordinates as given") {
  const Backend backend;
  const World far{{{0.5, 0, 0}, {29.5, 0, 0}}, {cube(10)}};
  check_known(backend, far, 1, {{{1, {-3, 0, 0}, 1}}, {{0, {3, 0, 0}, 1}}});
  const World edge{{{-1e-9, 0, 0}, {10, 0, 0}}, {cube(10)}};
  check_known(backend, edge, 0.5, {{{1, {-1, 0, 0}, 0}}, {{0, {1, 0, 0}, 0}}});
  CHECK_SAME(subject_of(backend, far)->nearest({}, 1, {true}), Nearest<double>{{1, 0}, {1, 1}});
  CHECK_SAME(subject_of(backend, edge)->nearest({}, 1, {true}), Nearest<double>{{1, 0}, {0, 0}});
  CHECK_SAME(subject_of(backend, far)->labels(1, 2), {0, 0});
  CHECK_SAME(subject_of(backend, edge)->labels(0, 1), {0, 0});
}

BACKEND_TEST("in a skewed cell, the nearest images are not among the 27") {
  const Backend backend;
  const Cell3d cell{{{4, 0, 0}, {11, 1, 0}, {0, 0, 4}}};
  const double diagonal = std::sqrt(2.0F);
  check_known(backend, {{Vec3d{}}, {cell}}, 1.5,
              {{{0, {-3, 1, 0}, diagonal}, {0, {3, -1, 0}, diagonal}}});
  const auto two = subject_of(backend, {{{0, 0, 0}, {-1, 0.75, 0}}, {cell}});
  CHECK_SAME(two->nearest({}, 1, {true}), Nearest<double>{{1, 0}, {0.25, 0.25}});
  CHECK_SAME(two->labels(0.25, 1), {0, 0});
}

BACKEND_TEST("an open axis has no images, and needs no vector") {
  const Backend backend;
  World slab{{{0.5, 0, 0.5}, {9.5, 0, 0.5}, {0.5, 0, 9.5}, {0.5, 0, 10.5}},
             {orthogonal_cell(Vec3d{10, 10, 0}, {true, true, false})}};
  check_known(backend, slab, 1,
              {{{1, {-1, 0, 0}, 1}}, {{0, {1, 0, 0}, 1}}, {{3, {}, 1}}, {{2, {}, 1}}});
  CHECK_SAME(subject_of(backend, slab)->nearest({}, 1, {true}).ids, {1, 0, 3, 2});
  CHECK_SAME(subject_of(backend, slab)->labels(1, 1), {0, 0, 1, 1});
  slab.cells[0].periodic.z = true;
  CHECK_REFUSED("singular", subject_of(backend, slab));
}

BACKEND_TEST("a capped row keeps the nearest, and reports its full count") {
  const auto subject =
      subject_of(Backend(), {{{5, 0, 0}, {4, 0, 0}, {3, 0, 0}, {2, 0, 0}, {1, 0, 0}}});
  const RawList list = subject->list({10, {false, false, 2}, World{{Vec3d{}}}});
  CHECK_SAME(each(list.entries, &Entry::j), {4, 3});
  CHECK_SAME(list.counts, {5});
}

BACKEND_TEST("a nylon melt has the number of pairs that other libraries find" *
             NEEDS("data", folder_named_by("MORTREE_BENCH_DIR"))) {
  const char* folder = folder_named_by("MORTREE_BENCH_DIR");
  REQUIRE(folder != nullptr);
  const auto melt = io::load<double>(std::filesystem::path(folder) / "nylon_melt.ply");
  const Cell3d cell = orthogonal_cell(Vec3d{76.1386642, 75.3127518, 75.626358});
  const auto subject = subject_of(Backend(), {melt.vertices, {cell}, {}, {false}});
  Question question{10};
  question.room = 0;
  for (const bool uses_tree : {false, true}) {
    question.uses_tree = uses_tree;
    CHECK(subject->list(question).offsets.back() == 11'960'586);
  }
}

BACKEND_TEST("the nearest is found far along a slanted open axis, where rounding picks its image") {
  const Backend backend;
  const Vec3d along{0.6, 0.8, 0};
  const Vec3d across{-0.8, 0.6, 0};
  const Cell3d wire{{along, {}, {}}, {true, false, false}};
  // The point is on a face of the cell, and the queries are about half a cell from that.
  World probes;
  for (int i = -100; i <= 100; ++i) probes.points.push_back(along * (0.5 + 2e-4 * i));
  for (int distance = 1000; distance < 60'000; distance += distance / 10) {
    INFO(distance, " cells away");
    const auto subject = subject_of(backend, {{across * distance}, {wire}});
    CHECK_SAME(subject->nearest(probes, 1, {}).ids, std::vector<Index>(probes.points.size(), 0));
  }
}

template <class Shape, class Backend>
void check_many_queries(const Backend& backend, std::size_t count) {
  INFO(name_of<Shape>(), "; ", count, " primitives");
  const auto shapes = shapes_of<Shape>(uniform_cloud(count));
  const auto queries = shapes_of<Vec3f>(uniform_cloud(4100, 2));
  const auto tree = tree_of(backend, shapes);
  const DistanceTable table(shapes, queries);
  CHECK_SAME(within(backend, tree, queries, 0.2F), table.within(0.2F));
  CHECK_SAME(nearest(backend, tree, queries, 2), table.nearest(2));
}

SMALL_BACKEND_TEST("enough queries to be sorted are right on solids, and on trees of 0 or 1") {
  const Backend backend;
  check_many_queries<Triangle3f>(backend, 40);
  check_many_queries<Sphere3f>(backend, 40);
  for (const std::size_t count : {0U, 1U, 40U}) check_many_queries<Vec3f>(backend, count);
}

// The rest are errors.

const World good{{{0.5, 0, 0}, {9.5, 0, 0}, {1, 1, 1}, {1, 1, 2}}, {cube(10)}};

/// By a rebuild, a refit and a list with no tree. Good input works afterwards.
template <class Backend>
void check_refused(const Backend& backend, const char* text, const World& bad,
                   const char* refit_text = nullptr) {
  INFO(doctest::String(text));
  World alike = good;
  alike.starts = bad.starts.empty() ? bad.starts : std::vector<Index>{0, 2, 3, 4};
  const auto subject = subject_of(backend, alike);
  CHECK_REFUSED(refit_text != nullptr ? refit_text : text, subject->refit(bad));
  subject->refit(alike);
  check_list(*subject, {1});
  CHECK_REFUSED(text, subject->rebuild(bad));
  subject->rebuild(alike);
  check_list(*subject, {1});

  const Stored<Vec3f, Backend> stored(backend, bad);
  Csr<float, Backend> list;
  CHECK_REFUSED(text, neighbors(backend, stored.input(), 1, list));
  CHECK(list.size() == 0);
  ListOutput<float, Backend> output(backend, bad.points.size(), 8);
  CHECK_REFUSED(text, neighbors(backend, stored.input(), 1, output.spans()).check(backend));
  CHECK_SAME(to_host(backend, output.ids), std::vector<Index>(8, unwritten));
  CHECK_REFUSED(text, VerletList(backend, stored.input(), 1.0F, 0.5F));
}

SMALL_BACKEND_TEST("a bad cell is refused, and one passed by value leaves the old tree") {
  const Backend backend;
  const std::pair<const char*, Cell3d> bad_cells[] = {
      {"is singular", cube(0)},
      {"is singular", {{{1, 0, 0}, {0, 1, 0}, {1, 1, 0}}}},
      {"is singular", {{{1, 2, 3}, {2, 4, 6}, {}}, {true, true, false}}},
      {"has a vector that is not finite", cube(not_a_number)},
      {"has a vector that is not finite", cube(inf)},
      {"has a vector that is not finite, or is past", cube(1e19)},
      {"is too skewed", {{{1, 0, 0}, {500'000, 1, 0}, {0, 0, 1}}}}};
  for (const auto& bad : bad_cells) {
    const World by_value{good.points, {bad.second}};
    check_refused(backend, bad.first, by_value);
    check_refused(backend, bad.first, {good.points, {bad.second}, {}, {}, true});
    check_refused(backend, ("cell 1 " + std::string(bad.first)).c_str(),
                  {good.points, {cube(10), bad.second, bad.second}, {0, 2, 3, 4}});

    const auto subject = subject_of(backend, good);
    CHECK_REFUSED(bad.first, subject->rebuild(by_value));
    CHECK_REFUSED(bad.first, subject->refit(by_value));
    check_list(*subject, {1});
  }
}

SMALL_BACKEND_TEST("bad starts and bad periodic points are refused by name") {
  const Backend backend;
  const std::pair<const char*, std::vector<Index>> bad_starts[] = {
      {"system 0", {1, 2, 3, 4}},          {"system 1", {0, 3, 2, 4}},
      {"system 2", {0, 2, 3, 3}},          {"system 2", {0, 2, 3, 1'000'000}},
      {"system 0", {0, -1'000'000, 3, 4}}, {"system 1", {0, max_count, -max_count, 4}}};
  for (const auto& bad : bad_starts) {
    check_refused(backend, bad.first, {good.points, good.cells, bad.second}, "built with");
  }
  const std::pair<const char*, double> bad_points[] = {
      {"point 2 has a coordinate that is not finite", not_a_number},
      {"point 2 has a coordinate past", 1e19},
      {"point 2 lies more than 65536 cells", -1e6}};
  for (const auto& bad : bad_points) {
    World world = good;
    world.points[2].y = world.points[3].z = bad.second;
    check_refused(backend, bad.first, world);
  }
  check_refused(backend, "array of cells", {good.points, {cube(1), cube(1)}, {0, 2, 3, 4}});
}

BACKEND_TEST("input of another kind or size than the tree's or the list's is refused") {
  const Backend backend;
  const World open{good.points};
  const World systems{good.points, good.cells, {0, 2, 4}};
  const auto subject = subject_of(backend, systems);
  CHECK_REFUSED("kind of input", subject->refit(good));
  CHECK_REFUSED("kind of input", subject->refit({good.points, {}, systems.starts}));
  CHECK_REFUSED("pass batch(", subject->list({1, {}, open}));
  CHECK_REFUSED("pass batch(", subject->nearest(World{good.points, {}, {0, 4}}, 1, {}));
  CHECK_REFUSED("none of their own", subject->list({1, {}, systems}));
  CHECK_REFUSED("system 1", subject->list({1, {}, World{good.points, {}, {0, 2, 9}}}));
  CHECK_REFUSED("system 0", subject->nearest(World{good.points, {}, {0, -9, 4}}, 1, {}));
  check_list(*subject, {1});

  const auto positions = to_backend(backend, unit_steps(4));
  const auto starts = filled<Index>(backend, 1);
  CHECK_REFUSED("one more entry", batch(points(positions), front(starts, 0)));
  CHECK_REFUSED("no systems", batch(points(positions), starts));
  CHECK_REFUSED("is empty", periodic(points(positions), Buffer<Cell3f, Backend>()));

  Stored<Vec3f, Backend> stored(backend, systems);
  const Bvh tree(backend, stored.input());
  Csr<float, Backend> list(Store::shifts);
  const auto query_boxes = filled<Box3f>(backend, 1);
  CHECK_REFUSED("neither periodic", overlaps(backend, tree, boxes(query_boxes), list));
  CHECK_REFUSED("only neighbour lists",
                overlaps(backend, tree_of(backend, unit_steps(2)), boxes(query_boxes), list));
  ListBuffers<Vec3f, Backend> own(backend, 4, 8, store_all);
  const auto check_short = [&](const char* text, auto member) {
    auto spans = own.spans();
    spans.*member = (spans.*member).subspan(0, 3);
    CHECK_REFUSED(text, static_cast<void>(neighbors(backend, tree, 1, spans)));
    CHECK_REFUSED(text, static_cast<void>(neighbors(backend, stored.input(), 1, spans)));
  };
  using Spans = decltype(own.spans());
  check_short("offsets", &Spans::offsets);
  check_short("displacements", &Spans::displacements);
  check_short("shifts", &Spans::shifts);
  check_short("counts", &Spans::counts);

  VerletList verlet(backend, stored.input(), 1.0F, 0.5F);
  CHECK_REFUSED("kind of input", verlet.update(backend, points(positions)));
  CHECK_REFUSED("input of an update", verlet.update(backend, points(front(positions, 3))));
  stored.replace(backend, {good.points, good.cells, {0, 1, 4}});
  CHECK_REFUSED("built with", verlet.update(backend, stored.input()); verlet.check(backend));
  CHECK_REFUSED("the cutoff", VerletList(backend, stored.input(), not_a_number, 0.5F));
  CHECK_REFUSED("the skin", VerletList(backend, stored.input(), 1.0F, -0.5F));
}

BACKEND_TEST("kNN in a long cell is right, or refused at once if rounding blurs its short sides") {
  const Backend backend;
  const auto positions =
      to_backend(backend, std::vector<Vec3f>{{0, 0, 0}, {1.5, 2.5, 1}, {3, 1, 2}, {0.5, 3.5, 3}});
  Bvh tree(backend, periodic(points(positions), orthogonal_cell(Vec3f{4, 4, 1e15F})));
  Buffer<Index, Backend> ids(backend, 12);
  Buffer<float, Backend> distances(backend, 12);
  knn(backend, tree, 3, ids, distances);
  CHECK_SAME(to_host(backend, ids), {0, 1, 2, 1, 0, 2, 2, 1, 3, 3, 2, 1});

  const Cell3f turned{{{4, -3, 0}, {0, 0, 4}, {0x3p48F, 0x4p48F, 0}}};
  tree.rebuild(backend, periodic(points(positions), turned));
  CHECK_REFUSED("too many images", knn(backend, tree, 3, ids, distances); tree.check(backend));
}

SMALL_BACKEND_TEST("bad radii and options are refused, and too many images at once") {
  const Backend backend;
  const auto subject = subject_of(backend, good);
  for (const auto room : {std::optional<std::size_t>(), std::optional<std::size_t>(8)}) {
    const auto ask = [&](Question question, bool uses_tree = true) {
      question.room = room;
      question.uses_tree = uses_tree;
      subject->list(question);
    };
    for (const bool uses_tree : {false, true}) {
      CHECK_REFUSED("the radius", ask({-1}, uses_tree));
      CHECK_REFUSED("the radius", ask({not_a_number}, uses_tree));
      CHECK_REFUSED("max_neighbors", ask({1, {false, false, -1}}, uses_tree));
      for (const double radius : {600.0, 1e9, double{inf}}) {
        CHECK_REFUSED("too many images", ask({radius}, uses_tree));
      }
    }
    CHECK_REFUSED("tree_order", ask({1, {false, true}}, false));
    for (const Combine combine : {Combine::gather, Combine::max, Combine::sum}) {
      CHECK_REFUSED("radius 1 ", ask({0, {}, {}, {1, -1, 1, -1}, combine}));
      CHECK_REFUSED("radius 2 ", ask({0, {}, {}, {1, 1, not_a_number, 1}, combine}));
      CHECK_REFUSED("too many images", ask({0, {}, {}, {1, 1, 1e9, 1}, combine}));
      CHECK_REFUSED("array of radii", ask({0, {}, {}, {1, 1, 1}, combine}));
    }
    CHECK_REFUSED("self query", ask({0, {}, World{{Vec3d{}}}, {1}, Combine::max}));
  }
  CHECK_REFUSED("too many images", subject->labels(1e9, 1));
  CHECK_REFUSED("too many images", subject->labels(1e9, 3));
  CHECK_REFUSED("max_distance", subject->nearest({}, 1, {false, -1}));
  check_list(*subject, {1});

  const World lost{{{not_a_number, 0, 0}, {0, inf, 0}}};
  CHECK(subject->list({1, {}, lost}).entries.empty());
  CHECK_SAME(subject->nearest(lost, 1, {}).ids, {no_id, no_id});
}

/// A back end's default memory, in blocks of up to a megabyte.
template <class Backend>
class SmallMemory final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    if (size > 1 << 20) throw std::bad_alloc();
    return upstream_->allocate(size, alignment);
  }
  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
    upstream_->deallocate(block, size, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::pmr::memory_resource* upstream_ = detail::Access::workspace(Backend{}).memory();
};

BACKEND_TEST("a list that cannot fit says how long it is, and is left empty") {
  SmallMemory<Backend> memory;
  const Backend backend({}, &memory);
  auto line = to_backend(backend, unit_steps(1000));
  const Bvh tree(backend, points(line));
  Csr<float, Backend> list;
  CHECK_FAILS(OutOfMemory, "999000 pairs", neighbors(backend, tree, inf, list));
  CHECK_FAILS(OutOfMemory, "999000 pairs", neighbors(backend, points(line), inf, list));
  CHECK(list.offsets().empty());
  neighbors(backend, tree, 1, list);
  CHECK(list.size() == 1998);

  CHECK_FAILS(OutOfMemory, "out of memory", VerletList(backend, points(line), 2000.0F, 1.0F));
  VerletList verlet(backend, points(line), 1.0F, 0.5F);
  CHECK_FAILS(OutOfMemory, "out of memory", verlet.reserve(backend, 1'000'000));
  verlet.update(backend, points(line));
  CHECK(verlet.rebuilds(backend) == 0);
}

}  // namespace
}  // namespace mortree::test

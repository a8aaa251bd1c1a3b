#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <optional>
#include <thread>

#include <mortree/tree_file.hpp>

#include "support/check.hpp"
#ifdef MORTREE_HAS_CUDA
#include "support/graph.hpp"
#endif

// What a binding or a server needs around the queries: errors that a program can tell apart,
// cancelling, other people's streams and arrays, and getting a tree's input back.
namespace mortree::test {
namespace {

using Kind = Culprit::Kind;

const std::vector<Vec3f> corners{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}};

/// Two systems, of which only the second has points outside the unit cube.
const std::vector<Vec3f> two_systems{
    {0.5F, 0.5F, 0.5F}, {0.1F, 0.2F, 0.3F}, {7.3F, 0.5F, -2.1F}, {0.4F, 0.4F, 0.4F}, {0, -9.7F, 0}};
const std::vector<Index> two_starts{0, 2, 5};

Cell3f unit_cell() { return orthogonal_cell(Vec3f{1, 1, 1}); }

/// Fails unless `action`, or the wait after it, throws an InputError.
template <class Backend, class Action>
std::optional<Culprit> culprit_of(const Backend& backend, const Action& action) {
  try {
    action();
    backend.synchronize();
  } catch (const InputError& error) {
    return error.culprit();
  }
  FAIL_CHECK("nothing was thrown");
  return std::nullopt;
}

bool is(const std::optional<Culprit>& culprit, Kind kind, Index id) {
  return culprit && culprit->kind == kind && culprit->id == id;
}

BACKEND_TEST("an InputError says which element of which input is bad") {
  const Backend backend;
  const auto good = to_backend(backend, corners);
  const auto in_build = [&](const auto& input) {
    return culprit_of(backend, [&] { static_cast<void>(Bvh(backend, input)); });
  };

  std::vector<Vec3f> spoilt = corners;
  spoilt[2].y = spoilt[3].x = not_a_number;
  const auto bad = to_backend(backend, spoilt);
  CHECK(is(in_build(points(bad)), Kind::primitive, 2));

  const auto faces = to_backend(backend, std::vector<Vec3i>{{0, 1, 1}, {0, 1, 2}, {0, 1, 4}});
  CHECK(is(in_build(triangles(bad, faces)), Kind::primitive, 1));
  CHECK(is(in_build(triangles(good, faces)), Kind::vertex_index, 2));

  const auto starts = to_backend(backend, std::vector<Index>{0, 2, 4});
  const auto cells = to_backend(backend, std::vector<Cell3f>{unit_cell(), Cell3f{}});
  CHECK(is(in_build(periodic(batch(points(good), starts), cells)), Kind::cell, 1));
  const auto short_starts = to_backend(backend, std::vector<Index>{0, 2, 3});
  CHECK(is(in_build(batch(points(good), short_starts)), Kind::system, 1));

  const auto keys = to_backend(backend, std::vector<std::uint32_t>{1, 2, 5, 4});
  CHECK(
      is(culprit_of(backend, [&] { static_cast<void>(RadixTree(backend, keys)); }), Kind::key, 3));

  const Bvh tree(backend, points(good));
  const auto reaches = to_backend(backend, std::vector<float>{1, -1, 1, 1});
  Csr<float, Backend> list;
  const auto search = [&] { neighbors(backend, tree, radii(reaches), list); };
  CHECK(is(culprit_of(backend, search), Kind::radius, 1));

  const auto mesh = RayBvh(backend, triangles(good, front(faces, 2)));
  const auto instances = to_backend(backend, std::vector<Instance<float>>{{0}, {1}});
  const auto place = [&] { Scene<float, Backend>(backend, {mesh.view()}, instances); };
  CHECK(is(culprit_of(backend, place), Kind::instance, 1));

  CHECK_FALSE(culprit_of(backend, [&] { neighbors(backend, tree, -1.0F, list); }));
}

/// Takes about half a second on one thread, which is long enough for a scope to be asked.
void dawdle(const Cpu& cpu, std::atomic<int>& done) {
  for_each(cpu, 500, [&](Index) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ++done;
  });
}

CPU_TEST("a CancelScope stops its thread's calls, unless an inner one shields them") {
  const Cpu cpu(1);
  std::atomic<int> done{0};
  {
    const CancelScope scope([] { return true; });
    CHECK_THROWS_AS(dawdle(cpu, done), Cancelled);
    CHECK(done < 500);

    done = 0;
    {
      const CancelScope shield(nullptr);
      dawdle(cpu, done);
    }
    CHECK(done == 500);
    CHECK_THROWS_AS(CancelScope::check(), Cancelled);
  }
  CHECK_NOTHROW(CancelScope::check());
}

CPU_TEST("a CancelScope asks on its own thread, and lets a call finish if told to") {
  const auto own = std::this_thread::get_id();
  std::atomic<int> here{0}, elsewhere{0}, done{0};
  const CancelScope scope([&] {
    ++(std::this_thread::get_id() == own ? here : elsewhere);
    return false;
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(250));
  dawdle(Cpu(2), done);
  CancelScope::check();
  CHECK(done == 500);
  CHECK(here > 0);
  CHECK(elsewhere == 0);
}

BACKEND_TEST("copy_of makes a buffer of its own") {
  const Backend backend;
  auto original = to_backend(backend, first_ids(5));
  const auto copy = copy_of(backend, original);
  overwrite(backend, original, {7, 7});
  CHECK_SAME(to_host(backend, copy), first_ids(5));
  CHECK(copy_of(backend, front(original, 0)).size() == 0);
}

#ifdef MORTREE_HAS_CUDA
GPU_TEST("a back end on another stream shares the scratch") {
  const Stream stream(cudaStreamNonBlocking);
  const Cuda gpu;
  const Cuda other = gpu.on_stream(stream.get());
  CHECK(other.stream() == stream.get());
  CHECK(gpu.stream() == nullptr);

  const Bvh tree(other, points(to_backend(other, corners)));
  CHECK(gpu.scratch_bytes() > 0);
  CHECK(gpu.scratch_bytes() == other.scratch_bytes());
  validate(gpu, tree);
}
#endif

CPU_TEST("points reads a matrix with any strides") {
  const float by_column[] = {1, 2, 10, 20, 100, 200};
  const auto transposed = points<3>(Host{}, by_column, 2, sizeof(float), 2 * sizeof(float));
  CHECK(transposed.size() == 2);
  CHECK(transposed[0] == Vec3f{1, 10, 100});
  CHECK(transposed[1] == Vec3f{2, 20, 200});
  CHECK(points<2>(Host{}, by_column, 1000, 0, sizeof(float))[999] == Vec2f{1, 2});
  CHECK(points<2>(Host{}, by_column, 6, sizeof(float), 0)[3] == Vec2f{20, 20});

  CHECK_REFUSED("strides of 4 and 6 bytes", points<2>(Host{}, by_column, 2, 4, 6));
  CHECK_REFUSED("strides of 2 and 4 bytes", points<2>(Host{}, by_column, 2, 2, 4));
  CHECK_REFUSED("null", points<2>(Host{}, static_cast<const float*>(nullptr), 2, 4, 8));
}

struct WriteAsGiven {
  BvhView<Vec3f> tree;
  bool goes_by_system;
  Vec3f* by_id;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    const Index id = tree.permutation[slot];
    by_id[id] = point_as_given(goes_by_system ? tree.system(tree.system_of(id)) : tree, slot);
  }
};

BACKEND_TEST("a tree knows whether it is periodic, and its points as they were given") {
  const Backend backend;
  const auto given = to_backend(backend, two_systems);
  const auto starts = to_backend(backend, two_starts);
  const auto check = [&](const auto& input, bool is_periodic) {
    const Bvh tree(backend, input);
    CHECK(tree.is_periodic() == is_periodic);
    for (const bool goes_by_system : {false, true}) {
      Buffer<Vec3f, Backend> by_id(backend, tree.size());
      for_each(backend, tree.size(), WriteAsGiven{tree.view(), goes_by_system, by_id.data()});
      CHECK(same_bytes(to_host(backend, by_id), two_systems));
    }
  };
  check(points(given), false);
  check(batch(points(given), starts), false);
  check(periodic(points(given), unit_cell()), true);
  check(periodic(batch(points(given), starts), unit_cell()), true);
}

struct ScratchFolder {
  ScratchFolder() { std::filesystem::create_directory(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("mortree-embedding-" + std::to_string(getpid()));
};

BACKEND_TEST("a snapshot outlives its tree, and the file gives the tree's input back") {
  const Backend backend;
  const ScratchFolder folder;
  const auto file = folder.path / "batch.MTREE";
  const auto given = to_backend(backend, two_systems);
  const auto starts = to_backend(backend, two_starts);
  io::TreeSnapshot snapshot(backend,
                            Bvh(backend, periodic(batch(points(given), starts), unit_cell())));
  std::move(snapshot).save(file);

  const auto input = io::load_tree_input<float, 3>(file);
  CHECK(same_bytes(input.points, two_systems));
  CHECK_SAME(input.starts, two_starts);
  REQUIRE(input.cells.size() == 2);
  CHECK(input.cells[1].vectors[2] == Vec3f{0, 0, 1});
  CHECK_REFUSED("and no Bvh of 2D points in float", io::load_tree_input<float, 2>(file));

  io::save(backend, file, Bvh(backend, points(given)));
  const auto plain = io::load_tree_input<float, 3>(file);
  CHECK((plain.starts.empty() && plain.cells.empty()));

  CHECK(io::is_mtree_name(file));
  CHECK_FALSE(io::is_mtree_name("a.mtree.ply"));
}

CPU_TEST("a file that the system refuses to write gives a WriteError with the reason") {
  const ScratchFolder folder;
  std::error_code reason;
  try {
    io::save_points(folder.path / "missing" / "a.ply", corners);
  } catch (const io::WriteError& error) {
    reason = error.code();
  }
  CHECK(reason == std::make_error_code(std::errc::no_such_file_or_directory));
}

CPU_TEST("check_float_suffices refuses a survey, in the caller's words") {
  const std::vector<double> survey{5400000.2, 0, 5400001.2, 1};
  const std::vector<double> nearby{0.123456789, 0, 1.23456789, 1};
  CHECK_REFUSED(
      "a.csv: float would round 5400000.2 to 5400000, which is too coarse for points so "
      "close together; ask for more",
      io::check_float_suffices("a.csv", survey, 2, "ask for more"));
  CHECK_NOTHROW(io::check_float_suffices("a.csv", nearby, 2, ""));
  CHECK_NOTHROW(io::check_float_suffices("a.csv", {}, 3, ""));
  CHECK_REFUSED("not whole points", io::check_float_suffices("a.csv", nearby, 3, ""));
  CHECK_REFUSED("not whole points", io::check_float_suffices("a.csv", nearby, 0, ""));
}

}  // namespace
}  // namespace mortree::test

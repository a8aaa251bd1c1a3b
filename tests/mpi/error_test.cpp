#include <memory_resource>

#include "ranks.hpp"

// The last rank is at fault, and every rank must hear of it. One that did not would hang.
namespace mortree::test {
namespace {

template <class Backend>
struct Setting {
  Backend backend;
  mpi::Communicator ranks = all_ranks();
  bool is_at_fault = ranks.rank() + 1 == ranks.size();
  std::vector<Vec3f> own =
      rounded<float, 3>(uniform_cloud(40, static_cast<std::uint64_t>(ranks.rank())).points);
  Buffer<Vec3f, Backend> good = to_backend(backend, own);

  std::string blamed(const char* text) const {
    return "rank " + std::to_string(ranks.size() - 1) + ": " + text;
  }

  template <class T>
  T spoilt(T right, T wrong) const {
    return is_at_fault ? wrong : right;
  }

  template <class T>
  Buffer<T, Backend> with_element_3(std::vector<T> values, T wrong) const {
    if (is_at_fault) values[3] = wrong;
    return to_backend(backend, values);
  }
};

#define CHECK_BLAMED(text, ...) CHECK_REFUSED(set.blamed(text).c_str(), __VA_ARGS__)

SMALL_BACKEND_TEST("bad points, weights and ids on one rank are thrown on all") {
  const Setting<Backend> set;
  const Backend& backend = set.backend;
  const auto not_finite = set.with_element_3(set.own, {0, not_a_number, 0});
  const char* const cause = "point 3 has a coordinate that is not finite";
  CHECK_BLAMED(cause, mpi::decompose(backend, set.ranks, points(not_finite)));
  CHECK_BLAMED(cause, mpi::halo(backend, set.ranks, points(not_finite), 1));
  CHECK_BLAMED(cause, mpi::Tree(backend, set.ranks, points(not_finite)));

  const auto far = set.with_element_3(set.own, {0, 0, 3e38F});
  CHECK_BLAMED("point 3 has a coordinate past the limit",
               mpi::Tree(backend, set.ranks, points(far)));
  const auto outside = set.with_element_3(set.own, {0, 0, 1e6});
  const Cell3f cell = rounded<float, 3>(unit_cube);
  CHECK_BLAMED("point 3 lies more than 65536 cells",
               mpi::Tree(backend, set.ranks, periodic(points(outside), cell)));
  const auto input = points(set.good);
  CHECK_BLAMED("cell 0 is singular",
               mpi::Tree(backend, set.ranks, periodic(input, set.spoilt(cell, Cell3f{}))));
  const auto starts = to_backend(backend, std::vector<Index>{0, 40});
  CHECK_REFUSED("a batch cannot", mpi::Tree(backend, set.ranks, batch(input, starts)));

  for (const float weight : {-1.0F, inf, not_a_number}) {
    const auto weights = set.with_element_3(std::vector<float>(40, 1), weight);
    CHECK_BLAMED("weight 3 must be finite", mpi::decompose(backend, set.ranks, input, weights));
  }
  CHECK_BLAMED(
      "the array of weights has 39",
      mpi::decompose(backend, set.ranks, input, filled(backend, set.spoilt(40U, 39U), 1.0F)));

  const auto negative = set.with_element_3(std::vector<GlobalId>(40, 5), GlobalId{-1});
  CHECK_BLAMED("point 3 has a negative id", mpi::Tree(backend, set.ranks, input, negative));
  CHECK_REFUSED("two points have the id 5",
                mpi::Tree(backend, set.ranks, input, filled<GlobalId>(backend, 40, 5)));
  CHECK_BLAMED(
      "the array of ids has 39",
      mpi::Tree(backend, set.ranks, input, filled<GlobalId>(backend, set.spoilt(40U, 39U))));
}

BACKEND_TEST("bad arguments and full buffers on one rank are thrown on all") {
  const Setting<Backend> set;
  const Backend& backend = set.backend;
  const mpi::Tree tree(backend, set.ranks,
                       periodic(points(set.good), rounded<float, 3>(unit_cube)));
  Buffer<GlobalId, Backend> ids(backend, 40);
  Buffer<float, Backend> distances(backend, 40);
  mpi::Csr<float, Backend> list;
  mpi::neighbors(backend, tree, 0.4F, list);
  CHECK(list.size() > 0);
  CHECK_BLAMED("k is negative", mpi::knn(backend, tree, set.spoilt(1, -1), ids, distances));
  CHECK_BLAMED("the array of ids", mpi::knn(backend, tree, set.spoilt(1, 2), ids, distances));
  CHECK_BLAMED("the radius must be", mpi::neighbors(backend, tree, set.spoilt(0.1F, -1.0F), list));
  CHECK(list.offsets().empty());
  CHECK_REFUSED("no tree order", mpi::neighbors(backend, tree, 0.1F, list, {false, true}));
  CHECK_REFUSED("too many images", mpi::neighbors(backend, tree, 600, list));
  CHECK_BLAMED("eps must be", mpi::cluster(backend, tree, set.spoilt(0.1F, not_a_number), ids));
  CHECK_BLAMED("the array of labels",
               mpi::cluster(backend, tree, 0.1F, front(ids, set.spoilt(40U, 0U))));
  CHECK_BLAMED("max_message_bytes must be", all_ranks(set.spoilt(100U, 0U)));
  CHECK_REFUSED("MPI_COMM_NULL", mpi::Communicator(MPI_COMM_NULL).rank());

  const auto exchange = mpi::decompose(backend, set.ranks, points(set.good));
  Buffer<Vec3f, Backend> room(backend, set.spoilt(40U, 39U));
  CHECK_FAILS(BufferTooSmall,
              set.blamed("the array to fill needs room for 40 entries, but has 39").c_str(),
              exchange.forward(backend, set.good, room));
  CHECK_BLAMED("the array to send has 39", exchange.forward(backend, room));
  CHECK_REFUSED("overlaps", exchange.forward(backend, ids, ids));
  const auto halo = mpi::halo(backend, set.ranks, points(set.good), 0.1F);
  CHECK_REFUSED("a halo cannot go backward", halo.backward(backend, set.good, room));
  CHECK_FAILS(Error, set.blamed("my own").c_str(), set.ranks.together([&] {
    if (set.is_at_fault) throw std::runtime_error("my own");
    mpi::cluster(backend, tree, 0.1F, ids);
  }));

  // None of that has spoilt the tree.
  CHECK(mpi::cluster(backend, tree, 1, ids) == 1);
}

SEVERAL_RANKS_TEST("ranks that differ in their call or its arguments are all refused") {
  const Setting<Backend> set;
  const Backend& backend = set.backend;
  const mpi::Tree tree(backend, set.ranks,
                       periodic(points(set.good), rounded<float, 3>(unit_cube)));
  Buffer<GlobalId, Backend> ids(backend, 40);
  Buffer<float, Backend> distances(backend, 40);
  mpi::Csr<float, Backend> list;
  const auto exchange = mpi::decompose(backend, set.ranks, points(set.good));
  CHECK_REFUSED("the same tree and eps", mpi::cluster(backend, tree, set.spoilt(0.1F, 0.2F), ids));
  CHECK_REFUSED("the same cell",
                mpi::decompose(backend, set.ranks,
                               periodic(points(set.good),
                                        rounded<float, 3>(set.spoilt(unit_cube, triclinic)))));
  const auto other = mpi::decompose(backend, set.ranks, points(set.good));
  CHECK_REFUSED("the same exchange", set.spoilt(&exchange, &other)->forward(backend, set.good));
  CHECK_REFUSED("the same call", set.is_at_fault ? mpi::knn(backend, tree, 1, ids, distances)
                                                 : mpi::neighbors(backend, tree, 0.1F, list));
  CHECK(mpi::cluster(backend, tree, 1, ids) == 1);
}

/// Fails on one call, and counts the blocks that are out.
class Unreliable final : public std::pmr::memory_resource {
 public:
  Unreliable(std::pmr::memory_resource* source, int failing_call)
      : calls_left(failing_call), source_(source) {}

  int calls_left;
  int blocks = 0;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (calls_left-- == 0) throw std::bad_alloc();
    ++blocks;
    return source_->allocate(bytes, alignment);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    --blocks;
    source_->deallocate(block, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::pmr::memory_resource* source_;
};

BACKEND_TEST("an allocation that fails on one rank is thrown on all, and leaks nothing") {
  const Setting<Backend> set;
  Buffer<GlobalId, Backend> ids(set.backend, 40);
  Buffer<float, Backend> distances(set.backend, 40);
  // Two ranks try each allocation, and more try some: their turns are slower.
  const int stride = set.ranks.size() <= 2 ? 1 : 2 * set.ranks.size() - 1;
  int failures = 0;
  for (bool has_failed = true; has_failed;) {
    Unreliable memory(detail::Access::workspace(set.backend).memory(),
                      set.spoilt(-1, failures * stride));
    try {
      const Backend backend({}, &memory);
      mpi::decompose(backend, set.ranks, points(set.good)).forward(backend, set.good);
      const mpi::Tree tree(backend, set.ranks, points(set.good));
      mpi::knn(backend, tree, 1, ids, distances, {true});
      mpi::Csr<float, Backend> list;
      mpi::neighbors(backend, tree, 0.2F, list);
      mpi::cluster(backend, tree, 0.2F, ids);
      has_failed = false;
      if (set.is_at_fault) CHECK(memory.calls_left >= 0);
    } catch (const OutOfMemory& error) {
      CHECK(unless_mentions(error, set.blamed("").c_str()) == "");
      ++failures;
    }
    CHECK(memory.blocks == 0);
  }
  CHECK(failures * stride > 50);
}

}  // namespace
}  // namespace mortree::test

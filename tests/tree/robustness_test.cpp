#include <functional>
#include <future>

#include "support/rays.hpp"
#include "support/solids.hpp"
#include "support/watched_memory.hpp"

#ifdef MORTREE_HAS_CUDA
#include "support/graph.hpp"
#endif

// Every owner and batch query, when memory runs out and when threads share them.
namespace mortree::test {
namespace {

/// The bytes of some answers.
class Digest {
 public:
  template <class Backend, class... Arrays>
  Digest(const Backend& backend, const Arrays&... arrays) {
    (add(to_host(backend, arrays)), ...);
  }

  bool operator==(const Digest& other) const { return bytes_ == other.bytes_; }

 private:
  template <class T>
  void add(const std::vector<T>& values) {
    const auto* first = reinterpret_cast<const char*>(values.data());
    bytes_.insert(bytes_.end(), first, first + values.size() * sizeof(T));
  }

  std::vector<char> bytes_;
};

/// Enough queries that they are sorted.
template <class Backend>
struct Inputs {
  static constexpr std::size_t count = 4200;

  Backend owner;
  Buffer<Vec3f, Backend> cloud = to_backend(owner, shapes_of<Vec3f>(uniform_cloud(count)));
  Buffer<float, Backend> radii = filled<float>(owner, count, 0.02F);
  Buffer<Ray3f, Backend> rays = to_backend(owner, rays_at<float, 3>(uniform_cloud(50), count));
  Buffer<Index, Backend> starts = to_backend(owner, std::vector<Index>{0, 100, count});
  Buffer<Instance<float>, Backend> instances = filled<Instance<float>>(owner, 20);
  Scene<Triangle3f, Backend> cube{owner, cube_faces<float>()};
  Scene<Triangle3f, Backend> torus{owner, torus_faces<float>(12, 8)};

  auto few() const { return points(front(cloud, 100)); }
  auto in_cell() const { return periodic(points(cloud), orthogonal_cell(Vec3f{1, 1, 1})); }
};

template <class Backend>
Digest query_points(const Backend& backend, const Inputs<Backend>& in,
                    const Bvh<Vec3f, Backend>& tree) {
  KnnOutput<float, Backend> rows(backend, in.count, 3);
  knn(backend, tree, points(in.cloud), 3, rows.ids, rows.distances);
  Csr<float, Backend> list(Store::distances | Store::shifts), capped(Store::counts), celled;
  neighbors(backend, tree, mortree::radii(front(in.radii, tree.size()), Combine::sum), list);
  neighbors(backend, tree, 0.05F, capped, {false, false, 2});
  neighbors(backend, in.in_cell(), 0.03F, celled);
  Buffer<Index, Backend> labels(backend, tree.size());
  cluster(backend, tree, 0.04F, labels, {3});
  return {backend, rows.ids, list.ids(), list.distances(), capped.ids(), celled.ids(), labels};
}

template <class Backend>
Digest query_mesh(const Backend& backend, const Inputs<Backend>& in,
                  const Bvh<Triangle3f, Backend>& tree, const Solid<float, Backend>& solid) {
  Buffer<ClosestPoint<float>, Backend> closest(backend, in.count);
  signed_distances(backend, solid, points(in.cloud), closest, {2, 0.1});
  Csr<float, Backend> pairs;
  box_pairs(backend, tree, pairs);
  return {backend, closest, pairs.ids()};
}

template <class Backend, class Target>
Digest query_rays(const Backend& backend, const Inputs<Backend>& in, const Target& target) {
  Buffer<SurfaceHit<float>, Backend> hits(backend, in.count);
  closest_hits(backend, target, in.rays, hits);
  HitLists<float, Backend> lists;
  all_hits(backend, target, front(in.rays, 50), lists);
  return {backend, hits, lists.hits()};
}

/// Fails each allocation of `make`, `change` and `ask` in turn. A change that has failed must leave
/// the object with its old answers or its new ones, and succeed when it is tried again.
template <class Backend, class Make, class Change, class Ask>
void fail_each_allocation(const Make& make, const Change& change, const Ask& ask) {
  const Backend plain;
  auto unfailing = make(plain);
  const Digest before = ask(plain, unfailing);
  change(plain, unfailing);
  const Digest after = ask(plain, unfailing);

  for (int failing = 0;; ++failing) {
    INFO("allocation ", failing);
    WatchedMemory<Backend> memory;
    memory.failing_allocation = failing;
    int failures = 0;
    const auto fails = [&](const auto& action) {
      try {
        action();
      } catch (const OutOfMemory&) {
        return ++failures > 0;
      }
      return false;
    };
    {
      const Backend backend = memory.backend();
      std::optional<decltype(unfailing)> object;
      if (fails([&] { object.emplace(make(backend)); })) object.emplace(make(backend));
      if (fails([&] { change(backend, *object); })) {
        const Digest between = ask(backend, *object);
        CHECK((between == before || between == after));
        change(backend, *object);
      }
      const auto check = [&] {
        const Digest found = ask(backend, *object);
        CHECK(found == after);
      };
      if (fails(check)) check();
    }
    CHECK(memory.bytes == 0);
    REQUIRE(failures == (memory.allocations > failing ? 1 : 0));
    if (failures == 0) return;
  }
}

BACKEND_TEST("a point tree and its queries survive each allocation failing") {
  const Inputs<Backend> in;
  fail_each_allocation<Backend>(
      [&](const Backend& backend) { return Bvh(backend, in.few()); },
      [&](const Backend& backend, auto& tree) { tree.rebuild(backend, in.in_cell()); },
      [&](const Backend& backend, auto& tree) { return query_points(backend, in, tree); });
  fail_each_allocation<Backend>([&](const Backend& backend) { return Bvh(backend, in.in_cell()); },
                                [&](const Backend& backend, auto& tree) {
                                  tree.reserve(backend, 2 * in.count);
                                  tree.rebuild(backend, batch(points(in.cloud), in.starts));
                                },
                                [&](const Backend& backend, auto& tree) {
                                  Csr<float, Backend> list;
                                  neighbors(backend, tree, 0.03F, list);
                                  return Digest(backend, list.ids());
                                });
}

BACKEND_TEST("a mesh's trees, solid and scene survive each allocation failing") {
  const Inputs<Backend> in;
  fail_each_allocation<Backend>(
      [&](const Backend& backend) { return Bvh(backend, in.cube.input()); },
      [&](const Backend& backend, auto& tree) { tree.rebuild(backend, in.torus.input()); },
      [&](const Backend& backend, auto& tree) {
        return query_mesh(backend, in, tree, Solid(backend, tree));
      });
  const auto trace = [&](const Backend& backend, auto& target) {
    return query_rays(backend, in, target);
  };
  fail_each_allocation<Backend>(
      [&](const Backend& backend) { return RayBvh(backend, in.cube.input()); },
      [&](const Backend& backend, auto& tree) {
        tree.reserve(backend, 50);
        tree.rebuild(backend, in.torus.input());
      },
      trace);
  const RayBvh mesh(in.owner, in.cube.input());
  fail_each_allocation<Backend>(
      [&](const Backend& backend) {
        return mortree::Scene<float, Backend>(backend, {mesh.view()}, front(in.instances, 1));
      },
      [&](const Backend& backend, auto& scene) { scene.rebuild(backend, front(in.instances, 3)); },
      trace);
}

BACKEND_TEST("Verlet lists, particle sets and graphs survive each allocation failing") {
  const Inputs<Backend> in;
  fail_each_allocation<Backend>(
      [&](const Backend& backend) { return VerletList(backend, in.in_cell(), 0.03F, 0.01F); },
      [&](const Backend& backend, auto& list) { list.reserve(backend, 100'000); },
      [&](const Backend& backend, auto& list) {
        list.update(backend, in.in_cell());
        list.check(backend);
        return Digest(backend, SpanOn<const Index, Backend>(list.view().ids, 1000));
      });

  const auto bonds = to_backend(in.owner, std::vector<Edge>{{0, 1}, {7, 3}});
  fail_each_allocation<Backend>(
      [&](const Backend& backend) {
        ParticleSet<Vec3f, Backend> set(backend, Schema{}.attribute<double>("mass", 2.0), 100);
        set.append(backend, in.few());
        DirectedGraph graph(backend, set, bonds, Schema{}.attribute<float>("load"));
        return std::pair(std::move(set), std::move(graph));
      },
      [&](const Backend& backend, auto& both) {
        both.first.reserve(backend, 3000);
        both.first.set_cell(backend, orthogonal_cell(Vec3f{1, 1, 1}));
      },
      [&](const Backend& backend, auto& both) {
        auto& [set, graph] = both;
        graph.follow(backend, set);
        set.update(backend);
        graph.follow(backend, set);
        return Digest(backend, front(set.template span<ParticleId>("id"), set.size(backend)),
                      graph.edges().template span<Edge>("ends"));
      });
}

/// Runs `work(backend)` with a back end, and on the GPU a stream, of its own.
template <class Backend, class Work>
bool on_own_backend(const Work& work) {
#ifdef MORTREE_HAS_CUDA
  if constexpr (std::is_same_v<Backend, Cuda>) {
    const Stream stream(cudaStreamNonBlocking);
    return work(Cuda(stream.get()));
  } else
#endif
  {
    return work(Cpu(2));
  }
}

/// Each thread checks `holds(backend, turn)` for so many turns, from its own number on. Two of them
/// share the back end that built the trees.
template <class Backend, class Holds>
void check_in_threads(const Backend& owner, int count, int turns, const Holds& holds) {
  std::vector<std::future<bool>> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int thread = 0; thread < count; ++thread) {
    const auto work = [&, thread](const Backend& backend) {
      bool agrees = true;
      for (int turn = thread; turn < thread + turns; ++turn) agrees &= holds(backend, turn);
      return agrees;
    };
    threads.push_back(std::async(std::launch::async, [&, thread, work] {
      return thread < 2 ? work(owner) : on_own_backend<Backend>(work);
    }));
  }
  for (auto& thread : threads) CHECK(thread.get());
}

BACKEND_TEST("many threads and streams query the same trees at once") {
  const Inputs<Backend> in;
  const Bvh cloud(in.owner, in.in_cell());
  const Bvh mesh(in.owner, in.torus.input());
  const Solid solid(in.owner, mesh);
  const RayBvh ray_tree(in.owner, in.torus.input());
  const auto ask = [&](const Backend& backend, int turn) {
    if (turn % 3 == 0) return query_points(backend, in, cloud);
    return turn % 3 == 1 ? query_mesh(backend, in, mesh, solid) : query_rays(backend, in, ray_tree);
  };
  const Digest expected[] = {ask(in.owner, 0), ask(in.owner, 1), ask(in.owner, 2)};

  check_in_threads(in.owner, 8, 9, [&](const Backend& backend, int turn) {
    return ask(backend, turn) == expected[turn % 3];
  });
}

BACKEND_TEST("a query's fault is thrown to whoever made it, and to no one else") {
  const Inputs<Backend> in;
  const Bvh cloud(in.owner, in.in_cell());
  const auto is_refused = [&](const Backend& backend, float radius, bool as_list) {
    Csr<float, Backend> list;
    Buffer<Index, Backend> labels(backend, cloud.size());
    const auto ask = [&] {
      as_list ? neighbors(backend, cloud, radius, list)
              : void(cluster(backend, cloud, radius, labels));
    };
    return unexpected_outcome<InputError>("too many images", ask).empty();
  };

  check_in_threads(in.owner, 6, 24, [&](const Backend& backend, int turn) {
    const bool is_bad = turn % 2 == 0;
    return is_refused(backend, is_bad ? 1e4F : 0.02F, turn % 4 < 2) == is_bad;
  });
}

}  // namespace
}  // namespace mortree::test

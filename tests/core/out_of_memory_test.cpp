#include "core/every_query.hpp"
#include "support/trees.hpp"
#include "support/watched_memory.hpp"

// Every owner and batch query when memory runs out.
namespace mortree::test {
namespace {

BACKEND_TEST("each allocation of a build and query may fail") {
  const auto cloud = unit_steps(3000);
  const auto build_and_query = [&](const Backend& backend) {
    auto tree = tree_of(backend, cloud);
    tree.reserve(backend, 5000);
    return own_within(backend, tree, 1).distances.size();
  };
  WatchedMemory<Backend> unfailing;
  build_and_query(unfailing.backend());
  REQUIRE(unfailing.allocations > 5);

  for (int failing = 0; failing < unfailing.allocations; ++failing) {
    INFO("allocation ", failing);
    WatchedMemory<Backend> memory;
    memory.failing_allocation = failing;
    const Backend backend = memory.backend();
    CHECK_FAILS(OutOfMemory, "out of memory", build_and_query(backend));
    CHECK(memory.bytes == backend.scratch_bytes());
    CHECK(build_and_query(backend) == 5998);
  }
}

BACKEND_TEST("a rebuild or list that runs out of memory keeps the old tree") {
  const auto cloud = unit_steps(100);
  const auto larger = to_backend(Backend{}, unit_steps(50'000));
  for (const int later : {0, 1}) {
    WatchedMemory<Backend> memory;
    const Backend backend = memory.backend();
    auto tree = tree_of(backend, cloud);
    Csr<float, Backend> list;
    neighbors(backend, tree, 1, list);

    memory.failing_allocation = memory.allocations + later;
    CHECK_FAILS(OutOfMemory, "out of memory", tree.rebuild(backend, points(larger)));
    memory.failing_allocation = memory.allocations;
    CHECK_FAILS(OutOfMemory, "out of memory", neighbors(backend, tree, 50, list));
    CHECK(list.size() == 0);
    CHECK(tree.size() == cloud.size());
    CHECK_FRESH(backend, tree, cloud);
  }
}

BACKEND_TEST("a buffer whose size would overflow is out of memory") {
  CHECK_FAILS(OutOfMemory, "out of memory",
              static_cast<void>(Buffer<Vec3f, Backend>(Backend{}, SIZE_MAX / 4)));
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

}  // namespace
}  // namespace mortree::test

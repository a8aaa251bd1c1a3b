#include <utility>

#include "sets/support.hpp"

// Births, deaths and appends at the limits of a set, and queries on its tree.
namespace mortree::test {
namespace {

template <class Backend>
void update_and_check(const Backend& backend, Set<Backend>& set) {
  set.update(backend);
  set.check(backend);
}

template <class Backend>
void split_all(const Backend& backend, Set<Backend>& set) {
  const auto p = set.view();
  for_each(backend, set, [=] MORTREE_HOST_DEVICE(Index i) {
    const auto mass = p.template attribute<float>("mass");
    mass[p.emit(i, p.positions()[i])] = mass[i] /= 2;
  });
}

SMALL_BACKEND_TEST("births that do not fit wait, one for each particle, and join after a reserve") {
  const Backend backend;
  for (const std::size_t capacity : {3U, 5U}) {
    auto set = set_of(backend, Schema{}.attribute<float>("mass", 1.0F), capacity, unit_steps(3));
    split_all(backend, set);
    CHECK_FAILS(BufferTooSmall, "room for 6 entries", set.update(backend); backend.synchronize());
    CHECK(set.size(backend) == 3);
    CHECK_FAILS(BufferTooSmall, "the newborn wait", update_and_check(backend, set));
    set.reserve(backend, 6);
    set.update(backend);
    CHECK_SAME(set.template read<float>(backend, "mass"), std::vector<float>(6, 0.5F));
    CHECK_SAME(ids_of(backend, set), {0, 3, 1, 4, 2, 5});
  }
}

SMALL_BACKEND_TEST("new ids come after those that were written back") {
  const Backend backend;
  const auto restored = [&] {
    auto set = set_of(backend, {}, 8, unit_steps(3));
    set.write(backend, "id", std::vector<ParticleId>{3, 0, 2});
    return set;
  };
  auto set = restored();
  emit_from(backend, set, 1);
  update_and_check(backend, set);
  CHECK_SAME(ids_of(backend, set), {3, 0, 2, 4});

  set = restored();
  set.append(backend, points(to_backend(backend, unit_steps(1))));
  CHECK_SAME(ids_of(backend, set), {3, 0, 2, 4});

  set = restored();
  kill_first(backend, set, 1);
  update_and_check(backend, set);
  emit_from(backend, set, 1);
  update_and_check(backend, set);
  CHECK_SAME(ids_of(backend, set), {0, 2, 4});

  auto odd = set_of(backend, {}, 8, unit_steps(2), {0, 1, 2});
  odd.write(backend, "id", std::vector<ParticleId>{100, 7});
  emit_from(backend, odd, 1);
  update_and_check(backend, odd);
  CHECK_SAME(ids_of(backend, odd), {100, 7, 9});
}

SMALL_BACKEND_TEST("births that cannot even wait are dropped and counted, and the living stay") {
  const Backend backend;
  auto set = set_of(backend, {}, 6, unit_steps(4), {/*sources=*/50, 1LL << 40, 3});
  constexpr ParticleId id = 1LL << 40;
  kill_first(backend, set, 1);
  emit_from(backend, set, 40);
  emit_from(backend, set, 40);
  CHECK_FAILS(BufferTooSmall, "room for 84 entries, but has 6: more were born than can wait",
              update_and_check(backend, set));
  CHECK_SAME(ids_of(backend, set), {id + 3, id + 6, id + 9});

  emit_from(backend, set, 1, 49);
  emit_from(backend, set, 2);
  set.reserve(backend, 9);
  update_and_check(backend, set);
  CHECK_SAME(ids_of(backend, set), {id + 3, id + 6, id + 9, id + 12, id + 15, id + 18});
  CHECK(set.template read<Vec3f>(backend, "position").back().x == 149);

  emit_from(backend, set, 2, 49);
  CHECK_REFUSED("source 50, but there are 50", update_and_check(backend, set));
  CHECK(set.size(backend) == 6);

  // Growing cannot bring back what found no row.
  emit_from(backend, set, 50);
  emit_from(backend, set, 10);
  set.reserve(backend, 100);
  CHECK_FAILS(BufferTooSmall, "room for 66", update_and_check(backend, set));

  kill_first(backend, set, 6);
  update_and_check(backend, set);
  CHECK(set.size(backend) == 0);
  CHECK(set.tree().permutation(backend).empty());
}

BACKEND_TEST("append refuses what does not fit, or would overwrite a pending birth") {
  const Backend backend;
  const auto three = to_backend(backend, unit_steps(3));
  Set<Backend> none(backend, {}, 0);
  CHECK_FAILS(BufferTooSmall, "room for 3", none.append(backend, points(three)));
  update_and_check(backend, none);

  auto set = set_of(backend, Schema{}.attribute<double>("mass", 2.0), 10, unit_steps(2));
  CHECK(set.append(backend, points(three)) == 2);
  set.write(backend, "mass", std::vector{5.0, 6.0}, 3);
  CHECK_SAME(set.template read<double>(backend, "mass"), {2, 2, 2, 5, 6});
  CHECK_SAME(ids_of(backend, set), {0, 1, 2, 3, 4});
  emit_from(backend, set, 1);
  CHECK_REFUSED("pending", set.append(backend, points(three)));

  const auto taken = std::move(set);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  CHECK_REFUSED("moved from", set.update(backend));
  CHECK_REFUSED("limit", Set<Backend>(backend, {}, std::size_t{1} << 31));
  CHECK_REFUSED("step between ids", Set<Backend>(backend, {}, 1, {0, 0, 0}));
}

BACKEND_TEST("a bad position is named, and loses no particle") {
  const Backend backend;
  auto set = set_of(backend, {}, 8, unit_steps(5));
  set.write(backend, "position", std::vector<Vec3f>{{not_a_number, 0, 0}, {-1, 0, 0}}, 3);
  kill_first(backend, set, 1);
  emit_from(backend, set, 1);
  CHECK_REFUSED("point 2 has a coordinate that is not finite", update_and_check(backend, set));
  CHECK_SAME(ids_of(backend, set), {1, 2, 3, 4, 5});

  set.write(backend, "position", std::vector<Vec3f>{{50, 0, 0}}, 2);
  update_and_check(backend, set);
  CHECK_SAME(ids_of(backend, set), {4, 1, 2, 3, 5});
  CHECK_REFUSED("singular", set.set_cell(backend, orthogonal_cell(Vec3f{1, 0, 1})));
}

BACKEND_TEST("queries on a set's tree give indices into its attributes") {
  const Backend backend;
  std::vector<Vec2d> positions;
  positions.reserve(100);
  for (int i = 0; i < 100; ++i) positions.push_back({i * 37 % 100 - 200.0, 0.5});
  ParticleSet<Vec2d, Backend> set(backend, {}, 130);
  set.append(backend, points(to_backend(backend, positions)));
  set.set_cell(backend, orthogonal_cell(Vec2d{50, 9}));
  set.set_cell(backend, orthogonal_cell(Vec2d{100, 9}));
  set.update(backend);

  Csr<double, Backend, 2> own, given;
  neighbors(backend, set.tree(), 1, own);
  neighbors(backend, set.tree(), points(set.positions()), 1, given);
  CHECK(own.size() == 200);
  CHECK(given.size() == 300);
  const auto now = set.template read<Vec2d>(backend, "position");
  const auto ids = to_host(backend, own.ids());
  for (std::size_t entry = 0; entry < ids.size(); ++entry) {
    const double apart = std::abs(Span(now)[ids[entry]].x - now[entry / 2].x);
    CHECK((apart == 1 || apart == 99));
  }
  CHECK(now[0].x == -200);
  Buffer<Index, Backend> labels(backend, set.capacity());
  CHECK(cluster(backend, set.tree(), 1, labels) == 1);
}

}  // namespace
}  // namespace mortree::test

#include "support/answers.hpp"

// What a newcomer types first either works or is refused.
namespace mortree::test {
namespace {

BACKEND_TEST("a rebuild from bare points does not drop a cell or a batch") {
  const Backend backend;
  const auto positions = to_backend(backend, on_x_axis({0.5F, 9.5F}));
  const auto starts = to_backend(backend, std::vector<Index>{0, 1, 2});
  Bvh in_cell(backend, periodic(points(positions), orthogonal_cell({10.0F, 10.0F, 10.0F})));
  Bvh apart(backend, batch(points(positions), starts));
  CHECK_REFUSED("rebuild it from periodic(...)", in_cell.rebuild(backend, points(positions)));
  CHECK_REFUSED("or batch(...)", apart.rebuild(backend, points(positions)));
  CHECK(pair_count(backend, in_cell, 1) == 2);
  CHECK(pair_count(backend, apart, 10) == 0);
}

template <class Owner, class = void>
constexpr bool has_view = false;
template <class Owner>
constexpr bool has_view<Owner, std::void_t<decltype(std::declval<Owner>().view())>> = true;

template <class... Owners>
constexpr bool have_no_dangling_views = ((has_view<Owners&> && !has_view<Owners>)&&...);
static_assert(
    have_no_dangling_views<Bvh<Vec3f, Cpu>, RayBvh<Triangle3f, Cpu>, mortree::Scene<float, Cpu>,
                           Solid<float, Cpu>, VerletList<float, Cpu>>);
static_assert(!std::is_constructible_v<Solid<float, Cpu>, Cpu, Bvh<Triangle3f, Cpu>>);

CPU_TEST("vectors add and scale") {
  Vec3f v{3, 4, 12};
  CHECK(length(v) == 13);
  CHECK(-v + 2 * v / 4 == Vec3f{-1.5F, -2, -6});
  v -= {3, 0, 0};
  v *= 2;
  v += {1, 1, 1};
  v /= 2;
  CHECK(v == Vec3f{0.5F, 4.5F, 12.5F});
  CHECK(normalized(Vec2d{0, -1e-200}) == Vec2d{0, -1});
  CHECK(normalized(Vec3f{}) == Vec3f{});
  CHECK(translation(v)({1, 2, 3}) == v + Vec3f{1, 2, 3});
  CHECK(orthogonal_cell({2.0, 3.0}, {true, false}).vectors[1] == Vec2d{0, 3});
}

BACKEND_TEST("a scene's type follows from its instances") {
  const Backend backend;
  const auto faces = to_backend(backend, std::vector<Triangle3f>{unit_triangle});
  const RayBvh mesh(backend, triangles(faces));
  const auto instances =
      to_backend(backend, std::vector<Instance<float>>{{0, translation(Vec3f{0, 0, 5})}});
  const mortree::Scene scene(backend, {mesh.view()}, instances);
  const auto rays = to_backend(backend, std::vector<Ray3f>{{{0.25F, 0.25F, 0}, {0, 0, 1}}});
  HitLists<float, Backend> lists;
  all_hits(backend, scene, rays, lists);
  CHECK_SAME(each(to_host(backend, lists.hits()), &SurfaceHit<float>::t), {5});
}

}  // namespace
}  // namespace mortree::test

#include "support/solids.hpp"

// A closed mesh has the inside of its repaired self.
namespace mortree::test {
namespace {

using Mesh = Faces<float>;

Mesh operator+(Mesh a, const Mesh& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Mesh block(const Vec3f& low, const Vec3f& high) {
  Mesh faces = cube_faces<float>();
  for (Triangle3f& face : faces) {
    for (Vec3f* corner : {&face.a, &face.b, &face.c}) {
      for (int axis = 0; axis < 3; ++axis)
        (*corner)[axis] = (*corner)[axis] == 0 ? low[axis] : high[axis];
    }
  }
  return faces;
}

Mesh block(float low, float high) { return block({low, low, low}, {high, high, high}); }

/// Turns every `period`-th face round.
Mesh turned(Mesh faces, std::size_t period = 1) {
  for (std::size_t i = 0; i < faces.size(); i += period) std::swap(faces[i].b, faces[i].c);
  return faces;
}

Mesh turned_at_random(Mesh faces, std::uint64_t seed) {
  Random random(seed);
  for (Triangle3f& face : faces) {
    if (random.below(2) == 0) std::swap(face.b, face.c);
  }
  return faces;
}

std::vector<Vec3f> probes_around(const Mesh& faces) {
  auto box = Box3f::empty();
  for (const Triangle3f& face : faces) box = merged(box, bounds(face));
  Random random(3);
  std::vector<Vec3f> probes(300);
  for (Vec3f& probe : probes) {
    for (int axis = 0; axis < 3; ++axis) {
      probe[axis] = static_cast<float>(random.between(box.min[axis] - 0.1, box.max[axis] + 0.1));
    }
  }
  return probes;
}

/// The inside of `given` is that of `clean`, by the sum of its solid angles.
template <class Backend>
void check_inside(const Backend& backend, const Mesh& given, const Mesh& clean) {
  const auto tree = tree_of(backend, given);
  const std::vector<Vec3f> probes = probes_around(clean);
  const auto found = signed_distances_to(backend, Solid(backend, tree), probes, {/*accuracy=*/inf});
  std::size_t wrong = 0, inside = 0;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    double angle = 0;
    for (const Triangle3f& face : clean) angle += detail::solid_angle(probes[i], face);
    const bool is_inside = angle > 2 * std::acos(-1.0);
    inside += is_inside ? 1 : 0;
    wrong += (found[i] < 0) != is_inside ? 1U : 0U;
  }
  CHECK(wrong == 0);
  CHECK(inside > 0);
}

SMALL_BACKEND_TEST("a closed mesh has the same inside however its faces are wound") {
  const Backend backend;
  const Mesh ring = torus_faces<float>(16, 8);
  for (const Mesh& given :
       {ring, turned(ring), turned(ring, 7), turned(turned(ring), 5), turned_at_random(ring, 1),
        ring + turned(ring), turned(ring + ring), turned(ring) + Mesh{ring[5]}}) {
    check_inside(backend, given, ring);
  }
}

BACKEND_TEST("each body of a mesh is repaired on its own, and those that overlap are a union") {
  const Backend backend;
  const Mesh ring = torus_faces<float>(16, 8), apart = block(2, 3), across = block(0, 1.5F);
  const Mesh at_edge = block({3, 3, 2}, {4, 4, 3});
  check_inside(backend, ring + turned(apart), ring + apart);
  check_inside(backend, turned(ring) + across, ring + across);
  check_inside(backend, ring + turned(across) + turned_at_random(apart, 2), ring + across + apart);
  check_inside(backend, apart + turned(at_edge), apart + at_edge);
  check_inside(backend, ring + apart + turned(apart), ring + apart);
}

SMALL_BACKEND_TEST("cavities, islands in them and parts within parts stay as they are") {
  const Backend backend;
  const Mesh outer = block(0, 4), inner = block(0.5F, 3.5F), island = block(1, 3);
  const Mesh hollow = outer + turned(inner), flush = outer + turned(block(0, 3));
  for (const Mesh& clean : {hollow, hollow + island, outer + inner, flush}) {
    check_inside(backend, clean, clean);
    check_inside(backend, turned(clean), clean);
    check_inside(backend, turned(clean, 12), clean);
  }
  check_inside(backend, turned(hollow + island, 2), hollow + island);
  check_inside(backend, hollow + turned(hollow), hollow);
  check_inside(backend, hollow + inner, outer);
}

BACKEND_TEST("small holes, cracks and shared walls do not stop a repair") {
  const Backend backend;
  Mesh holed = torus_faces<float>(24, 12);
  holed.resize(holed.size() - 4);
  check_inside(backend, turned(holed), holed);
  const Mesh hollow = holed + turned(block({0.85F, -0.15F, -0.15F}, {1.15F, 0.15F, 0.15F}));
  check_inside(backend, hollow, hollow);

  Mesh cracked = block(0, 1);
  for (std::size_t i = 0; i < cracked.size(); ++i) cracked[i].a.x += 1e-16F * static_cast<float>(i);
  check_inside(backend, turned(cracked, 2), block(0, 1));

  Mesh loose = block(0, 1);
  for (Triangle3f& face : loose) face.a += (face.b - face.a) * 1e-4F + (face.c - face.a) * 1e-4F;
  check_inside(backend, turned(loose), loose);

  const Mesh left = block(0, 1), right = block({1, 0, 0}, {2, 1, 1});
  check_inside(backend, left + right, left + right);
  check_inside(backend, turned(left + right), left + right);
  check_inside(backend, left + turned(right), left + right);
}

BACKEND_TEST("an open surface keeps the side that it faces") {
  const Backend backend;
  Mesh room = turned(block(0, 4));
  room.resize(10);
  const Mesh table = block(1, 2);
  check_inside(backend, turned(room), turned(room));
  const auto tree = tree_of(backend, room + table);
  const Solid solid(backend, tree);
  CHECK(signed_distances_to(backend, solid, {{2.5F, 2.5F, 0.5F}})[0] == 0.5F);
  auto number = filled<float>(backend, 1);
  winding_numbers(backend, solid, points(filled<Vec3f>(backend, 1, {1.5F, 1.5F, 1.5F})), number);
  CHECK(to_host(backend, number)[0] > 0);
  CHECK_FALSE(stats(backend, solid).is_closed);
  CHECK(std::isnan(stats(backend, solid).volume));
}

BACKEND_TEST("a closed mesh whose winding cannot be repaired is refused") {
  const Backend backend;
  // Of the wall that two bodies share, one copy alone is turned.
  Mesh faces = block({1, 0, 0}, {2, 1, 1}) + block(0, 1);
  for (const std::size_t i : {0U, 1U}) std::swap(faces[i].a, faces[i].b);
  const auto tree = tree_of(backend, faces);
  const Solid solid(backend, tree);
  CHECK_REFUSED("no clear inside", signed_distances_to(backend, solid, {{1.5F, 0.5F, 0.5F}}));
}

BACKEND_TEST("a solid knows its volume, and follows a rebuild and a refit that mirrors it") {
  const Backend backend;
  const Mesh hollow = block(0, 4) + turned(block(1, 2));
  auto tree = tree_of(backend, turned(hollow));
  Solid solid(backend, tree);
  CHECK(stats(backend, solid).is_closed);
  CHECK(stats(backend, solid).volume == doctest::Approx(63));

  tree.rebuild(backend, Scene(backend, turned(block(0, 2), 2)).input());
  solid.update(backend, tree);
  CHECK(stats(backend, solid).volume == doctest::Approx(8));
  tree.refit(backend, Scene(backend, turned(block({0, 0, 0}, {-2, 2, 2}), 2)).input());
  solid.update(backend, tree);
  CHECK_SAME(signed_distances_to(backend, solid, {{-1, 1, 1}, {1, 1, 1}}), {-1, 1});
}

BACKEND_TEST("thousands of bodies are repaired, far from the origin and in double") {
  const Backend backend;
  Faces<double> faces;
  std::vector<Vec3d> centers;
  Random random(4);
  for (int body = 0; body < 3000; ++body) {
    const int row = body / 60;
    centers.push_back({5e6 + 3 * (body % 60), 4e5 + 3 * row, random.between(0, 50)});
    for (Triangle<double, 3> face : cube_faces<double>()) {
      if (body % 3 == 0 || (body % 3 == 1 && random.below(2) == 0)) std::swap(face.a, face.b);
      const Vec3d low = centers.back() - Vec3d{0.5, 0.5, 0.5};
      faces.push_back({face.a + low, face.b + low, face.c + low});
    }
  }
  const auto tree = tree_of(backend, faces);
  const auto found = signed_distances_to(backend, Solid(backend, tree), centers);
  CHECK(*std::max_element(found.begin(), found.end()) == doctest::Approx(-0.5));
}

}  // namespace
}  // namespace mortree::test

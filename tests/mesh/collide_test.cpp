#include <array>

#include <mortree/collide.hpp>

#include "support/answers.hpp"
#include "support/drawn.hpp"
#include "support/solids.hpp"

namespace mortree::test {
namespace {

using Whole = Vec<long long, 3>;
using Lattice = std::array<Whole, 3>;

/// The point `sum` / `weight`.
struct Rational {
  Whole sum;
  long long weight;
};

/// The common part of two triangles is the solutions of sum(s_i a_i) = sum(t_j b_j), with weights
/// that are not negative and add up to one on each side. Its corners are among the solutions that
/// are unique once the weights outside `support` are zero. Fraction-free elimination finds that
/// one, with no geometry and no special cases.
std::optional<Rational> basic_solution(const Lattice& a, const Lattice& b, unsigned support) {
  std::array<std::array<long long, 7>, 5> rows{};
  for (std::size_t i = 0; i < 3; ++i) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      rows[axis][i] = a[i][static_cast<int>(axis)];
      rows[axis][i + 3] = -b[i][static_cast<int>(axis)];
    }
    rows[3][i] = rows[4][i + 3] = rows[3][6] = rows[4][6] = 1;
  }
  std::size_t rank = 0;
  long long divisor = 1;
  for (std::size_t column = 0; column < 6; ++column) {
    if ((support >> column & 1) == 0) continue;
    std::size_t pivot = rank;
    while (pivot < 5 && rows[pivot][column] == 0) ++pivot;
    if (pivot == 5) return {};
    std::swap(rows[pivot], rows[rank]);
    for (std::size_t row = 0; row < 5; ++row) {
      if (row == rank) continue;
      const long long factor = rows[row][column];
      for (std::size_t j = 0; j < 7; ++j) {
        rows[row][j] = (rows[row][j] * rows[rank][column] - factor * rows[rank][j]) / divisor;
      }
    }
    divisor = rows[rank++][column];
  }
  for (std::size_t row = 0; row < 5; ++row) {
    if (row < rank ? rows[row][6] * divisor < 0 : rows[row][6] != 0) return {};
  }
  Rational point{{}, divisor};
  for (std::size_t i = 0, row = 0; i < 3; ++i) {
    if ((support >> i & 1) != 0) point.sum = point.sum + a[i] * rows[row++][6];
  }
  return point;
}

bool is_on_segment(const Rational& point, const Whole& from, const Whole& to) {
  const Whole u = from * point.weight - point.sum;
  const Whole v = to * point.weight - point.sum;
  return cross(u, v) == Whole{} && dot(u, v) <= 0;
}

struct Verdict {
  bool meet = false;
  bool meet_beyond_shared = false;
};

Verdict exact_verdict(const Lattice& a, const Lattice& b) {
  Verdict verdict;
  std::vector<Rational> corners;
  for (unsigned support = 1; support < 64; ++support) {
    if (support % 8 == 0 || support < 8) continue;
    if (const auto corner = basic_solution(a, b, support)) corners.push_back(*corner);
  }
  verdict.meet = verdict.meet_beyond_shared = !corners.empty();
  // The common part is convex, so it lies on shared edges only if it lies on one of them.
  const auto is_shared = [&](const Whole& p) { return p == b[0] || p == b[1] || p == b[2]; };
  for (const Whole& from : a) {
    for (const Whole& to : a) {
      bool holds_all = is_shared(from) && is_shared(to);
      for (const Rational& corner : corners) holds_all &= is_on_segment(corner, from, to);
      if (holds_all) verdict.meet_beyond_shared = false;
    }
  }
  return verdict;
}

Lattice random_lattice_triangle(Random& random, const Whole& sides) {
  Lattice corners{};
  for (Whole& corner : corners) {
    for (int axis = 0; axis < 3; ++axis) {
      corner[axis] = static_cast<long long>(random.below(static_cast<std::size_t>(sides[axis])));
    }
  }
  return corners;
}

/// An affine map that is exact in T, so that it changes no verdict. With a large `shear` it is
/// nearly singular, and rounded determinants are noise.
template <class T>
struct ExactMap {
  long long shear;
  Vec<T, 3> scales;

  Triangle<T, 3> operator()(const Lattice& corners) const {
    const auto mapped = [&](const Whole& p) {
      Vec<T, 3> image{};
      for (int axis = 0; axis < 3; ++axis) {
        const long long whole = p[axis] + (shear + 2 * axis) * (p.x + p.y + p.z - 3);
        image[axis] = static_cast<T>(shear == 0 ? p[axis] : whole) * scales[axis];
      }
      return image;
    };
    return {mapped(corners[0]), mapped(corners[1]), mapped(corners[2])};
  }
};

constexpr ExactMap<float> float_maps[] = {
    {0, {1, 1, 1}}, {1'000'003, {1, -1, 1}}, {999'331, {0x1p-149F, 0x1p35F, 0x1p-60F}}};
constexpr ExactMap<double> double_maps[] = {{500'000'000'000'003, {1, 1, 1}},
                                            {499'999'999'999'993, {0x1p440, 0x1p440, 0x1p440}},
                                            {7, {0x1p-1074, 0x1p-1060, 0x1p400}}};

CPU_TEST("triangle tests agree with integer elimination on small lattices") {
  Random random(21);
  int mistakes = 0;
  int outcomes[3] = {};
  for (const Whole& sides :
       {Whole{2, 2, 2}, {3, 3, 3}, {5, 5, 5}, {4, 4, 1}, {6, 1, 1}, {4, 2, 2}}) {
    for (int trial = 0; trial < 2500; ++trial) {
      const Lattice a = random_lattice_triangle(random, sides);
      Lattice b = random_lattice_triangle(random, sides);
      for (int shared = 0; shared < trial % 4; ++shared) b[random.below(3)] = a[random.below(3)];
      const Verdict expected = exact_verdict(a, b);
      ++outcomes[expected.meet + expected.meet_beyond_shared];
      const auto check = [&](const auto& map) {
        mistakes += overlaps(map(a), map(b)) != expected.meet;
        mistakes += self_intersects(map(a), map(b)) != expected.meet_beyond_shared;
      };
      check(float_maps[0]);
      check(float_maps[1 + trial / 4 % 2]);
      check(double_maps[trial % 3]);
    }
  }
  CHECK(mistakes == 0);
  for (const int count : outcomes) CHECK(count > 1000);
}

CPU_TEST("one ulp decides, among coordinates of any magnitude") {
  Random random(22);
  const auto any_size = [&] {
    return std::ldexp(random.between(1, 2), static_cast<int>(random.below(1560)) - 1070);
  };
  int mistakes = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    // A triangle in the plane x = y, around a point of it, and a spike that stops there.
    const double t[4] = {any_size(), any_size(), any_size(), any_size()};
    const double low = -t[0];
    const double high = std::max(t[1], t[2]) * 4;
    const double at = std::min(t[1], t[2]);
    const Triangle<double, 3> wall{{low, low, 0}, {high, high, t[3]}, {high, high, -any_size()}};
    for (const double toward : {-1e300, at, 1e300}) {
      const Triangle<double, 3> spike{
          {std::nextafter(at, toward), at, 0}, {high, low, 1}, {high, 0, 0}};
      mistakes += overlaps(wall, spike) != (toward <= at);
      mistakes += overlaps(spike, wall) != (toward <= at);
    }
  }
  CHECK(mistakes == 0);
}

enum class Keeps { all, others, higher };

template <class Shape, class Other, class Test>
Rows pairs_where(const std::vector<Shape>& shapes, const std::vector<Other>& others, Keeps keeps,
                 const Test& test) {
  Rows rows(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    for (std::size_t j = keeps == Keeps::higher ? i : 0; j < others.size(); ++j) {
      if (keeps != Keeps::all && i == j) continue;
      if (test(shapes[i], others[j])) rows[i].push_back(static_cast<Index>(j));
    }
  }
  return rows;
}

template <class Shape, class Other, class Backend>
void check_box_pairs(const Backend& backend, const Cloud& cloud) {
  INFO(cloud.name, ", ", name_of<Shape>());
  const auto touch = [](const auto& a, const auto& b) { return overlaps(bounds(a), bounds(b)); };
  const auto shapes = shapes_of<Shape>(cloud);
  auto others = shapes_of<Other>(cloud);
  others.resize(others.size() / 2);
  const auto tree = tree_of(backend, shapes);
  CsrFor<Shape, Backend> list;
  box_pairs(backend, tree, list);
  CHECK_SAME(read_lists(backend, list).rows, pairs_where(shapes, shapes, Keeps::others, touch));
  box_pairs(backend, tree, tree_of(backend, others), list);
  CHECK_SAME(read_lists(backend, list).rows, pairs_where(shapes, others, Keeps::all, touch));
}

BACKEND_TEST("box pairs of awkward clouds are those of brute force") {
  const Backend backend{};
  for (const Cloud& cloud : awkward_clouds(150)) check_box_pairs<Box3f, Sphere3f>(backend, cloud);
}

SMALL_BACKEND_TEST("box pairs take any two kinds of primitive") {
  const Backend backend{};
  Cloud cloud = uniform_cloud(100);
  cloud.reach = 0.2;
  check_box_pairs<Box3f, Sphere3f>(backend, cloud);
  check_box_pairs<Vec2f, Triangle<float, 2>>(backend, cloud);
  check_box_pairs<Sphere<double, 2>, Box<double, 2>>(backend, cloud);
  check_box_pairs<Triangle<double, 3>, Vec3d>(backend, cloud);
}

template <class T, class Backend>
void check_triangle_pairs(const Backend& backend, const Faces<T>& faces, const Faces<T>& others) {
  const auto meet = [](const auto& a, const auto& b) { return overlaps(a, b); };
  const auto mesh = tree_of(backend, faces);
  Csr<T, Backend> list;
  triangle_pairs(backend, mesh, tree_of(backend, others, 1), list);
  CHECK_SAME(read_lists(backend, list).rows, pairs_where(faces, others, Keeps::all, meet));
  for (const Keeps keeps : {Keeps::others, Keeps::higher}) {
    triangle_pairs(backend, mesh, list, {keeps == Keeps::higher});
    CHECK_SAME(read_lists(backend, list).rows,
               pairs_where(faces, faces, keeps, self_intersects<T>));
  }
}

DRAWN_TEST("drawn collisions match brute force") {
  const Backend backend;
  for_each_drawn_case(5, [&](Random& random) {
    const Cloud cloud = draw_cloud(random, 60);
    check_box_pairs<Box3f, Sphere3f>(backend, cloud);
    INFO(cloud.name);
    check_triangle_pairs(backend, shapes_of<Triangle3f>(cloud),
                         shapes_of<Triangle3f>(probes_of(cloud, 12)));
  });
}

/// Large triangles through a lattice of small ones.
template <class T, class Backend>
void check_lattice_soups(const Backend& backend, const ExactMap<T>& map, int large, int little) {
  Random random(23);
  Faces<T> soups[2];
  for (int i = 0; i < large + little; ++i) {
    Lattice corners = random_lattice_triangle(random, i < large ? Whole{3, 3, 3} : Whole{2, 2, 2});
    const Whole shift = random_lattice_triangle(random, {6, 6, 6})[0];
    for (Whole& corner : corners) corner = i < large ? corner * 3 : corner + shift;
    soups[i < large ? 0 : 1].push_back(map(corners));
  }
  check_triangle_pairs(backend, soups[0], soups[1]);
}

BACKEND_TEST("triangle pairs of lattice soups are those of brute force") {
  const Backend backend{};
  for (const auto& map : float_maps) check_lattice_soups(backend, map, 45, 200);
  for (const auto& map : double_maps) check_lattice_soups(backend, map, 40, 100);
}

SMALL_BACKEND_TEST("triangle pairs reach every stage of the exact test") {
  check_lattice_soups(Backend{}, float_maps[0], 8, 16);
  check_lattice_soups(Backend{}, double_maps[2], 4, 8);
}

SMALL_BACKEND_TEST("two long triangles meet many among those that meet few") {
  Faces<float> faces{{{-1, 0, 0}, {200, 0, 0}, {-1, 8, 0}}, {{-1, 0, 1}, {200, 0, 1}, {200, 8, 1}}};
  Random random(24);
  for (int i = 0; i < 150; ++i) {
    const Vec3f foot{static_cast<float>(i), static_cast<float>(random.between(0, 8)), -1};
    faces.push_back({foot, foot + Vec3f{2, 0, 0}, foot + Vec3f{0, 0, 3}});
  }
  check_triangle_pairs(Backend{}, faces, faces);
}

BACKEND_TEST("clean meshes do not intersect themselves, and crossing ones do") {
  const Backend backend{};
  Csr<float, Backend> list;
  for (const Faces<float>& faces : {cube_faces<float>(), torus_faces<float>(24, 12), {}}) {
    triangle_pairs(backend, tree_of(backend, faces), list);
    CHECK(list.offsets().size() == faces.size() + 1);
    CHECK(list.size() == 0);
  }

  Faces<float> rings = torus_faces<float>(16, 8);
  const Faces<float> second = torus_faces<float>(12, 6, {0.9, 0.1, 0.3});
  check_triangle_pairs(backend, rings, second);
  check_triangle_pairs(backend, rings, {});
  triangle_pairs(backend, tree_of(backend, rings), tree_of(backend, second), list);
  const std::size_t crossings = list.size();
  CHECK(crossings > 50);
  rings.insert(rings.end(), second.begin(), second.end());
  triangle_pairs(backend, tree_of(backend, rings), list, {/*half=*/true});
  CHECK(list.size() == crossings);
}

BACKEND_TEST("pairs go to the caller's buffers, and bad input in either tree is reported") {
  const Backend backend{};
  const Triangle3f hinged{{0, 0, 0}, {1, 0, 0}, {0, -1, 0}};
  const Triangle3f folded{{1, 0, 0}, {0, 0, 0}, {1, 1, 0}};
  const Faces<float> faces{unit_triangle, hinged, folded};
  const auto mesh = tree_of(backend, faces);
  auto other = tree_of<Triangle3f>(backend, {{{1, 1, 0}, {2, 1, 0}, {1, 1, 1}}});
  ListOutput<float, Backend> output(backend, 3, 3);
  const auto check = [&](const CsrStatus<Backend>& status, const Rows& expected) {
    auto ids = to_host(backend, output.ids);
    ids.resize(static_cast<std::size_t>(status.needed(backend)));
    CHECK_SAME(sorted_lists<float>(to_host(backend, output.offsets), ids, {}).rows, expected);
  };
  check(triangle_pairs(backend, mesh, output.spans()), {{2}, {}, {0}});
  check(triangle_pairs(backend, mesh, other, output.spans()), {{}, {}, {0}});
  check(box_pairs(backend, mesh, other, output.spans()), {{0}, {}, {0}});
  check(box_pairs(backend, mesh, output.spans(), {/*half=*/true}), {{1, 2}, {2}, {}});
  CHECK_FAILS(BufferTooSmall, "6", box_pairs(backend, mesh, output.spans()).check(backend));
  CHECK_REFUSED("offsets", triangle_pairs(backend, other, output.spans()).check(backend));

  const Scene<Triangle3f, Backend> bad(backend, {{{}, {}, {not_a_number, 0, 0}}});
  Csr<float, Backend> list;
  CHECK_REFUSED("0", other.rebuild(backend, bad.input());
                triangle_pairs(backend, mesh, other, list));
  CHECK_REFUSED("0", other.rebuild(backend, bad.input());
                triangle_pairs(backend, other, mesh, list));
}

}  // namespace
}  // namespace mortree::test

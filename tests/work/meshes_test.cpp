#include <memory>

#include <mortree/detail/core/work.hpp>

#include "support/solids.hpp"
#include "work/meter.hpp"

namespace mortree::test {
namespace {

using Surface = Faces<double>;

enum class MeshCall { closest, inside, rays, self_pairs, pairs };

/// Turns a line of (radius, height) about the z axis.
Surface lathe(const std::vector<Vec2d>& outline, std::size_t around) {
  const auto corner = [&](std::size_t ring, std::size_t step) {
    const double angle =
        2 * std::acos(-1.0) * static_cast<double>(step % around) / static_cast<double>(around);
    const auto [radius, height] = outline[ring];
    return Vec3d{radius * std::cos(angle), radius * std::sin(angle), height};
  };
  Surface faces;
  for (std::size_t ring = 0; ring + 1 < outline.size(); ++ring) {
    for (std::size_t step = 0; step < around; ++step) {
      const Vec3d low = corner(ring, step);
      const Vec3d high = corner(ring + 1, step + 1);
      if (outline[ring].x > 0) faces.push_back({low, corner(ring, step + 1), high});
      if (outline[ring + 1].x > 0) faces.push_back({low, high, corner(ring + 1, step)});
    }
  }
  return faces;
}

/// With triangles that are about as wide as they are long.
Surface even_ring(std::size_t size) {
  const auto across = static_cast<int>(std::sqrt(static_cast<double>(size) / 5));
  return torus_faces<double>(static_cast<int>(size) / 2 / across, across);
}

struct Mesh {
  std::string name;
  Surface faces;
};

Mesh draw_shape(Random& random, std::size_t size) {
  const int eighth = static_cast<int>(size / 8);
  switch (random.below(8)) {
    case 0:
      return {"a cylinder", lathe({{0, -1}, {1, -1}, {1, 1}, {0, 1}}, size / 4)};
    case 1:
      return {"a cone", lathe({{0, 0}, {1, 0}, {0, 1}}, size / 2)};
    case 2:
      return {"a ring of thin slices", torus_faces<double>(eighth, 4)};
    case 3:
      return {"an open tube", lathe({{0.3, -1}, {0.3, 1}}, size / 2)};
    default:
      return {"a ring", even_ring(size)};
  }
}

template <class T, class Move>
void move_corners(Faces<T>& faces, const Move& move) {
  for (auto& [a, b, c] : faces) {
    for (Vec<T, 3>* corner : {&a, &b, &c}) *corner = move(*corner);
  }
}

void add_mesh_twist(Random& random, Mesh& mesh, std::size_t copies) {
  Surface& faces = mesh.faces;
  const std::size_t twist = random.below(8);
  if (twist == 0) {
    mesh.name += ", one huge triangle";
    faces.push_back({{90, 0, -90}, {-90, 90, 0}, {0, -90, 90}});
  } else if (twist == 1) {
    mesh.name += ", one far triangle";
    faces.push_back({{1e9, 1e9, 1e9}, {1.001e9, 1e9, 1e9}, {1e9, 1.001e9, 1e9}});
  } else if (twist == 2) {
    mesh.name += ", " + describe(copies) + " copies of one triangle";
    faces.resize(faces.size() + copies, Triangle3d(faces[0]));
  } else if (twist == 3) {
    mesh.name += ", far from the origin";
    move_corners(faces, [](const Vec3d& at) { return at + Vec3d{500, -500, 250}; });
  }
}

/// A mesh's trees and queries, and the calls on them.
class MeshTrials {
 public:
  MeshTrials(Random random, std::size_t size, MeshCall call, Data data) {
    Random for_queries(random.bits());
    const bool is_slanted = one_in(random, 2);
    is_refitted_ = one_in(random, 4) && data == Data::drawn;
    double reach = one_of(random, {0.01, 0.01, 1.0, 1.0, 30.0});
    // Far from a closed mesh an inside test takes no step, so that is no measure for an open one.
    if (call == MeshCall::inside && data == Data::even) reach = std::min(reach, 1.0);
    Mesh mesh = data == Data::drawn ? draw_shape(random, size) : Mesh{"", even_ring(size)};
    if (is_slanted) {
      mesh.name += ", slanted";
      move_corners(mesh.faces, [](const Vec3d& at) {
        return Vec3d{dot(at, {2, 3, 6}), dot(at, {3, -6, 2}), dot(at, {6, 2, -3})} * (1 / 7.0);
      });
    }
    const std::size_t own = mesh.faces.size();
    // Each two copies are a pair of a collision's answer.
    const bool has_pairs = call == MeshCall::self_pairs || call == MeshCall::pairs;
    if (data == Data::drawn) add_mesh_twist(random, mesh, has_pairs ? 50 : size / 3);
    for (const auto& [a, b, c] : mesh.faces) {
      faces_.push_back({rounded_to<float>(a), rounded_to<float>(b), rounded_to<float>(c)});
    }
    for (std::size_t i = 0; i < size / 10; ++i) {
      const auto& [a, b, c] = mesh.faces[for_queries.below(own)];
      const Vec3d on_face = a + ((b + c) * 0.5 - a) * for_queries.between(0, 1);
      targets_.push_back(rounded_to<float>(on_face + for_queries.in_cube(-0.1, 0.1)));
      queries_.push_back(rounded_to<float>(on_face + for_queries.in_cube(-1, 1) * reach));
    }
    name_ = describe(faces_.size()) + " triangles, " + mesh.name;
    reach_ = ", from up to " + describe(reach) + " away; ";
    if (data == Data::drawn && one_in(random, 6)) {
      reach_ = ", one from 1e9" + reach_;
      queries_[0] = {1e9F, -1e9F, 1e9F};
    }
    if (is_refitted_) name_ += ", refitted after a small turn";
    build(tree_);
  }

  Trial trial(MeshCall call) {
    if (call == MeshCall::closest) {
      return of_queries("closest points", [this] {
        std::vector<ClosestPoint<float>> closest(queries_.size());
        closest_points(cpu_, tree_, points(queries_), closest);
      });
    }
    if (call == MeshCall::inside) {
      solid_.emplace(cpu_, tree_);
      return of_queries("inside tests", [this] {
        std::vector<std::uint8_t> flags(queries_.size());
        are_inside(cpu_, *solid_, points(queries_), flags);
      });
    }
    if (call == MeshCall::rays) {
      build(wide_tree_);
      return of_queries("rays", [this] { trace(); });
    }
    if (call == MeshCall::self_pairs) {
      return of_pairs("self-collision",
                      [this](const auto& list) { return triangle_pairs(cpu_, tree_, list); });
    }
    Faces<float> others = faces_;
    move_corners(others, [](const Vec3f& at) { return at + Vec3f{0.11F, 0.07F, 0.05F}; });
    other_tree_.rebuild(cpu_, triangles(others));
    return of_pairs("collision with a copy", [this](const auto& list) {
      return triangle_pairs(cpu_, tree_, other_tree_, list);
    });
  }

 private:
  template <class Tree>
  void build(Tree& tree) const {
    Faces<float> before = faces_;
    if (is_refitted_) {
      move_corners(before, [](const Vec3f& at) { return at + Vec3f{at.y, -at.x, 0} * 0.05F; });
    }
    tree.rebuild(cpu_, triangles(before));
    if (is_refitted_) tree.refit(cpu_, triangles(faces_));
  }

  template <class Call>
  Trial of_queries(const std::string& name, const Call& call) const {
    return {name + reach_ + name_, faces_.size(), queries_.size(), [call] {
              call();
              return Answer{};
            }};
  }

  template <class Ask>
  Trial of_pairs(const std::string& name, const Ask& ask) const {
    const std::size_t rows = faces_.size();
    const std::size_t room = 100 * rows;
    const auto run = [this, ask, rows, room] {
      std::vector<Offset> offsets(rows + 1);
      std::vector<Index> ids(room);
      ask(CsrSpans<float, Host>{offsets, ids}).needed(cpu_);
      // A pair of triangles has to be tested to be counted.
      return answer_of_list(offsets, static_cast<std::size_t>(offsets.back()));
    };
    return {name + "; " + name_, rows, rows, run, room, true};
  }

  /// A ray counts its own steps.
  void trace() const {
    for (std::size_t i = 0; i < queries_.size(); ++i) {
      RaySteps steps;
      closest_hit(wide_tree_.view(), Ray3f{queries_[i], targets_[i] - queries_[i]},
                  RayOptions<>{}.with_steps(steps));
      detail::count_work(steps.nodes + steps.primitives);
      detail::end_item();
    }
  }

  Cpu cpu_ = metered_cpu();
  std::string name_, reach_;
  bool is_refitted_ = false;
  Faces<float> faces_;
  std::vector<Vec3f> queries_;
  std::vector<Vec3f> targets_;  ///< Where rays from the queries are aimed.
  Bvh<Triangle3f, Cpu> tree_{cpu_}, other_tree_{cpu_};
  RayBvh<Triangle3f, Cpu> wide_tree_{cpu_};
  std::optional<Solid<float, Cpu>> solid_;
};

void hunt_meshes(int percent, MeshCall call, const std::vector<SlowCase>& slow_cases = {}) {
  hunt(percent, slow_cases, [call](Random random, std::size_t size, Data data) {
    const Random for_mesh(random.bits() + static_cast<unsigned>(call));
    const auto trials = std::make_shared<MeshTrials>(for_mesh, size, call, data);
    Trial trial = trials->trial(call);
    trial.run = [trials, run = trial.run] { return run(); };
    return trial;
  });
}

TEST_CASE("closest points take few steps") {
  hunt_meshes(1, MeshCall::closest, {{6, 12}, {9, 12}});
}
TEST_CASE("inside tests take few steps") { hunt_meshes(1, MeshCall::inside, {{2, 7}, {8, 7}}); }
TEST_CASE("rays take few steps") { hunt_meshes(1, MeshCall::rays); }
TEST_CASE("self-collisions take few steps") { hunt_meshes(1, MeshCall::self_pairs); }
TEST_CASE("collisions take few steps") { hunt_meshes(1, MeshCall::pairs); }

}  // namespace
}  // namespace mortree::test

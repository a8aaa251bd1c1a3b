#include <cmath>
#include <random>
#include <sstream>

#include <mortree/collide.hpp>
#include <mortree/shapes.hpp>
#include <mortree/tree_file.hpp>

#include "support.hpp"

namespace mortree::cli::test {
namespace {

using Triangles = std::vector<Triangle<double, 3>>;

constexpr const char* cube_obj =
    "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nv 1 0 1\nv 1 1 1\nv 0 1 1\n"
    "f 1 4 3 2\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n";

/// On a coarse lattice, so that corners are often shared, and float holds them exactly.
Triangles soup(unsigned seed, std::size_t count) {
  std::mt19937 random(seed);
  const auto point = [&](unsigned range) {
    return Vec3d{double(random() % range), double(random() % range), double(random() % range)};
  };
  Triangles triangles(count);
  for (auto& triangle : triangles) {
    const Vec3d base = point(6);
    triangle = {base + point(5), base + point(5), base + point(5)};
  }
  return triangles;
}

std::string as_obj(const Triangles& triangles) {
  std::ostringstream text;
  for (const auto& [a, b, c] : triangles) {
    for (const Vec3d& v : {a, b, c}) text << "v " << v.x << ' ' << v.y << ' ' << v.z << '\n';
    text << "f -3 -2 -1\n";
  }
  return text.str();
}

}  // namespace

TEST_CASE_FIXTURE(Folder, "closest agrees with brute force") {
  const Triangles mesh = soup(1, 100);
  write("mesh.obj", as_obj(mesh));
  const auto queries = io::load<double>(data_file("galaxy.xyz")).vertices;
  const Fields fields = summary(R"(closest mesh.obj "$DATA/galaxy.xyz" --double -o near.csv)");
  CHECK_EQ(fields["queries"], "3000");
  CHECK_EQ(fields["inside"], "null");
  const Rows rows = read_rows("near.csv");
  REQUIRE_EQ(rows.size(), queries.size());
  for (std::size_t i = 0; i < rows.size(); i += 10) {
    std::pair<double, std::size_t> best{HUGE_VAL, 0};
    for (std::size_t id = 0; id < mesh.size(); ++id) {
      best = std::min(best, {distance_squared(queries[i], mesh[id]), id});
    }
    const Vec3d point{rows[i][3], rows[i][4], rows[i][5]};
    CHECK(rows[i] ==
          Row{double(i), double(best.second), std::sqrt(best.first), point.x, point.y, point.z});
    CHECK_EQ(dot(point - queries[i], point - queries[i]), doctest::Approx(best.first));
    CHECK_LT(distance_squared(point, mesh[best.second]), 1e-20);
  }
}

TEST_CASE_FIXTURE(Folder, "closest is negative inside, and says when it finds nothing") {
  write("cube.obj", cube_obj);
  write("q.csv", "0.25,0.5,0.5\n0,0.5,0.5\n4,5,0.5\nnan,0,0\n");
  const auto distances = [&] {
    Row column;
    for (const Row& row : read_rows("near.csv")) column.push_back(row[2]);
    return column;
  };
  const Fields fields = summary("closest cube.obj q.csv --signed -o near.csv");
  CHECK(distances() == Row{-0.25, 0, 5, HUGE_VAL});
  CHECK(contains(read("near.csv"), "query,triangle,distance,x,y,z\n"));
  CHECK(contains(read("near.csv"), ",5,1,1,0.5\n3,-1,inf,nan,nan,nan\n"));
  CHECK_EQ(fields["found"], "3");
  CHECK_EQ(fields["inside"], "1");
  CHECK_EQ(fields["mean_distance"], "1.75");

  summary("closest cube.obj q.csv --max-distance 1 -o near.csv");
  CHECK(distances() == Row{0.25, 0, HUGE_VAL, HUGE_VAL});
  summary("closest cube.obj q.csv --signed --max-distance 0.1 -o near.csv");
  CHECK(distances() == Row{-HUGE_VAL, 0, HUGE_VAL, HUGE_VAL});
}

TEST_CASE_FIXTURE(Folder, "collide agrees with brute force, within a mesh and between two") {
  const Triangles first = soup(2, 90), second = soup(3, 60);
  write("first.obj", as_obj(first));
  write("second.obj", as_obj(second));
  Rows within, between;
  for (std::size_t a = 0; a < first.size(); ++a) {
    for (std::size_t b = a + 1; b < first.size(); ++b) {
      if (self_intersects(first[a], first[b])) within.push_back({double(a), double(b)});
    }
    for (std::size_t b = 0; b < second.size(); ++b) {
      if (overlaps(first[a], second[b])) between.push_back({double(a), double(b)});
    }
  }
  // So the first search runs out of room.
  REQUIRE_GT(within.size(), first.size());

  summary("collide first.obj -o pairs.csv");
  CHECK(read_rows("pairs.csv") == within);
  summary("collide first.obj second.obj --double -o pairs.npy");
  CHECK(read_rows("pairs.npy") == between);
  CHECK_EQ(summary("collide first.obj second.obj").number("pairs"), double(between.size()));
}

TEST_CASE_FIXTURE(Folder, "a sound mesh does not meet itself, but meets its copy") {
  CHECK_EQ(summary(R"(collide "$DATA/knot.ply" -o pairs.csv)")["pairs"], "0");
  CHECK_EQ(read("pairs.csv"), "a,b\n");
  write("t.obj", triangle_obj);
  summary("collide t.obj t.obj -o pairs.csv");
  CHECK_EQ(read("pairs.csv"), "a,b\n0,0\n");
}

TEST_CASE_FIXTURE(Folder, "the mesh commands name the file that is wrong") {
  write("t.obj", triangle_obj);
  write("p.xyz", "0 0 0\n");
  for (const char* arguments :
       {"closest p.xyz t.obj", "collide p.xyz", "collide t.obj p.xyz", "render p.xyz -o out.png"}) {
    check_refused(arguments, "p.xyz: has points but no triangles");
  }
  write("flat.csv", "1,2\n");
  check_refused("closest t.obj flat.csv", "flat.csv: the queries are 2D");
  write("far.obj", std::string(triangle_obj) + "v 2e18 0 0\nf 1 2 4\n");
  for (const char* arguments :
       {"collide t.obj far.obj", "render far.obj -o out.png", "build far.obj -o out.mtree"}) {
    check_refused(arguments + std::string(" --float"), "far.obj: triangle 1 ");
  }
  CHECK_EQ(listing(), "far.obj flat.csv p.xyz t.obj");
}

TEST_CASE_FIXTURE(Folder, "a saved tree gives what its source does, and is built only if it must") {
  write("mesh.obj", as_obj(soup(4, 200)));
  write("slab.xyz",
        "3\nLattice=\"4 0 0 0 4 0 0 0 4\" pbc=\"T T F\"\nH 0.5 0 0\nH 3.5 0 0\nH 1 1 3\n");
  shell(R"(cp "$DATA/galaxy.xyz" "$DATA/rays.csv" .)");
  for (const std::string source : {"mesh.obj", "galaxy.xyz", "slab.xyz"}) {
    const std::string output = " -o " + source + ".mtree", build = "build " + source;
    const Fields built = summary(build + output);
    const Fields original = summary("info " + source), saved = summary("info " + source + ".mtree");
    for (const char* name :
         {"kind", "count", "min", "max", "area", "box", "pbc", "nodes", "sah_cost"}) {
      CHECK_EQ(built[name], original[name]);
      CHECK_EQ(saved[name], original[name]);
    }
  }

  const struct {
    std::string command, source, rest, output;
    bool is_loaded;
  } cases[] = {{"trace", "mesh.obj", "rays.csv", "out.csv", true},
               {"trace", "mesh.obj", "rays.csv --quality fast", "out.csv", false},
               {"closest", "mesh.obj", "galaxy.xyz --signed", "out.csv", true},
               {"collide", "mesh.obj", "", "out.csv", true},
               {"collide", "mesh.obj", "--double", "out.csv", false},
               {"render", "mesh.obj", "--width 24 --height 24 --mode cost", "out.png", true},
               {"knn", "mesh.obj", "-k 2", "out.csv", false},
               {"knn", "galaxy.xyz", "-k 2", "out.csv", true},
               {"cluster", "galaxy.xyz", "--eps 0.3 --leaf-size 3", "out.csv", false},
               {"neighbors", "slab.xyz", "-r 2", "out.csv", true},
               {"neighbors", "slab.xyz", "-r 2 --pbc xyz", "out.csv", false},
               {"neighbors", "slab.xyz", "-r 2 --pbc none", "out.csv", false}};
  for (const auto& test : cases) {
    const std::string rest = " " + test.rest + " -o " + test.output;
    INFO(test.command, rest);
    summary(test.command + " " + test.source + rest);
    const std::string expected = read(test.output);
    const Fields fields = summary(test.command + " " + test.source + ".mtree" + rest);
    CHECK(read(test.output) == expected);
    CHECK_EQ(fields.members.count("loaded_trees") == 1, test.is_loaded);
    // A picture's top-level tree is always built.
    if (test.command != "render") CHECK_EQ(fields.members.count("build_ms") == 0, test.is_loaded);
  }
}

TEST_CASE_FIXTURE(Folder, "a tree of points or triangles needs no model beside it") {
  const Cpu cpu(1);
  const std::vector<Vec3f> corners{{0, 0, 0}, {19, 0, 0}, {0, 3, 0}};
  io::save(cpu, path("p.mtree"),
           Bvh(cpu, periodic(points(corners), orthogonal_cell(Vec3f{10, 10, 10}))));
  CHECK_EQ(summary("info p.mtree")["max"], "[19.0,3.0,0.0]");
  CHECK_EQ(summary("neighbors p.mtree -r 1 --half -o out.csv")["loaded_trees"], "1");
  CHECK_EQ(read("out.csv"), "i,j,distance,sx,sy,sz\n0,1,1,-2,0,0\n");

  const std::vector<Vec3i> faces{{0, 1, 2}};
  io::save(cpu, path("t.mtree"), Bvh(cpu, triangles(corners, faces)));
  write("rays.csv", "1,1,1,0,0,-1\n");
  CHECK_EQ(summary("info t.mtree").number("area"), 28.5);
  CHECK_EQ(summary("trace t.mtree rays.csv")["hits"], "1");

  const std::vector<Index> starts{0, 1, 3};
  io::save(cpu, path("b.mtree"), Bvh(cpu, batch(points(corners), starts)));
  check_refused("knn b.mtree -k 1", "b.mtree: the file holds a batch of 2 systems");
}

TEST_CASE_FIXTURE(Folder, "a saved tree keeps its settings, and opens on the CPU") {
  write("cube.obj", cube_obj);
  CHECK_EQ(summary("build cube.obj -o a.mtree --quality fast --leaf-size 3 --double")["quality"],
           "fast");
  const Fields again = summary("build a.mtree -o b.MTREE --double");
  CHECK_EQ(again["quality"], "fast");
  CHECK_EQ(again["leaf_size"], "3");
  CHECK(read("a.mtree") == read("b.MTREE"));
  CHECK(contains(shell(R"("$PROGRAM" collide a.mtree b.MTREE --double --backend cpu --json)").out,
                 R"("loaded_trees":2)"));

  check_refused("build a.mtree -o a.mtree", "would overwrite an input");
  check_refused("build missing.obj -o a.csv", "expected .mtree");
  check_refused("build missing.obj -o nowhere/a.mtree", "nowhere/a.mtree: cannot write");
  check_fails("mortree build cube.obj", 2, "--output");
  check_fails("mortree build cube.obj -o c.mtree --quality best", 2, "fast|high");
  write("a.mtree", read("a.mtree").substr(0, 300));
  check_refused("collide a.mtree", "a.mtree: ");
}

}  // namespace mortree::cli::test

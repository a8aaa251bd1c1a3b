#include <mortree/tree_file.hpp>

#include "meshes.hpp"
#include "support.hpp"

namespace mortree::cli::test {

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

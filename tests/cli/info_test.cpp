#include "support.hpp"

namespace mortree::cli::test {

TEST_CASE_FIXTURE(Folder, "info describes the sample files") {
  const Fields mesh = summary(R"(info "$DATA/knot.ply")");
  CHECK_EQ(mesh["kind"], "mesh");
  CHECK_EQ(mesh["count"], "10240");
  CHECK_EQ(mesh["vertices"], "5120");
  CHECK_EQ(mesh.number("area"), doctest::Approx(81.1598));
  CHECK_EQ(mesh.number("nodes"), 2 * mesh.number("leaves") - 1);
  CHECK_GE(mesh.number("depth"), 11);
  CHECK_GT(mesh.number("sah_cost"), 1);

  const Fields cloud = summary(R"(info "$DATA/galaxy.xyz" --leaf-size 1)");
  CHECK_EQ(cloud["kind"], "points");
  CHECK_EQ(cloud["count"], "3000");
  CHECK_EQ(cloud["leaves"], "3000");
  CHECK_EQ(cloud["min"], "[-9.4046,-7.0758,-1.0398]");
  CHECK_EQ(cloud["max"], "[9.8615,7.7389,0.958]");
  CHECK_EQ(cloud["area"], "null");
}

TEST_CASE_FIXTURE(Folder, "a mesh's bounds leave out vertices that no face uses") {
  write("a.obj", std::string(triangle_obj) + "v 9 9 9\n");
  const Fields fields = summary("info a.obj");
  CHECK_EQ(fields["min"], "[0.0,0.0,0.0]");
  CHECK_EQ(fields["max"], "[1.0,1.0,0.0]");
  CHECK_EQ(fields["area"], "0.5");
  CHECK_EQ(fields["depth"], "0");
}

TEST_CASE_FIXTURE(Folder, "a closed mesh has a volume and an inside, however it is wound") {
  const std::string corners = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\n";
  const std::string inward = "f 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n";
  const std::string outward = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n";
  write("inner.csv", "x,y,z\n0.2,0.2,0.2\n");
  for (const std::string& faces : {outward, inward, outward + inward}) {
    write("a.obj", corners + faces);
    CHECK_EQ(summary("info a.obj")["closed"], "true");
    CHECK_EQ(summary("info a.obj").number("volume"), doctest::Approx(1.0 / 6));
    CHECK_EQ(summary("closest a.obj inner.csv --signed")["inside"], "1");
  }
  write("a.obj", triangle_obj);
  CHECK_EQ(summary("info a.obj")["closed"], "false");
  CHECK_EQ(summary("info a.obj")["volume"], "null");
}

TEST_CASE_FIXTURE(Folder, "the area is summed in double") {
  write("a.obj", std::string(triangle_obj) + "v 16384 0 0\nv 0 16384 0\nf 1 4 5\n");
  CHECK_EQ(summary("info a.obj")["area"], "134217728.5");
}

TEST_CASE_FIXTURE(Folder, "a two-column table lies in the plane z = 0") {
  write("a.csv", "x,y\n1,2\n3,4\n");
  const Fields fields = summary("info a.csv");
  CHECK_EQ(fields["dimensions"], "2");
  CHECK_EQ(fields["max"], "[3.0,4.0,0.0]");
}

TEST_CASE_FIXTURE(Folder, "a file of no points is an ordinary input") {
  write("a.ply",
        "ply\nformat ascii 1.0\nelement vertex 0\n"
        "property float x\nproperty float y\nproperty float z\nend_header\n");
  const Fields fields = summary("info a.ply");
  CHECK_EQ(fields["count"], "0");
  CHECK_EQ(fields["min"], "null");
  CHECK_EQ(summary("neighbors a.ply -r 1 -o pairs.csv")["pairs"], "0");
  CHECK_EQ(read("pairs.csv"), "i,j,distance\n");

  write("q.xyz", "0 0 0\n");
  summary("knn a.ply -k 1 --queries q.xyz -o near.csv");
  CHECK_EQ(read("near.csv"), "query,id,distance\n0,-1,inf\n");
}

TEST_CASE_FIXTURE(Folder, "an error names the file, whether the reader or the tree finds it") {
  check_refused("info missing.ply", "missing.ply: cannot open");
  write("bad.obj", "v 0 0 0\nf 1 2 3\n");
  check_refused("info bad.obj", "bad.obj: ");
  write("far.xyz", "0 0 0\n2e18 0 0\n");
  check_refused("info far.xyz --float", "far.xyz: point 1 ");
  check_refused("knn far.xyz -k 1 --float", "far.xyz: point 1 ");
  CHECK_EQ(summary("info far.xyz")["max"], "[2e+18,0.0,0.0]");
}

TEST_CASE_FIXTURE(Folder, "a file's name breaks neither the JSON nor the one line of error") {
  write("caf\xE9.obj", triangle_obj);
  CHECK_EQ(summary("info caf*.obj")["file"], "caf\xEF\xBF\xBD.obj");
  check_refused("knn caf*.obj -k 1 -o 'two\nlines'", "two?lines");
}

}  // namespace mortree::cli::test

#include <mortree/io.hpp>

#include "support.hpp"

namespace mortree::cli::test {

TEST_CASE_FIXTURE(Folder, "survey coordinates keep their digits, also through build") {
  write("utm.xyz", "500000.00 5400000.00 10\n500000.00 5400000.20 10\n500000.00 5400000.30 10\n");
  io::save_points(path("utm.ply"), io::load<double>(path("utm.xyz")).vertices);
  summary("build utm.xyz -o utm.mtree");
  const double wide = 5400000.2 - 5400000.0, close = 5400000.3 - 5400000.2;
  for (const std::string file : {"utm.xyz", "utm.ply", "utm.mtree"}) {
    CHECK_EQ(summary("knn " + file + " -k 1 --exclude-self -o near.csv")["precision"], "double");
    CHECK(read_rows("near.csv") == Rows{{0, 1, wide}, {1, 2, close}, {2, 1, close}});
    CHECK_EQ(summary("knn " + file + " -k 1 --exclude-self --float")["precision"], "float");
  }
  CHECK(contains(shell("mortree neighbors utm.xyz -r 0.12345678912").out, " 0.12345678912\n"));
}

TEST_CASE_FIXTURE(Folder, "the precision is float only if that holds every digit of every input") {
  write("short.xyz", "0.1 -123.456 1e-12\n16777216 0.5 0\n");
  write("long.xyz", "500000.2 0 0\n");
  write("tiny.xyz", "1e-25 0 0\n3e-25 0 0\n");
  write("box.xyz", "1\nLattice=\"1 1 1.23456789\"\nH 0 0 0\n");
  write("origin.xyz", "0 0 0\n");
  write("short.obj", triangle_obj);
  write("long.obj", std::string(triangle_obj) + "v 0.123456789 0 0\n");
  write("short.csv", "0.1,0.1,1,0,0,-1\n");
  write("long.csv", "0.1,0.1,1,0,0,-1,0,0.999999999\n");
  const std::string gltf =
      R"({"asset":{"version":"2.0"},"meshes":[{"primitives":[{"attributes":{"POSITION":0}}]}],)"
      R"("buffers":[{"byteLength":36,"uri":"data:application/octet-stream;base64,)"
      R"(AAAAAAAAAAAAAAAAAACAPwAAAAAAAAAAAAAAAAAAgD8AAAAA"}],)"
      R"("bufferViews":[{"buffer":0,"byteLength":36}],)"
      R"("accessors":[{"bufferView":0,"componentType":5126,"count":3,"type":"VEC3"}],)"
      R"("nodes":[{"mesh":0,"scale":[0.25,0.25,0.25],"translation":[0,)";
  write("near.gltf", gltf + "54,0]}]}");
  write("far.gltf", gltf + "5400000,0]}]}");
  summary("build short.xyz -o float.mtree");
  summary("build short.xyz -o double.mtree --double");

  const std::string picture = " -o a.png --width 2 --height 2";
  const std::pair<std::string, std::string> float_and_double[] = {
      {"info short.xyz", "info long.xyz"},
      {R"(info "$DATA/knot.ply")", "info tiny.xyz"},
      {R"(info "$DATA/galaxy.xyz")", "info box.xyz"},
      {"info float.mtree", "info double.mtree"},
      {"info near.gltf", "info far.gltf"},
      {"render near.gltf" + picture, "render far.gltf" + picture},
      {"knn short.xyz -k 1 --queries box.xyz", "knn short.xyz -k 1 --queries long.xyz"},
      {"knn origin.xyz -k 1 --box 1.1,1,1", "knn origin.xyz -k 1 --box 1.00000001,1,1"},
      {"neighbors short.xyz -r 0.3", "neighbors short.xyz -r 0.999999999"},
      {"closest short.obj short.xyz", "closest short.obj long.xyz"},
      {"trace short.obj short.csv", "trace short.obj long.csv"},
      {"collide short.obj short.obj", "collide short.obj long.obj"}};
  for (const auto& commands : float_and_double) {
    INFO(commands.first, " and ", commands.second);
    CHECK_EQ(summary(commands.first)["precision"], "float");
    CHECK_EQ(summary(commands.second)["precision"], "double");
  }
  CHECK_EQ(summary("trace short.obj long.csv")["hits"], "0");
  CHECK_EQ(summary("knn tiny.xyz -k 1 --exclude-self").number("mean_distance") * 1e25,
           doctest::Approx(2));
}

TEST_CASE_FIXTURE(Folder, "--float refuses a number that it cannot hold, and --double beside it") {
  write("huge.xyz", "0 0 0\n1e39 0 0\n");
  check_refused("info huge.xyz --float", "huge.xyz: vertex 1: '1e+39' is too large for float");
  check_fails("mortree --float info huge.xyz --double", 2, "not both");
}

}  // namespace mortree::cli::test

#include "io/mesh/gltf_support.hpp"

namespace mortree::io::test {
namespace {

Points moved_square(const Vec3d& offset) {
  Points points = square();
  for (Vec3d& point : points) point = point + offset;
  return points;
}

/// The square with two morph targets, which move it by 2 along z and by 4 along x.
Gltf morphing_square() {
  Gltf file;
  const std::string fields = R"("componentType":5126,"count":4,"type":"VEC3")";
  file.add(pack<float>({0, 0, 2, 0, 0, 2, 0, 0, 2, 0, 0, 2}), fields);
  file.add(pack<float>({4, 0, 0, 4, 0, 0, 4, 0, 0, 4, 0, 0}), fields);
  file.primitives =
      R"({"attributes":{"POSITION":0},"indices":1,"targets":[{"POSITION":2},{"POSITION":3}]})";
  return file;
}

/// The square's lower vertices follow node 2. Its upper ones follow that and node 3 alike.
Gltf skinned_square() {
  Gltf file = morphing_square();
  file.add(pack<std::uint8_t>({0, 9, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0}),
           R"("componentType":5121,"count":4,"type":"VEC4")");
  file.add(pack<std::uint8_t>({255, 0, 0, 0, 255, 0, 0, 0, 127, 127, 0, 0, 127, 127, 0, 0}),
           R"("componentType":5121,"normalized":true,"count":4,"type":"VEC4")");
  const std::string unbind = pack<float>({1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, -1, 0, 1});
  file.add(unbind + unbind, R"("componentType":5126,"count":2,"type":"MAT4")");
  file.primitives =
      replaced(file.primitives, R"("POSITION":0)", R"("POSITION":0,"JOINTS_0":4,"WEIGHTS_0":5)");
  file.nodes = R"({"mesh":0,"skin":0,"translation":[5,0,0]},{"children":[2],"scale":[2,2,2]},)"
               R"({"children":[3],"translation":[0,1,0]},{"translation":[0,0,8]})";
  file.rest = R"(,"scenes":[{"nodes":[0,1]}],"skins":[{"joints":[2,3],"inverseBindMatrices":6}])";
  return file;
}

void check_near(const Points& found, const Points& expected) {
  REQUIRE(found.size() == expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    CHECK(dot(found[i] - expected[i], found[i] - expected[i]) < 1e-24);
  }
}

TEST_CASE("a glTF mesh is morphed by its own weights, or by its node's") {
  Gltf file = morphing_square();
  CHECK(file.model().vertices == square());
  const auto weighted = [&] {
    return write_file("a.glb", file.glb(R"("primitives")", R"("weights":[1,0.25],"primitives")"));
  };
  CHECK(load<double>(weighted()).vertices == moved_square({1, 0, 2}));

  file.nodes = R"({"mesh":0,"children":[1]},{"mesh":0,"weights":[0,-1]})";
  const SceneModel<double> scene = load_scene<double>(weighted());
  REQUIRE(scene.meshes.size() == 2);
  CHECK(scene.meshes[0].vertices == moved_square({1, 0, 2}));
  CHECK(scene.meshes[1].vertices == moved_square({-4, 0, 0}));
  CHECK(scene.instances.at(1).geometry == 1);
  check_all_refused("a.glb", {{file.glb("[0,-1]", "[1]"), "1 weights for 2 morph targets"}});
}

TEST_CASE("a skinned glTF mesh follows its joints, and not its node") {
  Gltf file = skinned_square();
  const Points posed{{0, 0, 0}, {2, 0, 0}, {0, 2, 8}, {2, 2, 8}};
  check_near(file.model().vertices, posed);
  check_near(load_bytes("a.glb", file.glb("[0,1]}", "[0]}")).vertices, posed);
  check_near(load_bytes("a.glb", file.glb(R"("skin":0)", R"("skin":0,"weights":[1,0])")).vertices,
             {{0, 0, 4}, {2, 0, 4}, {0, 2, 12}, {2, 2, 12}});
  check_near(load_bytes("a.glb", file.glb("JOINTS_0", "COLOR_0")).vertices,
             moved_square({5, 0, 0}));
  CHECK(load_bytes("a.glb", file.glb("[2,2,2]", "[-2,2,2]")).triangles ==
        Triangles{{0, 2, 1}, {2, 3, 1}});
}

TEST_CASE("a damaged glTF skin is refused") {
  const Gltf file = skinned_square();
  check_all_refused("a.glb", {{file.glb("[2,3]", "[2]"), "there is no joint 1; the skin has 1"},
                              {file.glb("[2,3]", "[2,7]"), "skin 0: there is no node 7"},
                              {file.glb("[2,3]", "[2,3,1]"), "2 matrices for 3 joints"},
                              {file.glb(R"("skin":0)", R"("skin":1)"), "there is no skin 1"},
                              {file.glb("WEIGHTS_0", "COLOR_0"), "JOINTS_0 has no WEIGHTS_0"},
                              {file.glb(R"(4,"type":"VEC4")", R"(3,"type":"VEC4")"),
                               "3 elements for 4 vertices"}});
}

}  // namespace
}  // namespace mortree::io::test

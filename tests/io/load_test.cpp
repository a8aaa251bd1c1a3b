#include <limits>
#include <set>
#include <utility>

#include "io/support.hpp"

namespace mortree::io::test {
namespace {

TEST_CASE("a missing file, a directory and an unknown extension are refused") {
  const auto notes = write_file("notes.doc", "1 2 3\n");
  check_refused(notes, "unknown extension '.doc'");
  check_refused(notes.parent_path() / "absent.ply", "cannot open");
  check_refused(notes.parent_path(), "is a directory");
  check_refused(write_file("a.obj", "v 1 2 3\n"), "not that of a table", Loader::table);
}

TEST_CASE("an empty or a foreign file is refused under every extension") {
  for (const std::string extension : {"obj", "ply", "stl", "gltf", "glb", "xyz", "extxyz", "data",
                                      "dump", "csv", "tsv", "txt", "npy"}) {
    CAPTURE(extension);
    check_all_refused("a." + extension, {{"", "the file is empty"},
                                         {"\n \n", ""},
                                         {"<html>\n<p>404 Not Found</p>\n</html>\n", ""},
                                         {pack<int>({-1234567, 0, 77, 1 << 30}), ""}});
  }
}

TEST_CASE("UTF-16 is refused by name") {
  for (const char* name : {"a.obj", "a.ply", "a.stl", "a.csv"}) {
    check_refused(write_file(name, pack<char16_t>({0xFEFF, '1', ' ', '2', '\n'})), "UTF-16");
  }
}

TEST_CASE("extensions may be in any case") {
  CHECK(load_bytes("A.OBJ", "v 1 2 3\n").vertices == Points{{1, 2, 3}});
  CHECK(load_bytes("A.Csv", "1,2,3\n").vertices == Points{{1, 2, 3}});
}

TEST_CASE("text is rounded correctly, underflow is zero and overflow is an error") {
  for (const std::string start : {"v ", ""}) {
    const std::string name = start.empty() ? "a.xyz" : "a.obj";
    CHECK(load_bytes(name, start + "0.3 1e39 -1e-99999").vertices == Points{{0.3, 1e39, 0}});
    CHECK(load_bytes<float>(name, start + "1e-60 3.4028235e38 1e-45").vertices[0] ==
          Vec3f{0, std::numeric_limits<float>::max(), std::numeric_limits<float>::denorm_min()});
    check_all_refused(name, {{start + "0 1e39 0", "'1e39' is too large for float"}});
    CHECK_THROWS_AS(load_bytes<double>(name, start + "0 -1e99999 0"), InputError);

    CHECK(load_bytes(name, start + "1 2 1e-2147483648").vertices == Points{{1, 2, 0}});

    // The digits count as much as the exponent.
    const std::string zeros(6000, '0');
    const std::string first_two = start + "0 0 ";
    for (const std::string& tiny : {"." + zeros + "1", "." + zeros + "1e+5", "1e-1" + zeros}) {
      CHECK(load_bytes(name, first_two + tiny).vertices == Points{{0, 0, 0}});
    }
    for (const std::string& huge : {"1" + zeros, "1" + zeros + "e-5", "1e1" + zeros}) {
      check_all_refused(name, {{first_two + huge, "is too large"}});
    }
  }
}

TEST_CASE("an OBJ's triangles know their faces and materials, also as a scene") {
  const auto path = write_file(
      "a.obj",
      "mtllib absent.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3\nusemtl Material #25\nf 1 2 "
      "3 4\n"
      "usemtl red # a comment\nf 1 2 3\nusemtl\nf 1 2 3\n usemtl\tMaterial #25 \r\nf 1 2 3\n");
  const Model<float> model = load(path);
  CHECK(model.faces == Indices{0, 1, 1, 2, 3, 4});
  CHECK(model.materials == Indices{-1, 0, 0, 1, -1, 0});
  CHECK(model.material_names == Names{"Material #25", "red"});
  CHECK(load_queries(path).materials.empty());

  const SceneModel<float> scene = load_scene(path);
  REQUIRE(scene.meshes.size() == 1);
  REQUIRE(scene.instances.size() == 1);
  CHECK(scene.meshes[0].triangles == model.triangles);
  CHECK(scene.meshes[0].materials == model.materials);
  CHECK(scene.material_names == model.material_names);
  CHECK(numbers_of(scene.instances[0]) == std::vector<float>{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0});
}

TEST_CASE("a PLY's materials are named by their numbers") {
  const std::string text =
      "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float "
      "z\n"
      "element face 3\nproperty list uchar int vertex_indices\nproperty int material_index\n"
      "end_header\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n4 0 1 2 3 2000000000\n3 0 1 2 -1\n3 0 1 2 7\n";
  const Model<double> model = load_bytes("a.ply", text);
  CHECK(model.faces == Indices{0, 0, 1, 2});
  CHECK(model.materials == Indices{1, 1, -1, 0});
  CHECK(model.material_names == Names{"7", "2000000000"});
  CHECK(load_bytes("a.ply", replaced(text, "material_index", "flags")).materials == Indices(4, -1));
  check_all_refused("a.ply", {{replaced(text, " 7\n", " 7.5\n"), "7.5 is not a material index"}});
}

TEST_CASE("an STL's solids are its materials") {
  const std::string facet =
      "facet normal 0 0 1 outer loop vertex 0 0 0 vertex 1 0 0 vertex 0 1 0 endloop endfacet\n";
  const Model<double> model = load_bytes(
      "a.stl", "solid left wing\n" + facet + facet + "endsolid\nsolid\n" + facet + "endsolid\n");
  CHECK(model.faces == Indices{0, 1, 2});
  CHECK(model.materials == Indices{0, 0, 1});
  CHECK(model.material_names == Names{"left wing", ""});
  const std::string binary = std::string(80, ' ') + pack<int>({1}) + std::string(50, '\0');
  CHECK(load_bytes("a.stl", binary).materials == Indices{-1});
}

TEST_CASE("the sample files are as their README says") {
  const std::filesystem::path folder = MORTREE_DATA_DIR;
  CHECK(load(folder / "galaxy.xyz").vertices.size() == 3000);

  const Table<float> rays = load_table(folder / "rays.csv");
  CHECK(rays.rows == 200);
  CHECK(rays.names == std::vector<std::string>{"ox", "oy", "oz", "dx", "dy", "dz"});

  const Model<float> knot = load(folder / "knot.ply");
  std::set<std::pair<Index, Index>> edges;
  for (const auto& [a, b, c] : knot.triangles) edges.insert({{a, b}, {b, c}, {c, a}});
  CHECK(edges.size() == 3 * 10240);
  const bool is_closed = std::all_of(edges.begin(), edges.end(), [&](const auto& edge) {
    return edges.count({edge.second, edge.first}) == 1;
  });
  CHECK(is_closed);
}

}  // namespace
}  // namespace mortree::io::test

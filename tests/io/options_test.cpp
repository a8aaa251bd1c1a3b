#include <cmath>

#include "io/support.hpp"

namespace mortree::io::test {
namespace {

LoadOptions with_columns(Names columns) { return {0, std::move(columns)}; }

LoadOptions skipping() {
  LoadOptions options;
  options.skip_non_finite = true;
  return options;
}

std::string npy_of_doubles(const std::string& shape, std::initializer_list<double> values) {
  const std::string header = "{'descr': '<f8', 'fortran_order': False, 'shape': " + shape + "}\n";
  return "\x93NUMPY" + pack<char>({1, 0, static_cast<char>(header.size()), 0}) + header +
         pack(values);
}

TEST_CASE("a table whose coordinates are in doubt is refused, until the option chooses them") {
  struct Case {
    std::string name, bytes;
    Names columns;
    Points expected;
  };
  const Points flat{{0.5, 0.25, 0}, {0.75, 0.5, 0}};
  const Points grid{{10, 20, 3.5}, {11, 20, 3.75}};
  const std::vector<Case> cases = {
      {"a.csv", "FID,Easting,Northing\n1,0.5,0.25\n2,0.75,0.5\n", {"Easting", "northing"}, flat},
      {"a.csv", "lon,lat,population\n0.5,0.25,900\n0.75,0.5,12\n", {"1", "2"}, flat},
      {"a.txt", "time px py\n0.1 0.5 0.25\n0.2 0.75 0.5\n", {"px", "3"}, flat},
      {"a.csv", "1,.5,.25\n2,.75,.5\n3,.5,.5\n", {"2", "3"}, {flat[0], flat[1], {0.5, 0.5, 0}}},
      {"a.csv", "x,y,depth\n10,20,3.5\n11,20,3.75\n", {"x", "y", "depth"}, grid},
      {"a.txt", "Point ID X Y Z\n7 10 20 3.5\n8 11 20 3.75\n", {"2", "3", "4"}, grid},
      {"a.xyz", "2\ngrid\n10 20 3.5 255 0 0\n11 20 3.75 255 0 0\n", {"1", "2", "3"}, grid},
      {"a.xyz", "2\ngrid\n10 20 3.5 9\n11 20 3.75 9\n1\ngrid\n1 2 3 9\n", {"1", "2", "3"}, grid},
      {"a.npy", npy_of_doubles("(2, 4)", {0, 10, 20, 3.5, 1, 11, 20, 3.75}), {"2", "3", "4"}, grid},
      {"a.npy",
       npy_of_doubles("(4, 4)", {0, 5, 5, 5, 1, 5, 5, 5, 2, 5, 5, 5, 3, 5, 5, 5}),
       {"2", "3", "4"},
       Points(4, {5, 5, 5})}};
  for (const Case& test : cases) {
    INFO(test.bytes);
    const auto path = write_file(test.name, test.bytes);
    check_refused(path, "the option columns (--columns)");
    const Model<double> model = load<double>(path, with_columns(test.columns));
    CHECK(model.vertices == test.expected);
    CHECK(model.dimensions == static_cast<int>(test.columns.size()));
  }
}

TEST_CASE("a grid under a count and a title is no molecule if its x is no atomic number") {
  CHECK(load_bytes("a.xyz", "2\ngrid\n10 20.5 3.5 9\n10.5 20.5 3.5 9\n").vertices ==
        Points{{10, 20.5, 3.5}, {10.5, 20.5, 3.5}});
}

TEST_CASE("load_table gives the chosen columns in their order, with their names") {
  const auto table =
      load_table<double>(write_file("a.csv", "id,a,b\n7,1,2\n"), with_columns({"b", "id"}));
  CHECK(table.values == std::vector<double>{2, 7});
  CHECK(table.names == Names{"b", "id"});
}

TEST_CASE("columns that cannot be meant are refused") {
  const auto table = write_file("a.csv", "x,y,z,w,w\n1,2,3,4,5\n");
  const std::pair<Names, const char*> cases[] = {{{"x", "q"}, "'q', but 0 columns have that name"},
                                                 {{"x", "w"}, "'w', but 2 columns"},
                                                 {{"0", "1"}, "the table's are 1 to 5"},
                                                 {{"1", "6"}, "the table's are 1 to 5"},
                                                 {{"x", "1"}, "column 1 twice"},
                                                 {{"x"}, "a point has 2 or 3 coordinates"}};
  for (const auto& test : cases) {
    CHECK_THROWS_WITH(load(table, with_columns(test.first)), doctest::Contains(test.second));
  }
  CHECK_THROWS_WITH(load(write_file("a.obj", "v 1 2 3\n"), with_columns({"1", "2"})),
                    doctest::Contains("is not a table"));
}

TEST_CASE("points that are not finite are refused, until the option skips them and keeps the ids") {
  const double nan = std::nan("");
  const std::string rows = "0 0 1\nnan nan nan\n0.5 0 1\n0 inf 0\n";
  const std::pair<std::string, std::string> files[] = {
      {"a.xyz", rows},
      {"a.csv", "x,y,z\n0,0,1\n,,\n0.5,0,1\n0,NA,\n"},
      {"a.extxyz", "4\nProperties=pos:R:3\n" + rows},
      {"a.dump", "ITEM: NUMBER OF ATOMS\n4\nITEM: ATOMS x y z\n" + rows},
      {"a.obj", "v 0 0 1\nv nan 0 0\nv 0.5 0 1\nv 0 inf 0\n"},
      {"a.npy", npy_of_doubles("(4, 3)", {0, 0, 1, nan, 0, 0, 0.5, 0, 1, 0, 0, nan})},
      {"a.ply",
       "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
       "property float z\nend_header\n" +
           rows}};
  for (const auto& file : files) {
    CAPTURE(file.first);
    const auto path = write_file(file.first, file.second);
    check_refused(path, "the option skip_non_finite (--skip-non-finite)");
    const Model<double> model = load<double>(path, skipping());
    CHECK(model.vertices == Points{{0, 0, 1}, {0.5, 0, 1}});
    CHECK(model.skipped == Indices{1, 3});
    CHECK(model.file_ids() == Indices{0, 2});
    CHECK(load_queries<double>(path, skipping()).vertices.size() == 4);
  }
}

TEST_CASE("a mesh's vertex is skipped only if no face has it") {
  const std::string vertices = "v 0 0 0\nv nan 0 0\nv 1 0 0\nv 0 1 0\n";
  const auto mesh = load<double>(write_file("a.obj", vertices + "f 1 3 4\n"), skipping());
  CHECK(mesh.vertices == unit_triangle());
  CHECK(mesh.triangles == Triangles{{0, 1, 2}});
  CHECK_THROWS_WITH(load(write_file("a.obj", vertices + "f 1 2 3 4\n"), skipping()),
                    doctest::Contains("face 1: it has a vertex that is not finite"));
}

TEST_CASE("the options replace a file's box and its periodic axes") {
  using Axes = Vec<bool, 3>;
  const auto boxed = write_file("a.xyz", "1\nLattice=\"4 5 6\"\nH 0 0 0\n");
  const auto flat = write_file("a.csv", "1,2\n");
  LoadOptions options;
  options.pbc = Axes{true, false, true};
  CHECK(load(boxed, options).cell.value().periodic == Axes{true, false, true});
  CHECK_THROWS_WITH(load(flat, options), doctest::Contains("is 2D"));
  options.pbc = Axes{true, false, false};
  CHECK_THROWS_WITH(load(flat, options), doctest::Contains("has no box"));

  options.pbc.reset();
  options.cell = orthogonal_cell(Vec3d{7, 8, 9});
  CHECK(load(boxed, options).cell.value().vectors[1] == Vec3f{0, 8, 0});
  CHECK(load(flat, options).cell.value().periodic == Axes{true, true, false});
}

}  // namespace
}  // namespace mortree::io::test

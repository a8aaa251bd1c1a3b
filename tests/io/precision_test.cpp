#include <cstdio>

#include "io/mesh/gltf_support.hpp"

namespace mortree::io::test {
namespace {

/// Points 0.37 apart along x and y, with `decimals` after the point.
std::string survey_text(double east, double north, int count, int decimals = 2) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    char row[100];
    std::snprintf(row, sizeof row, "%.*f %.*f 10\n", decimals, east + 0.37 * i, decimals,
                  north + 0.37 * (i * 7 % count));
    text += row;
  }
  return text;
}

TEST_CASE("a file that float would ruin is refused, unless a precision is named") {
  std::string missing_returns;
  for (int i = 0; i < 100; ++i) missing_returns += "0 0 0\n";
  for (const std::string& text : {survey_text(5e5, 5.4e6, 3), survey_text(5e5, 5.4e6, 20000),
                                  survey_text(5e5, 5.4e6, 100) + missing_returns + "1 1 1\n",
                                  std::string("2.294481 48.858370\n2.294492 48.858371\n"),
                                  std::string("1e-60 0\n0 2e-60\n")}) {
    const auto path = write_file("a.xyz", text);
    check_refused(path, "load it with <double>");
    CHECK_THROWS_AS(load_scene(path), InputError);
    CHECK_THROWS_AS(load_queries(path), InputError);
    CHECK(load<float>(path).vertices.size() == load<double>(path).vertices.size());
  }
  const auto path = write_file("a.xyz", survey_text(5e5, 5.4e6, 3));
  check_refused(path, "float would round 500000.37 to 500000.375,", Loader::table);
  CHECK(load<double>(path).vertices.at(1) == Vec3d{500000.37, 5400000.37, 10});
}

TEST_CASE("an ordinary file is read in float by default, however many digits it has") {
  for (const std::string& text :
       {survey_text(0.1, -3.3, 500, 15), survey_text(1000.1, 0, 500, 9),
        survey_text(0.1, 0, 500, 9) + "123456789.123 0 0\n", survey_text(5e5, 5.4e6, 100, 0),
        std::string("2000.123 0 0\n2000.456 1 0\n"), std::string("0.123456789 1 2\n")}) {
    const auto path = write_file("a.xyz", text);
    CHECK(load(path).vertices == load<float>(path).vertices);
    CHECK(load_table(path).values == load_table<float>(path).values);
  }
}

TEST_CASE("a glTF scene is judged where its nodes put it") {
  Gltf file;
  file.nodes = R"({"mesh":0,"scale":[0.3,0.3,0.3],"translation":[500000,5400000,0]})";
  const auto path = write_file("a.glb", file.glb());
  check_refused(path, "float would round");
  CHECK_THROWS_WITH(load_scene(path), doctest::Contains("float would round"));
  CHECK(load<double>(path).vertices.at(3) == Vec3d{500000.3, 5400000.3, 0});
}

}  // namespace
}  // namespace mortree::io::test

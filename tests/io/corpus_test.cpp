#include <cmath>
#include <fstream>
#include <sstream>

#include "io/support.hpp"
#include "support/check.hpp"

namespace mortree::io::test {
namespace {

const char* corpus_folder() { return mortree::test::folder_named_by("MORTREE_FORMATS_DIR"); }

template <class T>
Model<double> load_widened(const std::filesystem::path& path) {
  const Model<T> model = load<T>(path);
  Model<double> wide{{}, model.triangles};
  for (const auto& [x, y, z] : model.vertices) wide.vertices.push_back({x, y, z});
  return wide;
}

Points used_vertices(const Model<double>& model) {
  if (model.triangles.empty()) return model.vertices;
  Points used;
  for (const auto& [a, b, c] : model.triangles) {
    for (const Index id : {a, b, c})
      used.push_back(model.vertices.at(static_cast<std::size_t>(id)));
  }
  return used;
}

/// `fields` are: mesh or points, the count, the least and greatest x y z, and the area or "-".
void check_model(const Model<double>& model, const std::string& fields, double tolerance) {
  std::istringstream in(fields);
  std::string kind;
  std::string expected_area;
  std::size_t count = 0;
  Vec3d low{};
  Vec3d high{};
  in >> kind >> count >> low.x >> low.y >> low.z >> high.x >> high.y >> high.z >> expected_area;
  REQUIRE_FALSE(in.fail());
  CHECK(model.triangles.empty() == (kind == "points"));
  REQUIRE((kind == "points" ? model.vertices.size() : model.triangles.size()) == count);

  const auto is_close = [&](double value, double expected) {
    return std::abs(value - expected) <= tolerance * std::abs(expected);
  };
  const Points used = used_vertices(model);
  for (int axis = 0; axis < 3; ++axis) {
    const auto [least, greatest] =
        std::minmax_element(used.begin(), used.end(),
                            [&](const Vec3d& a, const Vec3d& b) { return a[axis] < b[axis]; });
    CHECK(is_close((*least)[axis], low[axis]));
    CHECK(is_close((*greatest)[axis], high[axis]));
  }
  if (expected_area == "-") return;
  CAPTURE(area(model));
  // An area comes from differences, which lose digits far from the origin.
  CHECK(area(model) == doctest::Approx(std::stod(expected_area)).epsilon(10 * tolerance).scale(0));
}

TEST_CASE("every file in expected.tsv gives its values" * NEEDS("corpus", corpus_folder())) {
  REQUIRE(corpus_folder() != nullptr);
  const std::filesystem::path folder = corpus_folder();
  std::ifstream list(folder / "expected.tsv");
  std::string header;
  std::getline(list, header);
  std::size_t files = 0;
  for (std::string name, fields; std::getline(list, name, '\t') && std::getline(list, fields);) {
    CAPTURE(name);
    check_model(load_widened<double>(folder / name), fields, 1e-8);
    check_model(load_widened<float>(folder / name), fields, 1e-5);
    ++files;
  }
  CHECK(files > 0);
}

}  // namespace
}  // namespace mortree::io::test

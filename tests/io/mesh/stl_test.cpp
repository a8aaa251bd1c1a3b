#include <limits>

#include "io/support.hpp"

namespace mortree::io::test {
namespace {

std::string binary_stl(std::uint32_t count, float first_x = 0) {
  std::string header = "solid triangle";
  header.resize(80, ' ');
  return header + pack({count}) + pack<float>({0, 0, 1, first_x, 0, 0, 1, 0, 0, 0, 1, 0}) +
         pack<std::uint16_t>({0});
}

std::string ascii_facet(const std::string& last_vertex = "0 1 0") {
  return "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex " +
         last_vertex + "\nendloop\nendfacet\nendsolid";
}

TEST_CASE("a binary STL may start with solid") {
  REQUIRE(binary_stl(1).size() == 134);
  const auto model = load_bytes("a.stl", binary_stl(1));
  CHECK(model.vertices == unit_triangle());
  CHECK(model.triangles == Triangles{{0, 1, 2}});
}

TEST_CASE("a binary STL whose count is wrong is refused") {
  check_all_refused("a.stl", {{binary_stl(2), "facet 1, byte 134: the file is cut off"},
                              {binary_stl(0xFFFFFFFF), "the file is cut off"},
                              {binary_stl(0) + "?", "byte 84: more data"},
                              {binary_stl(1) + binary_stl(1).substr(84), "byte 134: more data"}});
}

TEST_CASE("a binary STL may be padded or signed, or leave its count at 0") {
  for (const std::string& bytes :
       {binary_stl(0), binary_stl(1) + std::string(92, '\0'), binary_stl(1) + std::string(100, ' '),
        binary_stl(1) + "endsolid triangle\n"}) {
    CHECK(load_bytes("a.stl", bytes).vertices == unit_triangle());
  }
  CHECK(load_bytes("a.stl", binary_stl(0) + binary_stl(0).substr(84)).triangles.size() == 2);
}

TEST_CASE("an ASCII STL's keywords may be split or joined") {
  for (const std::string& text : {replaced(ascii_facet(), "end", "end "),
                                  replaced(ascii_facet(), "outer loop", "outerloop")}) {
    CHECK(load_bytes("a.stl", text).vertices == unit_triangle());
  }
}

TEST_CASE("an ASCII STL may hold several solids") {
  const auto model = load_bytes("a.stl", ascii_facet() + " a\n" + ascii_facet("0 3 0"));
  CHECK(model.triangles == Triangles{{0, 1, 2}, {3, 4, 5}});
  CHECK(area(model) == 2);
}

TEST_CASE("an ASCII STL may have any case, line breaks and normals") {
  CHECK(load_bytes("a.stl",
                   " SOLID\r\n\r\nFACET NORMAL -1.#IND nan 0 OUTER LOOP\r\n"
                   "VERTEX 0 0 0 VERTEX 1E0 0 0\tVERTEX 0 +1 0\r\nENDLOOP ENDFACET ENDSOLID\r\n")
            .vertices == unit_triangle());
}

TEST_CASE("an STL cut off at any byte is refused") {
  check_every_truncation_refused("a.stl", binary_stl(1));
  check_every_truncation_refused("a.stl", ascii_facet());
}

TEST_CASE("a bad STL vertex is an error naming its place") {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  check_all_refused("a.stl", {{binary_stl(1, nan), "facet 0, byte 96: coordinate 'nan'"},
                              {ascii_facet("0 abc 0"), "line 6: 'abc' is not a number"},
                              {ascii_facet("0 1 0\nvertex 1 1 0"), "line 7: expected 'endloop'"}});
}

}  // namespace
}  // namespace mortree::io::test

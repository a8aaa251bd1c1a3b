#include <array>
#include <limits>

#include "io/support.hpp"

namespace mortree::io::test {
namespace {

constexpr const char* face_element = "element face 1\nproperty list uchar int vertex_indices\n";

std::string vertex_element(const std::string& count, const std::string& type = "float") {
  std::string text = "element vertex " + count + "\n";
  for (const char* axis : {" x\n", " y\n", " z\n"}) text += "property " + type + axis;
  return text;
}

std::string ascii(const std::string& elements, const std::string& body) {
  return "ply\nformat ascii 1.0\n" + elements + "end_header\n" + body;
}

std::string binary(const std::string& elements, const std::string& body,
                   Endian endian = Endian::little) {
  const std::string order = endian == Endian::little ? "little" : "big";
  return "ply\nformat binary_" + order + "_endian 1.0\n" + elements + "end_header\n" + body;
}

std::string ascii_triangle(const std::string& face) {
  return ascii(vertex_element("3") + face_element, "0 0 0\n1 0 0\n0 1 0\n" + face);
}

std::string binary_triangle(int last_index, Endian endian = Endian::little) {
  return binary(vertex_element("3") + face_element,
                pack<float>({0, 0, 0, 1, 0, 0, 0, 1, 0}, endian) + "\3" +
                    pack<int>({0, 1, last_index}, endian),
                endian);
}

void check_is_unit_triangle(const std::string& bytes) {
  const auto model = load_bytes("a.ply", bytes);
  CHECK(model.vertices == unit_triangle());
  CHECK(model.triangles == Triangles{{0, 1, 2}});
}

TEST_CASE("binary PLY data may start with a line feed") {
  const std::string file =
      binary(vertex_element("1"), pack<std::uint8_t>({0x0A, 0, 0x80, 0x3F}) + pack<float>({2, 3}));
  const std::size_t header_size = file.size() - 12;
  std::string with_crlf;
  for (const char c : file.substr(0, header_size)) {
    with_crlf += c == '\n' ? "\r\n" : std::string(1, c);
  }
  with_crlf += file.substr(header_size);
  CHECK(load_bytes<float>("a.ply", file).vertices[0] == Vec3f{1.0000012F, 2, 3});
  CHECK(load_bytes<float>("a.ply", with_crlf).vertices[0] == Vec3f{1.0000012F, 2, 3});
}

TEST_CASE("a triangle reads the same in every PLY encoding") {
  for (const std::string list : {"vertex_index", "vertex_indices"}) {
    const std::string elements =
        "element vertex 3\nproperty double z\nproperty uchar red\nproperty double x\n"
        "property double y\nelement face 1\nproperty list uchar int " +
        list + "\n";
    check_is_unit_triangle(ascii(elements, "0 9 0 0\n0 9 1 0\n0 9 0 1\n3 0 1 2"));
    for (const Endian endian : {Endian::little, Endian::big}) {
      std::string body;
      for (const auto& [x, y, z] : unit_triangle()) {
        body += pack({z}, endian) + "\t" + pack({x, y}, endian);
      }
      body += "\3" + pack<int>({0, 1, 2}, endian);
      check_is_unit_triangle(binary(elements, body, endian));
    }
  }
}

TEST_CASE("a PLY without faces is a cloud, and one short of vertices is an error") {
  const std::string body = "0.0 0.0 0.0\n1.0 0.0 0.0\n0.0 1.0 0.0\n";
  const auto model = load_bytes("a.ply", ascii(vertex_element("3"), body));
  CHECK(model.vertices == unit_triangle());
  CHECK(model.triangles.empty());
  CHECK(load_bytes("a.ply", ascii(vertex_element("0"), "")).vertices.empty());
  check_all_refused("a.ply",
                    {{ascii(vertex_element("4"), body), "vertex 3, line 10: the file is cut"},
                     {binary(vertex_element("2"), pack<float>({1, 2, 3})), "cut off"}});
}

TEST_CASE("every PLY scalar type keeps its value") {
  const auto check_type = [](const std::string& type, auto zero) {
    using Limits = std::numeric_limits<decltype(zero)>;
    CAPTURE(type);
    for (const Endian endian : {Endian::little, Endian::big}) {
      const std::string body = pack({Limits::lowest(), zero, Limits::max()}, endian);
      CHECK(load_bytes("a.ply", binary(vertex_element("1", type), body, endian)).vertices ==
            Points{{Limits::lowest(), 0, Limits::max()}});
    }
  };
  check_type("char", std::int8_t{});
  check_type("uint8", std::uint8_t{});
  check_type("int16", std::int16_t{});
  check_type("ushort", std::uint16_t{});
  check_type("int", std::int32_t{});
  check_type("uint", std::uint32_t{});
  check_type("float32", float{});
  check_type("float64", double{});
}

TEST_CASE("PLY faces may come first, amid other elements, and be concave") {
  const std::string others = "element path 1\nproperty list uchar short stops\nelement none 999\n";
  const std::string body = "\4" + pack<int>({0, 1, 2, 3}) + "\2" + pack<short>({5, 6}) +
                           pack<float>({4, 0, 0, 1, 1, 0, 0, 4, 0, 0, 0, 0});
  CHECK(area(load_bytes("a.ply", binary(face_element + others + vertex_element("4"), body))) == 4);
}

TEST_CASE("PLY triangle strips keep one winding, and restart at -1") {
  const std::string strips = "element tristrips 1\nproperty list int int vertex_indices\n";
  const std::string body = "0 0 0\n1 0 0\n0 1 0\n1 1 0\n9 0 1 2 3 3 -1 3 1 0\n";
  CHECK(load_bytes("a.ply", ascii(vertex_element("4") + strips, body)).triangles ==
        Triangles{{0, 1, 2}, {2, 1, 3}, {3, 1, 0}});
}

TEST_CASE("a PLY cut off at any byte is refused") {
  check_every_truncation_refused("a.ply", binary_triangle(2));
  check_every_truncation_refused("a.ply", binary_triangle(2, Endian::big));
  check_every_truncation_refused("a.ply", ascii_triangle("3 0 1 2"));
}

TEST_CASE("free text in a PLY header is skipped, but a misspelt declaration is not") {
  const std::string file = ascii_triangle("3 0 1 2");
  for (const std::string line : {"Made by some exporter", "# a vertex list", "Comment: 3 points"}) {
    const auto model = load_bytes("a.ply", replaced(file, "element ", line + "\nelement "));
    CHECK(model.vertices == unit_triangle());
    CHECK(model.triangles == Triangles{{0, 1, 2}});
  }
  check_all_refused("a.ply", {{replaced(file, "element face", "elemnt face"), "'elemnt'"},
                              {replaced(file, "property list", "Property list"), "'Property'"}});
}

TEST_CASE("a bad PLY header is an error naming its line") {
  check_all_refused(
      "a.ply",
      {{binary(vertex_element("2000000000"), "1234"), "line 3: the file is cut off"},
       {ascii(vertex_element("2000000000"), "1 2 3\n"), "line 3: the file is cut off"},
       {ascii(vertex_element("3000000000"), ""), "line 3: more than 2147483647 vertices"},
       {ascii(vertex_element("-1"), ""), "line 3: '-1'"},
       {ascii(vertex_element("1", "half"), ""), "line 4: 'half' is not a PLY type"},
       {ascii("element vertex 0\nproperty float x\n", ""), "line 3: vertices need one property y"},
       {ascii("property float x\n", ""), "line 3: unexpected 'property'"},
       {ascii(face_element, ""), "no vertex element"},
       {ascii(vertex_element("0") + "element face 1\nproperty int a\n", "1"),
        "line 7: element face"},
       {ascii(vertex_element("0") + "element \xFF" + std::string(999, 'a') + " 1\nproperty int b\n",
              ""),
        "element \\xFF" + std::string(39, 'a') + "..."},
       {"ply\nformat binary 1.0\n", "line 2: 'binary' is not a PLY format"}});
}

TEST_CASE("bad PLY data is an error naming the element and the place") {
  const double infinity = std::numeric_limits<double>::infinity();
  const std::string last_index = std::to_string(binary_triangle(3).size() - 4);
  check_all_refused(
      "a.ply",
      {{ascii_triangle("3 0 1 3"), "face 0, line 13: vertex index 3 is out of range"},
       {ascii_triangle("3 0 1 1.5"), "face 0, line 13: 1.5 is not a vertex index"},
       {ascii_triangle("2 0 1"), "face 0, line 13: a face needs 3 corners"},
       {ascii_triangle("-3 0 1 2"), "face 0, line 13: -3 is not the length"},
       {ascii_triangle("2000000000 0 1 2"), "face 0, line 13: a number is missing"},
       {ascii_triangle("3 0 1 2 0"), "face 0, line 13: '0' is more than the header declares"},
       {ascii_triangle("3 0 1 2\n3 0 1 2"), "line 14: more data"},
       {ascii(vertex_element("1"), "1 abc 3"), "vertex 0, line 8: 'abc' is not a number"},
       {binary_triangle(-1), "face 0, byte " + last_index + ": vertex index -1 is out of range"},
       {binary_triangle(2) + "\3", "more data than the header declares"},
       {binary(vertex_element("1", "double"), pack<double>({0, infinity, 0})),
        "'inf' is not finite"},
       {binary(vertex_element("1", "double"), pack<double>({0, 1e39, 0})), "too large for float"}});
}

TEST_CASE("saved points have the bytes that PLY lays down, and read back") {
  const std::vector<Vec3f> points{{1, 2, 3}, {-0.1F, 1e-40F, 3e38F}};
  const std::vector<double> heat{0.1, std::numeric_limits<double>::infinity()};
  const std::array<Index, 2> labels{-1, 70000};
  const std::vector<std::uint8_t> red{10, 255};
  const auto path = write_file("saved.PLY", "older");
  save_points(path, points, {{"Heat_K", heat}, {"label", labels}, {"red", red}});
  std::string body;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const auto [x, y, z] = points[i];
    body += pack({x, y, z}) + pack({heat[i]}) + pack({labels[i]}) + pack({red[i]});
  }
  const std::string more = "property double Heat_K\nproperty int label\nproperty uchar red\n";
  CHECK(bytes_of(path) == binary(vertex_element("2") + more, body));
  CHECK(load(path).vertices == points);
}

TEST_CASE("saved points keep every type, in any number") {
  for (const std::size_t count : {0U, 1U, 10'000U}) {
    Points points(count);
    for (std::size_t i = 0; i < count; ++i) points[i] = {0.1 * static_cast<double>(i), 1e300, -1};
    const auto path = write_file("saved.ply", "");
    save_points(path, points,
                {{"a", std::vector<float>(count)},
                 {"b", std::vector<std::int8_t>(count)},
                 {"c", std::vector<std::int16_t>(count)},
                 {"d", std::vector<std::uint16_t>(count)},
                 {"e", std::vector<std::uint32_t>(count)}});
    CHECK(load<double>(path).vertices == points);
    CHECK(bytes_of(path).find("float a\nproperty char b\nproperty short c\nproperty ushort d\n"
                              "property uint e\n") != std::string::npos);
  }
}

TEST_CASE("points that would not read back are not saved, and an older file stays") {
  const auto check_not_saved = [](const std::string& name, const Points& points,
                                  const std::vector<PointProperty>& properties,
                                  const std::string& cause) {
    const auto path = write_file(name, "older");
    CHECK_THROWS_WITH_AS(save_points(path, points, properties),
                         (path.string() + ": " + cause).c_str(), InputError);
    CHECK(bytes_of(path) == "older");
  };
  const Points points = unit_triangle();
  const std::vector<float> values(3);
  for (const auto& [name, quoted] : {std::pair{"", "''"},
                                     {"a b", "'a b'"},
                                     {"a\nb", "'a\\x0Ab'"},
                                     {"\xC2\xB5", "'\\xC2\\xB5'"}}) {
    check_not_saved("a.ply", points, {{name, values}},
                    std::string("the property name ") + quoted + " is not one word of ASCII");
  }
  check_not_saved("a.ply", points, {{"Z", values}}, "the property name 'Z' is already in use");
  check_not_saved("a.ply", points, {{"a", values}, {"a", values}},
                  "the property name 'a' is already in use");
  check_not_saved("a.ply", Points(2), {{"a", values}}, "property 'a' has 3 values for 2 points");
  check_not_saved("a.ply", {{0, 0, 0}, {0, std::numeric_limits<double>::quiet_NaN(), 0}}, {},
                  "point 1 is not finite");
  check_not_saved("a.csv", points, {}, "points are saved as .ply, and not as '.csv'");
  CHECK_THROWS_AS(save_points(write_file("a.ply", "") / "b.ply", points), Error);
}

}  // namespace
}  // namespace mortree::io::test

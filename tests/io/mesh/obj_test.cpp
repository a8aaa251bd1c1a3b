#include <clocale>
#include <locale>
#include <sstream>

#include "io/support.hpp"
#include "support/check.hpp"

namespace mortree::io::test {
namespace {

std::string after_vertices(const std::string& text) { return "v 0 0 0\nv 1 0 0\nv 0 1 0\n" + text; }

constexpr const char* german = "de_DE.UTF-8";

bool is_german_installed() {
  const std::string before = std::setlocale(LC_NUMERIC, nullptr);
  const bool is_installed = std::setlocale(LC_NUMERIC, german) != nullptr;
  std::setlocale(LC_NUMERIC, before.c_str());
  return is_installed;
}

/// Makes the comma the decimal mark in C++ streams. At its end, it restores the C library's locale
/// too.
class DecimalCommaLocale {
 public:
  DecimalCommaLocale() : c_locale_(std::setlocale(LC_ALL, nullptr)) {
    std::locale::global(std::locale(std::locale::classic(), new Punctuation));
  }

  ~DecimalCommaLocale() {
    std::locale::global(cpp_locale_);
    std::setlocale(LC_ALL, c_locale_.c_str());
  }

 private:
  struct Punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };

  std::locale cpp_locale_;
  std::string c_locale_;
};

TEST_CASE("every form of OBJ corner gives the triangle") {
  for (const std::string face : {"f 1 2 3", "f 1/1 2/1 3/1", "f 1//1 2//1 3//1", "f -3 -2 -1",
                                 "f 1/1/1 2/1/1 3/1/1", "  f\t1 2 3 # lid"}) {
    CAPTURE(face);
    const auto model = load_bytes("a.obj", after_vertices(face));
    CHECK(model.vertices == unit_triangle());
    CHECK(model.triangles == Triangles{{0, 1, 2}});
  }
}

TEST_CASE("a bad OBJ face is an error naming its line") {
  check_all_refused("a.obj", {{after_vertices("f 0 1 2"), "line 4: vertex index 0 "},
                              {after_vertices("f 1 2 4\nf 1 2 3"), "line 4: vertex index 4 "},
                              {after_vertices("f -4 1 2"), "line 4: vertex index -4 "},
                              {after_vertices("f 1 2"), "line 4: a face needs 3 corners"},
                              {after_vertices("f"), "line 4: a face needs 3 corners"},
                              {after_vertices("f 1 2 3x"), "line 4: '3x'"},
                              {after_vertices("f 1 2 4294967299"), "line 4: '4294967299'"},
                              {after_vertices("f 1 2 3 \\"), "line 4: the file is cut off"},
                              {after_vertices("f 1 \\\n2 3\nf 1 2"), "line 6: "}});
}

void check_untidy_numbers() {
  const auto model = load_bytes("a.obj",
                                "\xEF\xBB\xBFv +1.5 .5 1e-1 1 0 0\r\nv\t1\t0\t0\r\n"
                                "v 0 \\\r\n1 0\r\nf 1 2 \\\r\n 3");
  CHECK(model.vertices == Points{{1.5, 0.5, 0.1}, {1, 0, 0}, {0, 1, 0}});
  CHECK(model.triangles == Triangles{{0, 1, 2}});
  CHECK(load_bytes("a.csv", "1.500,2.25,3").vertices == Points{{1.5, 2.25, 3}});
}

TEST_CASE("an untidy OBJ loses no line under a decimal-comma locale") {
  const DecimalCommaLocale locale;
  std::ostringstream probe;
  probe << 1.5;
  REQUIRE(probe.str() == "1,5");
  check_untidy_numbers();
}

TEST_CASE("an untidy OBJ loses no line under the C library's German locale" *
          NEEDS("locale", is_german_installed())) {
  const DecimalCommaLocale locale;
  REQUIRE(std::setlocale(LC_NUMERIC, german) != nullptr);
  check_untidy_numbers();
}

TEST_CASE("a bad OBJ vertex or statement is an error naming its line") {
  check_all_refused("a.obj", {{after_vertices("v 1 abc 3"), "line 4: 'abc' is not a number"},
                              {after_vertices("v 1 2"), "line 4: a number is missing"},
                              {after_vertices("v"), "line 4: a number is missing"},
                              {after_vertices("v 1,5 2 3"), "line 4: '1,5'"},
                              {after_vertices("v 1 nan 3"), "line 4: coordinate 'nan'"},
                              {after_vertices("v 1 2 3 v 4 5 6"), "line 4: 'v'"},
                              {after_vertices("v1 2 3"), "line 4: 'v1' is not an OBJ statement"},
                              {after_vertices("surf 0 1 0 1 1 2 3"), "line 4: free-form"},
                              {"# nothing\n", "no vertices"}});
}

TEST_CASE("a stray line of an OBJ is skipped, unless it may be damaged geometry") {
  for (const std::string line :
       {"$ a comment", "// 3 vertices", "Exported by X", "3ds Max", "\x1A"}) {
    const auto model =
        load_bytes("a.obj", replaced("@\n" + after_vertices("f 1 2 3\n@"), "@", line));
    CHECK(model.vertices == unit_triangle());
    CHECK(model.triangles == Triangles{{0, 1, 2}});
  }
  for (const char* line :
       {"V 1 2 3", "F 1 2 3", "0.5 1", "4/4/4", "\xEF\xBB\xBFv 1 2 3", "v,1,2,3"}) {
    check_all_refused("a.obj", {{after_vertices(line), "is not an OBJ statement"}});
  }
}

TEST_CASE("an OBJ face may come before its vertices") {
  CHECK(load_bytes("a.obj", "f 1 2 3\n" + after_vertices("")).triangles == Triangles{{0, 1, 2}});
}

TEST_CASE("a comment or a name that ends in a backslash swallows no vertex") {
  for (const std::string start : {"# C:\\models\\\n", "mtllib C:\\models\\\n"}) {
    CHECK(load_bytes("a.obj", start + after_vertices("")).vertices == unit_triangle());
  }
}

TEST_CASE("an OBJ without faces is a point cloud") {
  const auto model = load_bytes("a.obj", after_vertices("vn 0 0 1\nl 1 2\np 3\n"));
  CHECK(model.vertices == unit_triangle());
  CHECK(model.triangles.empty());
}

}  // namespace
}  // namespace mortree::io::test

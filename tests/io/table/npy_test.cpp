#include <limits>

#include "io/support.hpp"

namespace mortree::io::test {
namespace {

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                const std::string& fortran_order = "False", char version = 1) {
  const std::string header = "{'descr': " + type + ", 'fortran_order': " + fortran_order +
                             ", 'shape': " + shape + ", } \n";
  const std::string length = pack({static_cast<std::uint32_t>(header.size())});
  return "\x93NUMPY" + pack<char>({version, 0}) + length.substr(0, version == 1 ? 2 : 4) + header +
         data;
}

Points two_points() { return {{1, 2, 3}, {4, 5, 6}}; }

template <class Stored>
void check_type(const std::string& code) {
  CAPTURE(code);
  for (const Endian endian : {Endian::little, Endian::big}) {
    const std::string type = (endian == Endian::little ? "'<" : "'>") + code + "'";
    const std::string by_row = npy(type, "(2, 3)", pack<Stored>({1, 2, 3, 4, 5, 6}, endian));
    const std::string by_column =
        npy(type, "(2, 3)", pack<Stored>({1, 4, 2, 5, 3, 6}, endian), "True");
    CHECK(load_bytes("a.npy", by_row).vertices == two_points());
    CHECK(load_bytes("a.npy", by_column).vertices == two_points());
  }
}

TEST_CASE("npy arrays read the same in every type, byte order and layout") {
  check_type<float>("f4");
  check_type<double>("f8");
  check_type<std::int8_t>("i1");
  check_type<std::int16_t>("i2");
  check_type<std::int32_t>("i4");
  check_type<std::int64_t>("i8");
  check_type<std::uint8_t>("u1");
  check_type<std::uint16_t>("u2");
  check_type<std::uint32_t>("u4");
  check_type<std::uint64_t>("u8");
}

TEST_CASE("npy versions 1 to 3 are read, and refused when cut off at any byte") {
  for (const char version : {'\1', '\2', '\3'}) {
    const std::string file = npy("'|i1'", "(2, 3)", "\1\2\3\4\5\6", "False", version);
    CHECK(load_bytes("a.npy", file).vertices == two_points());
    check_every_truncation_refused("a.npy", file);
  }
}

TEST_CASE("an npy of two columns is flat, and further columns are ignored") {
  const auto flat = load_bytes("a.npy", npy("'<i8'", "(1, 2)", pack<std::int64_t>({-1, 2})));
  CHECK(flat.dimensions == 2);
  CHECK(flat.vertices == Points{{-1, 2, 0}});
  CHECK(load_bytes("a.npy", npy("'|u1'", "(1, 4)", "\1\2\3\4")).vertices == Points{{1, 2, 3}});
  CHECK(load_bytes("a.npy", npy("'<f4'", "(0, 3)", "")).vertices.empty());
}

TEST_CASE("infinity is a value in an npy table, but not a coordinate") {
  const float infinity = std::numeric_limits<float>::infinity();
  const auto path =
      write_file("a.npy", npy("'<f4'", "(2, 2)", pack<float>({1, 3, 2, infinity}), "True"));
  const Table<float> table = load_table(path);
  CHECK(table.rows == 2);
  CHECK(table.columns == 2);
  CHECK(table.values == std::vector<float>{1, 2, 3, infinity});
  check_refused(path, "row 1, byte ");
}

TEST_CASE("a bad npy is refused with its cause") {
  const std::string data = pack<double>({1, 2, 1e39});
  check_all_refused("a.npy", {{npy("'<f8'", "(1, 3)", data), "too large for float"},
                              {npy("'<f8'", "(1, 2)", data), "more data"},
                              {npy("'<f8'", "(2305843009213693953, 3)", data), "cut off"},
                              {npy("'<f8'", "(-1, 3)", data), "is not a shape"},
                              {npy("'<f8'", "(1, 1, 3)", data), "is not a table"},
                              {npy("'<f8'", "(3,)", data), "points need 2 or 3 columns"},
                              {npy("'|u1'", "(3, 8)", data), "in each row or in each column"},
                              {npy("'<c8'", "(1, 3)", data), "dtype '<c8'"},
                              {npy("[('x', '<f8')]", "(3,)", data), "structured array"},
                              {npy("'<f8'", "(1, 3)", data, "False", 4), "format version 4"}});
}

}  // namespace
}  // namespace mortree::io::test

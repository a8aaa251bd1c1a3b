#include "io/mtree/fields.hpp"
#include "targets.hpp"

namespace mortree::io::fuzz {
namespace {

template <class Word, class... Values>
std::string little_endian(Values... values) {
  std::string bytes;
  detail::put<Word>(bytes, values...);
  return bytes;
}

std::string ply(const std::string& format, const std::string& type, int vertices,
                const std::string& more, const std::string& body) {
  return detail::join("ply\nformat ", format, " 1.0\nelement vertex ", vertices, "\nproperty ",
                      type, " x\nproperty ", type, " y\nproperty ", type, " z\n", more,
                      "end_header\n", body);
}

std::string npy(const std::string& type, const std::string& order, const std::string& shape,
                const std::string& data, char version = 1) {
  const std::string header =
      "{'descr': '" + type + "', 'fortran_order': " + order + ", 'shape': " + shape + ", }\n";
  const std::string length = version == 1 ? little_endian<std::uint16_t>(header.size())
                                          : little_endian<std::uint32_t>(header.size());
  return "\x93NUMPY" + std::string{version, 0} + length + header + data;
}

}  // namespace

std::vector<std::string> ply_seeds() {
  const std::string face = "element face 1\nproperty list uchar uchar vertex_indices\n";
  const std::string notched = little_endian<std::int8_t>(4, 0, 0, 1, 1, 0, 0, 4, 0, 0, 0, 0);
  const std::string quad = little_endian<std::uint8_t>(4, 0, 1, 2, 3);
  return {ply("ascii", "float", 6, "comment a\n" + face + "property int material_index\n",
              "4 0 0\n1 1 0\n0 4 0\n0 0 0\n2 -1 .5\n3 -2 1e-1\n6 0 1 2 3 4 5 7\n"),
          ply("ascii", "double", 4, "element tristrips 1\nproperty list int int vertex_index\n",
              "0 0 0\n1 0 0\n0 1 0\n1 1 0\n8 0 1 2 3 -1 3 1 0\n"),
          ply("binary_big_endian", "char", 4, face, notched + quad),
          ply("binary_big_endian", "char", 4, face,
              notched + little_endian<std::uint8_t>(12, 0, 1, 2, 3, 0, 2, 1, 3, 3, 1, 0, 2)),
          ply("binary_little_endian", "float", 3, "element edge 1\nproperty list int short ends\n",
              little_endian<float>(0, 0, 0, 1, 0, 0, 0, 1, 0) + little_endian<std::int32_t>(2, 1)),
          ply("binary_little_endian", "double", 4, face,
              little_endian<double>(4, 0, 0, 1, 1, 0, 0, 4, 0, 0, 0, 1e30) + quad)};
}

std::vector<std::string> stl_seeds() {
  const std::string loop = "outer loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1e0 0\nendloop\n";
  const std::string facet =
      little_endian<float>(0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0) + little_endian<std::uint16_t>(0);
  return {"solid a\nfacet normal 0 0 1\n" + loop + "endfacet\nendsolid a\n",
          "solid\r\nendsolid\r\nSOLID b\nfacet\n" + loop + "endfacet\nendsolid",
          "solid" + std::string(75, ' ') + little_endian<std::uint32_t>(2) + facet + facet};
}

std::vector<std::string> obj_seeds() {
  return {"v 4 0 0\nv 1 1 0\nv 0 4 0\nv 0 0 0 1\nusemtl oak # a\nf 1 2 3 4\nf -1 -2 -3\n",
          "# a\r\nf 1/1/1 2//1 \\\r\n3/1 1 3 2 4\nvt 0 0\nv 0 0 0\nv 1 0 0\nv 0 1 0\nv .5 2 1e9"};
}

std::vector<std::string> npy_seeds() {
  return {npy("<f4", "False", "(2, 3)", little_endian<float>(1, 2, 3, 4, 5, 6)),
          npy("<f8", "True", "(2, 2)", little_endian<double>(1, 2, 3, 1e30), 2),
          npy(">i2", "False", "(1L, 4L)", little_endian<std::int16_t>(1, 2, 3, -4), 3),
          npy("|u1", "False", "(3,)", "abc")};
}

std::vector<std::string> table_seeds() {
  return {"1 2 3\n4 5 6 # a\n",
          "\xEF\xBB\xBFScan 7\r\nid;X (m);Y (m);Z (m)\r\n\r\n1;1,5;2;3\r\n2;4;5,25;6\r\n",
          ",x,y,name\n0,1.5,2,\"a,\n\"\"b\"\n1,3,4,c\n",
          "name,x,y\na,1,2\n#2,3,4\n",
          "# px py pz w\n1e0 2 3 4\n",
          "2\n1\t\t2\t3\n4\t\t5\t6\n",
          "2\nwater\nO 0 0 0\nH 1 0 0\n",
          "\"x\"|\"y\"\n\"a\"|1|2\n",
          "//ox,oy,oz,dx,dy,dz,tmax\n0,0,1,0,0,-1,inf\n"};
}

std::vector<std::string> xyz_seeds() {
  return {
      "1\nLattice=\"4 0 0 1 5 0 0 0 6\" pbc=\"T F T\" Properties=species:S:1:pos:R:3:q:R:1\n"
      "O 1 2 3D0 -1\n",
      "1\nlattice=[[4, 0, 0], [0, 5, 0], [0, 0, 0]] a='b\\'c'\n1 2 3\n",
      "1\n\nCu 0 0 1*^-1\nVEC1 4 0 0\nInChI=1S/Cu\n",
      "1\na\nH 0 0 0\n2\nb\nH 1 0 0 # c\nO 0 1 0\n"};
}

std::vector<std::string> lammps_seeds() {
  const std::string bounds = "0 4 xlo xhi\n0 5 ylo yhi\n-1 1 zlo zhi\n";
  const std::string frame = "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS ";
  const std::string upright = frame + "pp pp fs\n0 4\n0 5\n0 6\nITEM: ATOMS id x y z\n";
  return {"a\n2 atoms\n" + bounds + "1 0 0 xy xz yz\nAtoms # full\n2 1 1 0 1 2 3\n1 1 1 0 0 0 0\n",
          "a\n1 atoms\n1 bonds\n" + bounds + "Atoms\n1 1 1 1 2 0 0 0 1\nBonds\n1 1 1 1\n",
          "a\n1 atoms\n4 0 0 avec\n1 5 0 bvec\n0 0 6 cvec\n0 0 0 abc origin\nAtoms\n1 1 1 2 3D0\n",
          upright + "2 1 2 3\n1 0 0 0\n" + upright + "1 1 2 3\n2 0 0 0\n",
          frame + "xy xz yz pp pp pp\n0 4 1\n0 5 0\n0 6 -1\nITEM: ATOMS xsu ys\n.5 .5\n0 1\n",
          frame + "abc origin\n4 0 0 0\n0 5 0 0\n0 0 6 1\nITEM: ATOMS\n1 1 0 0 0\n2 1 .5 .5 .5\n"};
}

}  // namespace mortree::io::fuzz

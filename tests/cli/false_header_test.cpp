#include <cstdint>

#include "support.hpp"

namespace mortree::cli::test {
namespace {

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define MORTREE_HAS_ASAN
#endif
#endif

// AddressSanitizer reserves terabytes of addresses, so it needs a cap of its own.
#if defined(__SANITIZE_ADDRESS__) || defined(MORTREE_HAS_ASAN)
constexpr const char* one_gigabyte_cap =
    "export ASAN_OPTIONS=$ASAN_OPTIONS:max_allocation_size_mb=1000; ";
#else
constexpr const char* one_gigabyte_cap = "ulimit -v 1000000; ";
#endif

std::string words(std::initializer_list<std::size_t> values) {
  std::string bytes;
  for (const std::size_t value : values) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(value >> shift);
  }
  return bytes;
}

std::string crc32(const std::string& bytes) {
  std::uint32_t rest = 0xFFFFFFFF;
  for (const char byte : bytes) {
    rest ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest % 2 * 0xEDB88320);
  }
  return words({~rest});
}

/// A .mtree with right checksums, whose last section claims `missing` bytes more than it has.
std::string tree_file(const std::map<std::string, std::string>& sections, std::size_t missing = 0) {
  std::string head = "\x89MTREE\r\n" + words({1, sections.size()});
  std::string body;
  for (const auto& [tag, bytes] : sections) {
    const std::size_t size = bytes.size() + (tag == sections.rbegin()->first ? missing : 0);
    head += tag + crc32(bytes) + words({size, size >> 32});
    body += bytes;
  }
  return head + crc32(head) + body;
}

std::string gltf_json(const std::string& buffer, const std::string& view_bytes,
                      const std::string& accessor) {
  return R"({"asset":{"version":"2.0"},"meshes":[{"primitives":[{"attributes":{"POSITION":0}}]}],)"
         R"("buffers":[{)" +
         buffer + R"(}],"bufferViews":[{"buffer":0,"byteLength":)" + view_bytes +
         R"(}],"accessors":[{"componentType":5126,"type":"VEC3",)" + accessor + "}]}";
}

std::string glb(std::string json) {
  json.resize((json.size() + 3) / 4 * 4, ' ');
  return "glTF" + words({2, 40 + json.size(), json.size()}) + "JSON" + json + words({12}) +
         std::string("BIN\0", 4) + words({0, 0, 0});
}

}  // namespace

TEST_CASE_FIXTURE(Folder, "a header that claims more than its file holds is refused within 1 GB") {
  constexpr std::size_t many = 600'000'000;
  const std::string count = std::to_string(many);
  const std::string point = words({0, 0, 0});
  const auto check_claim = [&](const std::string& name, const std::string& bytes,
                               const std::string& cause, const std::string& command = "info") {
    write(name, bytes);
    const std::string run = R"("$PROGRAM" --backend cpu )" + command + " " + name;
    check_fails(one_gigabyte_cap + ("OMP_NUM_THREADS=1 " + run), 1, cause);
  };

  const auto ply = [](const std::string& format, const std::string& vertices,
                      const std::string& faces) {
    return "ply\nformat " + format + " 1.0\nelement vertex " + vertices +
           "\nproperty float x\nproperty float y\nproperty float z\nelement face " + faces +
           "\nproperty list int int vertex_indices\nend_header\n";
  };
  const std::string binary = "binary_little_endian";
  check_claim("a.ply", ply("ascii", count, "0") + "0 0 0\n", "cannot hold " + count);
  check_claim("a.ply", ply(binary, count, "0") + point, "cannot hold " + count);
  check_claim("a.ply", ply(binary, "1", count) + point + point, "cannot hold " + count);
  check_claim("a.ply", ply(binary, "1", "1") + point + words({many}) + point, "cut off");
  check_claim("a.stl", std::string(80, ' ') + words({many}) + point, "declares " + count);
  check_claim("a.obj", "v 0 0 0\nf 1 1 " + count, "index " + count + " is out of range");

  write("t.obj", triangle_obj);
  const std::string npy = std::string("\x93NUMPY\2\0", 8);
  const std::string shape = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + count + ", 6)}";
  const std::string long_array = npy + words({shape.size()}) + shape + point;
  const std::string long_header = npy + words({0xFFFFFFFF}) + shape;
  for (const char* command : {"info", "trace t.obj"}) {
    check_claim("a.npy", long_array, "declares " + count, command);
    check_claim("a.npy", long_header, "cut off in its header", command);
    check_claim("a.txt", count + "\n0 0 1 0 0 -1\n", "after 1 of the " + count, command);
  }

  check_claim("a.xyz", count + "\nwater\nO 0 0 0\n", "after 1 of the " + count);
  check_claim("a.xyz", count + "\nLattice=\"1 1 1\"\nO 0 0 0\n", "after 1 of the " + count);
  check_claim("a.xyz", "1\nProperties=pos:R:3:q:R:" + count + "\n0 0 0\n", "but needs");
  check_claim("a.data", "\n" + count + " atoms\nAtoms\n1 1 0 0 0\n", "declares " + count);
  check_claim("a.dump", "ITEM: NUMBER OF ATOMS\n" + count + "\nITEM: ATOMS x y z\n0 0 0\n",
              "declares " + count);

  const std::string one = R"("bufferView":0,"count":1)";
  const std::string all = R"("bufferView":0,"count":)" + count;
  const std::string small = R"("byteLength":12)";
  const std::string large = R"("byteLength":4000000000)";
  const std::string sparse = R"(,"sparse":{"values":{"bufferView":0},)"
                             R"("indices":{"bufferView":0,"componentType":5121},"count":)";
  write("a.bin", point);
  check_claim("a.glb", "glTF" + words({2, 0xFFFFFFFF}) + point, "the header declares");
  check_claim("a.glb", "glTF" + words({2, 20, 0xFFFFFFF0}) + "JSON", "runs past the end");
  check_claim("a.glb", glb(gltf_json(large, "12", one)), "byteLength");
  check_claim("a.glb", glb(gltf_json(small, "8000000000", all)), "runs past the 12 bytes");
  check_claim("a.glb", glb(gltf_json(small, "12", all)), count + " elements run past");
  check_claim("a.glb", glb(gltf_json(small, "12", one + sparse + count + "}")), "run past");
  check_claim("a.glb", glb(gltf_json(small, "12", R"("count":)" + count + sparse + "1}")),
              "too many for the 12 bytes");
  check_claim("a.gltf", gltf_json(large + R"(,"uri":"a.bin")", "12", one), "size mismatch");
  check_claim("a.gltf",
              gltf_json(large + R"(,"uri":"data:application/octet-stream;base64,AAAA")", "3", one),
              "size mismatch");

  std::map<std::string, std::string> tree{{"INFO", words({0, 3, 4, many})},
                                          {"MODL", words({3, many, 0})},
                                          {"TREE", words({32, 1, 1, 0})},
                                          {"TRIS", ""},
                                          {"VERT", point}};
  check_claim("a.mtree", tree_file(tree, 12 * (many - 1)), "the file is cut off");
  check_claim("a.mtree", tree_file(tree), "'VERT' has 12 bytes");
  tree["INFO"] = words({0, 3, 4, 1});
  tree["MODL"] = words({3, 1, 0});
  tree["TREE"] = words({32, 3 * many, 1, 0});
  tree["NODE"] = "ab";
  check_claim("a.mtree", tree_file(tree), "'NODE' has 2 bytes");
}

}  // namespace mortree::cli::test

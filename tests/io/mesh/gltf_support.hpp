#pragma once

#include "io/support.hpp"

namespace mortree::io::test {

inline Points square() { return {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {1, 1, 0}}; }

/// A file's parts as JSON. As it stands, it is a square of two triangles.
struct Gltf {
  std::string buffer =
      pack<float>({0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 1, 0}) + pack<std::uint16_t>({0, 1, 2, 2, 1, 3});
  std::string views =
      R"({"buffer":0,"byteLength":48},{"buffer":0,"byteOffset":48,"byteLength":12})";
  std::string accessors = R"({"bufferView":0,"componentType":5126,"count":4,"type":"VEC3"},)"
                          R"({"bufferView":1,"componentType":5123,"count":6,"type":"SCALAR"})";
  std::string primitives = R"({"attributes":{"POSITION":0},"indices":1})";
  std::string nodes = R"({"mesh":0})";
  std::string rest = R"(,"scenes":[{"nodes":[0]}])";

  /// Adds a view, whose number is 2 the first time.
  void add_view(const std::string& bytes, const std::string& more = "") {
    views += R"(,{"buffer":0,"byteOffset":)" + std::to_string(buffer.size()) + R"(,"byteLength":)" +
             std::to_string(bytes.size()) + more + "}";
    buffer += bytes + std::string((4 - bytes.size() % 4) % 4, '\0');
  }

  /// Adds a view and an accessor of it, both numbered 2 the first time.
  void add(const std::string& bytes, const std::string& fields, const std::string& more = "") {
    const auto view = std::count(views.begin(), views.end(), '{');
    add_view(bytes, more);
    accessors += R"(,{"bufferView":)" + std::to_string(view) + "," + fields + "}";
  }

  std::string json(const std::string& uri = "") const {
    return R"({"asset":{"version":"2.0"},"buffers":[{)" +
           (uri.empty() ? "" : R"("uri":")" + uri + "\",") + R"("byteLength":)" +
           std::to_string(buffer.size()) + R"(}],"bufferViews":[)" + views + R"(],"accessors":[)" +
           accessors + R"(],"meshes":[{"primitives":[)" + primitives + R"(]}],"nodes":[)" + nodes +
           "]" + rest + "}";
  }

  std::string glb(const std::string& from = "?", const std::string& to = "") const {
    std::string text = replaced(json(), from, to);
    text.resize((text.size() + 3) / 4 * 4, ' ');
    const auto size = [](std::size_t value) { return pack({static_cast<std::uint32_t>(value)}); };
    return "glTF" + size(2) + size(28 + text.size() + buffer.size()) + size(text.size()) + "JSON" +
           text + size(buffer.size()) + std::string("BIN\0", 4) + buffer;
  }

  Model<double> model() const { return load_bytes("a.glb", glb()); }
  SceneModel<double> scene() const { return load_scene<double>(write_file("a.glb", glb())); }
};

}  // namespace mortree::io::test

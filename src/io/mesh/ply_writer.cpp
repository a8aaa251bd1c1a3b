#include <cmath>
#include <set>

#include <mortree/detail/core/profile.hpp>
#include <mortree/io.hpp>

#include "io/file.hpp"
#include "io/mtree/fields.hpp"
#include "io/output_file.hpp"

namespace mortree::io {
namespace detail {
namespace {

template <class Value>
std::string ply_type_name(const Value* /*kind*/) {
  if (std::is_floating_point_v<Value>) return sizeof(Value) == 4 ? "float" : "double";
  const char* sign = std::is_signed_v<Value> ? "" : "u";
  if (sizeof(Value) == 1) return join(sign, "char");
  return join(sign, sizeof(Value) == 2 ? "short" : "int");
}

/// Readers split a header's lines at spaces, and ours takes names in any case.
void check_property_names(const std::vector<PointProperty>& properties) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  std::set<std::string> in_use{"x", "y", "z"};
  for (const PointProperty& property : properties) {
    const std::string& name = property.name;
    if (name.empty() || !std::all_of(name.begin(), name.end(), is_visible)) {
      fail("the property name ", quote(name), " is not one word of ASCII");
    }
    if (!in_use.insert(to_lower(name)).second) {
      fail("the property name ", quote(name), " is already in use");
    }
  }
}

template <class T>
std::string checked_ply_header(Span<const Vec<T, 3>, Host> points,
                               const std::vector<PointProperty>& properties) {
  if (points.size() > max_count) fail("more than ", max_count, " points");
  check_property_names(properties);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const auto [x, y, z] = points[i];
    if (!std::isfinite(x) || !std::isfinite(y) || !std::isfinite(z)) {
      fail("point ", i, " is not finite");
    }
  }

  std::string header =
      join("ply\nformat binary_little_endian 1.0\nelement vertex ", points.size(), "\n");
  const auto declare = [&](const auto* kind, const std::string& name) {
    header += join("property ", ply_type_name(kind), " ", name, "\n");
  };
  for (const char* axis : {"x", "y", "z"}) declare(static_cast<const T*>(nullptr), axis);
  for (const PointProperty& property : properties) {
    const auto count = std::visit([](auto values) { return values.size(); }, property.values);
    if (count != points.size()) {
      fail("property ", quote(property.name), " has ", count, " values for ", points.size(),
           " points");
    }
    std::visit([&](auto values) { declare(values.data(), property.name); }, property.values);
  }
  return header + "end_header\n";
}

template <class T>
void write_ply_points(const std::filesystem::path& path, Span<const Vec<T, 3>, Host> points,
                      const std::vector<PointProperty>& properties) {
  std::string bytes = naming_file(path, [&] {
    const std::string extension = to_lower(path.extension().string());
    if (extension != ".ply") fail("points are saved as .ply, and not as ", quote(extension));
    return checked_ply_header(points, properties);
  });

  constexpr std::size_t bytes_at_a_time = 1 << 16;
  OutputFile file(path);
  for (std::size_t i = 0; i < points.size(); ++i) {
    put<T>(bytes, points[i].x, points[i].y, points[i].z);
    const auto put_value = [&](auto values) {
      put<std::decay_t<decltype(values[i])>>(bytes, values[i]);
    };
    for (const PointProperty& property : properties) std::visit(put_value, property.values);
    if (bytes.size() < bytes_at_a_time) continue;
    file.write(bytes);
    bytes.clear();
  }
  file.write(bytes);
  file.sync();
  file.commit();
}

}  // namespace
}  // namespace detail

void save_points(const std::filesystem::path& path, const AnyHostSpan<Vec3f, Vec3d>& points,
                 const std::vector<PointProperty>& properties) {
  const mortree::detail::ProfileRange range("io::save_points");
  std::visit([&](auto span) { detail::write_ply_points(path, span, properties); }, points);
}

}  // namespace mortree::io

#include <cmath>
#include <utility>

#include "io/binary.hpp"
#include "io/mesh/gltf.hpp"
#include "io/number.hpp"

namespace mortree::io::detail {
namespace {

ScalarType scalar_type(int component_type) {
  switch (component_type) {
    case TINYGLTF_COMPONENT_TYPE_BYTE:
      return {ScalarKind::signed_integer, 1};
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_BYTE:
      return {ScalarKind::unsigned_integer, 1};
    case TINYGLTF_COMPONENT_TYPE_SHORT:
      return {ScalarKind::signed_integer, 2};
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_SHORT:
      return {ScalarKind::unsigned_integer, 2};
    case TINYGLTF_COMPONENT_TYPE_UNSIGNED_INT:
      return {ScalarKind::unsigned_integer, 4};
    case TINYGLTF_COMPONENT_TYPE_FLOAT:
      return {ScalarKind::real, 4};
    default:
      fail(component_type, " is not a component type");
  }
}

/// Elements of `width` components in a buffer view.
struct Run {
  int view;
  std::size_t offset;
  std::size_t count;
  std::size_t width;
  ScalarType type;
};

std::vector<double> read_run(const tinygltf::Model& file, const Run& run) {
  const tinygltf::BufferView& view = item_at(file.bufferViews, run.view, "buffer view");
  const std::vector<unsigned char>& buffer = item_at(file.buffers, view.buffer, "buffer").data;
  if (view.byteOffset > buffer.size() || view.byteLength > buffer.size() - view.byteOffset) {
    fail("buffer view ", run.view, " runs past the ", buffer.size(), " bytes of its buffer");
  }
  if (run.count == 0) return {};
  const std::size_t size = run.width * run.type.size;
  const std::size_t stride = view.byteStride == 0 ? size : view.byteStride;
  if (stride < size) fail("the stride of ", stride, " bytes is less than an element's ", size);
  const std::size_t room = view.byteLength - std::min(run.offset, view.byteLength);
  if (room < size || run.count - 1 > (room - size) / stride) {
    fail(run.count, " elements run past the ", view.byteLength, " bytes of buffer view ", run.view);
  }

  const char* const first = reinterpret_cast<const char*>(&buffer[view.byteOffset + run.offset]);
  std::vector<double> values(run.count * run.width);
  for (std::size_t i = 0; i < run.count; ++i) {
    for (std::size_t j = 0; j < run.width; ++j) {
      values[i * run.width + j] =
          read_scalar(first + i * stride + j * run.type.size, run.type, ByteOrder::little);
    }
  }
  return values;
}

/// A sparse accessor with no view starts from zeros, which take no room in the file. Real geometry
/// takes some, so the file's size still bounds the count.
std::vector<double> zeros(const tinygltf::Model& file, const tinygltf::Accessor& accessor,
                          std::size_t width) {
  if (!accessor.sparse.isSparse) fail("it has no buffer view");
  const std::size_t bytes = buffer_bytes(file);
  if (accessor.count > bytes) {
    fail(accessor.count, " elements are too many for the ", bytes, " bytes of the buffers");
  }
  return std::vector<double>(accessor.count * width);
}

void apply_sparse(const tinygltf::Model& file, const tinygltf::Accessor& accessor,
                  std::size_t width, std::vector<double>& values) {
  const auto& sparse = accessor.sparse;
  const auto count = static_cast<std::size_t>(sparse.count);
  const ScalarType index_type = scalar_type(sparse.indices.componentType);
  if (index_type.kind != ScalarKind::unsigned_integer) fail("sparse indices must be unsigned");
  const std::vector<double> indices =
      read_run(file, {sparse.indices.bufferView,
                      static_cast<std::size_t>(sparse.indices.byteOffset), count, 1, index_type});
  const std::vector<double> changes =
      read_run(file, {sparse.values.bufferView, static_cast<std::size_t>(sparse.values.byteOffset),
                      count, width, scalar_type(accessor.componentType)});
  for (std::size_t i = 0; i < count; ++i) {
    const auto index = static_cast<std::size_t>(indices[i]);
    if (index >= accessor.count) {
      fail("sparse index ", index, " is out of range; there are ", accessor.count, " elements");
    }
    std::copy_n(&changes[i * width], width, &values[index * width]);
  }
}

}  // namespace

std::vector<double> read_accessor(const tinygltf::Model& file, int index, std::size_t width) {
  const tinygltf::Accessor& accessor = item_at(file.accessors, index, "accessor");
  return within("accessor", index, [&] {
    // The code of a vector type is its size.
    const auto [code, name] = width == 1 ? std::pair(TINYGLTF_TYPE_SCALAR, join("SCALAR"))
                              : width == 16
                                  ? std::pair(TINYGLTF_TYPE_MAT4, join("MAT4"))
                                  : std::pair(static_cast<int>(width), join("VEC", width));
    if (accessor.type != code) fail("its type must be ", name);
    const ScalarType type = scalar_type(accessor.componentType);
    std::vector<double> values = accessor.bufferView == -1
                                     ? zeros(file, accessor, width)
                                     : read_run(file, {accessor.bufferView, accessor.byteOffset,
                                                       accessor.count, width, type});
    if (accessor.sparse.isSparse) apply_sparse(file, accessor, width, values);

    if (accessor.normalized && type.kind != ScalarKind::real) {
      const std::size_t bits = 8 * type.size - (type.kind == ScalarKind::signed_integer ? 1 : 0);
      const auto greatest = static_cast<double>((std::uint64_t{1} << bits) - 1);
      for (double& value : values) value = std::max(value / greatest, -1.0);
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isfinite(values[i])) fail("element ", i / width, " is not finite");
    }
    return values;
  });
}

ReuseBudget::ReuseBudget(const tinygltf::Model& file) : file_(file), bytes_(buffer_bytes(file)) {}

std::size_t ReuseBudget::count_of(int accessor) const {
  const auto position = static_cast<std::size_t>(accessor);
  if (position >= file_.accessors.size()) return 0;
  return file_.accessors[position].count <= bytes_ ? file_.accessors[position].count : 0;
}

void ReuseBudget::spend(std::size_t elements) {
  spent_ += elements;
  const std::size_t most = (std::size_t{1} << 26) + 4 * bytes_;
  if (spent_ <= most) return;
  fail("the file reuses its accessors for ", spent_, " elements, and the limit for its size is ",
       most, "; let nodes share a mesh, or give each mesh only its own vertices");
}

}  // namespace mortree::io::detail

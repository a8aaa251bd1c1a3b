#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <mortree/input.hpp>

// Arrays on their way from Python and back, with no word of their framework.
namespace mortree::python {

/// The device of an array on the CPU, where others have the index of their GPU.
inline constexpr int host = -1;

template <class T>
constexpr const char* dtype_name() {
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float32" : "float64";
  if constexpr (sizeof(T) == 1) return "bool";
  return sizeof(T) == 4 ? "int32" : "int64";
}

/// One of the caller's arrays, with strides in bytes. A 1D array is one column.
struct Matrix {
  const char* data = nullptr;
  std::size_t rows = 0, columns = 0;
  std::size_t row_stride = 0, column_stride = 0;

  template <class T>
  MORTREE_HOST_DEVICE T at(std::size_t row, std::size_t column = 0) const {
    return *reinterpret_cast<const T*>(data + row * row_stride + column * column_stride);
  }

  template <class T, int D, class Memory>
  Points<T, D, Memory> as_points() const {
    return points<D>(Memory{}, reinterpret_cast<const T*>(data), rows, row_stride, column_stride);
  }
};

/// Refuses more rows than the library takes, as it would, but before memory is set aside for them.
inline void require_countable(const Matrix& matrix, const char* rows_are) {
  if (matrix.rows <= static_cast<std::size_t>(max_count)) return;
  throw InputError(std::to_string(matrix.rows) + " " + rows_are + " are past the limit of " +
                   std::to_string(max_count));
}

/// One number for all rows, unless `each` has one for each.
struct PerRow {
  double all = 0;
  Matrix each;
};

/// Memory on the host or on a GPU, which lives for as long as any copy of its `owner`.
struct Block {
  void* data = nullptr;
  std::shared_ptr<void> owner;
  bool is_lent = false;  ///< Whether the caller's framework gave it. Its owner is then Python's.
  int device = host;
};

/// `size` scalars, which the Python side gives their shape.
struct Result {
  Block block;
  const char* dtype;
  std::size_t size;

  /// The name of a number's type ends in its bits.
  std::size_t bytes() const {
    const char last = std::string_view(dtype).back();
    return size * (last == '4' ? 8 : (last == '2' ? 4 : 1));
  }
};
using Results = std::vector<Result>;

/// Hands a container to Python without a copy, as scalars of type T.
template <class T, class Container>
Result host_result(Container container) {
  const auto owner = std::make_shared<Container>(std::move(container));
  return {{owner->data(), owner},
          dtype_name<T>(),
          owner->size() * sizeof(typename Container::value_type) / sizeof(T)};
}

}  // namespace mortree::python

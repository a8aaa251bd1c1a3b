#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <mortree/input.hpp>

// Arrays on their way from Python and back, with no word of their framework.
namespace mortree::python {

/// In place of a GPU's index.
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
  detail::Column<T> column(std::size_t index = 0) const {
    return detail::column<T>(data, index * column_stride, row_stride);
  }

  template <class T, int D, class Memory>
  Points<T, D, Memory> as_points() const {
    Points<T, D, Memory> result;
    for (int axis = 0; axis < D; ++axis) {
      result.axes[axis] = column<T>(static_cast<std::size_t>(axis));
    }
    result.count = rows;
    return result;
  }
};

/// One number for all rows, unless `each` has one for each.
struct PerRow {
  double all = 0;
  Matrix each;
};

struct Block {
  void* data = nullptr;
  std::shared_ptr<void> owner;
  bool is_lent = false;  ///< By the caller's framework. The owner is then a Python object.
  int device = host;
};

/// `size` scalars, which the Python side gives their shape.
struct Result {
  Block block;
  const char* dtype;
  std::size_t size;
};
using Results = std::vector<Result>;

template <class T, class Container>
Result host_result(Container container) {
  const auto owner = std::make_shared<Container>(std::move(container));
  return {{owner->data(), owner},
          dtype_name<T>(),
          owner->size() * sizeof(typename Container::value_type) / sizeof(T)};
}

}  // namespace mortree::python

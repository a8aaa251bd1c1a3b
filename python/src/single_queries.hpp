#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <string_view>

#include "trees.hpp"

// One ball or one ray from NumPy, for callers that ask in a loop. The search takes less time than
// letting go of the GIL, exporting arrays and starting a batch call do, so these skip all that.
// Whatever is unusual is declined, and takes the usual way.
namespace mortree::python {

/// The memory of a contiguous array of `size` scalars, or null if the object is anything else.
class ArrayMemory {
 public:
  ArrayMemory(nanobind::handle array, char format, std::size_t size) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
      return;
    }
    const auto bytes = static_cast<std::size_t>(view_.itemsize);
    const bool fits = view_.format == std::string_view(&format, 1) &&
                      static_cast<std::size_t>(view_.len) == size * bytes &&
                      reinterpret_cast<std::uintptr_t>(view_.buf) % bytes == 0;
    if (fits) data = view_.buf;
  }
  ArrayMemory(const ArrayMemory&) = delete;
  ArrayMemory& operator=(const ArrayMemory&) = delete;
  ~ArrayMemory() { PyBuffer_Release(&view_); }

  void* data = nullptr;

 private:
  Py_buffer view_{};
};

inline char format_of(const AnyTree& tree) { return tree.kind.is_double ? 'd' : 'f'; }

/// The sorted ids, or None.
inline nanobind::object single_ball(PointTree& tree, nanobind::handle x, double radius) {
  const ArrayMemory point(x, format_of(tree), tree.kind.dimensions);
  std::vector<Index> ids;
  ids.reserve(64);
  if (point.data == nullptr || !tree.try_ball(point.data, radius, ids)) return nanobind::none();
  std::sort(ids.begin(), ids.end());
  return nanobind::cast(ids);
}

/// Writes the hit into the last three arrays, and returns whether it has.
inline bool single_ray(MeshTree& tree, nanobind::handle origin, nanobind::handle direction,
                       double tmin, double tmax, nanobind::handle t, nanobind::handle triangle,
                       nanobind::handle uv) {
  const char real = format_of(tree);
  const ArrayMemory arrays[] = {
      {origin, real, 3}, {direction, real, 3}, {t, real, 1}, {triangle, 'i', 1}, {uv, real, 2}};
  const auto is_there = [](const ArrayMemory& array) { return array.data != nullptr; };
  return std::all_of(std::begin(arrays), std::end(arrays), is_there) &&
         tree.try_ray({arrays[0].data, arrays[1].data, tmin, tmax, arrays[2].data,
                       static_cast<Index*>(arrays[3].data), arrays[4].data});
}

}  // namespace mortree::python

#pragma once

#include <cstddef>
#include <vector>

#include <mortree/io.hpp>

#include "io/number.hpp"
#include "io/text.hpp"

namespace mortree::io::detail {

/// Clipping ears takes quadratic time, so a larger polygon must be convex.
inline constexpr std::size_t max_concave_corners = 10000;

/// A file's faces, kept whole because their vertices may come after them.
struct Polygons {
  std::vector<Index> corners;
  std::vector<std::size_t> ends;   ///< Where in `corners` each polygon stops.
  std::vector<Index> materials{};  ///< One for each polygon, or none at all.

  void close() { ends.push_back(corners.size()); }
};

/// Gives n - 2 triangles for each polygon of n >= 3 corners, in order and with its winding. They
/// cover a flat polygon exactly if it doesn't cross itself; it may touch itself, as along the
/// bridge to a hole. Every corner must index a finite vertex. `first_face_number` is for messages.
template <class T>
std::vector<Vec3i> triangulate(const std::vector<Vec<T, 3>>& vertices, const Polygons& polygons,
                               std::size_t first_face_number);

/// Gives a model the triangles of the polygons, and the face and material of each. A vertex that
/// is not finite can be skipped only if no face has it, so that no triangle changes its id.
template <class T>
void set_triangles(Model<T>& model, const Polygons& polygons, std::size_t first_face_number) {
  for (std::size_t face = 0, corner = 0; face < polygons.ends.size(); ++face) {
    for (; corner < polygons.ends[face]; ++corner) {
      if (is_finite_point(model.vertices[static_cast<std::size_t>(polygons.corners[corner])]))
        continue;
      fail("face ", face + first_face_number, ": it has a vertex that is not finite");
    }
  }
  model.triangles = triangulate(model.vertices, polygons, first_face_number);
  model.faces.reserve(model.triangles.size());
  model.materials.reserve(model.triangles.size());
  for (std::size_t face = 0, begin = 0; face < polygons.ends.size(); ++face) {
    for (std::size_t corner = begin + 2; corner < polygons.ends[face]; ++corner) {
      model.faces.push_back(static_cast<Index>(face));
      model.materials.push_back(polygons.materials.empty() ? -1 : polygons.materials[face]);
    }
    begin = polygons.ends[face];
  }
}

}  // namespace mortree::io::detail

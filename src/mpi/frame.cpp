#include "mpi/frame.hpp"

#include <mortree/detail/tree/tree_storage.hpp>

#include "mpi/channel.hpp"
#include "shapes/instantiate.hpp"
#include "tree/make_lattice.hpp"

namespace mortree::mpi::detail {
namespace {

double length_of(const Vec3d& vector) { return root(dot(vector, vector)); }

/// Gives each open axis a normal at right angles to the periodic vectors and to the others, as
/// near to a coordinate axis as can be. In open space, the frame is the identity.
void add_open_normals(const Vec3d (&units)[3], const Vec3d (&duals)[3], Frame& frame) {
  for (int axis = 0; axis < 3; ++axis) {
    if (frame.periods[axis] != 0) continue;
    Vec3d best{};
    for (int turn = 0; turn < 3; ++turn) {
      Vec3d rest{};
      rest[(axis + turn) % 3] = 1;
      for (int other = 0; other < 3; ++other) {
        const bool is_open = frame.periods[other] == 0;
        const Vec3d& along = is_open ? frame.normals[other] : units[other];
        rest = rest - along * dot(rest, is_open ? along : duals[other]);
      }
      if (dot(rest, rest) > dot(best, best)) best = rest;
    }
    frame.normals[axis] = best * (1 / length_of(best));
  }
}

/// Sets the normals, the periods and the skew, which depend on the cell alone. Returns the volume
/// between the cell's unit vectors.
double orient(const Cell3d& cell, Frame& frame) {
  Vec3d units[3] = {};
  Vec3d duals[3];
  for (int axis = 0; axis < 3; ++axis) {
    if (cell.periodic[axis]) units[axis] = cell.vectors[axis] * (1 / length_of(cell.vectors[axis]));
  }
  const double volume = find_duals(units, duals);
  for (int axis = 0; axis < 3; ++axis) {
    if (!cell.periodic[axis]) continue;
    frame.normals[axis] = duals[axis] * (1 / length_of(duals[axis]));
    frame.periods[axis] = length_of(cell.vectors[axis]) / length_of(duals[axis]);
  }
  add_open_normals(units, duals, frame);
  // Gershgorin's bound on the greatest eigenvalue of the normals' Gram matrix.
  for (const Vec3d& normal : frame.normals) {
    frame.skew = greater(frame.skew, dot(magnitudes(frame.place(normal)), Vec3d{1, 1, 1}));
  }
  return volume;
}

/// Sets the margins by which two places may lie farther apart than the radius r, though a query
/// finds the pair.
///
/// Let u be the points' unit roundoff, F the sum of the greatest magnitudes of the coordinates that
/// a shift can change, and for each periodic axis L the sum of the magnitudes of its vector, P its
/// period, and C the most periods that a point lies from the origin. Sums are over those axes.
/// Other coordinates are never wrapped or mixed, so they add only to the term in r. To first order
/// in u:
///
/// - A pair's shift has at most 2C + r/P steps. A query rounds the difference by 2uF, the shift by
///   3u sum(L (2C + r/P)), and their sum, its length and the comparison by under 6ur.
/// - The tree wraps each of the two points by at most C + 1 steps, which rounds it by
///   uF + 4u sum(L (C + 1)).
///
/// Together that is under 7u (2F + sum(L (2C + 2)) + r (2 + sum(L/P))), and `rate` has 16u for the
/// 7u. The rest of it, and the term in 1 / volume, are for the frame's own rounding in double: a
/// normal comes from a cross product of unit vectors that is at least `volume` long, so its error
/// grows as 1 / volume. The factor of that term is an estimate, not a proven bound.
void set_blur(const Cell3d& cell, const Box3d& bounds, double volume, bool is_double,
              Frame& frame) {
  const double rate = (is_double ? rounding_bound<double>() : rounding_bound<float>()) +
                      4 * rounding_bound<double>() / volume;
  Vec3d farthest{};
  for (int along = 0; along < 3; ++along) {
    for (const Vec3d& vector : cell.vectors) {
      if (vector[along] != 0) farthest[along] = greater(bounds.max[along], -bounds.min[along]);
    }
  }
  double sum = 2 * (farthest.x + farthest.y + farthest.z);
  double per_radius = 2;
  for (int axis = 0; axis < 3; ++axis) {
    if (!cell.periodic[axis]) continue;
    const double length = dot(magnitudes(cell.vectors[axis]), Vec3d{1, 1, 1});
    const double cells = dot(magnitudes(frame.normals[axis]), farthest) / frame.periods[axis];
    sum += length * (2 * cells + 2);
    per_radius += length / frame.periods[axis];
  }
  frame.relative_blur = rate * per_radius;
  // Underflow takes less than 3 least normal numbers from a squared distance, and so less than
  // 2^-62 in float, or 2^-510 in double, from a distance.
  frame.blur = rate * sum + (is_double ? 0x1p-500 : 0x1p-60);
}

/// Along a periodic axis the extent is the whole period, as the points' bounds would jump when one
/// crosses a face.
void set_extent(const Box3d& bounds, Frame& frame) {
  for (int axis = 0; axis < 3; ++axis) {
    frame.extent.max[axis] = frame.periods[axis];
    if (frame.periods[axis] != 0) continue;
    for (int along = 0; along < 3; ++along) {
      const double low = frame.normals[axis][along] * bounds.min[along];
      const double high = frame.normals[axis][along] * bounds.max[along];
      frame.extent.min[axis] += lesser(low, high);
      frame.extent.max[axis] += greater(low, high);
    }
  }
}

}  // namespace

Box3d box_from_words(const std::uint64_t* words) {
  Box3d box{};
  for (int axis = 0; axis < 3 && words[0] != 0; ++axis) {
    box.min[axis] = -from_ordered_word(words[axis]);
    box.max[axis] = from_ordered_word(words[3 + axis]);
  }
  return box;
}

template <class Backend>
Frame survey_frame(const Backend& backend, Channel& channel, const AnyPoints& points,
                   int dimensions, const Cell3d& cell) {
  const auto& [a, b, c] = cell.vectors;
  const bool is_double = points.x.is_double;
  channel.require_same("cell and type of point", {a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z,
                                                  is_double ? 8.0 : 4.0, 1.0 * dimensions});
  Frame frame{};
  const double volume = orient(cell, frame);

  checked_count(points.count, "points");
  auto found = zeros<std::uint64_t>(backend, 7);
  launch(backend, points.count, SurveyPoints{points, frame, found.data()});
  std::vector<std::uint64_t> words = to_host(backend, found);
  if (words[6] != 0) throw_fault(words[6], {"point", is_double ? 8U : 4U});
  channel.max(words);

  const Box3d bounds = box_from_words(words.data());
  set_blur(cell, bounds, volume, is_double, frame);
  set_extent(bounds, frame);
  return frame;
}

template <class T, int D, class Backend>
Surveyed<T, D> survey_input(const Backend& backend, Channel& channel,
                            const Systems<T, D, typename Backend::Memory>& input) {
  if (input.is_batch()) throw InputError("a batch cannot be spread over ranks");
  if (!input.cells.empty()) require_size("the array of cells", input.cells.size(), 1);
  const Cell<T, D> cell = input.cells.empty() ? input.cell : download(backend, input.cells.data());
  Lattice<T, D> lattice;
  const Fault fault = make_lattice(cell, lattice);
  if (fault != Fault::none) throw_fault(fault_word(fault), {"point", sizeof(T)});

  Cell3d wide{{}, {}};
  for (int axis = 0; axis < D; ++axis) {
    wide.periodic[axis] = cell.periodic[axis];
    for (int along = 0; along < D; ++along) wide.vectors[axis][along] = lattice.given[axis][along];
  }
  const AnyPoints points = AnyPoints::of(input.points);
  return {points, cell, survey_frame(backend, channel, points, D, wide)};
}

#define MORTREE_INSTANTIATE_SURVEY(Backend, Shape, T, D)         \
  template Surveyed<T, D> survey_input(const Backend&, Channel&, \
                                       const Systems<T, D, Backend::Memory>&);
MORTREE_EACH_SHARD(MORTREE_INSTANTIATE_SURVEY)

}  // namespace mortree::mpi::detail

#include "build/fault.hpp"

#include <string>

namespace mortree::detail {
namespace {

std::string describe(Fault fault, Index id, const TreeKind& kind) {
  const std::string number = std::to_string(id);
  const std::string culprit = std::string(kind.noun) + " " + number;
  switch (fault) {
    case Fault::not_finite:
      return culprit + " has a coordinate that is not finite";
    case Fault::too_large:
      return culprit + " has a coordinate past the limit of " +
             (kind.scalar_bytes == 4 ? "1e18 for float; use double" : "1e150 for double");
    case Fault::inverted:
      return culprit + " has a minimum above its maximum";
    case Fault::negative_radius:
      return culprit + " has a negative radius";
    case Fault::vertex_index:
      return culprit + " has a vertex index out of range";
    case Fault::unsorted:
      return culprit + " is less than the one before it: the keys must be sorted";
    case Fault::live_count:
      return "the live count is negative, or more than the input holds";
    case Fault::far_from_cell:
      return culprit + " lies more than " +
             (kind.scalar_bytes == 4
                  ? std::to_string(most_wraps<float>) +
                        " cells from the origin; wrap it or use double"
                  : std::to_string(most_wraps<double>) + " cells from the origin; wrap it");
    case Fault::bad_radius:
      return "radius " + number + " must be zero or more";
    case Fault::too_many_images:
      return "the search reaches too many images of the cell: the limits are " +
             std::to_string(most_steps) + " cells each way and " + std::to_string(most_images) +
             " in all";
    case Fault::bad_starts:
      return "the starts of a batch must rise from 0 to the number of points, and do not at "
             "system " +
             number;
    case Fault::changed_starts:
      return "system " + number + " does not have the points that it was built with";
    case Fault::cell_not_finite:
      return "cell " + number + " has a vector that is not finite, or is past the coordinate limit";
    case Fault::cell_singular:
      return "cell " + number +
             " is singular: a periodic vector is zero, or lies in the line or plane of the others";
    case Fault::cell_skewed:
      return "cell " + number + " is too skewed to search: give a reduced cell of the same lattice";
    default:
      return "cannot refit: the last rebuild failed, or had an input of another size";
  }
}

}  // namespace

void throw_fault(std::uint64_t word, const TreeKind& kind) {
  const Index id = max_count - static_cast<Index>(word >> 8);
  throw InputError(describe(static_cast<Fault>(word & 0xFF), id, kind));
}

}  // namespace mortree::detail

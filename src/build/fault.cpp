#include "build/fault.hpp"

#include <string>

namespace mortree::detail {
namespace {

std::string describe(Fault fault, const std::string& culprit, const TreeKind& kind) {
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
    default:
      return "cannot refit: the last rebuild failed, or had an input of another size";
  }
}

}  // namespace

void throw_fault(std::uint64_t word, const TreeKind& kind) {
  const Index id = max_count - static_cast<Index>(word >> 8);
  throw InputError(describe(static_cast<Fault>(word & 0xFF),
                            std::string(kind.noun) + " " + std::to_string(id), kind));
}

}  // namespace mortree::detail

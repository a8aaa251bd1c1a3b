#include "mesh/winding.hpp"

namespace mortree::detail {
template struct Winding<float, Cpu>;
template struct Winding<double, Cpu>;
}  // namespace mortree::detail

#include "mesh/winding.hpp"

namespace mortree::detail {
template struct Winding<float, Cuda>;
template struct Winding<double, Cuda>;
}  // namespace mortree::detail

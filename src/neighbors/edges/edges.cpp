#include "neighbors/edges/edges.hpp"

#include "neighbors/edges/passes_cpu.hpp"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_EDGES, Cpu, Vec)
}  // namespace mortree::detail

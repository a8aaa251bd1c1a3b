#include "tree/pipeline.hpp"
#include "tree/own_keys.hpp"
#include "tree/systems_builder.hpp"

namespace mortree {

template class RadixTree<Cpu>;
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_MORTON, Cpu, Vec)

namespace detail {
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_BUILDER, Cpu)
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_SYSTEMS_BUILDER, Cpu, Vec)
}  // namespace detail

}  // namespace mortree

#include "build/pipeline.hpp"
#include "build/own_keys.hpp"

namespace mortree {

template class RadixTree<Cpu>;
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_MORTON, Cpu, Vec)

namespace detail {
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_BUILDER, Cpu)
}  // namespace detail

}  // namespace mortree

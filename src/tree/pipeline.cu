#include "tree/own_keys.hpp"
#include "tree/pipeline.hpp"
#include "tree/systems_builder.hpp"

namespace mortree {

template class RadixTree<Cuda>;
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_MORTON, Cuda, Vec)

namespace detail {
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_BUILDER, Cuda)
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_SYSTEMS_BUILDER, Cuda, Vec)
}  // namespace detail

}  // namespace mortree

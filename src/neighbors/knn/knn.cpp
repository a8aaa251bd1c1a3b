#include "neighbors/knn/knn_packet.hpp"

namespace mortree::detail {
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_KNN, Cpu)
}  // namespace mortree::detail

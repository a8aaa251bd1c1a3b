#include "neighbors/knn/knn_warp.cuh"

namespace mortree::detail {
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_KNN, Cuda)
}  // namespace mortree::detail

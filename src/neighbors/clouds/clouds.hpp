#pragma once

#include "neighbors/clouds/cloud_knn.hpp"
#include "neighbors/clouds/farthest.hpp"
#include "shapes/instantiate.hpp"

#define MORTREE_INSTANTIATE_CLOUDS(Backend, Shape, T, D)                     \
  template struct CloudSearches<T, D, Backend>;                              \
  template void run_knn_ways(const Backend&, const Bvh<Vec<T, D>, Backend>&, \
                             const QueryPoints<Vec<T, D>, Backend>&, int,    \
                             const KnnSpans<T, Backend::Memory, D>&, const KnnOptions&);

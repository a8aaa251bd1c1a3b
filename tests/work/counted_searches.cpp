// The CPU's searches once more, with MORTREE_COUNT_WORK, for the few types that the hunt draws.
//
// A program's own definitions come before those of a static or a shared library, so its calls get
// these. The library's inline functions have an ABI tag, and cannot stand in for the ones here.
#include "shapes/instantiate.hpp"

#undef MORTREE_EACH_SPACE
#define MORTREE_EACH_SPACE(X, Backend, Shape) \
  X(Backend, Shape, float, 3)                 \
  X(Backend, Shape, double, 2)
#undef MORTREE_EACH_SOLID
#define MORTREE_EACH_SOLID(X, Backend)

// NOLINTBEGIN(bugprone-suspicious-include)
#include "mesh/closest.cpp"
#include "mesh/collide.cpp"
#include "mesh/winding.cpp"
#include "neighbors/cluster/cluster.cpp"
#include "neighbors/knn/knn.cpp"
#include "neighbors/lists/cell_list.cpp"
#include "neighbors/lists/lists.cpp"
// NOLINTEND(bugprone-suspicious-include)

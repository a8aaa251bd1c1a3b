#pragma once

#include <mortree/vec.hpp>

namespace mortree::detail {

/// A point with its id. In float it takes one read.
template <class T, int D>
struct alignas(16) Candidate {
  Vec<T, D> point;
  Index id;
};

}  // namespace mortree::detail

#pragma once

#include <cstdint>
#include <type_traits>

#include <mortree/detail/core/macros.hpp>

/// Marks a function or lambda that runs on both back ends.
#ifdef __CUDACC__
#define MORTREE_HOST_DEVICE __host__ __device__
#else
#define MORTREE_HOST_DEVICE MORTREE_OWN_COPY
#endif

namespace mortree {

/// A position in the caller's input (an id), in the tree's order (a slot), or among the nodes.
using Index = std::int32_t;

/// A count of pairs, or a position in a list of them.
using Offset = std::int64_t;

/// The id of a missing neighbour or a missed ray.
inline constexpr Index no_id = -1;

/// The most primitives, nodes or queries in one call.
inline constexpr Index max_count = INT32_MAX;

/// The most primitives that a leaf can be asked to hold.
inline constexpr int max_leaf_size = 256;

/// A parameter of type T from which T is not deduced: the caller states it, or another argument
/// does.
template <class T>
using Stated = std::enable_if_t<true, T>;

}  // namespace mortree

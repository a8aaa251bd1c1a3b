#pragma once

#include <cstdint>

/// Marks a function or lambda that runs on both back ends.
#ifdef __CUDACC__
#define MORTREE_HOST_DEVICE __host__ __device__
#else
#define MORTREE_HOST_DEVICE MORTREE_OWN_COPY
#endif

// A linker keeps one copy of an inline function, which may be that of a caller's file without
// optimisation, or with fused multiply-adds. In the library, this gives its copies other names.
#ifdef MORTREE_BUILDING_LIBRARY
#define MORTREE_OWN_COPY __attribute__((abi_tag("library")))
#else
#define MORTREE_OWN_COPY
#endif

// Precedes a host-device template that may be handed a host-only callback.
#if defined(__NVCC__)
#define MORTREE_ANY_CALLBACK _Pragma("nv_exec_check_disable")
#else
#define MORTREE_ANY_CALLBACK
#endif

#define MORTREE_FORCE_INLINE __attribute__((always_inline)) inline

#ifdef __CUDA_ARCH__
#define MORTREE_UNROLL _Pragma("unroll")
#define MORTREE_NO_UNROLL _Pragma("unroll 1")
#else
#define MORTREE_UNROLL
#define MORTREE_NO_UNROLL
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

}  // namespace mortree

#pragma once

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

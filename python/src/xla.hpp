#pragma once

#include <cstdint>

#include "trees.hpp"
#include "xla_abi.hpp"

// The operators as XLA calls them, from threads of its own that do not hold the GIL.
namespace mortree::python {

xla::Handler* xla_handler(bool is_for_gpu);

/// Lets XLA find a tree by its handle, or with null forgets it. It waits for the calls that XLA is
/// in, so the caller must not hold the GIL, and keeps the tree alive until it is forgotten.
void share_with_xla(std::uint64_t handle, AnyTree* tree);

}  // namespace mortree::python

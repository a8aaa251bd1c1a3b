#pragma once

#include <cstddef>

#include "arrays.hpp"

namespace mortree::python {

/// Host memory for a tree or a result. Any thread may let it go.
Block make_host_block(std::size_t bytes, std::size_t alignment);

}  // namespace mortree::python

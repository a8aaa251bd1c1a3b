#pragma once

#include <mortree/config.hpp>
#include <mortree/detail/core/generation.hpp>

namespace mortree::detail {

/// The part of a tree that only the device knows after an asynchronous build. All zero is an empty
/// tree.
struct TreeHeader {
  Index count;
  Index leaf_count;
  Index input_size;  ///< What a refit must bring; zero after a failed build.
  Index was_refitted;
  Offset crown_size;
  Generation generation;  ///< Counts builds and refits.
  Generation built_at;    ///< The generation of the last build.
  Index domain_serial;    ///< Counts the changes from one kind of input to another.
};

}  // namespace mortree::detail

#pragma once

#include "io/text.hpp"

// The command words its messages as the file readers do.
namespace mortree::cli {

using io::detail::fail;
using io::detail::join;
using io::detail::printable;
using io::detail::quote;
using io::detail::to_lower;

}  // namespace mortree::cli

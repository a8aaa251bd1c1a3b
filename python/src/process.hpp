#pragma once

#include <functional>

// How a call on a tree lives with the rest of the process: its threads, its forks, and Ctrl-C.
// Both functions need the GIL.
namespace mortree::python {

/// Call once, at import.
void join_process();

/// Calls `work` without the GIL, and never across a fork. Ctrl-C cancels it, and then runs Python's
/// handler. If that raises nothing, `work` is called again, so it must be able to start over.
void run_call(const std::function<void()>& work);

}  // namespace mortree::python

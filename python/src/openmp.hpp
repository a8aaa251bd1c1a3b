#pragma once

#include <functional>

// GCC's OpenMP keeps a pool of threads for each thread that has started a parallel loop. A forked
// child inherits the record of the pool but not the threads, and would wait for them for ever.
namespace mortree::python {

/// Call at import. The process may be a child whose parent used OpenMP without this module.
void distrust_inherited_pool();

/// Ends this thread's pool, if the OpenMP in the process is able to.
void end_pool_before_fork();
void distrust_pool_after_fork();

/// Calls `work`, whose parallel loops then have threads that exist.
void run_with_live_threads(const std::function<void()>& work);

}  // namespace mortree::python

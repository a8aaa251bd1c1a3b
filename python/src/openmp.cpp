#include "openmp.hpp"

#include <dlfcn.h>
#include <omp.h>
#ifdef __linux__
#include <link.h>
#endif

#include <cstdlib>
#include <exception>
#include <fstream>
#include <sstream>
#include <string>

namespace mortree::python {
namespace {

thread_local bool pool_may_be_dead = false;  ///< Its threads may have been left behind by a fork.
thread_local bool pool_was_ended = false;    ///< Whether the pool was ended before the last fork.
bool may_lack_fork_handlers = false;

/// The loaded library that holds a function. It is never closed, as this module never is.
template <class Function>
void* library_of(Function* function) {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(function), &info) == 0) return nullptr;
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

/// The OpenMP that runs this module's loops. A process can hold several.
void* openmp_library() {
  static void* const library = library_of(&omp_get_max_threads);
  return library;
}

/// LLVM's and Intel's OpenMP start a new pool in a child by themselves, unless the old was paused.
bool survives_forks() {
  static const bool survives =
      openmp_library() != nullptr && dlsym(openmp_library(), "__kmpc_fork_call") != nullptr;
  return survives;
}

#ifdef __linux__
bool was_forked_without_exec() {
  constexpr unsigned forked_without_exec = 0x40;  // PF_FORKNOEXEC
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status, '\0');
  // The flags are the seventh field after the program's name, which may hold any character.
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < 6; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & forked_without_exec) != 0;
}

bool was_openmp_loaded_first() {
  const auto place_of = [](void* library) {
    const link_map* place = nullptr;
    if (library != nullptr) dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&place));
    return place;
  };
  const link_map* own = place_of(library_of(&was_openmp_loaded_first));
  for (const link_map* each = place_of(openmp_library()); each != nullptr; each = each->l_next) {
    if (each == own) return true;
  }
  return false;
}
#endif

/// scikit-learn sets KMP_INIT_AT_FORK to false for the whole process, which makes LLVM's OpenMP
/// leave out its fork handlers. The variable is read once, at the first call.
void start_with_fork_handlers() {
  constexpr const char* name = "KMP_INIT_AT_FORK";
  const char* value = std::getenv(name);
  if (value == nullptr) return;
  const std::string kept = value;
  unsetenv(name);
  omp_get_max_threads();
  setenv(name, kept.c_str(), 1);
#ifdef __linux__
  may_lack_fork_handlers = was_openmp_loaded_first();
#endif
}

/// Without its fork handlers, LLVM's OpenMP would wait in a child for the parent's threads.
void keep_child_off_dead_pool() {
  if (may_lack_fork_handlers) omp_set_max_active_levels(0);  // Every loop then runs on its caller.
}

}  // namespace

void distrust_inherited_pool() {
  if (survives_forks()) start_with_fork_handlers();
#ifdef __linux__
  if (!was_forked_without_exec()) return;
  pool_may_be_dead = !survives_forks() && was_openmp_loaded_first();
  keep_child_off_dead_pool();
#endif
}

// The function is from OpenMP 5, and is looked up by name: PyTorch 2.6 and earlier bring an older
// libgomp, with which a module that links to it cannot be loaded.
void end_pool_before_fork() {
  if (survives_forks()) return;
  constexpr int softly = 1;  // omp_pause_soft
  void* library = openmp_library();
  void* pause = library != nullptr ? dlsym(library, "omp_pause_resource_all") : nullptr;
  pool_was_ended =
      pause != nullptr && !pool_may_be_dead && reinterpret_cast<int (*)(int)>(pause)(softly) == 0;
}

void distrust_pool_after_fork() {
  pool_may_be_dead = !survives_forks() && !pool_was_ended;
  keep_child_off_dead_pool();
}

void run_with_live_threads(const std::function<void()>& work) {
  if (!pool_may_be_dead) return work();
  // A loop within another parallel region starts threads of its own, and leaves the pool alone.
  std::exception_ptr failure;  // An exception must not leave the region.
#pragma omp parallel num_threads(1)
  {
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace mortree::python

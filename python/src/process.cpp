#include "process.hpp"

#include <atomic>
#include <csignal>

#include <mortree/cancel.hpp>

#include "gil.hpp"
#include "openmp.hpp"

namespace mortree::python {
namespace {

namespace nb = nanobind;

// The GIL guards these, so that a fork has no lock of ours to inherit.
int running_calls = 0;
int waiting_forks = 0;
unsigned long main_thread = 0;  ///< The only thread to which Python gives signals.

/// Other libraries' hooks run on the forking thread too, and may use a tree.
thread_local bool is_forking = false;

void wait_until_zero(const int& count) {
  while (count > 0) {
    const WithoutGil released;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Keeps forks out for as long as it lives. A child would inherit the call's locks and its
/// half-written tree, but not the thread that can finish with them.
class RunningCall {
 public:
  RunningCall() {
    if (!is_forking) wait_until_zero(waiting_forks);
    ++running_calls;
  }
  RunningCall(const RunningCall&) = delete;
  RunningCall& operator=(const RunningCall&) = delete;
  ~RunningCall() { --running_calls; }
};

void before_fork() {
  is_forking = true;
  ++waiting_forks;
  // Once the interpreter is ending, the calls of daemon threads never return.
  if (Py_IsInitialized() != 0) wait_until_zero(running_calls);
  end_pool_before_fork();
}

void after_fork_in_parent() {
  if (std::exchange(is_forking, false)) --waiting_forks;
}

void after_fork_in_child() {
  is_forking = false;
  waiting_forks = 0;
  main_thread = PyThread_get_thread_ident();
  distrust_pool_after_fork();
}

std::atomic<bool> is_exiting{false};
std::atomic<int> working_threads{0};

/// A thread that is in the library, where it does not hold the GIL.
class Working {
 public:
  Working() { ++working_threads; }
  Working(const Working&) = delete;
  Working& operator=(const Working&) = delete;
  ~Working() { --working_threads; }
};

/// LLVM's OpenMP frees its threads' state at exit, so the calls of daemon threads must have left
/// their loops by then. One that needs the GIL to get that far never will.
void stop_daemon_calls() {
  is_exiting = true;
  for (int waits = 0; working_threads > 0 && waits < 1000; ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool should_stop_for_exit() { return is_exiting; }

/// Set when a Ctrl-C has been taken from Python, and its handler is still owed a call.
thread_local bool has_taken_ctrl_c = false;

// This runs no handler, since one that saves or rebuilds the tree would wait for its own thread.
bool take_ctrl_c() {
  const WithGil gil;
  has_taken_ctrl_c = PyOS_InterruptOccurred() != 0;
  return has_taken_ctrl_c;
}

// Raising the signal again would also wake an event loop a second time.
void call_ctrl_c_handler() {
  const nb::object handler = nb::module_::import_("signal").attr("getsignal")(SIGINT);
  if (PyCallable_Check(handler.ptr()) == 0) return;
  const nb::handle frame(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  handler(SIGINT, frame.is_valid() ? nb::borrow(frame) : nb::none());
}

}  // namespace

void join_process() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread = nb::cast<unsigned long>(thread.attr("ident"));
  distrust_inherited_pool();
  Py_AtExit(stop_daemon_calls);
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(before_fork),
      nb::arg("after_in_parent") = nb::cpp_function(after_fork_in_parent),
      nb::arg("after_in_child") = nb::cpp_function(after_fork_in_child));
}

void run_call(const std::function<void()>& work) {
  while (true) {
    try {
      const RunningCall running;
      const bool gets_signals = PyThread_get_thread_ident() == main_thread;
      const CancelScope cancellable(gets_signals ? take_ctrl_c : should_stop_for_exit);
      const WithoutGil released;
      const Working working;
      return run_with_live_threads(work);
    } catch (...) {
      if (!std::exchange(has_taken_ctrl_c, false)) throw;
    }
    call_ctrl_c_handler();
  }
}

}  // namespace mortree::python

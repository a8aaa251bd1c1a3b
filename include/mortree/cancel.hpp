#pragma once

#include <chrono>
#include <functional>

#include <mortree/error.hpp>

// Stopping a long call on the CPU: at Ctrl-C, at a deadline, or when its answer is not needed.
namespace mortree {

/// While a scope lives, its thread's calls on a Cpu ask `should_stop` about five times a second, on
/// that thread, and throw Cancelled if it says so. The search for any one query runs to its end, as
/// do work on a GPU and the reading and writing of files.
///
/// The innermost scope decides, so one with a null function shields its calls from those around it.
/// Do not cancel a call in `mortree::mpi`: the other ranks would wait for it.
class CancelScope {
 public:
  explicit CancelScope(std::function<bool()> should_stop);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  /// For a long loop or wait of your own: throws Cancelled if it is time to ask this thread's
  /// scope, and the answer is to stop. Between questions, and with no scope, it takes a few
  /// nanoseconds.
  static void check();

 private:
  std::function<bool()> should_stop_;
  CancelScope* outer_;
  std::chrono::nanoseconds next_question_;
};

/// Thrown by a call that a CancelScope has stopped. The back end, and all that the call only read,
/// stay usable. Its outputs are unfinished. An object that it was changing may only be destroyed or
/// assigned to, except that a Bvh whose refit was cancelled may be refitted again.
class Cancelled : public Error {
 public:
  Cancelled() : Error("the call was cancelled") {}
};

}  // namespace mortree

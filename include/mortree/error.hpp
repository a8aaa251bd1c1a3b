#pragma once

#include <stdexcept>
#include <string>

#include <mortree/config.hpp>

namespace mortree {

/// Base of everything mortree throws. `what()` is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bad argument, primitive or file.
class InputError : public Error {
 public:
  using Error::Error;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A list did not fit into the caller's buffer, or newborn particles into their set.
class BufferTooSmall : public Error {
 public:
  BufferTooSmall(Offset needed, Offset capacity, const std::string& holder = "list",
                 const std::string& outcome = "")
      : Error("the " + holder + " needs room for " + std::to_string(needed) + " entries, but has " +
              std::to_string(capacity) + (outcome.empty() ? "" : ": " + outcome)),
        needed_(needed) {}

  Offset needed() const { return needed_; }

 private:
  Offset needed_;
};

}  // namespace mortree

#pragma once

#include <string>
#include <vector>

#include "io/output_file.hpp"

namespace mortree::cli {

/// The library's file that appears whole or not at all, with what only a program can add: it spares
/// the inputs, and an interrupt removes what was written. Only one may exist at a time.
class OutputFile : public io::detail::OutputFile {
 public:
  /// Throws if `name` cannot be written, or is one of `inputs`.
  OutputFile(const std::string& name, const std::vector<std::string>& inputs);
  ~OutputFile();

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

/// Puts off an interrupt until its own end, for while the library writes under a temporary name
/// that the command does not know.
class HeldInterrupts {
 public:
  HeldInterrupts();
  HeldInterrupts(const HeldInterrupts&) = delete;
  HeldInterrupts& operator=(const HeldInterrupts&) = delete;
  ~HeldInterrupts();
};

}  // namespace mortree::cli

#include "output_file.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "text.hpp"

namespace mortree::cli {
namespace {

// A signal handler can reach nothing but a global.
std::atomic<const char*> unfinished_file{nullptr};
std::atomic<int> held_signal{0};

void remove_and_end(int signal) {
  if (const char* const path = unfinished_file.load()) unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void hold(int signal) { held_signal = signal; }

void on_interrupt(void (*handler)(int)) {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    // A signal that nohup or the shell has set aside stays so.
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

std::filesystem::path apart_from(const std::string& name, const std::vector<std::string>& inputs) {
  std::error_code error;
  for (const std::string& input : inputs) {
    if (std::filesystem::equivalent(name, input, error)) {
      fail(name, ": the output would overwrite an input");
    }
  }
  return name;
}

}  // namespace

OutputFile::OutputFile(const std::string& name, const std::vector<std::string>& inputs)
    : io::detail::OutputFile(apart_from(name, inputs)), name_(name) {
  unfinished_file = temporary_path().c_str();
  on_interrupt(remove_and_end);
}

OutputFile::~OutputFile() { unfinished_file = nullptr; }

HeldInterrupts::HeldInterrupts() { on_interrupt(hold); }

HeldInterrupts::~HeldInterrupts() {
  on_interrupt(remove_and_end);
  if (held_signal != 0) remove_and_end(held_signal);
}

}  // namespace mortree::cli

#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include <mortree/backend.hpp>

// Every call that takes a communicator, or something that was made with one, is collective and
// blocks. If it throws on one rank, it throws the same error on all.
namespace mortree::mpi {

/// Names a particle on all ranks.
using GlobalId = std::int64_t;

namespace detail {

using namespace mortree::detail;

class Channel;

}  // namespace detail

struct CommunicatorOptions {
  /// Whether MPI is handed device memory, or copies of it on the host. By default, MPI is asked.
  std::optional<bool> device_buffers = {};
  /// Longer messages go in pieces. From 1 to 2^31 - 1, and the same on all ranks.
  std::size_t max_message_bytes = std::size_t{1} << 30;
};

/// What this rank has sent.
struct Traffic {
  std::uint64_t messages = 0;  ///< To single ranks.
  std::uint64_t bytes = 0;     ///< In those.
  std::uint64_t collectives = 0;
  std::uint64_t collective_bytes = 0;  ///< In their results.
};

/// A duplicate of the caller's communicator, so that no message can meet one of the caller's.
/// Copies share it, as do the exchanges and trees that are made with it. They are for one thread
/// at a time, and may outlive MPI_Finalize.
class Communicator {
 public:
  explicit Communicator(MPI_Comm communicator, const CommunicatorOptions& options = {});

  int rank() const;
  int size() const;
  bool uses_device_buffers() const;
  Traffic traffic() const;

  /// Runs `work`, and throws on all ranks if that throws on any. It may make mortree's collective
  /// calls, but none of MPI's own, where the others would wait for a rank that has failed.
  void together(const std::function<void()>& work) const;

 private:
  friend detail::Access;
  std::shared_ptr<detail::Channel> storage_;
};

}  // namespace mortree::mpi

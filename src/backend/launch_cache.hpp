#pragma once

#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include <mortree/backend.hpp>

struct CUgraph_st;  // NOLINT(readability-identifier-naming): cudaGraph_t points to one.

namespace mortree::detail {

/// The bytes of every argument that a series of launches depends on.
template <class... Arguments>
std::string signature_of(const Arguments&... arguments) {
  static_assert(((std::has_unique_object_representations_v<Arguments> ||
                  std::is_floating_point_v<Arguments>)&&...),
                "padding would make equal arguments differ");
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&arguments), sizeof(Arguments)), ...);
  return bytes;
}

template <class Launch>
void launch_or_replay(const Cpu& backend, std::shared_ptr<LaunchCache>& /*cache*/,
                      const std::string& /*signature*/, const Launch& launch) {
  launch(backend);
}

template <class Launch>
void launch_if(const Cpu& backend, const Index* flag, const Launch& launch) {
  if (*flag != 0) launch(backend);
}

#ifdef MORTREE_HAS_CUDA
/// Adds the work of `launch` to `graph`.
void capture_into(const Cuda& backend, CUgraph_st* graph,
                  const std::function<void(const Cuda&)>& launch);

/// In a capture, `launch` becomes a node that runs only if `flag` is not zero by then. A stream has
/// no such thing, so outside one it always runs: call this from within `launch_or_replay`.
void launch_if(const Cuda& backend, const Index* flag,
               const std::function<void(const Cuda&)>& launch);

/// Runs `launch`. When a recent signature comes again, its launches are recorded as a CUDA graph
/// and replayed from then on: a small build takes less time on the device than to launch.
void launch_or_replay(const Cuda& backend, std::shared_ptr<LaunchCache>& cache,
                      const std::string& signature, const std::function<void(const Cuda&)>& launch);
#endif

}  // namespace mortree::detail

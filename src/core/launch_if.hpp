#pragma once

#include <functional>

#include <mortree/backend.hpp>

// Work that a flag in the back end's memory can turn off.
namespace mortree::detail {

template <class Launch>
void launch_if(const Cpu& backend, const Index* flag, const Launch& launch) {
  if (*flag != 0) launch(backend);
}

#ifdef MORTREE_HAS_CUDA
/// In the caller's capture, `launch` becomes a node that runs only if `flag` is not zero by then.
/// A stream has no such thing, so outside one it always runs. The library starts no capture of its
/// own to get one: any capture makes `cudaDeviceSynchronize` fail in every other thread.
void launch_if(const Cuda& backend, const Index* flag,
               const std::function<void(const Cuda&)>& launch);
#endif

}  // namespace mortree::detail

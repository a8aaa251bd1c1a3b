#pragma once

#include <charconv>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include <mortree/backend.hpp>

#ifdef MORTREE_HAS_CUDA
#include <cuda_runtime.h>
#endif

// What the samples share: a back end, CUDA graphs, and their arguments.
namespace sample {

using Work = std::function<void()>;

inline Work record(const mortree::Cpu& /*backend*/, const Work& work) { return work; }

#ifdef MORTREE_HAS_CUDA
inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// Captures what `work` queues, without running it. Each call of the result launches that graph.
inline Work record(const mortree::Cuda& backend, const Work& work) {
  cudaStream_t stream = backend.stream();
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  check(cudaStreamEndCapture(stream, &graph));

  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiateWithFlags(&instance, graph, 0));
  const std::shared_ptr<CUgraphExec_st> owner(instance, cudaGraphExecDestroy);
  check(cudaGraphDestroy(graph));
  return [owner, stream] { check(cudaGraphLaunch(owner.get(), stream)); };
}
#endif

/// Calls `run(backend)` with the GPU if there is one, and with the CPU if not.
template <class Run>
void on_best_backend(const Run& run) {
#ifdef MORTREE_HAS_CUDA
  if (mortree::Cuda::available()) {
    // The default stream cannot be captured.
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream));
    const std::shared_ptr<CUstream_st> owner(stream, cudaStreamDestroy);
    return run(mortree::Cuda{stream});
  }
#endif
  run(mortree::Cpu{});
}

inline int parse(const std::string& name, const std::string& word, int least, int most) {
  int value = least - 1;
  const char* const end = word.data() + word.size();
  if (std::from_chars(word.data(), end, value).ptr != end || value < least || value > most) {
    throw std::runtime_error(name + " must be a whole number from " + std::to_string(least) +
                             " to " + std::to_string(most) + ", not \"" + word + '"');
  }
  return value;
}

}  // namespace sample

#pragma once

#include <functional>
#include <memory>

#include <mortree/backend.hpp>
#include <mortree/error.hpp>

#ifdef MORTREE_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace mortree::bench {

/// A back end, and a way to make its work a CUDA graph, as a caller would. The CPU has no such
/// thing.
template <class Backend>
class Recorder {
 public:
  explicit Recorder(bool /*uses_graph*/) {}

  const Backend& backend() const { return backend_; }
  std::function<void()> record(const std::function<void()>& work) const { return work; }

 private:
  Backend backend_;
};

#ifdef MORTREE_HAS_CUDA
template <>
class Recorder<Cuda> {
 public:
  explicit Recorder(bool uses_graph) : stream_(uses_graph ? new_stream() : nullptr) {}

  const Cuda& backend() const { return backend_; }

  std::function<void()> record(const std::function<void()>& work) const {
    if (!stream_) return work;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    require(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeGlobal));
    work();
    require(cudaStreamEndCapture(stream_.get(), &graph));
    require(cudaGraphInstantiateWithFlags(&replay, graph, 0));
    require(cudaGraphDestroy(graph));
    return [owned = std::shared_ptr<CUgraphExec_st>(replay, cudaGraphExecDestroy),
            stream = stream_] { require(cudaGraphLaunch(owned.get(), stream.get())); };
  }

 private:
  static void require(cudaError_t status) {
    if (status != cudaSuccess) throw Error(cudaGetErrorString(status));
  }

  static std::shared_ptr<CUstream_st> new_stream() {
    cudaStream_t stream = nullptr;
    require(cudaStreamCreate(&stream));
    return {stream, cudaStreamDestroy};
  }

  std::shared_ptr<CUstream_st> stream_;
  Cuda backend_{stream_.get()};
};
#endif

}  // namespace mortree::bench

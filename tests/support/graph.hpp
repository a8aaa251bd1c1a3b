#pragma once

#include <cuda_runtime.h>

#include "support/check.hpp"

namespace mortree::test {

class Stream {
 public:
  explicit Stream(unsigned flags) {
    REQUIRE(cudaStreamCreateWithFlags(&stream_, flags) == cudaSuccess);
  }
  Stream(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }

  cudaStream_t get() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

/// What `queue` puts on a stream. In this mode of capture, any allocation or wait is an error, and
/// so is any use of the default stream, provided that the captured one is a blocking stream.
class Graph {
 public:
  template <class Queue>
  Graph(const Cuda& gpu, const Queue& queue) : stream_(gpu.stream()) {
    cudaGraph_t graph = nullptr;
    REQUIRE(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal) == cudaSuccess);
    CHECK_NOTHROW(queue());
    REQUIRE(cudaStreamEndCapture(stream_, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiateWithFlags(&replay_, graph, 0) == cudaSuccess);
    cudaGraphDestroy(graph);
  }
  Graph(const Graph&) = delete;
  ~Graph() { cudaGraphExecDestroy(replay_); }

  void replay() const { REQUIRE(cudaGraphLaunch(replay_, stream_) == cudaSuccess); }

 private:
  cudaStream_t stream_;
  cudaGraphExec_t replay_ = nullptr;
};

}  // namespace mortree::test

#include "backend/cuda_check.hpp"
#include "backend/launch_cache.hpp"

namespace mortree::detail {
namespace {

const char* const action = "adding a conditional node to a graph";

__global__ void set_condition(cudaGraphConditionalHandle handle, const Index* flag) {
  cudaGraphSetConditional(handle, *flag != 0 ? 1 : 0);
}

/// Where the capture of a stream stands.
struct Frontier {
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;

  explicit Frontier(cudaStream_t stream) {
    cudaStreamCaptureStatus status{};
    check_cuda(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &nodes, &edges, &count),
               action);
  }
};

/// Returns the body of a new node at the end of the capture.
cudaGraph_t add_conditional(cudaStream_t stream, const Index* flag) {
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeConditional;
  parameters.conditional.type = cudaGraphCondTypeIf;
  parameters.conditional.size = 1;
  check_cuda(
      cudaGraphConditionalHandleCreate(&parameters.conditional.handle, Frontier(stream).graph),
      action);
  set_condition<<<1, 1, 0, stream>>>(parameters.conditional.handle, flag);
  check_launch("set_condition");

  const Frontier frontier(stream);
  cudaGraphNode_t node = nullptr;
  check_cuda(cudaGraphAddNode(&node, frontier.graph, frontier.nodes, frontier.edges, frontier.count,
                              &parameters),
             action);
  check_cuda(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1,
                                                 cudaStreamSetCaptureDependencies),
             action);
  return parameters.conditional.phGraph_out[0];
}

}  // namespace

void launch_if(const Cuda& backend, const Index* flag,
               const std::function<void(const Cuda&)>& launch) {
  if (!is_capturing(backend)) return launch(backend);
  capture_into(backend, add_conditional(backend.stream(), flag), launch);
}

}  // namespace mortree::detail

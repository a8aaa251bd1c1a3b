#include "core/launch_if.hpp"

#include <memory>

#include "core/cuda_check.hpp"

namespace mortree::detail {
namespace {

const char* const action = "adding a conditional node to a graph";

// CUDA 13 gave the plain names to the forms that take edge data.
#if CUDART_VERSION >= 13000
constexpr auto get_capture_info = cudaStreamGetCaptureInfo;
constexpr auto add_node = cudaGraphAddNode;
constexpr auto update_capture_dependencies = cudaStreamUpdateCaptureDependencies;
#else
constexpr auto get_capture_info = cudaStreamGetCaptureInfo_v3;
constexpr auto add_node = cudaGraphAddNode_v2;
constexpr auto update_capture_dependencies = cudaStreamUpdateCaptureDependencies_v2;
#endif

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
    check_cuda(get_capture_info(stream, &status, nullptr, &graph, &nodes, &edges, &count), action);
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
  check_cuda(
      add_node(&node, frontier.graph, frontier.nodes, frontier.edges, frontier.count, &parameters),
      action);
  check_cuda(
      update_capture_dependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies),
      action);
  return parameters.conditional.phGraph_out[0];
}

/// On a stream of its own, since the caller's is being captured into the outer graph.
void capture_body(const Cuda& backend, cudaGraph_t body,
                  const std::function<void(const Cuda&)>& launch) {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), action);
  const std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> owned(stream,
                                                                          cudaStreamDestroy);
  check_cuda(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0,
                                           cudaStreamCaptureModeRelaxed),
             action);
  try {
    launch(backend.on_stream(stream));
  } catch (...) {
    cudaStreamEndCapture(stream, &body);
    throw;
  }
  check_cuda(cudaStreamEndCapture(stream, &body), action);
}

}  // namespace

void launch_if(const Cuda& backend, const Index* flag,
               const std::function<void(const Cuda&)>& launch) {
  if (!is_capturing(backend)) return launch(backend);
  capture_body(backend, add_conditional(stream_of(backend), flag), launch);
}

}  // namespace mortree::detail

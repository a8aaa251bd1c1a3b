#include <cstdio>

#include "checks.hpp"

namespace {

__global__ void cast_down(mortree::RayBvhView<mortree::Triangle3f> mesh, float* t) {
  *t = mortree::closest_hit(mesh, mortree::Ray3f{{0.25F, 0.25F, 3}, {0, 0, -1}}).t;
}

}  // namespace

// The stream, the memory and the graph come from this program's CUDA runtime, which is not that of
// a shared mortree.
void check_own_kernel() {
  check_queries(mortree::Cpu{});
  if (!mortree::Cuda::available()) {
    std::puts("Skipped, as there is no GPU: the replayed kernel");
    return;
  }

  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  float* t = nullptr;
  expect(cudaMallocManaged(&t, sizeof(float)) == cudaSuccess, "the allocation");
  {
    const mortree::Cuda gpu{stream};
    check_queries(gpu);
    auto positions = mortree::to_backend(gpu, corners());
    const auto indices = mortree::to_backend(gpu, std::vector{0, 1, 2});
    mortree::RayBvh mesh(gpu, mortree::triangles(positions, indices));

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    mesh.rebuild(gpu, mortree::triangles(positions, indices));
    cast_down<<<1, 1, 0, stream>>>(mesh.view(), t);
    expect(cudaStreamEndCapture(stream, &graph) == cudaSuccess, "the capture");
    expect(cudaGraphInstantiate(&replay, graph) == cudaSuccess, "the graph");

    const mortree::Vec3f raised[]{{0, 0, 1}, {1, 0, 1}, {0, 2, 1}};
    cudaMemcpyAsync(positions.data(), raised, sizeof(raised), cudaMemcpyHostToDevice, stream);
    cudaGraphLaunch(replay, stream);
    gpu.synchronize();
    expect(*t == 2, "the hit in a replayed kernel");
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
  }
  cudaFree(t);
  cudaStreamDestroy(stream);
}

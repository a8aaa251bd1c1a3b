#include <cstdio>

#include "checks.hpp"

template <class Backend>
void sum_distances(const Backend& backend) {
  check_queries(backend);
  const auto positions = mortree::to_backend(backend, corners());
  const mortree::Bvh tree(backend, mortree::points(positions));
  mortree::Buffer<float, Backend> sums(backend, 3);
  const auto distance = [] MORTREE_HOST_DEVICE(mortree::Pair<float, 3> pair) {
    return pair.distance();
  };
  mortree::for_each_neighbor(backend, tree, 2.0F, mortree::sum_into(sums, distance));
  expect(mortree::to_host(backend, sums) == std::vector<float>{3, 1, 2}, "the sums");
}

void check_own_lambda() {
  sum_distances(mortree::Cpu{});
  if (!mortree::Cuda::available()) {
    std::puts("Skipped, as there is no GPU: the lambdas on the device");
    return;
  }
  const mortree::Cuda gpu;
  sum_distances(gpu);

  // Work on the default stream is refused while a blocking stream is being captured. The error
  // arises in this program's CUDA runtime, and has to be thrown all the same.
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  const auto nothing = [] MORTREE_HOST_DEVICE(mortree::Index) {};
  const bool is_thrown = throws<mortree::Error>([&] { mortree::for_each(gpu, 1, nothing); });
  cudaGraph_t graph = nullptr;
  cudaStreamEndCapture(stream, &graph);
  cudaGetLastError();
  cudaStreamDestroy(stream);
  expect(is_thrown, "the exception from a failed launch");
}

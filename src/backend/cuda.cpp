#include <new>

#include <mortree/backend.hpp>
#include <mortree/error.hpp>

#include "backend/cuda_check.hpp"

namespace mortree {
namespace {

// Plain cudaMalloc works without memory pools, and what it gave can be freed after the stream
// that used it has been destroyed.
class DeviceMemory final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw std::bad_alloc();
    }
    detail::check_cuda(status, "allocating device memory");
    return block;
  }

  void do_deallocate(void* block, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
    cudaFree(block);
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::pmr::memory_resource* default_memory() {
  // Never destroyed, so that a static tree can still return its memory at exit.
  static auto* const memory = new DeviceMemory;
  return memory;
}

int current_device() {
  int device = 0;
  detail::check_cuda(cudaGetDevice(&device), "looking for a GPU");
  return device;
}

void queue_copy(const Cuda& backend, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  detail::check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, backend.stream()),
                     "copying memory");
}

}  // namespace

Cuda::Cuda(CUstream_st* stream, std::pmr::memory_resource* memory)
    : stream_(stream),
      workspace_(std::make_shared<detail::Workspace>(memory != nullptr ? memory : default_memory(),
                                                     /*keep_outgrown=*/true)) {
  detail::check_cuda(
      cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, current_device()),
      "looking for a GPU");
}

bool Cuda::available() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) == cudaSuccess) return devices > 0;
  cudaGetLastError();
  return false;
}

std::string Cuda::name() const {
  cudaDeviceProp properties{};
  detail::check_cuda(cudaGetDeviceProperties(&properties, current_device()), "naming the GPU");
  return properties.name;
}

void Cuda::synchronize() const {
  detail::refuse_in_capture(*this, "wait for the device");
  detail::check_cuda(cudaStreamSynchronize(stream_), "waiting for the stream");
}

namespace detail {

void check_cuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  const std::string message =
      std::string("CUDA failed while ") + action + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(message);
}

void check_launch(const char* kernel) { check_launch(kernel, cudaGetLastError()); }

void check_launch(const char* kernel, int status) {
  if (status == cudaSuccess) return;
  check_cuda(static_cast<cudaError_t>(status), (std::string("launching ") + kernel).c_str());
}

bool is_capturing(const Cuda& backend) {
  cudaStreamCaptureStatus status{};
  check_cuda(cudaStreamIsCapturing(backend.stream(), &status), "querying the stream");
  return status != cudaStreamCaptureStatusNone;
}

void refuse_in_capture(const Cuda& backend, const char* action) {
  if (!is_capturing(backend)) return;
  throw Error(std::string("cannot ") + action +
              " while the stream is being captured: reserve, or run the same calls once with the "
              "same back end, and write to your own buffers");
}

void* scratch(const Cuda& backend, Scratch slot, std::size_t bytes) {
  Workspace& workspace = Access::workspace(backend);
  if (!workspace.holds(slot, bytes)) refuse_in_capture(backend, "grow the scratch memory");
  return workspace.get(slot, bytes);
}

void zero_bytes(const Cuda& backend, void* to, std::size_t bytes) {
  if (bytes > 0) check_cuda(cudaMemsetAsync(to, 0, bytes, backend.stream()), "clearing memory");
}

void copy_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes) {
  queue_copy(backend, to, from, bytes);
}

void upload_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes) {
  refuse_in_capture(backend, "wait for the device");
  queue_copy(backend, to, from, bytes);
  backend.synchronize();
}

void download_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes) {
  upload_bytes(backend, to, from, bytes);
}

}  // namespace detail
}  // namespace mortree

#include <cstdint>
#include <new>

#include <mortree/backend.hpp>
#include <mortree/error.hpp>

#include "core/cuda_check.hpp"
#include "core/host_pages.hpp"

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

/// `cudaStreamPerThread` is another stream in each thread, so one that takes over the scratch has
/// to wait for the work of the last.
class PerThreadHandover final : public detail::Handover {
 public:
  PerThreadHandover() = default;
  PerThreadHandover(const PerThreadHandover&) = delete;
  PerThreadHandover& operator=(const PerThreadHandover&) = delete;
  ~PerThreadHandover() override {
    if (finished_ != nullptr) cudaEventDestroy(finished_);
  }

  void enter() override {
    const char* const action = "ordering the streams of two threads";
    cudaStreamCaptureStatus status{};
    detail::check_cuda(cudaStreamIsCapturing(cudaStreamPerThread, &status), action);
    is_capturing_ = status != cudaStreamCaptureStatusNone;
    if (is_capturing_) return;
    if (finished_ == nullptr) {
      detail::check_cuda(cudaEventCreateWithFlags(&finished_, cudaEventDisableTiming), action);
    }
    detail::check_cuda(cudaStreamWaitEvent(cudaStreamPerThread, finished_), action);
  }

  void leave() noexcept override {
    if (!is_capturing_) cudaEventRecord(finished_, cudaStreamPerThread);
  }

 private:
  cudaEvent_t finished_ = nullptr;
  bool is_capturing_ = false;
};

void queue_copy(const Cuda& backend, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  detail::check_cuda(
      cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, detail::stream_of(backend)),
      "copying memory");
}

}  // namespace

Cuda::Cuda(CUstream_st* stream, std::pmr::memory_resource* memory)
    : stream_(stream),
      workspace_(std::make_shared<detail::Workspace>(
          memory != nullptr ? memory : default_memory(),
          /*keep_outgrown=*/true,
          stream == cudaStreamPerThread ? std::make_unique<PerThreadHandover>() : nullptr)) {
  detail::check_cuda(
      cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, current_device()),
      "looking for a GPU");
}

bool Cuda::available() {
  int devices = 0;
  const bool is_available =
      cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0 && detail::has_code_for_device();
  if (!is_available) cudaGetLastError();
  return is_available;
}

std::string Cuda::name() const {
  cudaDeviceProp properties{};
  detail::check_cuda(cudaGetDeviceProperties(&properties, current_device()), "naming the GPU");
  return properties.name;
}

void Cuda::synchronize() const {
  detail::wait(*this);
  detail::throw_pending(*this);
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

CUstream_st* stream_of(const Cuda& backend) {
  std::atomic<int>& device = Access::workspace(backend).device();
  const int current = current_device();
  int own = device;
  if (own == current || (own < 0 && device.compare_exchange_strong(own, current)) ||
      own == current) {
    return backend.stream();
  }
  throw Error("the back end belongs to GPU " + std::to_string(own) + ", but GPU " +
              std::to_string(current) + " is current: call cudaSetDevice in this thread");
}

void wait(const Cuda& backend) {
  refuse_in_capture(backend, "wait for the device");
  check_cuda(cudaStreamSynchronize(backend.stream()), "waiting for the stream");
}

void* map_host_page(void* host) {
  const char* const action = "mapping host memory";
  cudaPointerAttributes found{};
  check_cuda(cudaPointerGetAttributes(&found, host), action);
  if (found.type == cudaMemoryTypeUnregistered) {
    // Mapping queues nothing, so it is safe while this thread or another captures.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    check_cuda(cudaThreadExchangeStreamCaptureMode(&mode), action);
    const cudaError_t status = cudaHostRegister(
        static_cast<char*>(host) - reinterpret_cast<std::uintptr_t>(host) % host_page_bytes,
        host_page_bytes, cudaHostRegisterMapped | cudaHostRegisterPortable);
    cudaThreadExchangeStreamCaptureMode(&mode);
    check_cuda(status, action);
  }
  void* device = nullptr;
  check_cuda(cudaHostGetDevicePointer(&device, host, 0), action);
  return device;
}

bool is_capturing(const Cuda& backend) {
  cudaStreamCaptureStatus status{};
  check_cuda(cudaStreamIsCapturing(stream_of(backend), &status), "querying the stream");
  return status != cudaStreamCaptureStatusNone;
}

void refuse_in_capture(const Cuda& backend, const char* action) {
  if (!is_capturing(backend)) return;
  throw Error(std::string("cannot ") + action +
              " while the stream is being captured: reserve, or run the same calls once with the "
              "same back end, and write to your own buffers");
}

bool may_allocate(const Cuda& backend) {
  return !is_capturing(backend) ||
         dynamic_cast<const CaptureSafeMemory*>(Access::workspace(backend).memory()) != nullptr;
}

void* scratch(const Cuda& backend, Scratch layer, std::size_t bytes) {
  Workspace& workspace = Access::workspace(backend);
  if (!workspace.holds(layer, bytes)) require_may_allocate(backend, "grow the scratch memory");
  return workspace.get(layer, bytes);
}

void zero_bytes(const Cuda& backend, void* to, std::size_t bytes) {
  if (bytes > 0) check_cuda(cudaMemsetAsync(to, 0, bytes, stream_of(backend)), "clearing memory");
}

void copy_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes) {
  queue_copy(backend, to, from, bytes);
}

void upload_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes) {
  refuse_in_capture(backend, "wait for the device");
  queue_copy(backend, to, from, bytes);
  wait(backend);
}

void download_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes) {
  upload_bytes(backend, to, from, bytes);
}

}  // namespace detail
}  // namespace mortree

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <limits>
#include <map>
#include <string>

#include "context.hpp"

namespace mortree::python {
namespace {

/// For the module's own calls of CUDA. It throws as the library does, and leaves no error pending.
void check_cuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  const std::string message =
      std::string("CUDA failed while ") + action + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(message);
}

/// A function of the driver, looked up at run time so that the module loads on a machine with no
/// driver.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
  // CUDA 12.5 added the first of these, and 13 removed the second.
#if CUDART_VERSION >= 12050
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
  check_cuda(status, "looking for a GPU");
  return reinterpret_cast<Function*>(function);
}

/// How a DeviceScope restores the thread. Going back by cudaSetDevice would start up GPU 0 in a
/// process that never uses it.
struct ContextFunctions {
  decltype(&cuCtxGetCurrent) get = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
};

const ContextFunctions& context_functions() {
  static const ContextFunctions functions;
  return functions;
}

/// One GPU's memory for callers that lend none, in the order of the default stream. It keeps what
/// is returned to it, until the driver needs that for anything else in the process.
class Pool {
 public:
  /// A pool is never destroyed, since results can be let go while the process ends.
  static Pool& of(int device) {
    static std::mutex mutex;
    static auto* const pools = new std::map<int, Pool>;
    const std::lock_guard lock(mutex);
    return pools->try_emplace(device, device).first->second;
  }

  explicit Pool(int device) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    check_cuda(cudaMemPoolCreate(&pool_, &properties), "making a memory pool");
    auto kept = std::numeric_limits<std::uint64_t>::max();
    check_cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept),
               "making a memory pool");
  }

  void* allocate(std::size_t bytes) {
    free_dropped();
    void* data = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&data, bytes, pool_, nullptr);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw std::bad_alloc();
    }
    check_cuda(status, "allocating device memory");
    return data;
  }

  /// Keeps a block that unknown streams may still use, until the next allocation has waited for
  /// the whole device.
  void drop(Block block) {
    const std::lock_guard lock(mutex_);
    dropped_.push_back(std::move(block));
  }

 private:
  void free_dropped() {
    std::unique_lock lock(mutex_);
    const std::vector<Block> blocks = std::exchange(dropped_, {});
    lock.unlock();
    if (!blocks.empty()) check_cuda(cudaDeviceSynchronize(), "waiting for the device");
  }

  cudaMemPool_t pool_ = nullptr;
  std::mutex mutex_;
  std::vector<Block> dropped_;
};

/// For clean-up, which can come after CUDA has shut down and has nobody to tell.
template <class Work>
void quietly_on(int device, const Work& work) noexcept {
  try {
    const DeviceScope scope(device);
    work();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  cudaGetLastError();
}

}  // namespace

DeviceScope::DeviceScope(int device) {
  context_functions().get(&previous_);
  check_cuda(cudaSetDevice(device), "choosing the GPU");
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has found the functions.
DeviceScope::~DeviceScope() { context_functions().set(previous_); }

Context<Cuda>::Context(int device) : device_(device) {
  const DeviceScope scope(device_);
  backend_.emplace(nullptr, this);
  check_cuda(cudaEventCreateWithFlags(&finished_, cudaEventDisableTiming), "making an event");
}

Context<Cuda>::~Context() {
  backend_.reset();
  quietly_on(device_, [&] { cudaEventDestroy(finished_); });
}

void Context<Cuda>::run(const Caller& caller, Use /*use*/,
                        const std::function<void(const Cuda&)>& work) {
  const std::lock_guard alone(tree_mutex_);
  const DeviceScope scope(device_);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only the destructor empties it.
  const Cuda backend = backend_->on_stream(caller.stream);
  cudaStreamCaptureStatus capture{};
  check_cuda(cudaStreamIsCapturing(caller.stream, &capture), "querying the stream");
  if (capture != cudaStreamCaptureStatusNone) {
    throw Error("calls from Python cannot be captured in a CUDA graph");
  }

  // A handle can be reused while the stream that had it still has work, and an id cannot.
  unsigned long long stream_id = 0;
  check_cuda(cudaStreamGetId(caller.stream, &stream_id), "querying the stream");
  if (stream_id != stream_id_) {
    check_cuda(cudaStreamWaitEvent(caller.stream, finished_), "ordering two streams");
    stream_id_ = stream_id;
    ++epoch_;
  }

  const auto end_call = [&](const Caller* /*ended*/) {
    caller_ = nullptr;
    cudaEventRecord(finished_, caller.stream);
  };
  const std::unique_ptr<const Caller, decltype(end_call)> call(&caller, end_call);
  caller_ = &caller;
  work(backend);
}

// CUDA's allocators and the frameworks' align to 256 bytes or more, which is all that is asked.
Block Context<Cuda>::make_block(std::size_t bytes, std::size_t /*alignment*/) {
  if (caller_->lend) return caller_->lend(bytes);
  void* data = Pool::of(device_).allocate(bytes);
  const auto give_back = [device = device_](void* block) {
    quietly_on(device, [&] { cudaFreeAsync(block, nullptr); });
  };
  return {data, {data, give_back}, false, device_};
}

// An allocator reuses a block at once on the stream that it came from, which is safe only if no
// other stream has had it since.
void Context<Cuda>::retire(std::uint64_t epoch) {
  if (epoch == epoch_) return;
  quietly_on(device_, [&] {
    if (caller_ != nullptr) cudaEventRecord(finished_, caller_->stream);
    cudaEventSynchronize(finished_);
  });
}

void follow_default_stream(int device, std::optional<CUstream_st*> follower) {
  const DeviceScope scope(device);
  if (!follower) return check_cuda(cudaStreamSynchronize(nullptr), "waiting for the stream");
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  const std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)> owned(event, cudaEventDestroy);
  check_cuda(cudaEventRecord(event, nullptr), "ordering two streams");
  check_cuda(cudaStreamWaitEvent(*follower, event), "ordering two streams");
}

// NOLINTNEXTLINE(bugprone-exception-escape): a block on a device came from its pool, which exists.
void release_when_idle(Block block) noexcept {
  const int device = block.device;
  if (device != host) Pool::of(device).drop(std::move(block));
}

}  // namespace mortree::python

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstring>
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

/// One GPU's memory for callers that lend none, in the order of their streams. It keeps what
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

  void* allocate(std::size_t bytes, cudaStream_t stream) {
    // Only calls on the default stream drop blocks, and the others must not wait.
    if (stream == nullptr) free_dropped();
    void* data = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&data, bytes, pool_, stream);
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

/// Makes the graph that `stream` is being captured into, and all that are made from that, own
/// these.
void leave_with_graph(cudaStream_t stream, std::vector<std::shared_ptr<void>> owners) {
  using Owners = decltype(owners);
  const char* const action = "tying a tree to a graph";
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  check_cuda(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), action);
  auto kept = std::make_unique<Owners>(std::move(owners));
  const auto let_go = [](void* held) { delete static_cast<Owners*>(held); };
  cudaUserObject_t object = nullptr;
  check_cuda(cudaUserObjectCreate(&object, kept.get(), let_go, 1, cudaUserObjectNoDestructorSync),
             action);
  static_cast<void>(kept.release());  // NOLINT(bugprone-unused-return-value): CUDA owns it now.
  check_cuda(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove), action);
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
  unwatched_.emplace(nullptr, this);
  check_cuda(cudaEventCreateWithFlags(&finished_, cudaEventDisableTiming), "making an event");
}

Context<Cuda>::~Context() {
  backend_.reset();
  unwatched_.reset();
  quietly_on(device_, [&] { cudaEventDestroy(finished_); });
}

void Context<Cuda>::open_call(const Caller& caller, bool must_wait) {
  cudaStreamCaptureStatus capture{};
  check_cuda(cudaStreamIsCapturing(caller.stream, &capture), "querying the stream");
  is_capturing_ = capture != cudaStreamCaptureStatusNone;
  if (is_capturing_ && must_wait) {
    throw Error(
        "this call cannot be captured in a CUDA graph: only queries of fixed shape can, and "
        "lists that are given a capacity");
  }
  if (is_capturing_ && !caller.can_be_captured) {
    throw Error("calls on these arrays cannot be captured in a CUDA graph: use PyTorch's");
  }
  try {
    if (!is_capturing_) unwatched_->on_stream(caller.stream).poll();
  } catch (const InputError& error) {
    throw InputError(
        std::string("an earlier call, which did not wait for the GPU, had bad input: ") +
        error.what());
  }
}

void Context<Cuda>::run_with_own_scratch(const Caller& caller, const Cuda& backend,
                                         const std::function<void(const Cuda&)>& work) {
  const auto end_call = [&](const Caller* /*ended*/) {
    backend.release_scratch();
    caller_ = nullptr;
  };
  const std::unique_ptr<const Caller, decltype(end_call)> call(&caller, end_call);
  caller_ = &caller;
  work(backend.on_stream(caller.stream));
}

void Context<Cuda>::run_apart(const Caller& caller, bool waits,
                              const std::function<void(const Cuda&)>& work) {
  const DeviceScope scope(device_);
  open_call(caller, waits);
  run_with_own_scratch(caller, waits ? *backend_ : *unwatched_, work);
}

void Context<Cuda>::run(const Caller& caller, Use use,
                        const std::function<void(const Cuda&)>& work) {
  const std::lock_guard alone(tree_mutex_);
  const DeviceScope scope(device_);
  open_call(caller, use == Use::write || !caller.keep_tree);
  if (is_capturing_) {
    // A graph may run beside later calls, so it has scratch of its own.
    run_with_own_scratch(caller, *unwatched_, work);
    return leave_with_graph(caller.stream, {graphs_, caller.keep_tree()});
  }
  const Cuda backend = backend_->on_stream(caller.stream);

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
  void* data = Pool::of(device_).allocate(bytes, caller_->stream);
  const auto give_back = [device = device_, stream = caller_->stream](void* block) {
    quietly_on(device, [&] { cudaFreeAsync(block, stream); });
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

void order_streams(int device, CUstream_st* leader, std::optional<CUstream_st*> follower) {
  if (device == host) return;
  const DeviceScope scope(device);
  if (!follower) return check_cuda(cudaStreamSynchronize(leader), "waiting for the stream");
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  const std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)> owned(event, cudaEventDestroy);
  check_cuda(cudaEventRecord(event, leader), "ordering two streams");
  check_cuda(cudaStreamWaitEvent(*follower, event), "ordering two streams");
}

void copy_on_default_stream(int device, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  if (device == host) return static_cast<void>(std::memcpy(to, from, bytes));
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, nullptr), "copying memory");
}

int current_device() {
  int device = 0;
  check_cuda(cudaGetDevice(&device), "looking for a GPU");
  return device;
}

// NOLINTNEXTLINE(bugprone-exception-escape): a block on a device came from its pool, which exists.
void release_when_idle(Block block) noexcept {
  const int device = block.device;
  if (device != host) Pool::of(device).drop(std::move(block));
}

}  // namespace mortree::python

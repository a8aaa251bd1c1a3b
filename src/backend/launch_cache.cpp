#include "backend/launch_cache.hpp"

#include <algorithm>
#include <vector>

#include "backend/cuda_check.hpp"

namespace mortree::detail {
namespace {

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    Destroy(handle);
  }
};
using OwnedStream = std::unique_ptr<CUstream_st, Destroyer<cudaStreamDestroy>>;
using OwnedGraph = std::unique_ptr<CUgraph_st, Destroyer<cudaGraphDestroy>>;
using OwnedReplay = std::unique_ptr<CUgraphExec_st, Destroyer<cudaGraphExecDestroy>>;

const char* const action = "recording a graph";

OwnedReplay record(const Cuda& backend, const std::function<void(const Cuda&)>& launch) {
  cudaGraph_t graph = nullptr;
  check_cuda(cudaGraphCreate(&graph, 0), action);
  const OwnedGraph owned_graph(graph);
  capture_into(backend, graph, launch);

  cudaGraphExec_t replay = nullptr;
  check_cuda(cudaGraphInstantiateWithFlags(&replay, graph, 0), action);
  return OwnedReplay(replay);
}

}  // namespace

// On a stream of its own, since the caller's may be the default stream, which cannot be captured,
// or in use by another host thread.
void capture_into(const Cuda& backend, CUgraph_st* graph,
                  const std::function<void(const Cuda&)>& launch) {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), action);
  const OwnedStream owned_stream(stream);
  check_cuda(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0,
                                           cudaStreamCaptureModeRelaxed),
             action);
  try {
    launch(Access::redirected(backend, stream));
  } catch (...) {
    cudaStreamEndCapture(stream, &graph);
    throw;
  }
  check_cuda(cudaStreamEndCapture(stream, &graph), action);
}

class LaunchCache {
 public:
  struct Entry {
    std::string signature;
    std::weak_ptr<void> scratch;
    OwnedReplay replay;
  };

  Entry* find(const std::string& signature, const std::weak_ptr<void>& scratch) {
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return entry.signature == signature && entry.scratch.lock() == scratch.lock();
    });
    return found == entries_.end() ? nullptr : &*found;
  }

  void remember(const std::string& signature, const std::weak_ptr<void>& scratch) {
    if (entries_.size() == most_entries) entries_.erase(entries_.begin());
    entries_.push_back({signature, scratch, nullptr});
  }

 private:
  // A rebuild and a refit from each of two alternating buffers.
  static constexpr std::size_t most_entries = 4;
  std::vector<Entry> entries_;
};

void launch_or_replay(const Cuda& backend, std::shared_ptr<LaunchCache>& cache,
                      const std::string& signature,
                      const std::function<void(const Cuda&)>& launch) {
  if (is_capturing(backend)) return launch(backend);
  if (!cache) cache = std::make_shared<LaunchCache>();

  const std::weak_ptr<void> scratch = Access::workspace(backend).lifetime();
  LaunchCache::Entry* entry = cache->find(signature, scratch);
  if (entry == nullptr) {
    // This first run also grows the scratch, which a recording may not do.
    launch(backend);
    cache->remember(signature, scratch);
    return;
  }
  if (!entry->replay) entry->replay = record(backend, launch);
  check_cuda(cudaGraphLaunch(entry->replay.get(), backend.stream()), "replaying a graph");
}

}  // namespace mortree::detail

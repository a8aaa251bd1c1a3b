#pragma once

#include <functional>
#include <memory>

#include "support/check.hpp"
#include "support/clouds.hpp"

#ifdef MORTREE_HAS_CUDA
#include "support/graph.hpp"
#endif

// Small particle sets, and steps on them that the GPU replays from a CUDA graph.
namespace mortree::test {

template <class Backend>
using Set = ParticleSet<Vec3f, Backend>;
using Work = std::function<void()>;

/// A back end whose stream can be captured, and a way to record work on it.
template <class Backend>
struct Recorder {
  Cpu backend;
  static Work record(const Work& work) { return work; }
};

#ifdef MORTREE_HAS_CUDA
template <>
struct Recorder<Cuda> {
  Stream stream{cudaStreamDefault};
  Cuda backend{stream.get()};
  Work record(const Work& work) const {
    return [graph = std::make_shared<Graph>(backend, work)] { graph->replay(); };
  }
};
#endif

template <class Backend>
Set<Backend> set_of(const Backend& backend, const Schema& schema, std::size_t capacity,
                    const std::vector<Vec3f>& positions, const ParticleOptions& options = {}) {
  Set<Backend> set(backend, schema, capacity, options);
  set.append(backend, points(to_backend(backend, positions)));
  set.update(backend);
  return set;
}

template <class Owner, class Backend>
std::vector<ParticleId> ids_of(const Backend& backend, const Owner& set) {
  return set.template read<ParticleId>(backend, "id");
}

template <class Backend>
void emit_from(const Backend& backend, Set<Backend>& set, std::size_t sources, Index first = 0) {
  const auto p = set.view();
  for_each(backend, sources, [=] MORTREE_HOST_DEVICE(Index k) {
    p.emit(first + k, {static_cast<float>(100 + first + k), 0, 0});
  });
}

template <class Backend>
void kill_first(const Backend& backend, Set<Backend>& set, std::size_t count) {
  const auto p = set.view();
  for_each(backend, 2 * count, [=] MORTREE_HOST_DEVICE(Index k) { p.kill(k / 2); });
}

/// `count` particles in a row, with room for ten more.
template <class Backend>
Set<Backend> row_of(const Backend& backend, const Schema& schema, std::size_t count) {
  return set_of(backend, schema, count + 10, unit_steps(count));
}

}  // namespace mortree::test

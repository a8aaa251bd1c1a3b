#pragma once

#include <mortree/for_each_neighbor.hpp>

namespace mortree {

struct VerletOptions {
  /// As in NeighborOptions.
  bool half = false;
};

/// A VerletList as a kernel sees it. It stays valid across updates on the GPU, until the list's
/// `reserve` has to grow; on the CPU, until the next update.
template <class T, int D>
struct VerletView {
  /// The candidates as of the last rebuild, which are good until the next. A row has each other id
  /// at most once, however many of its images are near.
  const Offset* offsets;
  const Index* ids;
  Offset capacity;
  Index size;
  const Vec<T, D>* positions;  ///< As of the last update.
  detail::Domain<T, D> domain;
  T cutoff, square;
  bool half;

  /// False after a rebuild that met bad input or ran out of room, when all rows are empty.
  MORTREE_HOST_DEVICE bool is_whole() const {
    return offsets[size] >= 0 && offsets[size] <= capacity;
  }

  /// Calls `function(Pair)` for each pair of row i that is now within the cutoff.
  MORTREE_ANY_CALLBACK
  template <class Function>
  MORTREE_HOST_DEVICE void for_each_neighbor(Index i, Function&& function) const {
    if (!is_whole()) return;
    const Vec<T, D> point = positions[i];
    const Offset end = offsets[i + 1];
    const auto visit = [&](Index j, const Vec<T, D>& way, const detail::Steps<D>& shift) {
      const T found = detail::length_squared(way);
      if (found <= square) detail::call_on_pair(function, Pair<T, D>{i, j, found, way, shift});
    };
    if (domain.systems == nullptr) {
      for (Offset at = offsets[i]; at < end; ++at) visit(ids[at], positions[ids[at]] - point, {});
      return;
    }

    const auto& system = domain.systems[domain.system_of != nullptr ? domain.system_of[i] : 0];
    const detail::Lattice<T, D> lattice = system.lattice;
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) cells[axis] = static_cast<T>(2 * system.wraps + 2);
    const T surely_nearest = lattice.surely_nearest(lattice.margin(point, cells));
    if (square < surely_nearest) {
      for (Offset at = offsets[i]; at < end; ++at) {
        const Vec<T, D> difference = positions[ids[at]] - point;
#ifndef __CUDA_ARCH__
        // Most pairs need no shift, and on the CPU rounding costs more than a branch.
        if (detail::length_squared(difference) < surely_nearest) {
          visit(ids[at], difference, {});
          continue;
        }
#endif
        const detail::Steps<D> shift = lattice.rounded_shift(difference);
        visit(ids[at], lattice.shifted(difference, shift), shift);
      }
      return;
    }
    // The cell is so small that a pair may have several images in range, and a point its own.
    const detail::PairRule rule{true, half};
    for (Offset at = offsets[i]; at <= end; ++at) {
      const Index j = at < end ? ids[at] : i;
      const Vec<T, D> difference = positions[j] - point;
      const auto range = lattice.shifts_near(difference, lattice.steps_for(cutoff));
      detail::Steps<D> shift = range.first;
      do {
        if (j != i || rule.allows(i, j, detail::packed(shift))) {
          visit(j, lattice.shifted(difference, shift), shift);
        }
      } while (range.advance(shift));
    }
  }
};

namespace detail {

struct VerletState {
  Index is_stale;
  Offset rebuilds;
  Offset most_needed;  ///< By any rebuild since the last check.
  std::uint64_t fault;
};

/// All of a VerletList that does not depend on its filter. Compiled into the library.
template <class T, int D, class Backend>
class VerletCore {
 public:
  using Input = Systems<T, D, typename Backend::Memory>;
  using Filtered = FilteredPass<CellSearch<T, D>, Backend>;

  VerletCore(const Backend& backend, const Input& input, T cutoff, T skin,
             const VerletOptions& options, Filtered filtered);

  void update(const Backend& backend, const Input& input);
  void reserve(const Backend& backend, std::size_t capacity);
  VerletState check(const Backend& backend) const;
  VerletView<T, D> view() const;

 private:
  Input own_input() const;
  void follow(const Backend& backend, const Input& input, bool keeps_starts);
  void rebuild_if_stale(const Backend& backend);
  void rebuild(const Backend& backend);

  T cutoff_, skin_;
  bool half_;
  bool is_periodic_;
  Filtered filtered_;
  mutable Buffer<VerletState, Backend> state_;
  Buffer<Vec<T, D>, Backend> positions_, built_positions_;
  Buffer<Cell<T, D>, Backend> cells_, built_cells_;
  Buffer<System<T, D>, Backend> systems_;
  Buffer<Index, Backend> starts_, system_of_;
  Buffer<Offset, Backend> offsets_;
  Buffer<Index, Backend> ids_;
  std::shared_ptr<LaunchCache> launches_;
};

template <class T, int D, class Sink>
struct RunVerletRow {
  VerletView<T, D> list;
  Sink sink;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    Ball<T, D> ball{};
    ball.row = i;
    auto row = sink.open(ball);
    list.for_each_neighbor(i, [&](const Pair<T, D>& pair) { row.add(no_id, pair.shift, pair); });
    row.close(list, ball);
  }
};

}  // namespace detail

/// The pairs within `cutoff + skin`, kept until some point has moved half the skin. Move-only.
template <class T, class Backend, int D = 3>
class VerletList {
 public:
  /// Builds from `points`, `periodic` or `batch`, with room for a quarter more pairs. Blocks.
  /// `filter` is kept, and asked at each rebuild about each other id at its nearest image, so it
  /// should go by ids, not by distance. It is not asked about a point's own images.
  template <class Input, class Filter = detail::KeepAll>
  VerletList(const Backend& backend, const Input& input, T cutoff, T skin,
             const VerletOptions& options = {}, const Filter& filter = {})
      : core_(backend, input, cutoff, skin, options,
              detail::with_filter<detail::CellSearch<T, D>, Backend>(filter)) {}

  /// Takes new positions for the same points, and perhaps new cells, and rebuilds if it must. The
  /// GPU decides that itself, so this neither waits nor allocates, and can be captured in a graph.
  /// Wrapping a point into its cell does not count as moving it.
  void update(const Backend& backend, const Systems<T, D, typename Backend::Memory>& input) {
    core_.update(backend, input);
  }

  /// Blocks. Throws InputError if an update since the last check met bad input, and BufferTooSmall
  /// if one ran out of room, which the CPU never does.
  void check(const Backend& backend) const { core_.check(backend); }

  /// Makes room for so many candidates. If it has to grow, it blocks and rebuilds, and graphs that
  /// were captured with the list must not be replayed.
  void reserve(const Backend& backend, std::size_t capacity) { core_.reserve(backend, capacity); }

  /// How many updates have rebuilt the list. Blocks, and checks.
  Offset rebuilds(const Backend& backend) const { return core_.check(backend).rebuilds; }

  VerletView<T, D> view() const& { return core_.view(); }
  void view() const&& = delete;

 private:
  detail::VerletCore<T, D, Backend> core_;
};

template <class Backend, class Input, class... Rest>
VerletList(const Backend&, const Input&, double, double, const VerletOptions& = {}, const Rest&...)
    -> VerletList<detail::ScalarOf<typename Input::Primitive>, Backend,
                  Input::Primitive::dimensions>;

/// Over the pairs that are within the cutoff at the last update: exactly those of `neighbors`.
template <class T, int D, class Backend, class Function>
void for_each_neighbor(const Backend& backend, const VerletList<T, Backend, D>& list,
                       const Function& function) {
  const VerletView<T, D> view = list.view();
  const auto rows = static_cast<std::size_t>(view.size);
  auto sink = detail::sink_for(backend, function, rows);
  for_each(backend, rows, detail::RunVerletRow<T, D, decltype(sink)>{view, sink});
}

}  // namespace mortree

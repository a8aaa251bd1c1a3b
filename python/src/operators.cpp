#include "operators.hpp"

#include <map>

#include <mortree/clouds.hpp>
#include <mortree/edges.hpp>

#include "edge_results.hpp"
#include "packed_systems.hpp"

// The operators that need no tree. They keep no memory from call to call, so that the allocator of
// the caller's framework decides what a stream or a graph may reuse.
namespace mortree::python {
namespace {

/// Gives an operator the arrays for its results, in their order.
template <class Backend>
class ResultWriter {
 public:
  ResultWriter(const Backend& backend, SharedMemory& memory, const Destinations* destinations)
      : backend_(backend), memory_(memory), destinations_(destinations) {}

  /// An array of `size` elements, which are made of scalars of type T.
  template <class T, class Element = T>
  SpanOn<Element, Backend> next(std::size_t size) {
    if (destinations_ != nullptr) {
      const Destination& given = destinations_->at(taken_++);
      Arguments::require(given.bytes == size * sizeof(Element));
      return {static_cast<Element*>(given.data), size};
    }
    // The result keeps the memory after the buffer is gone.
    Buffer<Element, Backend> buffer(backend_, size);
    results.push_back(memory_.result<T>(buffer));
    return buffer.span();
  }

  Results results;

 private:
  const Backend& backend_;
  SharedMemory& memory_;
  const Destinations* destinations_;
  std::size_t taken_ = 0;
};

template <class T, int D, class Backend>
class Operators {
  using Memory = typename Backend::Memory;

 public:
  Operators(const Backend& backend, const Caller& caller, SharedMemory& memory,
            const Destinations* destinations)
      : backend_(backend),
        memory_(memory),
        has_int64_(caller.has_int64),
        writer_(backend, memory, destinations) {}

  Results run(std::string_view name, Arguments& arguments) {
    if (name == "farthest_points") return farthest(arguments);
    const SystemOperands systems(arguments);
    const bool is_knn = name == "knn";
    Arguments::require(is_knn || name == "neighbor_list" || name == "sized_neighbor_list");
    naming_system_argument(is_knn ? "points" : "positions", systems, [&] {
      if (is_knn) return nearest(systems, arguments);
      const bool is_sized = name == "sized_neighbor_list";
      has_int64_ ? list<std::int64_t>(systems, arguments, is_sized)
                 : list<Index>(systems, arguments, is_sized);
    });
    return std::move(writer_.results);
  }

 private:
  template <class Id>
  void list(const SystemOperands& systems, Arguments& arguments, bool is_sized) {
    const std::size_t capacity = arguments.count();
    const auto combine = static_cast<Combine>(arguments.count());
    const EdgeOptions options{arguments.flag()};
    Cutoff<T, Memory> cutoff(static_cast<T>(arguments.number()));
    FurtherOperands further;
    further.cutoffs = arguments.reals(1);
    further.types = arguments.integers();
    const PackedSystems<T, D, Backend> packed(backend_, systems, further, !is_sized);
    if (further.cutoffs) cutoff = radii(packed.cutoffs, combine);
    if (further.types) cutoff = cutoffs_by_type(packed.types, packed.cutoffs);

    if (!is_sized) {
      writer_.results = edges_from<T, D>(backend_, memory_, has_int64_, [&](auto& edges) {
        neighbor_list(backend_, packed.input(), cutoff, edges, options);
      });
      return;
    }
    EdgeSpans<T, Memory, D, Id> spans{{},
                                      writer_.template next<Id>(2 * capacity),
                                      writer_.template next<Index, Vec<Index, D>>(capacity),
                                      writer_.template next<T, Vec<T, D>>(capacity),
                                      writer_.template next<T>(capacity)};
    Buffer<Offset, Backend> wide_count(backend_, has_int64_ ? 0 : 1);
    spans.count = has_int64_ ? writer_.template next<Offset>(1) : wide_count.span();
    neighbor_list(backend_, packed.input(), cutoff, spans, options);
    if (has_int64_) return;
    run_pass(backend_, 1, NarrowCount{wide_count.data(), writer_.template next<Index>(1).data()});
  }

  void nearest(const SystemOperands& systems, Arguments& arguments) {
    FurtherOperands further;
    further.queries = arguments.points();
    further.query_starts = arguments.integers();
    const std::size_t rows = arguments.count();
    const std::size_t k = arguments.count();
    const bool has_ways = arguments.flag();
    KnnOptions options{arguments.flag(), arguments.number(), arguments.flag()};
    const Operand& asking = further.queries ? further.queries : systems.points;
    Arguments::require(rows == asking.matrix.rows && k <= max_count);

    const std::size_t entries = rows * k;
    const auto distances = writer_.template next<T>(entries);
    IdResult ids(*this, entries);
    KnnSpans<T, Memory, D> spans{ids.found, distances};
    if (has_ways) {
      spans.displacements = writer_.template next<T, Vec<T, D>>(entries);
      spans.shifts = writer_.template next<Index, Vec<Index, D>>(entries);
    }
    const auto search = [&](const auto& input, const auto& queries) {
      further.queries ? knn(backend_, input, queries, static_cast<int>(k), spans, options)
                      : knn(backend_, input, static_cast<int>(k), spans, options);
    };
    if (!systems.vectors && !systems.starts) {
      search(clouds_of(systems.points, systems.clouds), clouds_of(asking, systems.clouds));
      return ids.finish(backend_, 0);
    }
    const PackedSystems<T, D, Backend> packed(backend_, systems, further, false);
    search(packed.input(), packed.queries());
    ids.finish(backend_, systems.clouds > 1 ? clouds_of(systems.points, systems.clouds).size : 0);
  }

  Results farthest(Arguments& arguments) {
    const Operand points = arguments.points();
    const std::size_t count = arguments.count();
    IdResult ids(*this, count * arguments.count());
    try {
      farthest_points(backend_, clouds_of(points, count), ids.found);
    } catch (const InputError& error) {
      throw InputError(std::string("points: ") + error.what(), error.culprit());
    }
    ids.finish(backend_, 0);
    return std::move(writer_.results);
  }

  static Clouds<T, D, Memory> clouds_of(const Operand& points, std::size_t count) {
    return clouds(points.matrix.as_points<T, D, Memory>(), count);
  }

  /// The next result, which has the widest integers of the caller's framework.
  struct IdResult {
    IdResult(Operators& of, std::size_t size) : narrow(of.backend_, of.has_int64_ ? size : 0) {
      if (of.has_int64_) wide = of.writer_.template next<std::int64_t>(size);
      found = of.has_int64_ ? narrow.span() : of.writer_.template next<Index>(size);
    }

    void finish(const Backend& backend, Index cloud_size) const {
      if (!wide.empty()) {
        run_pass(backend, wide.size(),
                 WidenIds<std::int64_t>{found.data(), wide.data(), cloud_size});
      } else if (cloud_size > 0) {
        run_pass(backend, found.size(), WidenIds<Index>{found.data(), found.data(), cloud_size});
      }
    }

    Buffer<Index, Backend> narrow;
    Span<Index, Memory> found;  ///< Where the library writes.
    Span<std::int64_t, Memory> wide;
  };

  const Backend& backend_;
  SharedMemory& memory_;
  bool has_int64_;
  ResultWriter<Backend> writer_;
};

/// Each thread has its own, so that it hears only of its own bad input.
template <class Backend>
Context<Backend>& context_of_thread(int device) {
  thread_local std::map<int, Context<Backend>> contexts;
  return contexts.try_emplace(device, device).first->second;
}

}  // namespace

Results run_operator(const Caller& caller, int device, std::string_view name, Arguments arguments,
                     const Destinations* destinations) {
  return dispatch(arguments.is_double(), device, [&](auto* scalar, auto* kind) {
    using T = std::remove_pointer_t<decltype(scalar)>;
    using Backend = std::remove_pointer_t<decltype(kind)>;
    Context<Backend>& context = context_of_thread<Backend>(device);
    Results results;
    context.run_apart(caller, /*waits=*/name == "neighbor_list", [&](const Backend& backend) {
      results = arguments.dimensions() == 2
                    ? Operators<T, 2, Backend>(backend, caller, context, destinations)
                          .run(name, arguments)
                    : Operators<T, 3, Backend>(backend, caller, context, destinations)
                          .run(name, arguments);
    });
    return results;
  });
}

}  // namespace mortree::python

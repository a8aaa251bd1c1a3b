#pragma once

#include <cstddef>
#include <functional>
#include <type_traits>

#include <mortree/lists.hpp>

// The sinks of `for_each_neighbor`, which hand each pair to the caller's function, or add up what
// that returns. RunRow says what a sink is. These can also `reopen` a row that they have closed.
namespace mortree::detail {

MORTREE_ANY_CALLBACK
template <class Function, class PairType>
MORTREE_HOST_DEVICE void call_on_pair(Function& function, const PairType& pair) {
  static_assert(!std::is_same_v<decltype(function(pair)), Walk>,
                "for_each_neighbor visits every pair; for_each_within can stop");
  function(pair);
}

template <class Function>
struct CallSink {
  Function function;

  struct Row {
    const Function* function;

    MORTREE_ANY_CALLBACK
    template <class PairType>
    MORTREE_HOST_DEVICE void add(const PairType& pair) {
      call_on_pair(*function, pair);
    }
    template <class Shift, class PairType>
    MORTREE_HOST_DEVICE void add(Index /*slot*/, const Shift& /*steps*/, const PairType& pair) {
      add(pair);
    }
    template <class Search, class BallType>
    MORTREE_HOST_DEVICE void close(const Search& /*search*/, const BallType& /*ball*/) {}
  };

  template <class BallType>
  MORTREE_HOST_DEVICE Row open(const BallType& /*ball*/) const {
    return {&function};
  }
  template <class BallType>
  MORTREE_HOST_DEVICE Row reopen(const BallType& ball) const {
    return open(ball);
  }
};

template <class Value, class Memory, class Function>
struct SumSink {
  Span<Value, Memory> sums;
  Function function;

  struct Row {
    const SumSink* sink;
    Value sum;

    MORTREE_ANY_CALLBACK
    template <class PairType>
    MORTREE_HOST_DEVICE void add(const PairType& pair) {
      sum = sum + sink->function(pair);
    }
    template <class Shift, class PairType>
    MORTREE_HOST_DEVICE void add(Index /*slot*/, const Shift& /*steps*/, const PairType& pair) {
      add(pair);
    }
    template <class Search, class BallType>
    MORTREE_HOST_DEVICE void close(const Search& /*search*/, const BallType& ball) {
      if (ball.row != no_id) sink->sums[ball.row] = sum;
    }
  };

  template <class BallType>
  MORTREE_HOST_DEVICE Row open(const BallType& /*ball*/) const {
    return {this, Value{}};
  }
  template <class BallType>
  MORTREE_HOST_DEVICE Row reopen(const BallType& ball) const {
    return {this, sums[ball.row]};
  }
};

/// The sink for what the caller passed: a function, or the result of `sum_into`.
template <class Backend, class Function>
CallSink<Function> sink_for(const Backend& /*backend*/, const Function& function,
                            std::size_t /*rows*/) {
  return {function};
}

template <class Backend, class Value, class Memory, class Function>
SumSink<Value, Memory, Function> sink_for(const Backend& /*backend*/,
                                          const SumSink<Value, Memory, Function>& sink,
                                          std::size_t rows) {
  static_assert(std::is_same_v<Memory, typename Backend::Memory>,
                "the sums must be in the back end's memory");
  require_size("the array of sums", sink.sums.size(), rows);
  return sink;
}

template <class Search>
using HostFunction = std::function<void(const typename Search::PairType&)>;

/// Compiled into the library. One thread makes all the calls for a row.
template <class Primitive>
void call_on_pairs(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
                   const HostFunction<TreeSearch<Primitive, Cpu>>& function);

template <class Primitive, class Function>
void run_sink(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
              const CallSink<Function>& sink) {
  call_on_pairs(backend, search, [&](const auto& pair) { call_on_pair(sink.function, pair); });
}

template <class Primitive, class Value, class Function>
void run_sink(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
              const SumSink<Value, Host, Function>& sink) {
  for_each(backend, sink.sums.size(), [&](Index row) { sink.sums[row] = Value{}; });
  call_on_pairs(backend, search, [&](const auto& pair) {
    sink.sums[pair.i] = sink.sums[pair.i] + sink.function(pair);
  });
}

template <class Primitive, class Backend, class Function>
void visit_neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                     const QueryPoints<Primitive, Backend>& queries,
                     const RadiusFor<Primitive, Backend>& radius, const Function& function,
                     const NeighborOptions& options) {
  if (options.max_neighbors) throw InputError("max_neighbors needs a list: use neighbors");
  const auto sink = sink_for(backend, function, queries.size());
  const auto lock = lock_scratch(backend);
  const auto search = prepare_search(backend, tree, queries, radius, options);
  run_sink(backend, search, sink);
  report_query_fault(backend, search.queries);
}

}  // namespace mortree::detail

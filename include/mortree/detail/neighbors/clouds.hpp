#pragma once

#include <mortree/knn.hpp>

namespace mortree {

template <class T, int D, class Where>
struct Clouds;

namespace detail {

/// Compiled into the library for each precision, dimension and back end. Null queries stand for the
/// points themselves.
template <class T, int D, class Backend>
struct CloudSearches {
  using Memory = typename Backend::Memory;
  using Rows = KnnSpans<T, Memory, D>;

  static void knn(const Backend& backend, const Clouds<T, D, Memory>& input,
                  const Clouds<T, D, Memory>* queries, int k, const Rows& rows,
                  const KnnOptions& options);
  static void knn(const Backend& backend, const Systems<T, D, Memory>& input,
                  const Systems<T, D, Memory>* queries, int k, const Rows& rows,
                  const KnnOptions& options);
  static void farthest(const Backend& backend, const Clouds<T, D, Memory>& input,
                       Span<Index, Memory> ids);
};

template <class Input, class Backend>
using CloudSearchesFor =
    CloudSearches<ScalarOf<PointOf<Input>>, PointOf<Input>::dimensions, Backend>;

}  // namespace detail
}  // namespace mortree

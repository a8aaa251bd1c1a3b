#pragma once

#include <cstdint>

#include <mortree/buffer.hpp>
#include <mortree/closest.hpp>
#include <mortree/for_each.hpp>
#include <mortree/ray_hit.hpp>
#include <mortree/shapes.hpp>

// The passes between the library's structs and the arrays that Python has.
namespace mortree::python {

/// Calls `pass(i)` for each i below `count`, which may be more than an Index holds. Compiled once
/// for each pass and back end, so that the rest of the module needs no nvcc.
template <class Backend, class Pass>
void run_pass(const Backend& backend, std::size_t count, const Pass& pass);

/// Lets a GPU move a struct 16 bytes at a time.
template <class Value>
struct alignas(16) Aligned {
  static_assert(sizeof(Value) % 16 == 0);
  Value value;
};

template <class T>
struct Gather {
  detail::Column<T> axes[3];
  Vec<T, 3>* to;

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    for (int axis = 0; axis < 3; ++axis) to[i][axis] = axes[axis][static_cast<Index>(i)];
  }
};

/// Up to 16 of the points, at even steps. A 2D point has its last coordinate twice.
template <class T, int D, class Backend>
Buffer<Vec<T, 3>, Backend> sample_of(const Backend& backend, const Vec<T, D>* points,
                                     std::size_t count) {
  Buffer<Vec<T, 3>, Backend> sample(backend, detail::lesser<std::size_t>(count, 16));
  if (count == 0) return sample;
  const auto axis = [&](std::size_t index) {
    return detail::column<T>(points, index * sizeof(T), count / sample.size() * sizeof(*points));
  };
  run_pass(backend, sample.size(), Gather<T>{{axis(0), axis(1), axis(D - 1)}, sample.data()});
  return sample;
}

/// Puts the point of each slot back at its id, as it was before it was wrapped.
template <class T, int D>
struct RestorePoints {
  BvhView<Vec<T, D>> tree;
  Vec<T, D>* by_id;

  MORTREE_HOST_DEVICE void operator()(std::size_t slot) const {
    const Index id = tree.permutation[slot];
    by_id[id] = detail::Site<T, D>::of_slot(tree.domain, static_cast<Index>(slot), id,
                                            tree.primitives[slot])
                    .origin.given;
  }
};

/// Gives nearest neighbours SciPy's form: the bound is open, and rows are padded with n. An item is
/// two entries, since a GPU cannot fill its bandwidth with loads of one.
template <class T, class Id>
struct FinishNearest {
  template <class Integer>
  struct alignas(2 * sizeof(Integer)) Two {
    Integer first, second;
  };

  const Index* found;
  T* distances;
  Id* ids;
  std::size_t entries;
  Index n;
  double bound;

  std::size_t items() const { return (entries + 1) / 2; }

  MORTREE_HOST_DEVICE void operator()(std::size_t item) const {
    const std::size_t i = 2 * item;
    if (i + 1 == entries) {
      ids[i] = finish(i, found[i]);
    } else {
      const Two<Index> two = reinterpret_cast<const Two<Index>*>(found)[item];
      reinterpret_cast<Two<Id>*>(ids)[item] = {finish(i, two.first), finish(i + 1, two.second)};
    }
  }

  MORTREE_HOST_DEVICE Id finish(std::size_t i, Index id) const {
    if (bound < detail::infinity<double>() && distances[i] >= bound) {
      distances[i] = detail::infinity<T>();
      return n;
    }
    return id == no_id ? n : id;
  }
};

struct NarrowOffsets {
  const Offset* from;
  Index* to;

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const { to[i] = static_cast<Index>(from[i]); }
};

/// Turns row i of a list into pairs (i, j).
template <class Id>
struct ListPairs {
  const Offset* offsets;
  const Index* ids;
  Id* pairs;

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    for (Offset entry = offsets[i], end = offsets[i + 1]; entry < end; ++entry) {
      pairs[2 * entry] = static_cast<Id>(i);
      pairs[2 * entry + 1] = ids[entry];
    }
  }
};

template <class T>
struct JoinRays {
  struct Limit {
    T all;
    detail::Column<T> each;

    MORTREE_HOST_DEVICE T operator[](Index i) const { return each.data != nullptr ? each[i] : all; }
  };

  detail::Column<T> origins[3], directions[3];
  Limit tmin, tmax;
  Aligned<Ray<T, 3>>* rays;

  MORTREE_HOST_DEVICE void operator()(std::size_t position) const {
    const auto i = static_cast<Index>(position);
    rays[i] = {{{origins[0][i], origins[1][i], origins[2][i]},
                {directions[0][i], directions[1][i], directions[2][i]},
                tmin[i],
                tmax[i]}};
  }
};

template <class T>
struct SplitHits {
  const Aligned<Hit<T>>* hits;
  T* t;
  Index* triangles;
  Vec<T, 2>* uv;

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    const Aligned<Hit<T>> hit = hits[i];
    t[i] = hit.value.t;
    triangles[i] = hit.value.id;
    uv[i] = {hit.value.u, hit.value.v};
  }
};

template <class T>
struct SplitHitsWithNormals {
  const SurfaceHit<T>* hits;
  T* t;
  Index* triangles;
  Vec<T, 2>* uv;
  Vec<T, 3>* normals;

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    const SurfaceHit<T> hit = hits[i];
    t[i] = hit.t;
    triangles[i] = hit.id;
    uv[i] = {hit.u, hit.v};
    normals[i] = hit.normal;
  }
};

template <class T>
struct SplitClosest {
  const ClosestPoint<T>* closest;
  Vec<T, 3>* points;
  T* distances;
  Index* triangles;
  Vec<T, 2>* uv;

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    const ClosestPoint<T> found = closest[i];
    const auto nan = static_cast<T>(NAN);
    points[i] = found.id != no_id ? found.point : Vec<T, 3>{nan, nan, nan};
    distances[i] = found.distance;
    triangles[i] = found.id;
    uv[i] = {found.u, found.v};
  }
};

#define MORTREE_INSTANTIATE_PASS(Backend, ...) \
  template void run_pass(const Backend&, std::size_t, const __VA_ARGS__&);

#define MORTREE_INSTANTIATE_REAL_PASSES(Backend, T)                 \
  MORTREE_INSTANTIATE_PASS(Backend, Gather<T>)                      \
  MORTREE_INSTANTIATE_PASS(Backend, RestorePoints<T, 2>)            \
  MORTREE_INSTANTIATE_PASS(Backend, RestorePoints<T, 3>)            \
  MORTREE_INSTANTIATE_PASS(Backend, FinishNearest<T, Index>)        \
  MORTREE_INSTANTIATE_PASS(Backend, FinishNearest<T, std::int64_t>) \
  MORTREE_INSTANTIATE_PASS(Backend, JoinRays<T>)                    \
  MORTREE_INSTANTIATE_PASS(Backend, SplitHits<T>)                   \
  MORTREE_INSTANTIATE_PASS(Backend, SplitHitsWithNormals<T>)        \
  MORTREE_INSTANTIATE_PASS(Backend, SplitClosest<T>)

#define MORTREE_INSTANTIATE_PASSES(Backend)           \
  MORTREE_INSTANTIATE_REAL_PASSES(Backend, float)     \
  MORTREE_INSTANTIATE_REAL_PASSES(Backend, double)    \
  MORTREE_INSTANTIATE_PASS(Backend, Gather<Index>)    \
  MORTREE_INSTANTIATE_PASS(Backend, NarrowOffsets)    \
  MORTREE_INSTANTIATE_PASS(Backend, ListPairs<Index>) \
  MORTREE_INSTANTIATE_PASS(Backend, ListPairs<std::int64_t>)

}  // namespace mortree::python

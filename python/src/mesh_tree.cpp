#include <mortree/ray_batch.hpp>
#include <mortree/solid.hpp>
#include <mortree/tree_file.hpp>

#include "layout.hpp"
#include "trees.hpp"

namespace mortree::python {
namespace {

/// The tree for rays and the solid are made at their first use, from a copy of the mesh, since the
/// caller's arrays may have changed by then.
template <class T, class Backend>
class MeshTreeOf final : public MeshTree {
  using Tree = Bvh<Triangle<T, 3>, Backend>;
  using RayTree = RayBvh<Triangle<T, 3>, Backend>;
  using Memory = typename Backend::Memory;
  template <class Element>
  using Array = Buffer<Element, Backend>;

 public:
  explicit MeshTreeOf(const Kind& of) : MeshTree(of), context_(of.device) {}

  void update(const Caller& caller, const Matrix& vertices,
              const std::optional<Matrix>& faces) override {
    detail::checked_count(vertices.rows, "vertices");
    if (faces) detail::checked_count(faces->rows, "faces");
    context_.run(caller, Use::write, [&](const Backend& backend) {
      if (!faces) detail::require_size("vertices", vertices.rows, vertices_.size());
      health_.attempt(
          [&] { faces ? rebuild(backend, vertices, *faces) : refit(backend, vertices); });
    });
  }

  Results raycast(const Caller& caller, const RayInput& input, RayAnswer answer) override {
    return read(caller, input.origins, [&](const Backend& backend, std::size_t count) -> Results {
      const RayTree& tree = ray_tree(backend);
      Array<Aligned<Ray<T, 3>>> joined(backend, count);
      JoinRays<T> join{{}, {}, limit(input.tmin), limit(input.tmax), joined.data()};
      for (std::size_t axis = 0; axis < 3; ++axis) {
        join.origins[axis] = input.origins.column<T>(axis);
        join.directions[axis] = input.directions.column<T>(axis);
      }
      run_pass(backend, count, join);
      const Span<const Ray<T, 3>, Memory> rays(reinterpret_cast<Ray<T, 3>*>(joined.data()), count);

      if (answer == RayAnswer::any_hit) {
        Array<std::uint8_t> flags(backend, count);
        any_hits(backend, tree, rays, flags);
        return {memory().template result<bool>(flags)};
      }
      if (answer == RayAnswer::first_hit_with_normal) return with_normals(backend, tree, rays);
      Array<Aligned<Hit<T>>> hits(backend, count);
      closest_hits(backend, tree, rays,
                   Span<Hit<T>, Memory>(reinterpret_cast<Hit<T>*>(hits.data()), count));
      joined = {};
      Array<T> t(backend, count);
      Array<Index> ids(backend, count);
      Array<Vec<T, 2>> uv(backend, count);
      run_pass(backend, count, SplitHits<T>{hits.data(), t.data(), ids.data(), uv.data()});
      return {reals(t), memory().template result<Index>(ids), reals(uv)};
    });
  }

  Results closest(const Caller& caller, const Matrix& queries, double max_distance) override {
    return read(caller, queries, [&](const Backend& backend, std::size_t count) -> Results {
      Array<ClosestPoint<T>> found(backend, count);
      closest_points(backend, *tree_, queries.as_points<T, 3, Memory>(), found, {max_distance});
      Array<Vec<T, 3>> feet(backend, count);
      Array<T> distances(backend, count);
      Array<Index> ids(backend, count);
      Array<Vec<T, 2>> uv(backend, count);
      run_pass(backend, count,
               SplitClosest<T>{found.data(), feet.data(), distances.data(), ids.data(), uv.data()});
      return {reals(feet), reals(distances), memory().template result<Index>(ids), reals(uv)};
    });
  }

  Results signed_distance(const Caller& caller, const Matrix& queries,
                          double max_distance) override {
    return read(caller, queries, [&](const Backend& backend, std::size_t count) -> Results {
      Array<T> distances(backend, count);
      signed_distances(backend, solid(backend), queries.as_points<T, 3, Memory>(), distances.span(),
                       {default_winding_accuracy, max_distance});
      return {reals(distances)};
    });
  }

  Results contains(const Caller& caller, const Matrix& queries) override {
    return read(caller, queries, [&](const Backend& backend, std::size_t count) -> Results {
      Array<std::uint8_t> flags(backend, count);
      are_inside(backend, solid(backend), queries.as_points<T, 3, Memory>(), flags);
      return {memory().template result<bool>(flags)};
    });
  }

  Results coordinates(const Caller& caller) override { return copy_of(caller, vertices_); }
  Results faces(const Caller& caller) override { return copy_of(caller, faces_); }

  void save(const Caller& caller, const std::filesystem::path& path) override {
    read(caller, {}, [&](const Backend& backend, std::size_t /*count*/) -> Results {
      io::save(backend, path, *tree_,
               io::Model<T>{to_host(backend, vertices_), to_host(backend, faces_)});
      return {};
    });
  }

 private:
  template <class Query>
  Results read(const Caller& caller, const Matrix& queries, const Query& query) {
    detail::checked_count(queries.rows, "queries");
    Results results;
    context_.run(caller, Use::read, [&](const Backend& backend) {
      health_.require();
      results = query(backend, queries.rows);
    });
    return results;
  }

  void rebuild(const Backend& backend, const Matrix& vertices, const Matrix& faces) {
    ray_tree_.reset();
    solid_.reset();
    gather(backend, vertices, vertices_);
    gather(backend, faces, faces_);
    const bool is_first = !tree_;
    if (is_first) tree_ = std::make_unique<Tree>(backend);
    tree_->rebuild(backend, mesh());
    tree_->check(backend);
    // Most trees are built only once.
    if (is_first) backend.release_scratch();
  }

  void refit(const Backend& backend, const Matrix& vertices) {
    gather(backend, vertices, vertices_);
    tree_->refit(backend, mesh());
    tree_->check(backend);
    if (ray_tree_) ray_tree_->refit(backend, mesh());
    if (solid_) solid_->update(backend, *tree_);
  }

  template <class Scalar>
  static void gather(const Backend& backend, const Matrix& from, Array<Vec<Scalar, 3>>& to) {
    if (to.size() != from.rows) to = {backend, from.rows};
    run_pass(
        backend, to.size(),
        Gather<Scalar>{{from.column<Scalar>(0), from.column<Scalar>(1), from.column<Scalar>(2)},
                       to.data()});
  }

  template <class Scalar>
  Results copy_of(const Caller& caller, const Array<Vec<Scalar, 3>>& own) {
    return read(caller, {}, [&](const Backend& backend, std::size_t /*count*/) -> Results {
      Array<Vec<Scalar, 3>> copy(backend, own.size());
      detail::copy_bytes(backend, copy.data(), own.data(), own.size() * sizeof(Vec<Scalar, 3>));
      return {memory().template result<Scalar>(copy)};
    });
  }

  Results with_normals(const Backend& backend, const RayTree& tree,
                       Span<const Ray<T, 3>, Memory> rays) {
    const std::size_t count = rays.size();
    Array<SurfaceHit<T>> hits(backend, count);
    closest_hits(backend, tree, rays, hits);
    Array<T> t(backend, count);
    Array<Index> ids(backend, count);
    Array<Vec<T, 2>> uv(backend, count);
    Array<Vec<T, 3>> normals(backend, count);
    run_pass(backend, count,
             SplitHitsWithNormals<T>{hits.data(), t.data(), ids.data(), uv.data(), normals.data()});
    return {reals(t), memory().template result<Index>(ids), reals(uv), reals(normals)};
  }

  static typename JoinRays<T>::Limit limit(const PerRow& given) {
    return {static_cast<T>(given.all), given.each.column<T>()};
  }

  SharedMemory& memory() { return context_; }
  template <class Element>
  Result reals(const Array<Element>& array) {
    return memory().template result<T>(array);
  }

  auto mesh() const { return triangles(vertices_, faces_); }

  const RayTree& ray_tree(const Backend& backend) {
    const std::lock_guard lock(first_use_);
    if (!ray_tree_) {
      ray_tree_ = std::make_unique<RayTree>(backend, mesh());
      backend.release_scratch();
    }
    return *ray_tree_;
  }

  const Solid<T, Backend>& solid(const Backend& backend) {
    const std::lock_guard lock(first_use_);
    if (!solid_) solid_ = std::make_unique<Solid<T, Backend>>(backend, *tree_);
    return *solid_;
  }

  Context<Backend> context_;
  Array<Vec<T, 3>> vertices_;
  Array<Vec3i> faces_;
  std::unique_ptr<Tree> tree_;
  std::mutex first_use_;
  std::unique_ptr<RayTree> ray_tree_;
  std::unique_ptr<Solid<T, Backend>> solid_;
  Health health_;
};

}  // namespace

std::unique_ptr<MeshTree> make_mesh_tree(const Kind& kind) {
  return dispatch(kind.is_double, kind.device,
                  [&](auto* scalar, auto* backend) -> std::unique_ptr<MeshTree> {
                    using T = std::remove_pointer_t<decltype(scalar)>;
                    using Backend = std::remove_pointer_t<decltype(backend)>;
                    return std::make_unique<MeshTreeOf<T, Backend>>(kind);
                  });
}

}  // namespace mortree::python

#include <atomic>
#include <set>

#include <mortree/rays.hpp>
#include <mortree/solid.hpp>
#include <mortree/trace.hpp>
#include <mortree/tree_file.hpp>

#include "operator_passes.hpp"
#include "trees.hpp"

// The tree behind mortree.MeshTree: a Bvh for closest points, a RayBvh for rays and a Solid for
// inside and outside, all over one copy of the mesh.
namespace mortree::python {
namespace {

/// The tree for rays and the solid are made at their first use, from a copy of the mesh, since the
/// caller's arrays may have changed by then. A change goes into a second copy, which takes the
/// place of the first once nothing can fail.
template <class T, class Backend>
class MeshTreeOf final : public MeshTree {
  using Tree = Bvh<Triangle<T, 3>, Backend>;
  using RayTree = RayBvh<Triangle<T, 3>, Backend>;
  using Memory = typename Backend::Memory;
  template <class Element>
  using Array = Buffer<Element, Backend>;

  struct Mesh {
    Array<Vec<T, 3>> vertices;
    Array<Vec3i> faces;
    std::unique_ptr<Tree> tree;

    auto input() const { return triangles(vertices, faces); }
  };

 public:
  explicit MeshTreeOf(const Kind& of) : MeshTree(of), context_(of.device) {}

  void update(const Caller& caller, const Matrix& vertices, const std::optional<Matrix>& faces,
              State& state) override {
    require_countable(vertices, "vertices");
    if (faces) require_countable(*faces, "faces");
    context_.run(caller, Use::write, [&](const Backend& backend) {
      faces ? rebuild(backend, vertices, *faces) : refit(backend, vertices);
      swap_state(state);
    });
  }

  Results raycast(const Caller& caller, const RayInput& input, RayAnswer answer) override {
    return read(caller, input.origins, [&](const Backend& backend, std::size_t count) -> Results {
      const RayTree& tree = ray_tree(backend);
      Array<Aligned<Ray<T, 3>>> joined(backend, count);
      run_pass(backend, count,
               JoinRays<T>{input.origins, input.directions, limit(input.tmin), limit(input.tmax),
                           joined.data()});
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

  bool try_ray([[maybe_unused]] const SingleRay& given) override {
    if constexpr (std::is_same_v<Backend, Cpu>) {
      const auto lock = context_.try_to_read();
      const std::unique_lock no_first_use(first_use_, std::try_to_lock);
      if (!lock || !no_first_use || !ray_tree_) return false;
      const Ray<T, 3> ray{*static_cast<const Vec<T, 3>*>(given.origin),
                          *static_cast<const Vec<T, 3>*>(given.direction),
                          static_cast<T>(given.tmin), static_cast<T>(given.tmax)};
      const SurfaceHit<T> hit = closest_hit(ray_tree_->view(), ray);
      *static_cast<T*>(given.t) = hit.t;
      *given.triangle = hit.id;
      *static_cast<Vec<T, 2>*>(given.uv) = {hit.u, hit.v};
      return true;
    } else {
      return false;
    }
  }

  Results closest(const Caller& caller, const Matrix& queries, double max_distance) override {
    return read(caller, queries, [&](const Backend& backend, std::size_t count) -> Results {
      Array<ClosestPoint<T>> found(backend, count);
      closest_points(backend, tree(backend), queries.as_points<T, 3, Memory>(), found,
                     {max_distance});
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

  Results coordinates(const Caller& caller) override {
    return read(caller, {}, [&](const Backend& backend, std::size_t /*count*/) -> Results {
      return {copied(backend, mesh_.vertices)};
    });
  }

  Results faces(const Caller& caller) override {
    return read(caller, {}, [&](const Backend& backend, std::size_t /*count*/) -> Results {
      return {copied(backend, mesh_.faces)};
    });
  }

  Results corners(const Caller& caller, const Operand& triangles) override {
    return read(caller, triangles.matrix,
                [&](const Backend& backend, std::size_t count) -> Results {
                  Array<Triangle<T, 3>> found(backend, count);
                  run_pass(backend, count,
                           GatherCorners<T>{triangles, mesh_.vertices.data(), mesh_.faces.data(),
                                            static_cast<Index>(mesh_.faces.size()), found.data()});
                  return {reals(found)};
                });
  }

  Results sample(const Caller& caller) override {
    return read(caller, {}, [&](const Backend& backend, std::size_t /*count*/) -> Results {
      return {reals(sample_of(backend, mesh_.vertices.data(), mesh_.vertices.size()))};
    });
  }

  Snapshot snapshot(const Caller& caller) override {
    Snapshot taken;
    taken.arrays = read(caller, {}, [&](const Backend& backend, std::size_t /*count*/) -> Results {
      taken.state = state();
      return {copied(backend, mesh_.vertices), copied(backend, mesh_.faces)};
    });
    return taken;
  }

  void save(const Caller& caller, const std::filesystem::path& path) override {
    read(caller, {}, [&](const Backend& backend, std::size_t /*count*/) -> Results {
      io::save(backend, path, tree(backend),
               io::Model<T>{to_host(backend, mesh_.vertices), to_host(backend, mesh_.faces)});
      return {};
    });
  }

  bool is_in_graph() const override { return context_.is_in_graph(); }

 private:
  template <class Query>
  Results read(const Caller& caller, const Matrix& queries, const Query& query) {
    require_countable(queries, "queries");
    Results results;
    context_.run(caller, Use::read,
                 [&](const Backend& backend) { results = query(backend, queries.rows); });
    return results;
  }

  void rebuild(const Backend& backend, const Matrix& vertices, const Matrix& faces) {
    Mesh next = std::move(spare_);
    gather(backend, vertices, next.vertices);
    gather(backend, faces, next.faces);
    if (!next.tree) next.tree = std::make_unique<Tree>(backend);
    next.tree->rebuild(backend, next.input());
    next.tree->check(backend);
    // Most trees are built only once.
    if (!mesh_.tree) backend.release_scratch();
    ray_tree_.reset();
    solid_.reset();
    spare_ = std::exchange(mesh_, std::move(next));
    is_fitted_ = true;
  }

  /// After a failure, whatever has seen the new vertices is fitted or made again at its next use.
  void refit(const Backend& backend, const Matrix& vertices) {
    // Another thread may have rebuilt the tree since the package compared the sizes.
    if (vertices.rows != mesh_.vertices.size()) {
      throw InputError("vertices has " + std::to_string(vertices.rows) + " elements, but needs " +
                       std::to_string(mesh_.vertices.size()));
    }
    gather(backend, vertices, spare_.vertices);
    const auto moved = triangles(spare_.vertices, mesh_.faces);
    auto solid = std::move(solid_);
    if (!is_in_graph()) solids_in_graphs_.clear();
    if (is_in_graph() && solid) solids_in_graphs_.insert(solid);
    is_fitted_ = false;
    mesh_.tree->refit(backend, moved);
    mesh_.tree->check(backend);
    if (solid) solid->update(backend, *mesh_.tree);
    try {
      // This comes last, and runs out of memory only before it has changed anything.
      if (ray_tree_) ray_tree_->refit(backend, moved);
    } catch (const Cancelled&) {
      ray_tree_.reset();
      throw;
    }
    if (is_in_graph()) {
      // The graph reads the vertices where they were at its capture.
      gather(backend, packed(spare_.vertices), mesh_.vertices);
    } else {
      std::swap(mesh_.vertices, spare_.vertices);
    }
    solid_ = std::move(solid);
    is_fitted_ = true;
  }

  static Matrix packed(const Array<Vec<T, 3>>& own) {
    return {reinterpret_cast<const char*>(own.data()), own.size(), 3, sizeof(Vec<T, 3>), sizeof(T)};
  }

  template <class Scalar>
  static void gather(const Backend& backend, const Matrix& from, Array<Vec<Scalar, 3>>& to) {
    if (to.size() != from.rows) to = {backend, from.rows};
    run_pass(backend, to.size(), Gather<Scalar>{from, to.data()});
  }

  template <class Scalar>
  Result copied(const Backend& backend, const Array<Vec<Scalar, 3>>& own) {
    return memory().template result<Scalar>(copy_of(backend, own));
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
    return {static_cast<T>(given.all), given.each};
  }

  SharedMemory& memory() { return context_; }
  template <class Element>
  Result reals(const Array<Element>& array) {
    return memory().template result<T>(array);
  }

  /// What a capture builds would exist only once its graph has run.
  void refuse_first_use_in_capture() const {
    if (!context_.is_capturing()) return;
    throw Error("the first query of its kind on a mesh cannot be captured: run it once before");
  }

  // Each of these three brings its structure up to date, if this is its first use since a change.

  const Tree& tree(const Backend& backend) {
    if (!is_fitted_) {
      refuse_first_use_in_capture();
      const auto lock = cancellable_lock<std::unique_lock>(first_use_);
      if (!is_fitted_) mesh_.tree->refit(backend, mesh_.input());
      is_fitted_ = true;
    }
    return *mesh_.tree;
  }

  const RayTree& ray_tree(const Backend& backend) {
    const auto lock = cancellable_lock<std::unique_lock>(first_use_);
    if (!ray_tree_) {
      refuse_first_use_in_capture();
      ray_tree_ = std::make_unique<RayTree>(backend, mesh_.input());
      backend.release_scratch();
    }
    return *ray_tree_;
  }

  const Solid<T, Backend>& solid(const Backend& backend) {
    const Tree& fitted = tree(backend);
    const auto lock = cancellable_lock<std::unique_lock>(first_use_);
    if (!solid_) {
      refuse_first_use_in_capture();
      auto made = std::make_shared<Solid<T, Backend>>(backend, fitted);
      // Its queries on a GPU do not wait, so a mesh with no clear inside is refused here.
      made->check(backend);
      solid_ = std::move(made);
    }
    return *solid_;
  }

  Context<Backend> context_;
  Mesh mesh_;
  Mesh spare_;  ///< What the last change replaced, kept for its memory.
  std::timed_mutex
      first_use_;  ///< Readers run side by side, and only one may make what is missing.
  std::atomic<bool> is_fitted_{false};  ///< Whether `mesh_.tree` is fitted to `mesh_.vertices`.
  std::unique_ptr<RayTree> ray_tree_;
  std::shared_ptr<Solid<T, Backend>> solid_;
  /// A refit that fails drops the solid, which a graph may still read. It then gets NaN.
  std::set<std::shared_ptr<Solid<T, Backend>>> solids_in_graphs_;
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

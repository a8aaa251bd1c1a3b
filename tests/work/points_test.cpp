#include <memory>

#include "support/subject.hpp"
#include "work/point_inputs.hpp"

namespace mortree::test {
namespace {

enum class PointCall { knn, list, capped_list, count, cell_list, overlaps, cluster };

/// A tree, and the calls on it. Radii are drawn in spacings.
template <class Point>
class PointTrials {
  using T = ScalarOf<Point>;

 public:
  PointTrials(const PointInput& input, const std::optional<World>& queries)
      : world_(input.world),
        stored_(cpu_, world_),
        tree_(cpu_, Stored<Point, Cpu>(cpu_, input.built_at.value_or(world_)).input(),
              {input.leaf_size}),
        queries_(cpu_, queries.value_or(World{})),
        has_queries_(queries.has_value()),
        asking_(queries.value_or(world_).points),
        rows_(asking_.size()) {
    if (input.built_at) tree_.refit(cpu_, stored_.input());
  }

  Trial draw(Random& random, PointCall call, Data data) const {
    if (call == PointCall::knn) return draw_knn(random);
    if (call == PointCall::capped_list) return draw_capped_list(random, data);
    if (call == PointCall::cluster) return draw_cluster(random);
    if (call == PointCall::overlaps) return draw_overlaps(random, data);
    return draw_list(random, call, data);
  }

 private:
  T length(double spacings) const { return static_cast<T>(spacings * world_.spacing); }

  Trial trial(const std::string& name, const std::function<Answer()>& run) const {
    return {name, tree_.size(), rows_, run};
  }

  Trial list_trial(const std::string& name, std::size_t room,
                   const std::function<Answer()>& run) const {
    return {name, tree_.size(), rows_, run, room, true};
  }

  Answer nearest(int k, const KnnOptions& options) const {
    std::vector<Index> ids(rows_ * static_cast<std::size_t>(k));
    std::vector<T> distances(ids.size());
    has_queries_ ? knn(cpu_, tree_, queries_.input(), k, ids, distances, options)
                 : knn(cpu_, tree_, k, ids, distances, options);
    return {};
  }

  Trial draw_knn(Random& random) const {
    const int k = one_of(random, {1, 1, 8, 8, 8, 8, 32, 32, 65, 256});
    KnnOptions options{one_in(random, 2)};
    const bool has_limit = one_in(random, 4);
    if (has_limit) options.max_distance = length(3);
    return trial("kNN, k = " + std::to_string(k) + (has_limit ? ", limited" : ""),
                 [=] { return nearest(k, options); });
  }

  /// It is held against a kNN.
  Trial draw_capped_list(Random& random, Data data) const {
    const int most = one_of(random, {1, 8, 32});
    const double spacings = one_of(random, {2.0, 5.0});
    NeighborOptions options;
    options.max_neighbors = most;
    const std::size_t room = rows_ * static_cast<std::size_t>(most);
    const std::string name = "list within " + describe(spacings) + ", capped at " + describe(most);
    Trial capped = trial(name, [=] {
      // In small cells, a list has the images that a kNN leaves out, so it is held against a list.
      const bool has_small_cells = tree_.is_periodic() && !world_.starts.empty();
      if (data == Data::even && !has_small_cells) {
        nearest(most, {true, length(spacings)});
      } else {
        list(length(spacings), options, room);
      }
      return Answer{};
    });
    // Rows are ranked in scratch before their lengths are known. A kNN ranks them in its answer.
    capped.scratch_bytes = room * sizeof(Neighbor<T>);
    return capped;
  }

  template <class Ask>
  Answer into_buffers(std::size_t room, const Ask& ask) const {
    std::vector<Offset> offsets(rows_ + 1);
    std::vector<Index> ids(room);
    ask(CsrSpansFor<Point, Cpu>{offsets, ids}).needed(cpu_);
    return answer_of_list(offsets, room);
  }

  Answer list(const RadiusFor<Point, Cpu>& radius, const NeighborOptions& options,
              std::size_t room) const {
    return into_buffers(room, [&](const auto& spans) {
      return has_queries_ ? neighbors(cpu_, tree_, queries_.input(), radius, spans, options)
                          : neighbors(cpu_, tree_, radius, spans, options);
    });
  }

  Trial draw_list(Random& random, PointCall call, Data data) const {
    const double spacings = one_of(random, {0.5, 1.0, 2.0});
    const NeighborOptions options{one_in(random, 3)};
    const bool has_radii = call == PointCall::list && one_in(random, 3);
    const auto combine = static_cast<Combine>(has_queries_ ? 0 : random.below(3));
    const std::size_t room = call == PointCall::count ? 0 : 100 * rows_;

    std::vector<T> each(has_radii ? rows_ : 0, length(spacings));
    if (has_radii && data == Data::drawn) each[random.below(rows_)] = length(12);
    std::string name = call == PointCall::count ? "count" : options.half ? "half list" : "list";
    if (call == PointCall::count && options.half) name = "half count";
    if (call == PointCall::cell_list) name += " with no tree";
    name += " within " + describe(spacings);
    if (has_radii) name += ", one large radius, combined by " + describe(static_cast<int>(combine));

    return list_trial(name, room, [=] {
      if (has_radii) return list(radii(each, combine), options, room);
      if (call != PointCall::cell_list) return list(length(spacings), options, room);
      return into_buffers(room, [&](const auto& spans) {
        return neighbors(cpu_, stored_.input(), length(spacings), spans, options);
      });
    });
  }

  /// With a box around each query.
  Trial draw_overlaps(Random& random, Data data) const {
    const double spacings = one_of(random, {0.5, 1.0});
    const bool has_large_box = one_in(random, 2) && data == Data::drawn;
    std::vector<BoxOf<Point>> queries;
    for (const Vec3d& centre : asking_) {
      const double reach = world_.spacing * (has_large_box && queries.empty() ? 12 : spacings);
      const Vec3d half{reach, reach, reach};
      queries.push_back({resized<Point>(centre - half), resized<Point>(centre + half)});
    }
    const std::size_t room = 100 * rows_;
    const std::string name =
        "overlaps within " + describe(spacings) + (has_large_box ? ", one large box" : "");
    return list_trial(name, room, [=] {
      return into_buffers(
          room, [&](const auto& spans) { return overlaps(cpu_, tree_, boxes(queries), spans); });
    });
  }

  Trial draw_cluster(Random& random) const {
    const double spacings = one_of(random, {0.8, 1.5, 4.0});
    const Index min_points = one_of(random, {1, 1, 10, 100});
    return trial("clusters within " + describe(spacings) + ", of " + describe(min_points), [=] {
      std::vector<Index> labels(rows_);
      cluster(cpu_, tree_, length(spacings), labels, ClusterOptions{min_points});
      return Answer{};
    });
  }

  Cpu cpu_ = metered_cpu();
  World world_;
  Stored<Point, Cpu> stored_;
  Bvh<Point, Cpu> tree_;
  Stored<Point, Cpu> queries_;
  bool has_queries_;
  std::vector<Vec3d> asking_;
  std::size_t rows_;
};

template <class Point>
Trial draw_trial_on(const PointInput& input, const std::optional<World>& queries, Random& random,
                    PointCall call, Data data) {
  const auto trials = std::make_shared<PointTrials<Point>>(input, queries);
  Trial trial = trials->draw(random, call, data);
  trial.run = [trials, run = trial.run] { return run(); };
  return trial;
}

void hunt_points(int percent, PointCall call, const std::vector<SlowCase>& slow_cases = {}) {
  hunt(percent, slow_cases, [call](Random random, std::size_t size, Data data) {
    // One seed gives each call another input.
    random = Random(random.bits() + static_cast<unsigned>(call));
    PointInput input = draw_point_input(Random(random.bits()), size, data);
    if (call == PointCall::overlaps) input.make_plain();
    const Random for_queries(random.bits());
    std::optional<World> queries;
    if (call != PointCall::cell_list && call != PointCall::cluster && one_in(random, 3)) {
      queries = draw_queries(for_queries, input.world, data);
    }
    Trial trial = input.world.space.is_float
                      ? draw_trial_on<Vec3f>(input, queries, random, call, data)
                      : draw_trial_on<Vec2d>(input, queries, random, call, data);
    if (queries) trial.name += ", " + describe(queries->points.size()) + " queries" + queries->name;
    trial.name += "; " + input.world.name;
    trial.inherent_ratio = widening_by_rounding(input.world, queries.value_or(input.world));
    return trial;
  });
}

TEST_CASE("kNN takes few steps") { hunt_points(4, PointCall::knn); }
TEST_CASE("lists take few steps") { hunt_points(2, PointCall::list); }
TEST_CASE("capped lists take few steps") { hunt_points(2, PointCall::capped_list); }
TEST_CASE("counts take few steps") { hunt_points(2, PointCall::count); }
TEST_CASE("cell lists take few steps") { hunt_points(2, PointCall::cell_list, {{5, 14}}); }
TEST_CASE("overlaps take few steps") { hunt_points(1, PointCall::overlaps); }
TEST_CASE("clusters take few steps") { hunt_points(2, PointCall::cluster); }

}  // namespace
}  // namespace mortree::test

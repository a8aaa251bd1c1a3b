#include "support/subject.hpp"

#include <cmath>

namespace mortree::test {
namespace {

template <class Point, class Backend>
class SubjectOf final : public Subject {
  using T = ScalarOf<Point>;

 public:
  SubjectOf(const Backend& backend, const World& world, int leaf_size)
      : backend_(backend),
        world_(world),
        stored_(backend, world),
        tree_(backend, stored_.input(), {leaf_size}) {}

  const World& world() const override { return world_; }

  void rebuild(const World& world, std::optional<Index> live, bool skips) override {
    Stored<Point, Backend> stored(backend_, world);
    const auto count = filled<Index>(backend_, live ? 1 : 0, live.value_or(0));
    const auto skip = filled<Index>(backend_, live || skips ? 1 : 0, skips ? 1 : 0);
    tree_.rebuild(backend_, stored.input(), {count, skip});
    tree_.check(backend_);
    if (!skips) keep(world, stored);
  }

  void refit(const World& world) override {
    Stored<Point, Backend> stored(backend_, world);
    tree_.refit(backend_, stored.input());
    tree_.check(backend_);
    keep(world, stored);
  }

  void reserve(std::size_t capacity) override { tree_.reserve(backend_, capacity); }

  RawList list(const Question& question) const override {
    return list_for(backend_, tree_, stored_, question);
  }

  Nearest<double> nearest(const std::optional<World>& probes, int k,
                          const KnnOptions& options) const override {
    const Stored<Point, Backend> queries(backend_, probes.value_or(World{}));
    KnnOutput<T, Backend> output(backend_, probes ? probes->points.size() : tree_.size(), k);
    if (probes) {
      knn(backend_, tree_, queries.input(), k, output.ids, output.distances, options);
    } else {
      knn(backend_, tree_, k, output.ids, output.distances, options);
    }
    tree_.check(backend_);
    return widened(output.read(backend_));
  }

  std::vector<Index> labels(double eps, Index min_points) const override {
    auto found = filled<Index>(backend_, tree_.size(), unwritten);
    const Index groups =
        cluster(backend_, tree_, static_cast<T>(eps), found, ClusterOptions{min_points});
    std::vector<Index> labels = to_host(backend_, found);
    CHECK(groups == (labels.empty() ? 0 : 1 + *std::max_element(labels.begin(), labels.end())));
    return labels;
  }

  std::vector<Index> permutation() const override {
    return to_host(backend_, tree_.permutation(backend_));
  }

  std::vector<Index> links() const override {
    validate(backend_, tree_);
    std::vector<Index> links;
    for (const auto& node : to_host(backend_, tree_.nodes(backend_))) {
      links.insert(links.end(), {node.skip, node.first});
    }
    return links;
  }

 private:
  void keep(const World& world, Stored<Point, Backend>& stored) {
    world_ = world;
    stored_ = std::move(stored);
  }

  Backend backend_;
  World world_;
  Stored<Point, Backend> stored_;
  Bvh<Point, Backend> tree_;
};

Entry stored_part(Entry entry, Store store) {
  if (!has(store, Store::shifts)) entry.shift = {};
  if (!has(store, Store::distances)) entry.distance = 0;
  if (!has(store, Store::displacements)) entry.displacement = {};
  return entry;
}

}  // namespace

template <class Backend>
std::unique_ptr<Subject> subject_of(const Backend& backend, const World& world, int leaf_size) {
  const auto make = [&](auto point) {
    return std::unique_ptr<Subject>(
        new SubjectOf<decltype(point), Backend>(backend, world, leaf_size));
  };
  if (world.space.dimensions == 2) return world.space.is_float ? make(Vec2f{}) : make(Vec2d{});
  return world.space.is_float ? make(Vec3f{}) : make(Vec3d{});
}

template std::unique_ptr<Subject> subject_of(const Cpu&, const World&, int);
#ifdef MORTREE_HAS_CUDA
template std::unique_ptr<Subject> subject_of(const Cuda&, const World&, int);
#endif

std::string fault_in_list(const RawList& list, const Question& question, EntryRows rows) {
  const std::optional<Index> most = question.options.max_neighbors;
  std::vector<Offset> offsets{0};
  std::vector<Offset> counts;
  for (std::vector<Entry>& row : rows) {
    if (has(question.store, Store::counts)) counts.push_back(static_cast<Offset>(row.size()));
    if (most) row.resize(std::min(row.size(), static_cast<std::size_t>(*most)));
    for (Entry& entry : row) entry = stored_part(entry, question.store);
    offsets.push_back(offsets.back() + static_cast<Offset>(row.size()));
  }
  if (list.offsets != offsets) return "in the offsets, " + difference(list.offsets, offsets);
  if (list.counts != counts) return "in the counts, " + difference(list.counts, counts);
  const auto total = static_cast<std::size_t>(offsets.back());
  if (!question.room && list.entries.size() != total) {
    return describe_sizes(list.entries.size(), total);
  }

  EntryRows found;
  auto next = list.entries.begin();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (static_cast<std::size_t>(offsets[row + 1]) > question.room.value_or(total)) break;
    found.emplace_back(next, list.entries.begin() + offsets[row + 1]);
    next = list.entries.begin() + offsets[row + 1];
  }
  rows.resize(found.size());
  if (std::count(next, list.entries.end(), Entry{unwritten}) != list.entries.end() - next) {
    return "an entry was written past the last row that fits";
  }
  return most ? difference(found, rows) : unordered_difference(std::move(found), std::move(rows));
}

int draw_leaf_size(Random& random) { return one_of(random, {32, 32, 32, 1, 4, 13, max_leaf_size}); }

void check_list(const Subject& subject, const Question& question) {
  INFO(subject.world().name, "; ", describe(question));
  const World world = question.options.tree_order
                          ? reordered(subject.world(), subject.permutation())
                          : subject.world();
  CHECK(fault_in_list(subject.list(question), question, brute_force_pairs(world, question)) == "");
}

void check_nearest(const Subject& subject, const std::optional<World>& probes, int k,
                   const KnnOptions& options) {
  INFO(subject.world().name, "; k = ", k, ", probes ", probes ? probes->points.size() : 0,
       ", exclude_self ", options.exclude_self, ", max_distance ", options.max_distance);
  CHECK_SAME(subject.nearest(probes, k, options),
             brute_force_nearest(subject.world(), probes, k, options));
}

void check_clusters(const Subject& subject, double eps, Index min_points) {
  INFO(subject.world().name, "; eps ", eps, ", min_points ", min_points);
  CHECK_SAME(subject.labels(eps, min_points),
             brute_force_clusters(subject.world(), eps, min_points));
}

void check_drawn_queries(Random& random, const Subject& subject, int lists, double pairs) {
  const World& world = subject.world();
  const auto maybe_probes = [&] {
    return one_in(random, 4) ? std::optional(draw_probes(random, world, 70)) : std::nullopt;
  };
  const auto some_distance = [&] {
    const double spacings = one_of(random, {0.0, 0.5, 0.8, 1.0, 1.0, 1.5, 2.2});
    return telling_radius(random, world, spacings * world.spacing);
  };
  for (int turn = 0; turn < lists; ++turn) {
    check_list(subject, draw_question(random, world, maybe_probes(), pairs));
    if (turn % 3 != 0) continue;

    KnnOptions options{one_in(random, 2)};
    if (one_in(random, 4)) options.max_distance = some_distance();
    const int k = one_of(random, {1, 2, 8, 9, 16, 17, 32, 33, 64, 65, 100});
    check_nearest(subject, maybe_probes(), k, options);
    const double eps = some_distance();
    check_clusters(subject, eps, one_of(random, {1, 1, 2, 4, 8, 30}));
  }
}

}  // namespace mortree::test

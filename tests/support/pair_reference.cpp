#include "support/pair_reference.hpp"

#include <cmath>
#include <numeric>
#include <sstream>
#include <tuple>

#include "support/brute_force.hpp"

namespace mortree::test {
namespace {

using Wide = Vec<long double, 3>;

template <class T>
Vec<T, 3> converted(const Vec3d& vector) {
  return {static_cast<T>(vector.x), static_cast<T>(vector.y), static_cast<T>(vector.z)};
}

Index floor_of(double value) {
  const auto whole = static_cast<Index>(value);
  return whole > value ? whole - 1 : whole;
}

/// How far it is to the nearest whole number.
double off_whole(double value) { return std::fabs(value - ((value + 0x1.8p52) - 0x1.8p52)); }

struct Found {
  double square;
  Entry entry;

  auto rank() const {
    return std::tie(square, entry.j, entry.shift.x, entry.shift.y, entry.shift.z);
  }
  bool operator<(const Found& other) const { return rank() < other.rank(); }
};

/// One system, seen from one query at a time.
template <class T>
class Images {
 public:
  Images(const World& world, std::size_t system)
      : cell_(world.cell_of(system)), points_(world.points), begin_(world.begin(system)) {
    for (int axis = 0; axis < 3; ++axis) {
      if (!cell_.periodic[axis]) continue;
      vectors_[axis] = converted<T>(cell_.vectors[axis]);
      // What is left of the vector after taking out the other two is the cell's height.
      const Wide first = converted<long double>(cell_.vectors[(axis + 1) % 3]);
      const Wide second = without(converted<long double>(cell_.vectors[(axis + 2) % 3]), first);
      const Wide height =
          without(without(converted<long double>(cell_.vectors[axis]), first), second);
      duals_[axis] = height * (1 / dot(height, height));
      per_length_[axis] = static_cast<double>(1 / std::sqrt(dot(height, height)));
    }
    for (std::size_t j = begin_; j < world.end(system); ++j) places_.push_back(place(points_[j]));
  }

  void look_from(const Vec3d& query) {
    query_ = query;
    from_ = place(query);
  }

  void add_within(std::size_t j, double radius, std::vector<Found>& found) const {
    const Place& to = places_[j - begin_];
    const Vec3d center = from_.cells - to.cells;
    const Vec3d reach =
        per_length_ * (1.01 * radius + from_.blur + to.blur) + Vec3d{0.01, 0.01, 0.01};
    if (std::max({off_whole(center.x) - reach.x, off_whole(center.y) - reach.y,
                  off_whole(center.z) - reach.z}) > 0)
      return;
    Index first[3];
    Index last[3];
    for (int axis = 0; axis < 3; ++axis) {
      first[axis] = -floor_of(reach[axis] - center[axis]);
      last[axis] = floor_of(reach[axis] + center[axis]);
    }
    const Vec<T, 3> difference = converted<T>(points_[j]) - converted<T>(query_);
    for (Index x = first[0]; x <= last[0]; ++x) {
      for (Index y = first[1]; y <= last[1]; ++y) {
        for (Index z = first[2]; z <= last[2]; ++z) {
          const Vec<T, 3> way =
              difference + ((vectors_[0] * static_cast<T>(x) + vectors_[1] * static_cast<T>(y)) +
                            vectors_[2] * static_cast<T>(z));
          const T square = (way.x * way.x + way.y * way.y) + way.z * way.z;
          if (std::sqrt(square) > radius) continue;
          found.push_back(
              {square,
               {static_cast<Index>(j), {x, y, z}, std::sqrt(square), {way.x, way.y, way.z}}});
        }
      }
    }
  }

 private:
  struct Place {
    Vec3d cells;
    double blur;  ///< Far more than rounding can move the point.
  };

  static Wide without(const Wide& vector, const Wide& direction) {
    if (direction == Wide{}) return vector;
    return vector - direction * (dot(vector, direction) / dot(direction, direction));
  }

  Place place(const Vec3d& point) const {
    Place result{{}, std::sqrt(dot(point, point))};
    for (int axis = 0; axis < 3; ++axis) {
      const Vec3d& vector = cell_.vectors[axis];
      result.cells[axis] = static_cast<double>(dot(converted<long double>(point), duals_[axis]));
      result.blur += std::fabs(result.cells[axis]) * std::sqrt(dot(vector, vector));
    }
    result.blur *= 16 * std::numeric_limits<T>::epsilon();
    return result;
  }

  Cell3d cell_;
  const std::vector<Vec3d>& points_;
  std::size_t begin_;
  Vec<T, 3> vectors_[3] = {};
  Wide duals_[3] = {};
  Vec3d per_length_ = {};
  std::vector<Place> places_;
  Vec3d query_ = {};
  Place from_ = {};
};

/// Calls `visit(i, images, begin, end)` for each query, with the ids of its system.
template <class Visit>
void for_each_query(const World& world, const World& queries, const Visit& visit) {
  const auto run = [&](auto images, std::size_t system) {
    for (std::size_t i = queries.begin(system); i < queries.end(system); ++i) {
      images.look_from(queries.points[i]);
      visit(i, images, world.begin(system), world.end(system));
    }
  };
  for (std::size_t system = 0; system < world.system_count(); ++system) {
    if (world.space.is_float) {
      run(Images<float>(world, system), system);
    } else {
      run(Images<double>(world, system), system);
    }
  }
}

double reach_of(const Question& question, const World& world, std::size_t i, std::size_t j) {
  const std::vector<double>& radii = question.radii;
  if (radii.empty()) return question.radius;
  const bool is_folded = question.options.half && radii.size() == world.points.size();
  if (question.combine == Combine::gather && !is_folded) return radii[i];
  return question.combine != Combine::sum ? std::max(radii[i], radii[j])
                                          : world.space.rounded(radii[i] + radii[j]);
}

bool belongs(const Question& question, Index i, const Entry& entry) {
  if (!question.sieve(Pair<double, 3>{i, entry.j, 0, entry.displacement, entry.shift}))
    return false;
  if (question.probes || i != entry.j) return !question.options.half || i < entry.j;
  const auto shift = std::make_tuple(entry.shift.x, entry.shift.y, entry.shift.z);
  return question.options.half ? shift > std::make_tuple(0, 0, 0) : entry.shift != Vec3i{};
}

auto fields(const Entry& e) {
  return std::tie(e.j, e.shift.x, e.shift.y, e.shift.z, e.distance, e.displacement.x,
                  e.displacement.y, e.displacement.z);
}

}  // namespace

bool operator==(const Entry& a, const Entry& b) { return fields(a) == fields(b); }

doctest::String toString(const Entry& entry) {
  std::ostringstream text;
  text.precision(17);
  std::apply([&](const auto&... field) { ((text << field << ' '), ...); }, fields(entry));
  return ("[ " + text.str() + "]").c_str();
}

std::string describe(const Question& question) {
  const NeighborOptions& options = question.options;
  std::ostringstream text;
  text << "radius " << question.radius << (question.uses_tree ? "" : ", no tree")
       << (options.half ? ", half" : "") << (options.tree_order ? ", tree order" : "") << ", store "
       << static_cast<unsigned>(question.store) << ", sieve " << question.sieve.period;
  if (!question.radii.empty()) text << ", radii by rule " << static_cast<int>(question.combine);
  if (options.max_neighbors) text << ", at most " << *options.max_neighbors;
  if (question.probes) text << ", " << question.probes->points.size() << " probes";
  if (question.room) text << ", room for " << *question.room;
  return text.str();
}

EntryRows brute_force_pairs(const World& world, const Question& question) {
  const World& queries = question.probes ? *question.probes : world;
  EntryRows rows(queries.points.size());
  std::vector<Found> found;
  for_each_query(world, queries,
                 [&](std::size_t i, const auto& images, std::size_t begin, std::size_t end) {
                   found.clear();
                   for (std::size_t j = begin; j < end; ++j) {
                     images.add_within(j, reach_of(question, world, i, j), found);
                   }
                   if (question.options.max_neighbors) std::sort(found.begin(), found.end());
                   for (const Found& image : found) {
                     if (belongs(question, static_cast<Index>(i), image.entry))
                       rows[i].push_back(image.entry);
                   }
                 });
  return rows;
}

Nearest<double> brute_force_nearest(const World& world, const std::optional<World>& probes, int k,
                                    const KnnOptions& options) {
  const auto length = static_cast<std::size_t>(k);
  Nearest<double> nearest;
  std::vector<Found> found;
  for_each_query(world, probes ? *probes : world,
                 [&](std::size_t i, const auto& images, std::size_t begin, std::size_t end) {
                   std::vector<std::size_t> left(end - begin);
                   std::iota(left.begin(), left.end(), begin);
                   std::vector<Found> row;
                   // The ball grows until it has met enough ids, or all that it may.
                   double radius = world.spacing * std::cbrt(k) / 2;
                   for (bool may_grow = true; may_grow && row.size() < length && !left.empty();) {
                     radius = std::min(1.4 * radius, options.max_distance);
                     may_grow = radius < options.max_distance;
                     const auto settle = [&](std::size_t j) {
                       if (options.exclude_self && i == j) return true;
                       found.clear();
                       images.add_within(j, radius, found);
                       if (!found.empty())
                         row.push_back(*std::min_element(found.begin(), found.end()));
                       return !found.empty();
                     };
                     left.erase(std::remove_if(left.begin(), left.end(), settle), left.end());
                   }
                   std::sort(row.begin(), row.end());
                   row.resize(length, {inf, {no_id, {}, inf}});
                   for (const Found& image : row) {
                     nearest.ids.push_back(image.entry.j);
                     nearest.distances.push_back(image.entry.distance);
                   }
                 });
  return nearest;
}

std::vector<Index> brute_force_clusters(const World& world, double eps, Index min_points) {
  Rows neighbors;
  for (const auto& pairs : brute_force_pairs(world, {eps})) {
    std::vector<Index> row = each(pairs, &Entry::j);
    row.push_back(static_cast<Index>(neighbors.size()));
    std::sort(row.begin(), row.end());
    neighbors.push_back(std::move(row));
  }
  return brute_force_labels(neighbors, min_points);
}

double telling_radius(Random& random, const World& world, double radius) {
  radius = world.space.rounded(radius);
  if (world.points.empty()) return radius;
  const std::size_t id = random.below(world.points.size());
  World probe{{world.points[id]}, {}, world.starts};
  for (Index& start : probe.starts) start = static_cast<std::size_t>(start) > id ? 1 : 0;
  const EntryRows rows = brute_force_pairs(world, {radius, {}, probe});
  double farthest = 0;
  for (const Entry& entry : rows[0]) farthest = std::max(farthest, entry.distance);
  return farthest > radius / 2 ? farthest : radius;
}

Question draw_question(Random& random, const World& world, std::optional<World> probes,
                       double pairs) {
  const std::size_t rows = (probes ? *probes : world).points.size();
  const double most_in_row = std::min(400.0, pairs / static_cast<double>(rows + 1));
  const double in_row = most_in_row * one_of(random, {0.0, 0.02, 0.1, 0.3, 0.3, 1.0, 1.0, 1.0});
  const double radius = world.spacing * std::pow(in_row / 4, 1.0 / world.space.dimensions);

  Question question{telling_radius(random, world, radius)};
  question.probes = std::move(probes);
  question.options.half = one_in(random, 3);
  if (one_in(random, 4)) question.options.max_neighbors = one_of(random, {0, 1, 7, 40, 100'000});
  question.store = one_of(random, {Store::ids, Store::ids, Store::ids, store_all, store_all,
                                   Store::distances, Store::shifts, Store::displacements});
  if (one_in(random, 4)) {
    const double share = one_of(random, {0.0, 0.3, 4.0});
    question.room = static_cast<std::size_t>(share * in_row * static_cast<double>(rows));
  }
  question.uses_tree = question.probes || !one_in(random, 3);
  if (!question.uses_tree) return question;

  question.options.tree_order = one_in(random, 4);
  if (rows == 0 || !one_in(random, 3)) return question;
  if (!question.probes) question.combine = static_cast<Combine>(random.below(3));
  const double typical = question.radius / (question.combine == Combine::sum ? 2 : 1);
  for (std::size_t row = 0; row < rows; ++row) {
    const double factor = one_of(random, {0.0, 1.0, 1.0, random.between(0, 1.2)});
    question.radii.push_back(world.space.rounded(typical * factor));
  }
  if (one_in(random, 2)) {
    question.radii[random.below(rows)] = world.space.rounded(typical + 5 * world.spacing);
  }
  return question;
}

std::string unordered_difference(EntryRows found, EntryRows expected) {
  if (found.size() != expected.size()) return describe_sizes(found.size(), expected.size());
  const auto is_before = [](const Entry& a, const Entry& b) {
    return a.j != b.j ? a.j < b.j : fields(a) < fields(b);
  };
  for (std::size_t row = 0; row < found.size(); ++row) {
    std::sort(found[row].begin(), found[row].end(), is_before);
    std::sort(expected[row].begin(), expected[row].end(), is_before);
    const std::string text = difference(found[row], expected[row]);
    if (!text.empty()) return "in row " + std::to_string(row) + ", " + text;
  }
  return "";
}

}  // namespace mortree::test

#include "cliff_points.hpp"

// The cliffs of kNN, lists and clusters. Unless a row says otherwise, the points fill the unit cube
// and each asks for its 8 nearest.
namespace mortree::bench::cliffs {
namespace {

constexpr Vec3f unit_box{1, 1, 1};

float spacing_of(std::size_t count) { return 1 / std::cbrt(static_cast<float>(count)); }

Points with_first(Points cloud, bool replaces, const Vec3f& point) {
  if (replaces) cloud[0] = point;
  return cloud;
}

Points centred(Points cloud, bool moves) {
  for (Vec3f& point : cloud) point = point - unit_box * (moves ? 0.5F : 0);
  return cloud;
}

/// Three points in ten are at the cube's centre.
Points with_pile(std::size_t count) {
  Points cloud = scatter(count);
  Random random(6);
  for (Vec3f& point : cloud) {
    if (random.unit() < 0.3F) point = unit_box * 0.5F;
  }
  return cloud;
}

/// Each point moves by up to a tenth of the spacing along each axis, so a few leave the cube.
Points after_a_step(Points cloud) {
  const Points moves = centred(scatter(cloud.size(), 2), true);
  const float longest = 0.2F * spacing_of(cloud.size());
  for (std::size_t i = 0; i < cloud.size(); ++i) cloud[i] = cloud[i] + moves[i] * longest;
  return cloud;
}

Points film(std::size_t count) { return scatter(count, 1, {1, 1, 0.3F}); }

/// A periodic box of unit volume, filled evenly.
Sample filled_box(std::size_t count, float y, float z) {
  const Vec3f sides{1 / (y * z), y, z};
  return {scatter(count, 1, sides), sides};
}

Sample tilted(std::size_t count, float tilt) {
  Sample sample{scatter(count), unit_box, tilt};
  const Cell3f cell = sample.cell();
  for (Vec3f& at : sample.positions) {
    at = cell.vectors[0] * at.x + cell.vectors[1] * at.y + cell.vectors[2] * at.z;
  }
  return sample;
}

Sample with_runaway(std::size_t count, bool has_one) {
  return {with_first(scatter(count), has_one, {3000.5F, -2000.25F, 5000.75F}), unit_box};
}

}  // namespace

template <class Backend>
void add_point_rows(Suite& suite) {
  const std::size_t n = full_size<Backend>(suite);
  const auto on = [&](Sample sample) { return PointCalls<Backend>(suite, std::move(sample)); };

  // Far points.
  add(suite, "outlier", [&](bool is_awkward) {
    return on({with_first(scatter(n), is_awkward, unit_box * 1e9F)}).nearest(8);
  });
  add(suite, "far-query", [&](bool is_awkward) {
    return on({scatter(n)}).nearest(8, with_first(scatter(n, 2), is_awkward, unit_box * 1e10F));
  });

  // Periodic cells.
  add(suite, "vapour", [&](bool is_awkward) {
    return on({with_first(film(n / 4), is_awkward, {0.5F, 0.5F, 0.95F}), unit_box}).nearest(8);
  });
  add(suite, "vacuum", [&](bool is_awkward) {
    return on({film(n / 10), is_awkward ? unit_box : Vec3f{}}).nearest(1, scatter(n / 100, 2));
  });
  add(suite, "centred-box", [&](bool is_awkward) {
    return on({centred(scatter(n), is_awkward), unit_box}).nearest(8);
  });
  add(suite, "tilt", [&](bool is_awkward) {
    return on(tilted(10'000 * suite.cliff_scale, is_awkward ? 5 : 0.5F)).nearest(8);
  });
  add(suite, "periodic-refit", [&](bool is_awkward) {
    return on({after_a_step(scatter(n)), unit_box, 0, scatter(is_awkward ? n : 0)}).nearest(8);
  });
  add(suite, "long-box", [&](bool is_awkward) {
    const float width = is_awkward ? 5 * spacing_of(n / 4) : 1;
    return on(filled_box(n / 4, width, width)).nearest(8);
  });
  add(suite, "flat-box", [&](bool is_awkward) {
    const float height = is_awkward ? spacing_of(n / 4) / 2 : 1;
    return on(filled_box(n / 4, 1 / std::sqrt(height), height)).nearest(8);
  });
  add(suite, "runaway-knn",
      [&](bool is_awkward) { return on(with_runaway(n / 4, is_awkward)).nearest(8); });
  add(suite, "runaway-list-tree", [&](bool is_awkward) {
    return on(with_runaway(n / 4, is_awkward)).list(list_radius(n / 4));
  });
  add(suite, "runaway-list", [&](bool is_awkward) {
    return on(with_runaway(n / 4, is_awkward)).list_without_tree(list_radius(n / 4));
  });

  // Ties.
  add(suite, "pile-refit", [&](bool is_awkward) {
    return on({with_pile(n), {}, 0, with_pile(is_awkward ? n : 0)}).nearest(8);
  });
  add(suite, "pile-centred", [&](bool is_awkward) {
    return on({centred(with_pile(n), is_awkward), unit_box}).nearest(8);
  });

  // Long rows, counts and caps.
  add(suite, "huge-radius", [&](bool is_awkward) {
    return on({scatter(n)}).list_with_first_radius(1.93F * spacing_of(n), is_awkward ? 2 : 0);
  });
  add(suite, "huge-box", [&](bool is_awkward) {
    return on({scatter(n)}).boxes_around(spacing_of(n), is_awkward ? 1 : 0);
  });
  add(suite, "capped-list", [&](bool is_awkward) {
    const auto calls = on({scatter(n)});
    return is_awkward ? calls.capped_list(0.2F, 32) : calls.nearest(32, {}, {true, 0.2});
  });
  add(suite, "count-all", [&](bool is_awkward) {
    return on({scatter(n / 4)}).count(is_awkward ? 2 : list_radius(n / 4));
  });
  add(suite, "dbscan-1000",
      [&](bool is_awkward) { return on({scatter(n)}).dbscan(0.2F, is_awkward ? 1000 : 10); });
  add(suite, "no-tree", [&](bool is_awkward) {
    auto calls = on({scatter(n)});
    return is_awkward ? calls.list_without_tree(list_radius(n))
                      : calls.build_and_list(list_radius(n));
  });

  // Large k.
  add(suite, "k-65",
      [&](bool is_awkward) { return on({scatter(n)}).nearest(is_awkward ? 65 : 64); });
  add(suite, "k-256",
      [&](bool is_awkward) { return on({scatter(n / 4)}).nearest(is_awkward ? 256 : 64); });
  add(suite, "k-1000",
      [&](bool is_awkward) { return on({scatter(n / 20)}).nearest(is_awkward ? 1000 : 256); });
  // Both answers have as many entries.
  add(suite, "few-queries", [&](bool is_awkward) {
    const std::size_t k = is_awkward ? 1024 : 16;
    return on({scatter(n)}).nearest(k, scatter(32 * 1024 / k, 2));
  });
}

template void add_point_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_point_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench::cliffs

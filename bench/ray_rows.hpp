#pragma once

#include <functional>

#include <mortree/shapes.hpp>

#include "suite.hpp"
#include "workloads.hpp"

namespace mortree::bench {

inline constexpr std::size_t ray_count = std::size_t{1} << 22;

/// Calls `add(name, mesh)` for each mesh for which a row `prefix` + name is wanted.
void for_each_mesh(const Suite& suite, const std::vector<std::string>& prefixes,
                   const std::function<void(const std::string&, const io::Model<float>&)>& add);

/// Throws unless another tracer's hits are the same, up to its rounding. Returns how many there
/// are.
double compare_hits(const std::string& row, const std::vector<Hit<float>>& found,
                    const std::vector<Hit<float>>& expected, const io::Model<float>& mesh);

template <class Backend>
void add_ray_rows(Suite& suite);
template <class Backend>
void add_scene_rows(Suite& suite);

/// With MORTREE_HAS_EMBREE.
void add_embree_rows(Suite& suite);
std::vector<Hit<float>> embree_hits(const io::Model<float>& mesh, const std::vector<Ray3f>& rays);

}  // namespace mortree::bench

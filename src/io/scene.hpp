#pragma once

#include <array>

#include <mortree/io.hpp>

// From a scene to a model and back. Scenes are read as double, so that a result is rounded once.
namespace mortree::io::detail {

/// A 3 x 4 matrix, row by row.
using Transform = std::array<double, 12>;

inline constexpr Transform identity = Instance<double>{}.transform;

/// Applies `inner` first.
Transform compose(const Transform& outer, const Transform& inner);

template <class T>
Scene<T> scene_of(Model<T> model);

template <class T>
Scene<T> narrow_scene(Scene<double> wide);

/// The instances in order, in world space. A mirrored one is rewound, so that it faces the same
/// way.
template <class T>
Model<T> flatten(Scene<double> scene);

}  // namespace mortree::io::detail

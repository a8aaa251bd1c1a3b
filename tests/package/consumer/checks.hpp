#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include <mortree/mortree.hpp>

inline void expect(bool holds, const std::string& what) {
  if (!holds) throw std::logic_error("wrong: " + what);
}

template <class Exception, class Action>
bool throws(const Action& action) {
  try {
    action();
  } catch (const Exception&) {
    return true;
  }
  return false;
}

inline std::vector<mortree::Vec3f> corners() { return {{0, 0, 0}, {1, 0, 0}, {0, 2, 0}}; }

/// Every file instantiates this, so their copies of the same templates meet at link time.
template <class Backend>
void check_queries(const Backend& backend) {
  const auto positions = mortree::to_backend(backend, corners());
  const mortree::Bvh tree(backend, mortree::points(positions));
  mortree::Buffer<mortree::Index, Backend> ids(backend, 6);
  mortree::Buffer<float, Backend> distances(backend, 6);
  mortree::knn(backend, tree, 2, ids, distances);
  expect(mortree::to_host(backend, ids) == std::vector{0, 1, 1, 0, 2, 0}, "the nearest");
  expect(throws<mortree::InputError>([&] { mortree::knn(backend, tree, 3, ids, distances); }),
         "the exception from the library");

  const auto indices = mortree::to_backend(backend, std::vector{0, 1, 2});
  const mortree::RayBvh mesh(backend, mortree::triangles(positions, indices));
  const auto rays =
      mortree::to_backend(backend, std::vector<mortree::Ray3f>{{{0.25F, 0.25F, 3}, {0, 0, -1}}});
  mortree::Buffer<mortree::SurfaceHit<float>, Backend> hits(backend, 1);
  mortree::closest_hits(backend, mesh, rays, hits);
  expect(mortree::to_host(backend, hits)[0].t == 3, "the hit");
}

void check_files();

// These two run on the CPU, and then on the GPU if there is one.
void check_own_kernel();
void check_own_lambda();

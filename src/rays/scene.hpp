#pragma once

#include <mortree/scene.hpp>

#include "rays/place_instance.hpp"

// The members of Scene that are compiled into the library. A rebuild notes the generation of each
// tree, places each instance, and builds a wide tree over the instances' boxes.
namespace mortree {
namespace detail {

/// Notes each geometry's generation, and resets the scene's words. It runs one thread more than
/// there are geometries, so that it does the latter even if there are none.
template <class T>
struct FollowGeometry {
  const Geometry<T>* geometries;
  Generation* followed;
  SceneTies ties;
  SceneWords* words;

  MORTREE_HOST_DEVICE void operator()(Index k) const {
    if (k == 0) *words = {0, load_relaxed(ties.changes)};
    if (k < ties.geometry_count) followed[k] = geometries[k].tree.header->generation;
  }
};

}  // namespace detail

template <class T, class Backend>
Scene<T, Backend>::Scene(const Backend& backend, const std::vector<Geometry<T>>& geometries,
                         Quality quality)
    : top_(backend, quality, 0, /*is_of_scene=*/true),
      geometries_(backend, geometries.size()),
      followed_(backend, geometries.size()),
      words_(backend, 1),
      ties_{followed_.data(), detail::checked_count(geometries.size(), "geometries"),
            detail::ray_tree_changes(backend), &words_.data()->verified, top_.arrays().faults} {
  const detail::ProfileRange range("Scene");
  for (const Geometry<T>& geometry : geometries) {
    if (geometry.anchor == nullptr) {
      throw InputError("geometry " + std::to_string(anchors_.size()) + " is not a RayBvh's view");
    }
    anchors_.push_back(geometry.anchor->weak_from_this());
  }
  borrow_geometries(backend);
  for_each(backend, geometries.size() + 1,
           detail::FollowGeometry<T>{geometries_.data(), followed_.data(), ties_, words_.data()});
  backend.synchronize();
}

template <class T, class Backend>
void Scene<T, Backend>::borrow_geometries(const Backend& backend) {
  detail::Recall recall = detail::make_recall();
  std::vector<Geometry<T>> geometries;
  for (const auto& weak : anchors_) {
    const auto anchor = weak.lock();
    if (!anchor) {
      throw InputError("geometry " + std::to_string(geometries.size()) +
                       " of the scene was destroyed or replaced: make a new scene");
    }
    anchor->borrowers->add(recall);
    geometries.push_back(anchor->geometry);
  }
  detail::upload_bytes(backend, geometries_.data(), geometries.data(),
                       geometries.size() * sizeof(Geometry<T>));
  recall_ = std::move(recall);
}

template <class T, class Backend>
void Scene<T, Backend>::reserve(const Backend& backend, std::size_t capacity) {
  const detail::ProfileRange range("Scene::reserve");
  const auto lock = detail::lock_scratch(backend);
  top_.reserve(backend, capacity);
  detail::scratch_array<Box<T, 3>>(backend, detail::Scratch::input, capacity);
  if (capacity <= placements_.size()) return;
  Buffer<detail::Placement<T>, Backend> larger(backend, capacity);
  detail::copy_bytes(backend, larger.data(), placements_.data(),
                     size() * sizeof(detail::Placement<T>));
  detail::wait(backend);
  placements_ = std::move(larger);
}

template <class T, class Backend>
void Scene<T, Backend>::rebuild(const Backend& backend, Instances instances) {
  const detail::ProfileRange range("Scene::rebuild");
  may_have_slivers_ = false;
  for (const auto& weak : anchors_) {
    const auto anchor = weak.lock();
    may_have_slivers_ |= anchor && anchor->may_have_slivers;
  }
  const auto lock = detail::lock_scratch(backend);
  const std::size_t count = instances.size();
  // Some slack, so that a slowly growing scene does not allocate at every step.
  const std::size_t slack = detail::lesser(capacity() + capacity() / 16, max_ray_primitives);
  reserve(backend, count > capacity() ? detail::greater(count, slack) : count);
  auto* staged = detail::scratch_array<Box<T, 3>>(backend, detail::Scratch::input, count);
  if (*recall_) borrow_geometries(backend);
  top_.faults().route_to(backend);
  for_each(backend, geometries_.size() + 1,
           detail::FollowGeometry<T>{geometries_.data(), followed_.data(), ties_, words_.data()});
  for_each(
      backend, count,
      detail::PlaceInstance<T>{instances.data(), geometries_.data(), geometries_.size(),
                               placements_.data(), staged, &words_.data()->spread, ties_.faults});
  top_.rebuild(backend, boxes(SpanOn<const Box<T, 3>, Backend>(staged, count)));
}

}  // namespace mortree

#include "tree/keys.hpp"

#include <numeric>

#include "core/cpu_parts.hpp"
#include "shapes/instantiate.hpp"
#include "tree/packed_input.hpp"

// The first two stages of a build on the CPU, each one parallel pass. The survey checks every
// primitive, stores its centre, and bounds the centres of each part of the input. The parts' bounds
// are merged, and give the grid on which the second pass makes each centre's key. Packed float
// meshes and boxes are surveyed in SIMD; a part with a fault is surveyed again by the plain code,
// which names it.
namespace mortree::detail {
namespace {

/// Positions are set out by axis first, so that the compiler makes several keys at once.
template <class T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): a copy cannot alias the output.
void key_range(const KeyJob<T> job, const KeyGrid<T> grid, Index begin, Index end) {
  constexpr Index block = 256;
  const Index live = clamped(job.plan->count, begin, end);
  for (Index first = begin; first < live; first += lesser(block, live - first)) {
    const Index count = lesser(block, live - first);
    T axes[3][block];
    for (Index i = 0; i < count; ++i) {
      const Vec<T, 3> center = job.centers[first + i];
      for (int axis = 0; axis < 3; ++axis) axes[axis][i] = center[axis];
    }
    std::uint32_t* keys = job.keys + first;
    for (Index i = 0; i < count; ++i) keys[i] = grid.key({axes[0][i], axes[1][i], axes[2][i]});
    if (job.request.system_count <= 1) continue;
    for (Index i = 0; i < count; ++i) keys[i] |= job.request.system_key(first + i);
  }
  std::fill(job.keys + live, job.keys + end, dead_key);
  std::iota(job.ids + begin, job.ids + end, begin);
}

#ifdef MORTREE_HAS_SIMD
/// The same code, compiled for the wider registers.
template <class T>
MORTREE_SIMD __attribute__((flatten)) void key_range_in_simd(const KeyJob<T>& job,
                                                             const KeyGrid<T>& grid, Index begin,
                                                             Index end) {
  key_range(job, grid, begin, end);
}

/// False if the range is left to the plain code.
template <class Input>
MORTREE_SIMD __attribute__((flatten)) bool survey_in_simd(const Input& input, Vec3f* centers,
                                                          Index begin, Index end,
                                                          Survey<float>& survey) {
  auto spread = simd::SimdBox::of(Box3f::empty());
  const auto add = [&spread, centers](Index id, const simd::SimdBox& box) MORTREE_SIMD {
    const simd::Floats4 center = (box.min + box.max) * 0.5F;
    centers[id] = {center[0], center[1], center[2]};
    spread = merged(spread, {center, center});
  };
  Box3f whole{};
  if (!simd::bound_each(input, begin, end, whole, add)) return false;
  spread.store(survey.box);
  return true;
}
#endif

template <class Input, class Center>
auto survey_range(const Input& input, Center* centers, Index begin, Index end) {
  auto survey = Survey<typename Center::Scalar>::empty();
#ifdef MORTREE_HAS_SIMD
  if constexpr (std::is_same_v<Input, simd::Mesh> || std::is_same_v<Input, simd::BoxList>) {
    if (simd::is_available() && survey_in_simd(input, centers, begin, end, survey)) return survey;
  }
#endif
  for (Index id = begin; id < end; ++id) add_to_survey(survey, load(input, id), id, centers);
  return survey;
}

template <class T>
void write_keys(const Cpu& backend, const KeyJob<T>& job, const Survey<T>& whole) {
  const std::uint64_t fault = first_fault(job.request, whole.fault);
  report(job.faults, fault);
  *job.plan = make_plan(job.request, fault);
  zero_bytes(backend, job.cleared, job.cleared_bytes);
  if (job.plan->is_skipped == 0) zero_bytes(backend, job.in_crown, job.max_nodes);

  const Parts parts(backend, job.request.size);
  parts.for_each([&](std::size_t /*part*/, std::size_t begin, std::size_t end) {
    const KeyGrid<T> grid(whole.box, job.bits);
#ifdef MORTREE_HAS_SIMD
    if (simd::is_available())
      return key_range_in_simd(job, grid, static_cast<Index>(begin), static_cast<Index>(end));
#endif
    key_range(job, grid, static_cast<Index>(begin), static_cast<Index>(end));
  });
}

}  // namespace

template <class Input, class Center>
void make_keys(const Cpu& backend, const Input& input, Center* centers,
               const KeyJob<typename Center::Scalar>& job) {
  using Part = Survey<typename Center::Scalar>;
  const auto live = static_cast<std::size_t>(job.request.live());
  const Parts parts(backend, live, live / most_surveys + 1);
  parts.for_each([&](std::size_t part, std::size_t begin, std::size_t end) {
    job.surveys[part] =
        survey_range(input, centers, static_cast<Index>(begin), static_cast<Index>(end));
  });
  write_keys(backend, job,
             std::accumulate(job.surveys, job.surveys + parts.size(), Part::empty(), Merge{}));
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_KEYS, Cpu)

}  // namespace mortree::detail

#include "build/keys.hpp"

#include <numeric>

#include "backend/cpu_parts.hpp"
#include "instantiate.hpp"

namespace mortree::detail {
namespace {

template <class T>
void write_keys(const Cpu& backend, const KeyJob<T>& job, const Survey<T>& whole) {
  const std::uint64_t fault = first_fault(job.request, whole.fault);
  atomic_max(&job.header->fault, fault);
  *job.plan = make_plan(job.request, fault);
  zero_bytes(backend, job.cleared, job.cleared_bytes);
  if (job.plan->is_skipped == 0) zero_bytes(backend, job.in_crown, job.max_nodes);

  const Parts parts(backend, job.request.size);
  parts.for_each([&](std::size_t /*part*/, std::size_t begin, std::size_t end) {
    const KeyGrid<T> grid(whole.box, job.bits);
    const Centers<T> centers = job.centers;
    const Request request = job.request;
    const Index live = job.plan->count;
    for (auto id = static_cast<Index>(begin); id < static_cast<Index>(end); ++id) {
      job.keys[id] = id < live ? grid.key(centers[id]) | request.system_key(id) : dead_key;
      job.ids[id] = id;
    }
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
    Part survey = Part::empty();
    for (auto id = static_cast<Index>(begin); id < static_cast<Index>(end); ++id) {
      add_to_survey(survey, load(input, id), id, centers);
    }
    job.surveys[part] = survey;
  });
  write_keys(backend, job,
             std::accumulate(job.surveys, job.surveys + parts.size(), Part::empty(), Merge{}));
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_KEYS, Cpu)

}  // namespace mortree::detail

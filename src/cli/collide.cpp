#include <algorithm>

#include <mortree/collide.hpp>

#include "commands.hpp"
#include "job.hpp"
#include "table_writer.hpp"

namespace mortree::cli {
namespace {

/// The list is held whole. So many pairs take 4 GiB, and as much again for the host's copy.
constexpr Offset most_listed = Offset{1} << 30;

/// Sorts each row, so that the file does not depend on the shape of the trees.
void write_pairs(const std::vector<Offset>& offsets, std::vector<Index> ids, TableWriter& output) {
  for (std::size_t a = 0; a + 1 < offsets.size(); ++a) {
    const auto first = ids.begin() + offsets[a], end = ids.begin() + offsets[a + 1];
    std::sort(first, end);
    for (auto b = first; b != end; ++b) output.write_row(static_cast<Index>(a), *b);
  }
  output.commit();
}

template <class T, class Backend>
Summary find_pairs(Job<T, Backend>& job, Output& output) {
  const Options& options = job.options;
  const Backend& backend = job.backend;
  const auto mesh = job.triangle_tree(options.file, job.inputs.model);
  const auto other = job.inputs.other
                         ? std::optional(job.triangle_tree(*options.queries, *job.inputs.other))
                         : std::nullopt;

  Buffer<Offset, Backend> offsets(backend, mesh.size() + 1);
  Buffer<Index, Backend> ids;
  const auto search = [&](std::size_t room) {
    return job.query.time([&] {
      ids = {backend, room};
      const CsrSpans<T, typename Backend::Memory> list{offsets, ids};
      return (other ? triangle_pairs(backend, mesh, *other, list)
                    : triangle_pairs(backend, mesh, list, {/*half=*/true}))
          .needed(backend);
    });
  };
  // Most meshes have fewer pairs than triangles, and then one search is enough.
  const Offset pairs = search(output ? mesh.size() : 0);
  if (output) {
    if (pairs > most_listed) {
      fail("a list of ", pairs, " pairs is past the limit of ", most_listed,
           "; leave out -o to count them");
    }
    output->require_room(pairs);
    if (static_cast<std::size_t>(pairs) > ids.size()) search(static_cast<std::size_t>(pairs));
    job.write.time([&] {
      const auto listed = ids.span().subspan(0, static_cast<std::size_t>(pairs));
      write_pairs(to_host(backend, offsets), to_host(backend, listed), *output);
    });
  }

  Summary summary;
  summary.add("file", options.file);
  summary.add("triangles", mesh.size());
  if (other) {
    summary.add("other_file", options.queries.value());
    summary.add("other_triangles", other->size());
  }
  summary.add("pairs", pairs);
  return summary;
}

}  // namespace

Summary run_collide(const Options& options) {
  Output output = open_output(options, {"a", "b"});
  return dispatch(options, read_meshes, collide_time,
                  [&](auto& job) { return find_pairs(job, output); });
}

}  // namespace mortree::cli

#include "mpi/knn.hpp"

#include <algorithm>
#include <string>

#include <mortree/mpi.hpp>

#include "core/radius.hpp"
#include "mpi/channel.hpp"
#include "mpi/shard.hpp"
#include "shapes/instantiate.hpp"

namespace mortree::mpi {
namespace detail {
namespace {

/// The questions that are sent together: those of the slots from `begin` up to `end`.
template <class Backend>
struct Wave {
  std::size_t begin, end;
  const Offset* routes;
  const Index* sources;
  Plan<Backend>& plan;
};

/// Calls `answer` for waves of questions that keep every rank's load under half the largest
/// share. That takes one wave, unless k is near a share or a pile of duplicates lies on several
/// ranks.
template <class Backend>
void in_waves(const Backend& backend, const Share<Backend>& share, double radius,
              const AnyColumn& radii, const std::function<void(const Wave<Backend>&)>& answer) {
  Channel& channel = *share.channel;
  const auto nodes = to_backend(backend, share.atlas.others);
  const Routing routing{share.atlas.tree,
                        {nodes.data(), static_cast<Index>(nodes.size()), share.atlas.frame},
                        radius,
                        radii};
  const auto offsets = count_routes(backend, routing);

  const std::size_t largest = channel.max_of(share.size());
  const std::size_t most = std::max<std::size_t>(largest / 2, 256);
  std::size_t step = largest;
  const auto shrinks_for = [&](std::size_t load) {
    load = channel.max_of(load);
    if (load <= most || step == 1) return false;
    step = std::max<std::size_t>(1, std::min(step / 2, step * most / load));
    return true;
  };
  for (std::size_t done = 0; done < largest;) {
    const std::size_t begin = std::min(done, share.size());
    const std::size_t end = std::min(done + step, share.size());
    const auto count = static_cast<std::size_t>(download(backend, offsets.data() + end) -
                                                download(backend, offsets.data() + begin));
    if (shrinks_for(count)) continue;
    const auto routes = list_routes(backend, routing, offsets.data(), begin, end, count);
    Side<Backend> origin = sort_by_rank(backend, channel, routes.ranks, nullptr, count);
    const std::vector<Offset> arrivals = count_arrivals(channel, origin);
    if (shrinks_for(total_of(arrivals))) continue;
    Plan<Backend> plan(backend, share.channel, std::move(origin), arrivals);
    answer({begin, end, offsets.data(), routes.sources.data(), plan});
    done += step;
  }
}

/// Writes the rows of the shard's own points.
template <class T, int D, class Backend>
void find_rows(const Backend& backend, const Shard<T, D, Backend>& shard, int k, GlobalId* ids,
               T* distances, const KnnOptions& options) {
  const auto width = static_cast<std::size_t>(k);
  Buffer<Index, Backend> local_ids(backend, shard.size() * width);
  mortree::knn(backend, shard.tree, k, local_ids, {distances, local_ids.size()}, options);
  copy_rows(backend, shard.size(), {local_ids.data()}, {ids}, width * sizeof(GlobalId),
            shard.ids.data());

  const auto max_distance = static_cast<T>(options.max_distance);
  const auto last = AnyColumn::of(column<T>(distances, (width - 1) * sizeof(T), width * sizeof(T)));
  in_waves<Backend>(backend, shard, max_distance, last, [&](const Wave<Backend>& wave) {
    Plan<Backend>& plan = wave.plan;
    Buffer<Question<T, D>, Backend> questions(backend, plan.origin().size);
    launch(backend, questions.size(),
           AskQuestions<T, D>{shard.points.data(), wave.sources, distances, k, max_distance,
                              questions.data()});
    questions = plan.forward(backend, questions.data());

    Buffer<Index, Backend> found(backend, questions.size() * width);
    Buffer<T, Backend> squared_distances(backend, found.size());
    Buffer<Offset, Backend> lengths(backend, questions.size());
    launch(backend, questions.size(),
           AnswerQuestions<T, D>{shard.tree.view(), questions.data(), k, found.data(),
                                 squared_distances.data(), lengths.data()});

    const auto starts = sequence<Offset>(backend, questions.size(), 0, k);
    Buffer<Offset, Backend> offsets(backend, plan.origin().size + 1);
    const auto ragged = plan.lay_out(backend, starts.data(), lengths.data(), offsets);
    Buffer<GlobalId, Backend> their_ids(backend, ragged.total);
    Buffer<T, Backend> their_squared_distances(backend, ragged.total);
    plan.backward(backend, ragged, found.data(), their_ids.data(), sizeof(GlobalId),
                  shard.ids.data());
    plan.backward(backend, ragged, squared_distances.data(), their_squared_distances.data(),
                  sizeof(T));
    launch(backend, ragged.total > 0 ? wave.end - wave.begin : 0,
           MergeAnswers<T, D>{shard.tree.view(),
                              shard.points.data(),
                              wave.routes,
                              static_cast<Index>(wave.begin),
                              offsets.data(),
                              {their_ids.data(), their_squared_distances.data()},
                              k,
                              local_ids.data(),
                              ids,
                              distances});
  });
  shard.tree.check(backend);
}

}  // namespace
}  // namespace detail

template <class T, int D, class Backend>
void knn(const Backend& backend, const Tree<Vec<T, D>, Backend>& tree, int k,
         SpanOn<GlobalId, Backend> ids, SpanOn<T, Backend> distances, const KnnOptions& options) {
  const detail::ProfileRange range("mpi::knn");
  auto& shard = detail::shard_of(tree);
  shard.channel->together([&] {
    if (k < 0) throw InputError("k is negative: " + std::to_string(k));
    if (options.all_images) throw InputError("a distributed tree finds only nearest images");
    detail::checked_squared_radius("max_distance", static_cast<T>(options.max_distance));
    const auto width = static_cast<std::size_t>(k);
    const std::size_t entries = shard.given_size() * width;
    detail::require_size("the array of ids (k for each point)", ids.size(), entries);
    detail::require_size("the array of distances (k for each point)", distances.size(), entries);
    shard.channel->require_same("tree, k and options",
                                {static_cast<double>(shard.serial), static_cast<double>(k),
                                 options.exclude_self ? 1.0 : 0.0, options.max_distance});
    if (k == 0) return;

    const std::size_t own_entries = shard.is_as_given ? 0 : shard.size() * width;
    Buffer<GlobalId, Backend> own_ids(backend, own_entries);
    Buffer<T, Backend> own_distances(backend, own_entries);
    GlobalId* found = shard.is_as_given ? ids.data() : own_ids.data();
    T* found_distances = shard.is_as_given ? distances.data() : own_distances.data();
    detail::find_rows(backend, shard, k, found, found_distances, options);
    shard.home.backward(backend, found, ids.data(), width * sizeof(GlobalId));
    shard.home.backward(backend, found_distances, distances.data(), width * sizeof(T));
    shard.home.release_buffers();
  });
}

#define MORTREE_INSTANTIATE_KNN(Backend, Shape, T, D)                     \
  template void knn(const Backend&, const Tree<Vec<T, D>, Backend>&, int, \
                    SpanOn<GlobalId, Backend>, SpanOn<T, Backend>, const KnnOptions&);
MORTREE_EACH_SHARD(MORTREE_INSTANTIATE_KNN)

}  // namespace mortree::mpi

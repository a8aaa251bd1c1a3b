#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "commands.hpp"
#include "pair_search.hpp"
#include "table_writer.hpp"

// `mortree neighbors`. Without -o it only counts the pairs. With it, the list may be far larger
// than memory, so its length is first estimated from a sample of the rows. A list that fits within
// --batch-size takes one query. For a longer one, every row is counted, and then runs of rows that
// fit are found and written in turn. The library sees such a run as queries of their own, so
// --half, and a point's not finding itself, are applied here.
namespace mortree::cli {
namespace {

struct PairTally {
  Offset pairs = 0;
  Offset in_reach = 0;  ///< The pairs before --max-neighbors cut them.
};

/// Writes a list of any length, with at most --batch-size entries in memory.
template <class T, class Backend>
class ListWriter {
 public:
  ListWriter(Job<T, Backend>& job, const PointSearch<T>& input, TableWriter& output)
      : job_(job), options_(job.options), input_(input), search_(job, input), output_(output) {}

  PairTally write() {
    // With a radius in the wrong unit, even counting takes quadratic time, so a sample comes first.
    // Its median decides, so that a few long rows cannot have a fair list refused.
    const std::vector<Offset> lengths = sample_row_lengths();
    if (!lengths.empty()) {
      refuse_if_too_long(pairs_among(static_cast<double>(lengths[lengths.size() / 2]) * queries()));
      const double sum = std::accumulate(lengths.begin(), lengths.end(), 0.0);
      const Offset likely = pairs_among(sum / static_cast<double>(lengths.size()) * queries());
      if (!write_whole(likely)) write_parts();
    }
    job_.write.time([&] { output_.commit(); });
    return tally_;
  }

 private:
  using Rows = PairRows<T, Backend>;

  double queries() const { return static_cast<double>(input_.queries().size()); }

  /// The lengths of the rows of evenly spaced queries, in rising order.
  std::vector<Offset> sample_row_lengths() const {
    const auto& all = input_.queries();
    std::vector<Vec<T, 3>> sample(std::min<std::size_t>(all.size(), spans_many_cells() ? 1 : 255));
    for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = all[i * all.size() / sample.size()];
    std::vector<Offset> lengths = search_.part(sample, 0).offsets;
    std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
    lengths.erase(lengths.begin());
    std::sort(lengths.begin(), lengths.end());
    return lengths;
  }

  /// Whether the radius spans many periodic cells. Such a ball holds about as much wherever it
  /// lies, and is slow to count even once. So one is grown in steps, and this throws as soon as the
  /// list is past the limit.
  bool spans_many_cells() const {
    if (!input_.data.cell || input_.queries().empty() || options_.max_neighbors) return false;
    const auto many = static_cast<Offset>(8 * input_.data.vertices.size());
    Offset length = 0;
    for (int halvings = 6; halvings >= 0; --halvings) {
      length = search_.count_around(input_.queries()[0], std::ldexp(T{1}, -halvings));
      if (length > many && pairs_among(static_cast<double>(length) * queries()) > most_results) {
        fail("the radius is too large: it spans many cells, and the list is past the limit of ",
             most_results, " pairs");
      }
    }
    return length > many;
  }

  /// About how many pairs are left of so many entries from `PairSearch::part`.
  Offset pairs_among(double entries) const {
    const double most = options_.max_neighbors ? *options_.max_neighbors * queries() : 1e18;
    const double others = entries - (input_.queries_itself() ? queries() : 0);
    return static_cast<Offset>(std::min(options_.half ? others / 2 : others, most));
  }

  void refuse_if_too_long(Offset pairs) const {
    if (pairs > most_results) {
      fail("the radius is too large: a list of about ", pairs, " pairs is past the limit of ",
           most_results, "; leave out -o to count them");
    }
    output_.require_room(pairs);
  }

  /// Writes the list from one query, or from two if the estimate was far too low. False if the list
  /// is too long to hold.
  bool write_whole(Offset likely) {
    if (likely > options_.batch_size) return false;
    Offset room = std::min(2 * likely + static_cast<Offset>(queries()), options_.batch_size);
    while (room <= options_.batch_size) {
      const Rows rows = search_.whole(room);
      refuse_if_too_long(rows.needed());
      if (rows.fits()) {
        write_rows(0, rows);
        return true;
      }
      room = rows.needed();
    }
    return false;
  }

  void write_parts() {
    const Span<const Vec<T, 3>, Host> all(input_.queries());
    const std::vector<Offset> offsets = search_.part(all, 0).offsets;
    refuse_if_too_long(pairs_among(static_cast<double>(offsets.back())));
    for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
      // A part has at least one row, however long.
      end = first + 1;
      while (end < all.size() && offsets[end + 1] - offsets[first] <= options_.batch_size) ++end;
      const Offset entries = offsets[end] - offsets[first];
      write_rows(first, search_.part(all.subspan(first, end - first), entries));
    }
  }

  /// Whether an entry is in the list, by the library's rules for self and for halves, which it
  /// could not apply to a part.
  bool belongs(Index i, Index j, const Vec3i& shift) const {
    if (i != j || !input_.queries_itself()) return !options_.half || i < j;
    return options_.half ? std::tie(shift.x, shift.y, shift.z) > std::tuple(0, 0, 0)
                         : shift != Vec3i{};
  }

  /// The entries come to the host a slice at a time, so that the list is not held twice.
  void write_rows(std::size_t first_query, const Rows& rows) {
    constexpr std::size_t slice = std::size_t{1} << 18;
    const auto entries = static_cast<std::size_t>(rows.needed());
    const bool has_shifts = input_.data.cell.has_value();
    std::size_t row = 0;
    Offset written_in_row = 0;
    Offset belonging = 0;
    for (std::size_t first = 0; first < entries; first += slice) {
      const std::size_t count = std::min(slice, entries - first);
      const auto download = [&](const auto& buffer) {
        return job_.query.time(
            [&] { return to_host(job_.backend, buffer.span().subspan(first, count)); });
      };
      const std::vector<Index> ids = download(rows.ids);
      const std::vector<T> distances = download(rows.distances);
      const auto shifts = has_shifts ? download(rows.shifts) : std::vector<Vec3i>(count);
      job_.write.time([&] {
        for (std::size_t at = 0; at < count; ++at) {
          for (; static_cast<Offset>(first + at) == rows.offsets[row + 1]; ++row) {
            written_in_row = 0;
          }
          const auto i = static_cast<Index>(first_query + row);
          const Vec3i& shift = shifts[at];
          if (!belongs(i, ids[at], shift)) continue;
          ++belonging;
          if (written_in_row == options_.max_neighbors) continue;
          const Index query = input_.query_ids(i);
          const Index point = input_.point_ids(ids[at]);
          if (has_shifts) {
            output_.write_row(query, point, distances[at], shift.x, shift.y, shift.z);
          } else {
            output_.write_row(query, point, distances[at]);
          }
          ++written_in_row;
          ++tally_.pairs;
        }
      });
    }
    tally_.in_reach += rows.is_uncut ? belonging : rows.in_reach;
  }

  Job<T, Backend>& job_;
  const Options& options_;
  const PointSearch<T>& input_;
  PairSearch<T, Backend> search_;
  TableWriter& output_;
  PairTally tally_;
};

template <class T, class Backend>
Summary find_neighbors(Job<T, Backend>& job, Output& output) {
  const Options& options = job.options;
  const PointSearch<T> input(job.inputs);
  if (options.half && !input.numbers_queries_as_tree()) {
    fail("--half pairs each query with the point of its number, so it cannot take --queries where ",
         "points were skipped");
  }
  PairTally tally;
  if (output) {
    if (input.data.cell) output->set_columns({"i", "j", "distance", "sx", "sy", "sz"});
    tally = ListWriter(job, input, *output).write();
  } else {
    const auto rows = PairSearch(job, input).whole(0);
    tally = {rows.needed(), rows.in_reach};
  }

  Summary summary = input.describe(options);
  summary.add("radius", options.radius);
  summary.add("pairs", tally.pairs);
  if (options.max_neighbors) {
    summary.add("max_neighbors", *options.max_neighbors);
    summary.add("dropped", tally.in_reach - tally.pairs);
  }
  return summary;
}

}  // namespace

Summary run_neighbors(const Options& options) {
  Output output = open_output(options, {"i", "j", "distance"});
  return dispatch(options, read_model_and_queries, neighbors_time,
                  [&](auto& job) { return find_neighbors(job, output); });
}

}  // namespace mortree::cli

// Weak scaling: as many points on each rank, at unit density in a periodic cube that grows with
// the ranks. Every figure is that of the worst rank.

#include <sys/resource.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include <mortree/mpi.hpp>

namespace {

using namespace mortree;

constexpr const char* usage =
    "usage: mpirun -n RANKS mortree-bench-mpi [--points N] [--repeats N] [--threads N] [--gpu]\n"
    "         [--clustered] [--skip knn|lists|groups]...";

constexpr std::size_t k = 16;
constexpr float radius = 2.285F;  // 50 neighbours.
constexpr float motion = 0.1F;

struct Options {
  int points = 1000000;
  int repeats = 3;
  int threads = 1;
  bool on_gpu = false;
  bool is_clustered = false;
  std::vector<std::string> skipped;

  bool runs(const char* query) const {
    return std::count(skipped.begin(), skipped.end(), query) == 0;
  }
};

Options parse(const std::vector<std::string>& words) {
  Options options;
  for (auto word = words.begin(); word != words.end();) {
    const std::string& flag = *word++;
    const auto number = [&] {
      const std::string text = word != words.end() ? *word++ : "";
      int value = 0;
      const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
      if (*end != 0 || value < 1) throw InputError(flag + " needs a whole number, 1 or more");
      return value;
    };
    if (flag == "--points") {
      options.points = number();
    } else if (flag == "--repeats") {
      options.repeats = number();
    } else if (flag == "--threads") {
      options.threads = number();
    } else if (flag == "--gpu") {
      options.on_gpu = true;
    } else if (flag == "--clustered") {
      options.is_clustered = true;
    } else if (flag == "--skip" && word != words.end() &&
               (*word == "knn" || *word == "lists" || *word == "groups")) {
      options.skipped.push_back(*word++);
    } else {
      throw InputError(usage);
    }
  }
  return options;
}

/// Watches all that a back end allocates.
class Meter final : public std::pmr::memory_resource {
 public:
  explicit Meter(std::pmr::memory_resource* source) : source_(source) {}

  void restart() { peak_ = held_; }
  std::size_t peak() const { return peak_; }

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* block = source_->allocate(bytes, alignment);
    peak_ = std::max(peak_, held_ += bytes);
    return block;
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    held_ -= bytes;
    source_->deallocate(block, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::pmr::memory_resource* source_;
  std::size_t held_ = 0, peak_ = 0;
};

double worst(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return value;
}
double worst(std::uint64_t value) { return worst(static_cast<double>(value)); }

struct Table {
  mpi::Communicator ranks;
  Meter& meter;
  int repeats;

  /// `stage` returns a count of its own, which `counted` names. The time is the median.
  void row(const char* name, const char* counted, const std::function<std::size_t()>& stage) const {
    std::vector<double> times;
    mpi::Traffic before;
    std::uint64_t count = 0;
    meter.restart();
    for (int repeat = 0; repeat < repeats; ++repeat) {
      before = ranks.traffic();
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      count = stage();
      times.push_back(worst(MPI_Wtime() - start));
    }
    std::sort(times.begin(), times.end());
    const mpi::Traffic after = ranks.traffic();
    const double peak = worst(std::uint64_t{meter.peak()});
    const double messages = worst(after.messages - before.messages);
    const double bytes = worst(after.bytes - before.bytes);
    const double shared = worst(after.collective_bytes - before.collective_bytes);
    const double most = worst(count);
    if (ranks.rank() != 0) return;
    std::printf("%-18s %9.2f %8.1f %9.0f %8.3f %12.0f %14.1f  %.0f %s\n", name,
                1e3 * times[times.size() / 2], peak / 1e6, messages, bytes / 1e6,
                static_cast<double>(after.collectives - before.collectives), shared / 1e3, most,
                counted);
    std::fflush(stdout);
  }
};

/// Anywhere in the cube. If clustered, half of them are in Gaussian clumps of 8,192.
std::vector<Vec3f> scattered(const Options& options, float side, std::mt19937& random) {
  std::uniform_real_distribution<float> anywhere(0, side);
  std::normal_distribution<float> nearby(0, 3);
  std::vector<Vec3f> all(static_cast<std::size_t>(options.points));
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i] = {anywhere(random), anywhere(random), anywhere(random)};
    if (!options.is_clustered || i % 2 == 0) continue;
    all[i] = all[i - i % 16384] + Vec3f{nearby(random), nearby(random), nearby(random)};
  }
  return all;
}

template <class Backend>
void time_queries(const Backend& backend, const Table& table, const Options& options,
                  const Systems<float, 3, typename Backend::Memory>& input) {
  table.row("tree", "points", [&] {
    const mpi::Tree tree(backend, table.ranks, input);
    return input.size();
  });
  const mpi::Tree tree(backend, table.ranks, input);
  if (options.runs("knn")) {
    Buffer<mpi::GlobalId, Backend> ids(backend, input.size() * k);
    Buffer<float, Backend> distances(backend, ids.size());
    table.row("knn, k = 16", "entries", [&] {
      mpi::knn(backend, tree, k, ids, distances);
      return ids.size();
    });
  }
  if (options.runs("lists")) {
    mpi::Csr<float, Backend> list;
    table.row("lists", "entries", [&] {
      mpi::neighbors(backend, tree, radius, list);
      return list.size();
    });
  }
  if (options.runs("groups")) {
    // Uniform points percolate from about 0.87.
    Buffer<mpi::GlobalId, Backend> labels(backend, input.size());
    table.row("groups, eps = 0.5", "in all",
              [&] { return mpi::cluster(backend, tree, 0.5F, labels); });
    table.row("groups, eps = 1", "in all", [&] { return mpi::cluster(backend, tree, 1, labels); });
  }
}

template <class Backend, class Handle>
void run(Handle handle, const mpi::Communicator& ranks, const Options& options) {
  Meter meter(detail::Access::workspace(Backend{}).memory());
  const Backend backend(handle, &meter);
  const Table table{ranks, meter, options.repeats};
  if (ranks.rank() == 0) {
    std::printf("%d ranks of %d points: %s\n%-18s %9s %8s %9s %8s %12s %14s\n", ranks.size(),
                options.points, backend.name().c_str(), "stage", "ms", "peak MB", "messages",
                "sent MB", "collectives", "collective kB");
  }
  const auto side = static_cast<float>(std::cbrt(1.0 * options.points * ranks.size()));
  const Cell3f cell = orthogonal_cell(Vec3f{side, side, side});
  std::mt19937 random(static_cast<unsigned>(ranks.rank()));

  Buffer<Vec3f, Backend> given = to_backend(backend, scattered(options, side, random)), own;
  const auto migrate = [&] {
    const auto exchange = mpi::decompose(backend, ranks, periodic(points(given), cell));
    own = exchange.forward(backend, given);
    return exchange.sent();
  };
  table.row("first migration", "leave", migrate);

  std::vector<Vec3f> moved = to_host(backend, own);
  std::uniform_real_distribution<float> step(-motion, motion);
  for (Vec3f& point : moved) point = point + Vec3f{step(random), step(random), step(random)};
  given = to_backend(backend, moved);
  table.row("rebalance", "leave", migrate);
  given = {};

  const auto input = periodic(points(own), cell);
  table.row("halo", "ghosts", [&] { return mpi::halo(backend, ranks, input, radius).size(); });
  {
    const auto halo = mpi::halo(backend, ranks, input, radius);
    auto ghosts = halo.forward(backend, own);
    table.row("refresh", "ghosts", [&] {
      halo.forward(backend, own, ghosts);
      return ghosts.size();
    });
  }
  time_queries(backend, table, options, input);

  rusage use{};
  getrusage(RUSAGE_SELF, &use);
  const double resident = worst(1024.0 * static_cast<double>(use.ru_maxrss));
  if (ranks.rank() == 0) std::printf("Peak resident memory: %.0f MB\n", resident / 1e6);
}

void run(const mpi::Communicator& ranks, const Options& options) {
  if (!options.on_gpu) return run<Cpu>(options.threads, ranks, options);
#ifdef MORTREE_HAS_CUDA
  if (Cuda::available()) return run<Cuda>(nullptr, ranks, options);
#endif
  throw Error("there is no GPU, or this build has no CUDA back end");
}

}  // namespace

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  try {
    run(mpi::Communicator(MPI_COMM_WORLD), parse({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mortree-bench-mpi: %s\n", error.what());
    // The benchmark's own steps may fail on one rank alone.
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}

#include "work/meter.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include <mortree/detail/core/work.hpp>

#include "support/watched_memory.hpp"

namespace mortree::test {
namespace {

/// A call may take so many times the steps of even data and of its answer.
constexpr double most_ratio = 5;

/// At ten times the size, a ratio that is above `least_growing_ratio` may have grown by this much.
/// Work that is quadratic makes it grow tenfold.
constexpr double most_growth = 4;
constexpr double least_growing_ratio = 2.5;

/// At ten times the size, the memory for each primitive may have grown by this much.
constexpr double most_memory_growth = 2;

/// An item is reported if it takes so many times the steps of the heaviest on even data.
constexpr double heavy_item_ratio = 50;

/// A list is searched twice, and an entry may take a node's test and its own.
constexpr double steps_per_entry = 4;

/// A count has to test only the points near the surface of its ball.
double steps_to_count(double entries) {
  return std::min(steps_per_entry * entries, 8 * std::pow(entries, 2.0 / 3));
}

struct Cost {
  double steps = 0;
  double heaviest_item = 0;
  double peak_bytes = 0;
  Answer answer = {};
  bool was_stopped = false;
  std::string refusal = {};
};

struct OverBudget {};

/// The count of the call that is running.
struct {
  double budget = HUGE_VAL;
  std::uint64_t before_item = 0;
  std::uint64_t heaviest_item = 0;
} meter;

WatchedMemory<Cpu>& memory() {
  static WatchedMemory<Cpu> watched;
  return watched;
}

/// Draws a trial, and starts to count its memory. No other trial may be alive.
Trial start(const DrawTrial& draw, const Random& random, std::size_t size, Data data) {
  meter = {};
  memory().peak_bytes = 0;
  return draw(random, size, data);
}

/// Stops the call once it has passed the budget, since it may go on for minutes.
Cost cost_of(const Trial& trial, double budget) {
  Cost cost;
  meter = {budget};
  detail::counted_work = 0;
  try {
    cost.answer = trial.run();
  } catch (const OverBudget&) {
    cost.was_stopped = true;
  } catch (const InputError& error) {
    cost.refusal = error.what();
  }
  cost.steps = static_cast<double>(detail::counted_work);
  cost.heaviest_item = static_cast<double>(meter.heaviest_item);
  cost.peak_bytes = static_cast<double>(memory().peak_bytes);
  return cost;
}

std::string rounded(double value) {
  char text[32];
  std::snprintf(text, sizeof(text), value < 100 ? "%.1f" : "%.0f", value);
  return text;
}

/// The drawn and the even trial of one size.
struct Comparison {
  std::string name;
  double primitives = 0, queries = 0, excused_bytes = 0, inherent_ratio = 1;
  Cost drawn, even;

  Comparison(const DrawTrial& draw, const Random& random, std::size_t size) {
    even = cost_of(start(draw, random, size, Data::even), HUGE_VAL);
    const Trial trial = start(draw, random, size, Data::drawn);
    name = trial.name;
    primitives = static_cast<double>(trial.primitives);
    queries = static_cast<double>(trial.queries);
    excused_bytes = static_cast<double>(trial.scratch_bytes);
    inherent_ratio = trial.inherent_ratio;
    const double longest_answer =
        steps_per_entry * static_cast<double>(trial.room) + queries * steps_to_count(primitives);
    const double excused = 4 * inherent_ratio * even.steps + (trial.is_list ? longest_answer : 0);
    drawn = cost_of(trial, most_ratio * excused);
  }

  double ratio() const {
    const double for_longer_answer = std::max(0.0, drawn.answer.steps - even.answer.steps);
    return drawn.steps / (inherent_ratio * even.steps + for_longer_answer);
  }

  double item_ratio() const {
    return drawn.heaviest_item / (even.heaviest_item + drawn.answer.longest_row_steps);
  }

  /// The heaviest item, in passes over the whole index.
  double item_passes() const {
    return drawn.heaviest_item /
           (even.heaviest_item + drawn.answer.longest_row_steps + steps_per_entry * primitives);
  }

  double even_steps_each() const { return even.steps / queries; }
  double memory_ratio() const { return drawn.peak_bytes / (even.peak_bytes + excused_bytes); }
  double bytes_each() const { return drawn.peak_bytes / primitives; }

  std::string text() const {
    return (drawn.was_stopped ? "stopped at " : "") + rounded(ratio()) + "x, " +
           rounded(drawn.steps / queries) + " steps a query against " + rounded(even_steps_each()) +
           ", and " + rounded(drawn.heaviest_item) + " in one item against " +
           rounded(even.heaviest_item) +
           (inherent_ratio > 1.1 ? ", with " + rounded(inherent_ratio) + "x inherent: " : ": ") +
           name;
  }
};

/// Returns whether the steps are within their limits.
bool check_steps(const Comparison& costs, double limit) {
  INFO("if nothing is counted, a search lacks count_work(), or is not in counted_searches.cpp");
  REQUIRE_MESSAGE(costs.even.steps >= costs.queries / 8, costs.text(), costs.even.refusal);
  return costs.ratio() <= limit;
}

void check_case(const DrawTrial& draw, const Random& random, std::size_t size, double limit) {
  const Comparison small(draw, random, size);
  if (!check_steps(small, limit)) {
    FAIL_CHECK("Slow: ", small.text());
    return;
  }
  const Comparison large(draw, random, 10 * size);
  if (!check_steps(large, limit)) {
    FAIL_CHECK("Slow: ", large.text());
  } else if (limit == most_ratio &&
             large.ratio() > std::max(least_growing_ratio, most_growth * small.ratio())) {
    FAIL_CHECK("Grows from ", rounded(small.ratio()), "x to ", large.text());
  } else if (large.even_steps_each() > most_growth * small.even_steps_each()) {
    FAIL_CHECK("Even data grows from ", rounded(small.even_steps_each()), " steps: ", large.text());
  } else if (large.memory_ratio() > most_ratio ||
             large.bytes_each() > most_memory_growth * small.bytes_each()) {
    FAIL_CHECK("Memory of ", rounded(small.bytes_each()), ", then ", rounded(large.bytes_each()),
               " bytes a primitive: ", large.text());
  } else if (large.item_passes() > limit) {
    FAIL_CHECK("One slow item: ", large.text());
  } else if (limit > most_ratio) {
    MESSAGE("Known to be slow: ", small.text(), "; then ", large.text());
  } else if (large.item_ratio() > heavy_item_ratio) {
    // That costs the CPU little. Whether the GPU shares such an item out, a count here cannot tell.
    MESSAGE("One heavy item: ", large.text());
  } else if (!large.drawn.refusal.empty()) {
    MESSAGE("Refused (", large.drawn.refusal, "): ", large.text());
  }
}

}  // namespace

Cpu metered_cpu() { return Cpu(1, &memory()); }

Answer answer_of_list(Span<const Offset, Host> offsets, std::size_t room) {
  Answer answer;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    const auto entries = static_cast<double>(offsets[row + 1] - offsets[row]);
    const bool fits = offsets[row + 1] <= static_cast<Offset>(room);
    const double steps = fits ? steps_per_entry * entries : steps_to_count(entries);
    answer.steps += steps;
    answer.longest_row_steps = std::max(answer.longest_row_steps, steps);
  }
  return answer;
}

void hunt(int percent, const std::vector<SlowCase>& slow_cases, const DrawTrial& draw) {
  const char* size = std::getenv("MORTREE_SIZE");
  for_each_drawn_case(percent, [&](Random& random) {
    double limit = most_ratio;
    for (const SlowCase& slow : slow_cases) {
      if (Random(slow.seed).bits() == Random(random).bits()) limit = slow.most_ratio;
    }
    try {
      check_case(draw, random, size != nullptr ? std::stoul(size) : 1000, limit);
    } catch (const InputError& error) {
      MESSAGE("Refused by the build: ", std::string(error.what()));
    }
  });
}

}  // namespace mortree::test

void mortree::detail::end_counted_item() {
  auto& meter = test::meter;
  meter.heaviest_item = std::max(meter.heaviest_item, counted_work - meter.before_item);
  meter.before_item = counted_work;
  if (static_cast<double>(counted_work) > meter.budget) throw test::OverBudget{};
}

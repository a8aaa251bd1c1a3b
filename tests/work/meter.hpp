#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/drawn.hpp"

// Counts the steps of a call, and holds them against those of the same call on even data.
namespace mortree::test {

/// What a call has to write, in the steps that this excuses.
struct Answer {
  double steps = 0;
  double longest_row_steps = 0;
};

/// A list whose rows are written up to `room` entries, and after that only counted.
Answer answer_of_list(Span<const Offset, Host> offsets, std::size_t room);

/// A call that is ready to run on one thread. Its trees are built, which counts no steps.
struct Trial {
  std::string name;
  std::size_t primitives = 0;
  std::size_t queries = 0;
  std::function<Answer()> run = {};
  std::size_t room = 0;  ///< Of a list.
  bool is_list = false;
  std::size_t scratch_bytes = 0;  ///< What the answer excuses of memory.
  double inherent_ratio = 1;      ///< The input needs so many times the steps of even data.
};

/// One thread, whose memory is counted: that of trees and scratch, and not that of answers.
Cpu metered_cpu();

enum class Data { drawn, even };

/// Makes a trial of about `size` primitives. Given equal `random`s, it must draw the same call and
/// the same kind of input for any size.
using DrawTrial = std::function<Trial(Random random, std::size_t size, Data data)>;

/// A case that is known to pass the usual limit. It is reported, and held to a limit of its own.
struct SlowCase {
  std::uint64_t seed;
  double most_ratio;
};

/// Checks this test's share of the drawn cases, each at two sizes.
void hunt(int percent, const std::vector<SlowCase>& slow_cases, const DrawTrial& draw);

}  // namespace mortree::test

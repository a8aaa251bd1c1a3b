#pragma once

#include <functional>

#include "support/check.hpp"
#include "support/worlds.hpp"

// The suite "differential": drawn inputs, options and queries against brute force. It runs
// MORTREE_CASES cases in all, 1,000 by default, from the seed MORTREE_SEED.

#define DRAWN_TEST(name) BACKEND_TEST(name* doctest::test_suite("differential"))

namespace mortree::test {

/// Runs this test's share of the cases. A failure names the seed that, as the first, repeats it.
void for_each_drawn_case(int percent, const std::function<void(Random&)>& check);

/// From 1e-6 to 1e9, and for half of the draws a power of two, which keeps ties.
double draw_scale(Random& random);

/// Up to `most` points, at any scale and perhaps far from the origin: even, on a lattice, a line, a
/// plane or a sphere, in piles, or in clusters within clusters. The reach is about their spacing.
Cloud draw_cloud(Random& random, std::size_t most);

/// The same, with exactly `count` points.
Cloud draw_cloud_of(Random& random, std::size_t count);

}  // namespace mortree::test

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <algorithm>
#include <iostream>
#include <sstream>
#include <string_view>

#include "ranks.hpp"

/// Takes doctest's options, --cpu or --gpu to run only that back end's cases, and --staged to keep
/// device memory from a CUDA-aware MPI. The ranks share one GPU.
int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  const auto given = [&](std::string_view flag) {
    return std::find(argv, argv + argc, flag) != argv + argc;
  };
  bool has_gpu = false;
#ifdef MORTREE_HAS_CUDA
  has_gpu = !given("--cpu") && mortree::Cuda::available();
#endif
  if (given("--staged")) mortree::test::communicator_options.device_buffers = false;
  // It outlives MPI, as a user's may.
  const mortree::mpi::Communicator ranks = mortree::test::all_ranks();

  doctest::Context context(argc, argv);
  if (given("--gpu")) context.addFilter("test-case-exclude", "*Cpu>");
  if (!has_gpu) context.addFilter("test-case-exclude", "*Cuda>");
  if (ranks.size() == 1) {
    for (const char* suite : {"several-ranks", "large"})
      context.addFilter("test-suite-exclude", suite);
  }
  std::ostringstream report;
  context.setCout(&report);
  int status = 0;
  if (given("--gpu") && !has_gpu) {
    report << "Skipped: there is no GPU, or this build has no CUDA back end.\n";
  } else {
    if (has_gpu) report << (ranks.uses_device_buffers() ? "Device buffers\n" : "Staged copies\n");
    status = context.run();
  }
  if (status != 0 || ranks.rank() == 0) {
    std::cout << "Rank " << ranks.rank() << " of " << ranks.size() << "\n"
              << report.str() << std::flush;
  }
  MPI_Finalize();
  return status;
}

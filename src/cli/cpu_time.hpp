#pragma once

#include "inputs.hpp"
#include "options.hpp"

// How long a command would compute on the CPU, from which `--backend auto` chooses a back end. An
// estimate needs only to be within a small factor, since near the point of change the two are about
// as fast. It leaves out reading and writing files, which take as long on either.
namespace mortree::cli {

/// Gives seconds on one thread.
using CpuTime = double (*)(const Options&, const Inputs<double>&);

double info_time(const Options& options, const Inputs<double>& inputs);
double build_time(const Options& options, const Inputs<double>& inputs);
double knn_time(const Options& options, const Inputs<double>& inputs);
double neighbors_time(const Options& options, const Inputs<double>& inputs);
double cluster_time(const Options& options, const Inputs<double>& inputs);
double trace_time(const Options& options, const Inputs<double>& inputs);
double closest_time(const Options& options, const Inputs<double>& inputs);
double collide_time(const Options& options, const Inputs<double>& inputs);
double render_time(const Options& options, const Inputs<double>& inputs);

/// Whether the CPU's threads would still be at work when the GPU has started.
bool outlasts_gpu_start(double seconds, int threads);

}  // namespace mortree::cli

#pragma once

// Particles on the ranks of an MPI communicator. Link mortree::mpi.
#include <mortree/mpi/communicator.hpp>
#include <mortree/mpi/exchange.hpp>
#include <mortree/mpi/particles.hpp>
#include <mortree/mpi/tree.hpp>

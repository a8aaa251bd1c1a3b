#pragma once

// Everything but block_scan.hpp (CUB), eigen.hpp (Eigen) and io.hpp (the mortree::io target).
#include <mortree/atomic.hpp>
#include <mortree/backend.hpp>
#include <mortree/buffer.hpp>
#include <mortree/bvh.hpp>
#include <mortree/closest.hpp>
#include <mortree/cluster.hpp>
#include <mortree/collide.hpp>
#include <mortree/compact.hpp>
#include <mortree/directed_graph.hpp>
#include <mortree/for_each.hpp>
#include <mortree/for_each_neighbor.hpp>
#include <mortree/inspect.hpp>
#include <mortree/knn.hpp>
#include <mortree/lists.hpp>
#include <mortree/morton.hpp>
#include <mortree/particle_set.hpp>
#include <mortree/radix_tree.hpp>
#include <mortree/rays.hpp>
#include <mortree/reduce.hpp>
#include <mortree/scan.hpp>
#include <mortree/search.hpp>
#include <mortree/solid.hpp>
#include <mortree/systems.hpp>
#include <mortree/triangle_overlap.hpp>
#include <mortree/verlet.hpp>

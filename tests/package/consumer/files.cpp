#include <filesystem>

#include <mortree/tree_file.hpp>

#include "checks.hpp"

void check_files() {
  const mortree::Cpu cpu;
  check_queries(cpu);

  const auto positions = corners();
  mortree::io::save(cpu, "corners.mtree", mortree::Bvh(cpu, mortree::points(positions)));
  expect(mortree::io::load_tree<mortree::Vec3f>(cpu, "corners.mtree").size() == 3, "the file");
  std::filesystem::remove("corners.mtree");
  expect(throws<mortree::InputError>([] { mortree::io::load("absent.glb"); }),
         "the exception from mortree::io");
}

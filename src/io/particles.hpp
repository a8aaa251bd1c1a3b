#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <mortree/cell.hpp>

// What the readers of particle files share.
namespace mortree::io::detail {

using WordList = std::vector<std::string_view>;

/// Replaces `words`, whose memory serves line after line.
void split_words(std::string_view line, WordList& words);

/// The frame's number from 0, where -1 asks for the last. Fails if there is no such frame.
std::size_t frame_index(std::int64_t frame, std::size_t frames);

/// As parse_coordinate, and Fortran's 1.5D+00 too.
template <class T>
T parse_scientific(std::string_view word, std::size_t line, bool must_be_finite = true);

/// Rounds a vector that was computed from a line's numbers, or fails if T cannot hold it.
template <class T>
Vec<T, 3> narrow_vector(const Vec3d& wide, std::size_t line);

/// The same for a box. Fails too if a periodic axis has no length.
template <class T>
Cell<T, 3> narrow_cell(const Cell3d& wide, std::size_t line);

/// For a file that doesn't say which axes are periodic: all that have a length.
void open_empty_axes(Cell3d& cell);

/// The length between LAMMPS's bounds on an axis.
double box_length(double low, double high, std::size_t line);

template <class T>
struct Atom {
  std::int64_t id = 0;
  std::size_t line = 0;
  Vec<T, 3> position{};
};

std::int64_t parse_atom_id(std::string_view word, std::size_t line);

/// Atoms that all have id 0, as LAMMPS writes when it keeps no ids, stay in their order.
template <class T>
std::vector<Vec<T, 3>> positions_by_id(std::vector<Atom<T>> atoms);

}  // namespace mortree::io::detail

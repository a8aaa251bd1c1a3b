#pragma once

#include <cstddef>

#include <mortree/io.hpp>

// Whether float is enough for a file. The command, which can choose, takes float only if that holds
// every digit. A caller whose type is float by default is refused a file that it would ruin.
namespace mortree::io::detail {

/// Whether each finite number is exactly a float or has at most six significant digits, and their
/// size suits a search in float.
bool float_holds(const Table<double>& table);
bool float_holds(const Model<double>& model);
bool float_holds(const SceneModel<double>& scene);

/// These round to float, and fail if a number is too large for it.
Table<float> to_float(Table<double> table);
Model<float> to_float(Model<double> model);
SceneModel<float> to_float(SceneModel<double> scene);

/// A few thousand evenly spaced rows, without those that are all zero: scanners write such a point
/// for a missing return.
template <class T>
Table<double> sample_of(const T* values, std::size_t rows, std::size_t columns);
template <class T>
Table<double> sample_of(const Table<T>& table);
template <class T>
Table<double> sample_of(const Model<T>& model);

/// A scene's sample is of points in world space, with some from every instance.
template <class T>
Table<double> sample_of(const SceneModel<T>& scene);

/// Whether floats lie too far apart for a sample's size. Most files pass this as they were read in
/// float, and then need not be read again for `refuse_ruin`.
bool is_coarse_in_float(const Table<double>& sample);

/// Fails if float drops a digit of a sample that was read in double, and so moves a point by more
/// than 1e-5 of the sample's size. The message ends in `remedy`.
void refuse_ruin(const Table<double>& sample, const char* remedy);

}  // namespace mortree::io::detail

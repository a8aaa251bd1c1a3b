#include "operators.hpp"

// The queries of a tree that are operators.
namespace mortree::python {
namespace {

Matrix required(const Operand& operand) {
  Arguments::require(static_cast<bool>(operand));
  return operand.matrix;
}

Results run_on_points(const Caller& caller, PointTree& tree, std::string_view name,
                      Arguments& arguments) {
  if (name == "cluster") {
    const auto min_points = static_cast<Index>(arguments.count());
    return tree.cluster(caller, arguments.number(), min_points);
  }
  Arguments::require(name == "query");
  const auto k = static_cast<int>(arguments.count());
  std::vector<Index> starts(arguments.count());
  for (Index& start : starts) start = static_cast<Index>(arguments.count());
  PointTree::Queries queries;
  if (const Operand x = arguments.points()) queries = PointInput{x.matrix, starts, {}};
  const NearestRequest request{k, arguments.flag(), arguments.flag(), arguments.number()};
  return tree.nearest(caller, queries, request);
}

Results run_on_mesh(const Caller& caller, MeshTree& tree, std::string_view name,
                    Arguments& arguments) {
  if (name == "corners") return tree.corners(caller, arguments.integers());
  const Matrix x = required(arguments.points());
  if (name == "closest_point") return tree.closest(caller, x, arguments.number());
  if (name == "signed_distance") return tree.signed_distance(caller, x, arguments.number());
  if (name == "contains") return tree.contains(caller, x);

  Arguments::require(name == "raycast" || name == "occluded");
  const auto limit = [&] {
    const Operand each = arguments.reals(1);
    Arguments::require(!each || each.matrix.rows == x.rows);
    return PerRow{arguments.number(), each.matrix};
  };
  const bool has_normal = arguments.flag();
  const RayInput input{x, required(arguments.points()), limit(), limit()};
  Arguments::require(input.directions.rows == x.rows);
  if (name == "occluded") return tree.raycast(caller, input, RayAnswer::any_hit);
  return tree.raycast(caller, input,
                      has_normal ? RayAnswer::first_hit_with_normal : RayAnswer::first_hit);
}

}  // namespace

Results run_tree_operator(const Caller& caller, AnyTree& tree, std::string_view name,
                          Arguments arguments) {
  if (arguments.is_double() != tree.kind.is_double ||
      arguments.dimensions() != tree.kind.dimensions) {
    throw InputError("the tree has changed its precision since this query was traced");
  }
  if (auto* points = dynamic_cast<PointTree*>(&tree))
    return run_on_points(caller, *points, name, arguments);
  return run_on_mesh(caller, dynamic_cast<MeshTree&>(tree), name, arguments);
}

}  // namespace mortree::python

#pragma once

#include "mesh/patches.hpp"
#include "mesh/surface_sums.hpp"

// Decides which way each patch of a mesh faces.
//
// A *shell* is a patch that is closed, or has only small holes or cracks. It faces outward unless
// it is a cavity: enclosed by others, and wound against them. Where it or they have no clear
// winding, nested shells alternate. Whether a shell is enclosed is asked at its six outermost
// corners, by counting the crossings of a line.
//
// The other patches are *loose*. They keep the winding that most of their triangles have, and turn
// round together if the mesh as a whole is inside out.
namespace mortree::detail {

/// The share of its area that a shell may lack. A scan with holes in its base is a shell, and a
/// room with one wall missing is not.
inline constexpr double most_holes = 0.05;

/// What encloses a point, other than its own shell.
struct Enclosure {
  Index depth;    ///< How many surfaces enclose it.
  Index winding;  ///< The sum of their clear windings.
};

/// A patch that is large enough to be a shell, and may yet turn out to be loose.
struct Shell {
  SurfaceSums sums;  ///< With all its triangles wound as most of them are.
  /// For each end of each axis, the farthest corner: how far in the high half, and its name in the
  /// low, so that an atomic maximum finds it.
  std::uint64_t outermost[6];
  Index patch;    ///< The slot of its first triangle.
  Index copies;   ///< Its triangles, with copies counted.
  Index outward;  ///< 1 if most of its triangles face outward, -1 if inward, and 0 if it is loose.
  Index lean;     ///< 1 if it is clearly wound outward, -1 if inward, and otherwise zero.
  Enclosure enclosures[6];  ///< At each of the outermost corners.
};

struct MeshSums {
  SurfaceSums loose;                ///< Over the loose patches, each wound as most of it is.
  SurfaceSums repaired;             ///< Over the whole mesh, with its final weights.
  double shell_area, shell_volume;  ///< Over all shells. Each volume is signed by its `lean`.
};

template <class T>
struct ShellJob : PatchJob<T> {
  Shell* shells;
  MeshSums* totals;
  SolidState* state;
  std::int8_t* weights;

  /// A point in the mesh's own units, in which its bounds are centred and at most 1 across.
  MORTREE_HOST_DEVICE Vec3d placed(const Vec<T, 3>& point) const {
    return (Vec3d{point.x, point.y, point.z} - this->plan->center) * this->plan->per_unit;
  }
  MORTREE_HOST_DEVICE Triangle<double, 3> placed(const Triangle<T, 3>& triangle) const {
    return {placed(triangle.a), placed(triangle.b), placed(triangle.c)};
  }

  /// The shell that a first copy is in, or null if its patch is loose. ClassifyShell must have run.
  MORTREE_HOST_DEVICE const Shell* shell_of(Index slot) const {
    const Index index = this->patch_of(slot).shell;
    return index != no_id && shells[index].outward != 0 ? shells + index : nullptr;
  }
};

/// Gives a Shell to each patch of four triangles or more, as a tetrahedron has. So there are at
/// most a quarter as many as triangles.
template <class T>
struct OpenShell {
  ShellJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    if (job.patches[slot].size < 4) return;
    const Index index = job.patches[slot].shell = fetch_add(job.plan->shells, 1);
    job.shells[index] = {};
    job.shells[index].patch = slot;
  }
};

/// Adds a run's triangles to their shells' sums and outermost corners.
template <class T>
struct MeasureShells {
  ShellJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index run) const {
    Index current = no_id, copies = 0;
    SurfaceSums sums{};
    std::uint64_t outermost[6] = {};
    const auto flush = [&] {
      if (current == no_id) return;
      Shell& shell = job.shells[current];
      sums.move_into(shell.sums);
      fetch_add(shell.copies, copies);
      copies = 0;
      for (int side = 0; side < 6; ++side) {
        fetch_max(shell.outermost[side], outermost[side]);
        outermost[side] = 0;
      }
    };
    job.for_run(run, [&](Index slot) {
      const Index index = job.patch_of(slot).shell;
      if (index == no_id) return;
      if (index != current) flush();
      current = index;
      const Triangle<double, 3> triangle = job.placed(job.tree.primitives[slot]);
      sums.add(triangle, job.agreement(slot));
      copies += job.twins[job.twin_of[slot]].copies;
      const Vec3d corners[] = {triangle.a, triangle.b, triangle.c};
      for (int k = 0; k < 3; ++k) {
        for (int side = 0; side < 6; ++side) {
          // Coordinates lie within a half of the centre, so all heights have one exponent, and
          // the top 32 bits of their mantissas order them.
          const double height = 1.5 + (side % 2 == 0 ? 0.5 : -0.5) * corners[k][side / 2];
          const std::uint64_t key = same_bits<std::uint64_t>(height) >> 20 << 32;
          outermost[side] =
              greater(outermost[side], key | static_cast<std::uint32_t>(3 * slot + k));
        }
      }
    });
    flush();
  }
};

/// Decides whether a patch closes up. If so, the sign of its volume says which way it faces.
template <class T>
struct ClassifyShell {
  ShellJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index index) const {
    Shell& shell = job.shells[index];
    const double volume = shell.sums.volume();
    if (!shell.sums.is_closed(most_holes) || volume == 0) return;
    shell.outward = volume > 0 ? 1 : -1;
    // The winding is clear if less than a quarter of the triangles are against the rest.
    const Offset votes = job.patches[shell.patch].votes;
    shell.lean = 4 * votes * votes > Offset{shell.copies} * shell.copies ? shell.outward : 0;
    fetch_add(job.totals->shell_area, shell.sums.area);
    fetch_add(job.totals->shell_volume, shell.lean * std::fabs(volume));
  }
};

/// Adds a run's loose triangles to the mesh's sums.
template <class T>
struct MeasureLoose {
  ShellJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index run) const {
    SurfaceSums sums{};
    job.for_run(run, [&](Index slot) {
      const Index first = job.first_copy(slot);
      if (job.shell_of(first) != nullptr) return;
      sums.add(job.placed(job.tree.primitives[slot]), job.agreement(first));
    });
    sums.move_into(job.totals->loose);
  }
};

/// Turns the loose patches round if the mesh is inside out, but only if they close up together, or
/// have less area than the shells.
template <class T>
struct TurnLoose {
  ShellJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    if (job.plan->triangles == 0) return;
    const MeshSums& totals = *job.totals;
    const bool is_inside_out = totals.shell_volume + totals.loose.volume() < 0;
    const bool follows =
        totals.loose.is_closed(most_holes) || totals.loose.area < totals.shell_area;
    job.plan->loose_sign = is_inside_out && follows ? -1 : 1;
    job.plan->probes = 6 * job.plan->shells;
  }
};

/// Counts what a line through one outermost corner of a shell crosses, on either side of it.
template <class T>
struct ProbeShell {
  ShellJob<T> job;

  /// A point near the corner. Its weights have no simple ratios, so that no symmetry of the mesh
  /// puts an edge on the line. It lies a little way in, so that a surface which only touches the
  /// shell does not count.
  MORTREE_HOST_DEVICE Vec3d probe_point(const Shell& shell, int side) const {
    const auto name = static_cast<Index>(shell.outermost[side] & 0xFFFFFFFF);
    const Triangle<double, 3> triangle = job.placed(job.tree.primitives[name / 3]);
    const Vec3d corner = name % 3 == 0 ? triangle.a : (name % 3 == 1 ? triangle.b : triangle.c);
    const Vec3d point = corner + (triangle.a - corner) * 0.0141421356 +
                        (triangle.b - corner) * 0.0173205081 + (triangle.c - corner) * 0.0223606798;
    const Vec3d normal = normalized(cross(triangle.b - triangle.a, triangle.c - triangle.a));
    const double outward = job.agreement(name / 3) * shell.outward;
    return point - normal * (outward * 0x1p-14 * root(shell.sums.area));
  }

  MORTREE_HOST_DEVICE void operator()(Index probe) const {
    Shell& shell = job.shells[probe / 6];
    if (shell.outward == 0) return;
    const int axis = job.plan->thinnest_axis, u = (axis + 1) % 3, v = (axis + 2) % 3;
    const Vec3d point = probe_point(shell, probe % 6);
    Enclosure sides[2] = {};
    Index loose[2] = {};
    const auto is_on_line = [&](Index /*node*/, const Box<T, 3>& box) {
      const Vec3d low = job.placed(box.min), high = job.placed(box.max);
      return low[u] <= point[u] && point[u] <= high[u] && low[v] <= point[v] && point[v] <= high[v];
    };
    walk_slots(job.tree, {}, is_on_line, [&](Index slot) {
      const Triangle<double, 3> triangle = job.placed(job.tree.primitives[slot]);
      const Vec3d a = triangle.a - point, b = triangle.b - point, c = triangle.c - point;
      const Vec3d areas{b[u] * c[v] - b[v] * c[u], c[u] * a[v] - c[v] * a[u],
                        a[u] * b[v] - a[v] * b[u]};
      const bool faces_up = areas.x > 0 && areas.y > 0 && areas.z > 0;
      if (!faces_up && !(areas.x < 0 && areas.y < 0 && areas.z < 0)) return;
      // Seen from behind, a triangle adds one to the winding number, on whichever side it lies.
      const bool is_behind = dot(areas, {a[axis], b[axis], c[axis]}) > 0;
      const int side = is_behind == faces_up ? 0 : 1;
      const Index first = job.first_copy(slot);
      const Index crossing = (is_behind ? 1 : -1) * job.agreement(first);
      const Shell* other = job.shell_of(first);
      if (other == nullptr) loose[side] += crossing;
      if (other == nullptr || other == &shell || first != slot) return;
      sides[side].depth += crossing * other->outward;
      sides[side].winding += crossing * other->outward * other->lean;
    });
    // The line may leave through a hole on one side.
    for (int side = 0; side < 2; ++side) {
      if (loose[side] * job.plan->loose_sign <= 0) continue;
      sides[side].depth += loose[side] * job.plan->loose_sign;
      sides[side].winding += loose[side];
    }
    shell.enclosures[probe % 6] = sides[0].depth >= sides[1].depth ? sides[0] : sides[1];
  }
};

/// Writes a run's weights, and adds its triangles, so weighted, to the mesh's sums.
template <class T>
struct WriteWeights {
  ShellJob<T> job;

  MORTREE_HOST_DEVICE int weight(Index slot) const {
    const Index first = job.first_copy(slot);
    const Shell* shell = job.shell_of(first);
    if (shell == nullptr) return job.agreement(first) * job.plan->loose_sign;

    // A shell is enclosed only if all six of its corners are.
    Enclosure least = shell->enclosures[0];
    for (const Enclosure& other : shell->enclosures)
      least = other.depth < least.depth ? other : least;
    const bool is_enclosed = least.depth > 0;
    // A wall between two materials is both a cavity and the body that fills it. Its copies are kept
    // as they are, and cancel.
    const bool is_two_sided = shell->lean == 0 && shell->copies >= 2 * job.patch_of(first).size;
    if (is_enclosed && is_two_sided && least.winding != 0) return 1;
    const Index accord = shell->lean * least.winding;
    const bool is_cavity = is_enclosed && (accord != 0 ? accord < 0 : least.depth % 2 == 1);
    return first == slot ? job.agreement(slot) * shell->outward * (is_cavity ? -1 : 1) : 0;
  }

  MORTREE_HOST_DEVICE void operator()(Index run) const {
    SurfaceSums sums{};
    job.for_run(run, [&](Index slot) {
      const int found = weight(slot);
      job.weights[slot] = static_cast<std::int8_t>(found);
      sums.add(job.placed(job.tree.primitives[slot]), found);
    });
    sums.move_into(job.totals->repaired);
  }
};

}  // namespace mortree::detail

#include "mpi/cluster.hpp"
#include "mpi/cut.hpp"
#include "mpi/ids.hpp"
#include "mpi/knn.hpp"
#include "mpi/lists.hpp"
#include "mpi/shard.hpp"
#include "shapes/instantiate.hpp"

// Every kernel that the MPI layer launches on the GPU, so that no other file of it needs nvcc.
namespace mortree::mpi::detail {

template <class Kernel>
void launch(const Cuda& backend, std::size_t count, const Kernel& kernel) {
  for_each(backend, count, kernel);
}

#define MORTREE_KERNEL(...) template void launch(const Cuda&, std::size_t, const __VA_ARGS__&);
#define MORTREE_KNN_KERNELS(Backend, Shape, T, D) \
  MORTREE_KERNEL(AskQuestions<T, D>)              \
  MORTREE_KERNEL(AnswerQuestions<T, D>)           \
  MORTREE_KERNEL(MergeAnswers<T, D>)

MORTREE_KERNEL(Sequence<Index>)
MORTREE_KERNEL(Sequence<GlobalId>)
MORTREE_KERNEL(CopyRows<>)
MORTREE_KERNEL(CopyAsGlobalIds)
MORTREE_KERNEL(KeyByRank)
MORTREE_KERNEL(FindEnds)
MORTREE_KERNEL(SurveyPoints)
MORTREE_KERNEL(SurveyWeights)
MORTREE_KERNEL(BoundSpentStretches)
MORTREE_KERNEL(TallyParts)
MORTREE_KERNEL(WriteOwners)
MORTREE_KERNEL(FlagPatches)
MORTREE_KERNEL(BoundPatches)
MORTREE_KERNEL(CountRoutes)
MORTREE_KERNEL(ListRoutes)
MORTREE_KERNEL(SurveyIds)
MORTREE_KERNEL(TakeIdBits)
MORTREE_KERNEL(FindRepeatedId)
MORTREE_KERNEL(FindChangedId)
MORTREE_KERNEL(PackPoints)
MORTREE_KERNEL(LocateRows)
MORTREE_KERNEL(WriteRadii<float>)
MORTREE_KERNEL(WriteRadii<double>)
MORTREE_KERNEL(FindFirstMembers)
MORTREE_KERNEL(NameFragments)
MORTREE_KERNEL(LinkFragments)
MORTREE_EACH_SPACE(MORTREE_KNN_KERNELS, Cuda, Vec)

}  // namespace mortree::mpi::detail

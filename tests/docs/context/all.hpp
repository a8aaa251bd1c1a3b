// Local variables for the blocks of every page.
const auto& cpu = given<mortree::Cpu>();
const auto& gpu = given<mortree::Cuda>();
const auto stream = given<cudaStream_t>();
const auto& tree = given<mortree::Bvh<mortree::Vec3f, mortree::Cuda>>();
const auto positions = given_array<mortree::Vec3f>();
const auto queries = given_array<mortree::Vec3f>();
const auto vertices = given_array<mortree::Vec3f>();
const auto ids = given_array<mortree::Index>();
const auto distances = given_array<float>();
const auto k = given<int>();
const auto radius = given<float>();

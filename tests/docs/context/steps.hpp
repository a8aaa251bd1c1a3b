const auto cells = given_array<mortree::Cell3f>();
const auto types = ids, index = ids;
const auto table = distances;
const auto count = given_array<mortree::Offset>();
const auto& verlet = given<mortree::VerletList<float, mortree::Cuda>>();

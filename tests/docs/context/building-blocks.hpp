const auto input = given_array<float>(), output = input, values = input, masses = input;
const auto flags = given_array<std::uint8_t>();
const auto kept = given_array<mortree::Offset>();
const auto indices = given_array<mortree::Offset>();
const auto sorted_keys = given_array<std::uint64_t>();
const auto& host_positions = given<std::vector<mortree::Vec3f>>();

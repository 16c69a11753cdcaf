#pragma once

#include <cstdint>
#include <random>

namespace farside::hostile {

// The choices for one operation. They depend only on the seed and on its number, and not on when others were
// made.
class dice {
public:
    dice(std::uint64_t seed, std::uint64_t operation)
        : engine_{seed * 0x9e3779b97f4a7c15 ^ operation * 0xc2b2ae3d27d4eb4f} {}

    std::uint32_t below(std::size_t limit) {
        return static_cast<std::uint32_t>((engine_() >> 32) * limit >> 32);
    }

private:
    std::linear_congruential_engine<std::uint64_t, 6364136223846793005, 1442695040888963407, 0> engine_;
};

}  // namespace farside::hostile

// The C++ library, which has no host to be compared with. The cases follow those of ucx_perftest where it has
// one.
#pragma once

#include <farside/farside.hpp>
#include <functional>
#include <string>
#include <vector>

namespace bench {

struct outcome {
    double ns = 0;  // Per operation, as this rank saw it.
    bool right = true;
};

// A region on each of two ranks.
class region_pair {
public:
    region_pair(const farside::group& both, farside::memory_kind kind, std::size_t words,
                farside::ordering order);

private:
    std::vector<std::uint64_t> heap_;

public:
    farside::region own;
    farside::remote_region other;
};

struct native_setup {
    native_setup(farside::group pair, farside::memory_kind kind, std::size_t words);

    farside::group both;
    region_pair relaxed;
    region_pair strong;
    std::vector<std::uint64_t> buffers;
    std::span<std::uint64_t> source;  // The same on both ranks, with a different value in every word.
    std::span<std::uint64_t> results;
};

struct native_case {
    std::string name;
    std::function<outcome(native_setup&)> run;
};

std::vector<native_case> native_cases(const std::vector<std::size_t>& further_sizes);
std::vector<native_case> native_sweep_cases();

}  // namespace bench

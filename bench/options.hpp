#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace bench {

struct options {
    int rounds = 20;
    std::vector<std::string> flavors{"allocated", "created", "dynamic", "native-allocated",
                                     "native-registered"};
    std::vector<std::size_t> sizes{64, 512, 64 << 10, 512 << 10, 16 << 20};
    std::vector<std::string> only;
    bool sweeps = false;
    std::size_t threads = 0;  // Zero unless the threaded cases are chosen.
    bool skips_host = false;
    bool csv = false;
    bool json = false;
    std::string chart_file;

    bool has_native_flavor() const;
};

// Returns the exit status if the program should end now.
std::optional<int> parse(int argc, char** argv, options& chosen);

}  // namespace bench

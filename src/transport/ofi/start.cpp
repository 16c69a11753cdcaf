#include "transport/ofi/start.hpp"

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <string>

// Exported for providers, whose header not every installation has.
extern "C" int fi_param_get(struct fi_provider* provider, const char* name, void* value);

namespace farside::ofi {
namespace {

bool patches_nothing(const char* monitor) {
    constexpr std::array<std::string_view, 4> harmless{"disabled", "userfaultfd", "uffd", "kdreg2"};
    return monitor != nullptr && std::ranges::count(harmless, std::string_view{monitor}) > 0;
}

}  // namespace

bool start_without_hooks() {
    // Until it starts, it knows none of its parameters.
    char* monitor = nullptr;
    if (fi_param_get(nullptr, "mr_cache_monitor", &monitor) != -FI_ENOENT) return patches_nothing(monitor);

    constexpr const char* variable = "FI_MR_CACHE_MONITOR";
    const char* given = std::getenv(variable);
    if (patches_nothing(given)) return true;
    const auto before = given != nullptr ? std::optional<std::string>{given} : std::nullopt;
    if (setenv(variable, "disabled", 1) != 0) return false;
    fi_param* all = nullptr;
    int count = 0;
    if (fi_getparams(&all, &count) == 0 && all != nullptr) fi_freeparams(all);  // This starts it.
    before ? setenv(variable, before->c_str(), 1) : unsetenv(variable);
    return true;
}

}  // namespace farside::ofi

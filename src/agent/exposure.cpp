#include "agent/exposure.hpp"

#include "base/handle_table.hpp"

namespace farside {
namespace {

constinit handle_table<const exposure, 1 << 18> exposures;

}  // namespace

exposure::exposure(const parts& shown)
    : parts_{shown},
      executable_{shown.atomics.uses_locks() ? shown.allowed : shown.allowed.without_atomics()},
      key_{exposures.insert(this, "windows or regions")} {}

exposure::~exposure() { hide(); }

void exposure::hide() {
    if (!std::exchange(is_hidden_, true)) exposures.erase(static_cast<std::uint32_t>(key_));
}

const exposure* exposure::find(region_id key) { return exposures.find(static_cast<std::uint32_t>(key)); }

}  // namespace farside

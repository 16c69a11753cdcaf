#include "base/settings.hpp"

#include <cstdlib>

#include "base/error.hpp"

namespace farside {
namespace {

bool read_switch(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr || words_of(value).empty()) return false;
    if (const auto parsed = parse_boolean(value)) return *parsed;
    fail(errc::argument, "{} is {}. Set it to true or false.", name, in_quotes(value));
}

}  // namespace

const settings& settings::get() {
    static const settings values{.assume_host_memory = read_switch("FARSIDE_ASSUME_HOST_MEMORY")};
    return values;
}

}  // namespace farside

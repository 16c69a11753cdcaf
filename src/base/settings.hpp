#pragma once

namespace farside {

// Every environment variable that Farside reads. docs/usage.md describes them.
struct settings {
    bool assume_host_memory = false;  // FARSIDE_ASSUME_HOST_MEMORY

    // Read once. Throws if a value is not valid.
    static const settings& get();
};

}  // namespace farside

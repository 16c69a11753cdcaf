#pragma once

#include <array>
#include <farside/types.hpp>
#include <memory>

namespace farside {

namespace native {
class registration;
}

enum class access_flags : std::uint8_t {
    none = 0,
    read = 1,    // Gets.
    write = 2,   // Puts.
    atomic = 4,  // Accumulates and atomics, also those that only read.
    all = 7,
};

constexpr access_flags operator|(access_flags one, access_flags other) {
    return static_cast<access_flags>(static_cast<unsigned>(one) | static_cast<unsigned>(other));
}

enum class ordering : bool {
    relaxed,
    strong,  // The last byte of each put becomes visible after its others, so the owner may poll it.
};

enum class atomics_by : bool {
    cpu,
    // Where the network has atomics. Everywhere, only sums, reads and compare_swap of aligned 8-byte integers
    // fit.
    adapter,
};

struct region_options {
    access_flags access = access_flags::all;
    ordering order = ordering::relaxed;
    std::uint32_t counters = 1;  // At most 1,048,576. They start at zero.
    atomics_by atomics = atomics_by::cpu;
};

// Lets the members of its group open a region. Copy it, store it and send it as it is.
struct region_key {
    std::array<std::uint64_t, 6> words{};

    friend bool operator==(const region_key&, const region_key&) = default;
};

// Memory of this process that others may use. Once it has been destroyed, nobody touches the memory any more,
// and its key is stale.
class [[gnu::visibility("default")]] region {
public:
    region() noexcept;
    region(region && other) noexcept;
    region& operator=(region&& other) noexcept;
    ~region();

    region_key key() const;
    std::span<std::byte> bytes() const;
    template <class T>
    requires std::is_trivially_copyable_v<T> std::span<T> as()
    const {
        const std::span<std::byte> all = bytes();
        return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
    }

    // Once these have shown a notification, its data can be read with plain loads.
    std::uint64_t count(counter which) const;
    std::uint64_t take(counter which) const;  // It also sets the counter to zero, atomically.
    // Until the count is at least that.
    bool wait(counter which, std::uint64_t at_least, deadline limit = {}) const;

private:
    friend class group;
    const native::registration& own() const;

    std::unique_ptr<native::registration> own_;
};

}  // namespace farside

#pragma once

#include <cstdint>

namespace farside {

// Who does the atomics of a region (G2). An adapter's are atomic only with its own, unless the network is
// coherent.
struct atomic_home {
    enum class kind : std::uint8_t {
        cpu,             // Under the locks of its atomic_domain.
        cpu_if_it_fits,  // The same, but for only what an adapter could do: one was asked for, and there is
                         // none.
        one_adapter,     // For everyone, the owner included.
        any_adapter,     // Or a CPU's atomic instruction.
    };

    kind by = kind::cpu;
    std::uint8_t adapter = 0;

    bool is_limited() const { return by != kind::cpu; }
    bool uses_locks() const { return by <= kind::cpu_if_it_fits; }
    bool takes(std::uint8_t other) const {
        return by == kind::any_adapter || (by == kind::one_adapter && other == adapter);
    }

    friend bool operator==(atomic_home, atomic_home) = default;
};

}  // namespace farside

// Steps that all ranks take together, and that fail on all or on none.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <vector>

#include "base/error.hpp"

namespace farside {

// The one collective that Farside needs from its caller.
class collectives {
public:
    virtual int rank() const = 0;
    virtual int size() const = 0;

    template <class T>
    std::vector<T> gather(const T& mine) {
        static_assert(std::is_trivially_copyable_v<T>);
        std::vector<T> all(static_cast<std::size_t>(size()));
        all_gather(&mine, all.data(), sizeof mine);
        return all;
    }

protected:
    ~collectives() = default;
    virtual void all_gather(const void* mine, void* all, std::size_t bytes_each) = 0;
};

// Makes a collective step fail on every rank if it has failed on one. `own` is this rank's failure.
[[noreturn]] void fail_together(const std::optional<error>& own, errc others, int failed_rank);

template <class Report, class CodeOf>
void fail_if_any(const std::optional<error>& own, const std::vector<Report>& all, CodeOf code_of) {
    for (std::size_t rank = 0; rank < all.size(); ++rank) {
        if (const errc code = std::invoke(code_of, all[rank]); code != errc::none) {
            fail_together(own, code, static_cast<int>(rank));
        }
    }
}

// Takes a step unless one has failed already. Failing alone would leave the other ranks waiting.
template <class Step>
void attempt(std::optional<error>& failure, Step step) {
    try {
        if (!failure) step();
    } catch (const std::exception&) {
        failure = current_error();
    }
}

inline errc code_of(const std::optional<error>& failure) { return failure ? failure->code() : errc::none; }

}  // namespace farside

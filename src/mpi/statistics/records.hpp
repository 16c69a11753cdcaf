// What `farside run --stats` counts. Ranks send records to each other as bytes.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "base/memory.hpp"

namespace farside::mpi::statistics {

enum class kind : std::uint8_t { put, get, accumulate, atomic };
inline constexpr std::array kind_names{"put", "get", "accumulate", "atomic"};

enum class path : std::uint8_t { mapped, owner, network };
inline constexpr std::array path_names{"mapped", "owner", "network"};

enum class wait : std::uint8_t {
    flush,
    local_flush,
    lock,
    unlock,
    fence,
    pscw,
    request,
    notification,
    lifetime
};
inline constexpr std::array wait_names{"flush",   "flush_local",  "lock",
                                       "unlock",  "fence",        "post_start_complete_wait",
                                       "request", "notification", "create_free"};

enum class flavor : std::uint8_t { created, allocated, shared, dynamic, mixed };
inline constexpr std::array flavor_names{"created", "allocated", "shared", "dynamic", "mixed"};

// The largest size in each class but the last.
inline constexpr std::array<std::uint64_t, 5> size_limits{8, 64, kib, 32 * kib, mib};

template <class Array, class Enum>
constexpr auto& at(Array& all, Enum which) {
    return all[static_cast<std::size_t>(which)];
}

struct amount {
    std::uint64_t calls = 0;
    std::uint64_t bytes = 0;
    std::uint64_t ns = 0;

    amount& operator+=(const amount& more) {
        return *this = {calls + more.calls, bytes + more.bytes, ns + more.ns};
    }
};

template <std::size_t Size>
amount sum_of(const std::array<amount, Size>& all) {
    amount sum;
    for (const amount& each : all) sum += each;
    return sum;
}

// A C string that is cut short if it must be.
template <std::size_t Size>
struct fixed_text {
    fixed_text() = default;
    explicit fixed_text(std::string_view from) { from.copy(letters.data(), Size - 1); }
    std::string_view view() const { return letters.data(); }
    std::array<char, Size> letters{};
};

// The same on all ranks of a window. Its leader is its rank 0.
struct window_id {
    // A leader's later windows share a record for each flavour, so that memory stays bounded.
    static constexpr std::uint32_t most_apart = 1000;

    std::int32_t leaders_world_rank = 0;
    std::uint64_t leader = 0;
    std::uint32_t ordinal = 0;

    bool is_pooled() const { return ordinal >= most_apart; }
    friend bool operator<(const window_id& one, const window_id& other) {
        return std::tie(one.leaders_world_rank, one.leader, one.ordinal) <
               std::tie(other.leaders_world_rank, other.leader, other.ordinal);
    }
};

struct window_record {
    window_id id;
    fixed_text<256> name;
    fixed_text<32> transports;
    flavor made_as = flavor::mixed;
    std::uint32_t ranks = 0;
    std::uint64_t windows = 0;  // Counted by the leader.
    std::array<std::array<amount, size_limits.size() + 1>, kind_names.size()>
        operations{};  // By kind and size.
    std::array<amount, path_names.size()> paths{};
    std::array<amount, wait_names.size()> waits{};

    void count(kind what, path way, const amount& one);
    void add(const window_record& other);
    std::uint64_t ns() const { return sum_of(paths).ns + sum_of(waits).ns; }
};

struct rail_record {
    fixed_text<64> name;
    std::uint64_t requests = 0;
    std::uint64_t striped_bytes = 0;
};

struct job_totals {
    std::uint64_t ranks = 0;
    std::uint64_t ns = 0;  // From each rank's first window to its end.
    std::uint64_t declined_windows = 0;
};

struct job_record {
    job_totals totals;
    std::map<window_id, window_record> windows;
    std::map<std::string, rail_record> rails;

    void add(const job_totals& more);
    void add(const window_record& more);
    void add(const rail_record& more);
};

}  // namespace farside::mpi::statistics

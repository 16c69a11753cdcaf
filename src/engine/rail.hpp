#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "agent/requester.hpp"
#include "engine/offload.hpp"

namespace farside {

// What a rail has carried of late. Interfaces misreport their speed, and know nothing of the path beyond.
class rate_meter {
public:
    // `ns` is time in which the rail had work.
    void record(std::size_t bytes, std::int64_t ns) {
        const double kept = memory_ns / (memory_ns + static_cast<double>(ns));
        bytes_ = bytes_ * kept + static_cast<double>(bytes);
        ns_ = ns_ * kept + static_cast<double>(ns);
    }
    double bytes_per_ns() const { return (bytes_ + guessed_bytes) / (ns_ + guessed_ns); }
    double recent_bytes() const { return bytes_; }
    bool is_known() const { return ns_ > memory_ns / 8; }

private:
    static constexpr double memory_ns = 64e6;
    static constexpr double guessed_bytes = 16 * kib;
    static constexpr double guessed_ns = 20e3;

    double bytes_ = 0;
    double ns_ = 0;
};

// What an origin knows of another process's region.
struct distant_region {
    region_id id{};
    offset_range range;
    permissions allowed;
    atomic_home atomics;
    int origin = 0;  // This process's rank among its users.
    bool is_strong = false;
    bool is_dynamic = false;
    std::uint32_t label = 0;  // What this process calls it.
    // Registering faults the memory in, which a region that only gets signals is spared.
    bool enrols_on_first_use = false;
};

// A link to a remote peer.
struct rail {
    rail(std::unique_ptr<link> made, progress& waiting, std::uint64_t peer);

    // Lets the adapter reach the region, if there is one. That takes a round trip. Returns the target's
    // answer.
    enrolment introduce(const distant_region& region);

    const bool has_rdma;
    std::unique_ptr<link> line;
    requester requests;
    relaxed<bool> is_slow;  // Far slower than another, by what they have carried.
    relaxed<std::uint64_t> striped_bytes;
};

// It only grows, and any thread may read it meanwhile.
class rail_list {
public:
    static constexpr std::size_t capacity = 16;

    // The acquire pairs with the release in add().
    std::span<const std::unique_ptr<rail>> all() const {
        return {rails_.data(), count_.load(std::memory_order_acquire)};
    }
    void add(std::unique_ptr<rail> made) {
        const std::size_t count = count_.load(std::memory_order_relaxed);
        rails_.at(count) = std::move(made);
        count_.store(count + 1, std::memory_order_release);
    }

private:
    std::array<std::unique_ptr<rail>, capacity> rails_;
    std::atomic<std::size_t> count_{0};
};

}  // namespace farside

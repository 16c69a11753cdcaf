#pragma once

#include <atomic>
#include <span>

#include "agent/protocol.hpp"

namespace farside {

struct offset_range {
    std::uint64_t start = 0;
    std::uint64_t size = 0;

    bool holds(std::uint64_t offset, std::uint64_t bytes) const { return fits(offset - start, bytes, size); }
    bool holds_all(const piece& rows) const {
        std::int64_t reach = 0;
        return holds(rows.start, rows.block) &&
               !__builtin_mul_overflow(rows.count - 1, rows.stride, &reach) &&
               holds(rows.row(rows.count - 1), rows.block);
    }
};

// Says which offsets are valid in a region that is not one range.
class region_map {
public:
    virtual offset_range range_at(std::uint64_t offset) const = 0;  // The only one that may hold it.
    virtual bool covers(const piece& offsets) const = 0;

protected:
    ~region_map() = default;
};

// Memory of this process that requests may name, for as long as the object lives. Its owner must make sure
// that none is on its way when it dies.
class exposure {
public:
    exposure(const local_region& memory, std::uint64_t size, const region_map* map,
             std::span<std::atomic<std::uint64_t>> words);
    exposure(const exposure&) = delete;
    exposure& operator=(const exposure&) = delete;
    ~exposure();

    static const exposure* find(region_key key);

    region_key key() const { return key_; }
    const local_region& memory() const { return memory_; }
    std::span<std::atomic<std::uint64_t>> words() const { return words_; }
    offset_range range_at(std::uint64_t offset) const {
        return map_ != nullptr ? map_->range_at(offset) : offset_range{0, size_};
    }
    bool covers(const piece& offsets) const {
        return map_ != nullptr ? map_->covers(offsets) : range_at(0).holds_all(offsets);
    }

private:
    local_region memory_;
    std::uint64_t size_;
    const region_map* map_;
    std::span<std::atomic<std::uint64_t>> words_;
    region_key key_;
};

// Executes one request, checking every address against its region. It never waits for a peer's request.
void execute(std::span<const std::byte> request, std::span<std::byte> reply) noexcept;

}  // namespace farside

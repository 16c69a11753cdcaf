#pragma once

#include <atomic>
#include <span>

#include "agent/protocol.hpp"
#include "transport/transport.hpp"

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
    // Writes up to `most`, and returns how many.
    virtual std::size_t list_around(std::uint64_t offset, std::byte* ranges, std::size_t most) const = 0;

protected:
    ~region_map() = default;
};

// Memory of this process that requests may name, for as long as the object lives. Its owner must make sure
// that none is on its way when it dies.
class exposure {
public:
    exposure(const local_region& memory, std::uint64_t size, const region_map* map, word_span words,
             procedure on_words);
    exposure(const exposure&) = delete;
    exposure& operator=(const exposure&) = delete;
    ~exposure();

    static const exposure* find(region_key key);

    region_key key() const { return key_; }
    const local_region& memory() const { return memory_; }
    word_span words() const { return words_; }
    std::uint64_t call(std::uint64_t selector, std::uint64_t operand) const {
        return procedure_(words_, selector, operand);
    }
    const region_map* map() const { return map_; }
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
    word_span words_;
    procedure procedure_;
    region_key key_;
};

// Executes one request, checking every command, and every address against its region. It never waits for a
// peer's request. The second leaves the data of a large get at the request's end where it lies.
byte_view execute(byte_view request, std::span<std::byte> reply) noexcept;
byte_view execute_leaving_tail(byte_view request, std::span<std::byte> reply) noexcept;
// For a request that is a single large put.
std::span<std::byte> place_put(byte_view start, std::size_t request_bytes) noexcept;

}  // namespace farside

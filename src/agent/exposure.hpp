#pragma once

#include <atomic>
#include <span>

#include "agent/atomic_home.hpp"
#include "agent/enrolment.hpp"
#include "agent/protocol.hpp"
#include "agent/tally.hpp"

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
    // Writes up to `most`.
    virtual void list_around(std::uint64_t offset, std::byte* ranges, std::size_t most) const = 0;

    // Whether some range has been memory that another process's stripes guard. The region's own domain then
    // does not do for atomics.
    bool has_several_homes() const { return has_several_homes_.get(); }
    virtual atomic_domain domain_at(std::uint64_t offset) const = 0;

protected:
    ~region_map() = default;
    void note_several_homes() { has_several_homes_.set(true); }

private:
    relaxed<bool> has_several_homes_;
};

// Takes the events that arrive for a region. It must not wait.
class event_sink {
public:
    // Returns false if no origin could have sent it.
    virtual bool deliver(byte_view payload) noexcept = 0;
    virtual void deliver_immediate(int origin, std::uint32_t value, std::size_t bytes_written) noexcept = 0;

protected:
    ~event_sink() = default;
};

// A set of the opcodes that move data.
struct permissions {
    std::uint8_t bits = 0xff;

    static constexpr std::uint8_t bit_of(opcode code) {
        return static_cast<std::uint8_t>(1U << static_cast<unsigned>(code) % 8);
    }
    constexpr permissions without_atomics() const {
        return {static_cast<std::uint8_t>(bits & (bit_of(opcode::accumulate) - 1))};
    }
    constexpr bool allow(opcode code) const { return (bits & bit_of(code)) != 0; }
};

// Memory of this process that requests may name, for as long as the object lives. No request may be executed
// while it dies: either none is on its way, or its owner has hidden it in progress::between_requests().
class exposure {
public:
    struct parts {
        local_region memory;
        offset_range range;  // Unless there is a map.
        const region_map* map = nullptr;
        word_span words;
        procedure on_words = nullptr;
        permissions allowed;
        std::span<tally> tallies;
        event_sink* events = nullptr;
        atomic_home atomics;
        bool is_revocable = false;  // It may end while requests, or their replies, are on their way.
    };

    explicit exposure(const parts& shown);
    exposure(const exposure&) = delete;
    exposure& operator=(const exposure&) = delete;
    ~exposure();

    static const exposure* find(region_id key);

    region_id key() const { return key_; }
    const local_region& memory() const { return parts_.memory; }
    const parts& shown() const { return parts_; }
    // What the executor may do. Its atomics would not exclude an adapter's.
    permissions executable() const { return executable_; }
    enrolment enrol(std::uint64_t offset, const enrolment_wish& wish) const {
        return enrolled_.grant(*this, offset, wish);
    }
    // After the range has left the map. From then on no adapter touches it.
    void end_range(std::uint64_t start) { enrolled_.end_range(start); }
    // No later request finds it. Adapters may go on until it dies.
    void hide();
    // While no notification is on its way.
    void replace_tallies(std::span<tally> tallies) { parts_.tallies = tallies; }

    offset_range range_at(std::uint64_t offset) const {
        return parts_.map != nullptr ? parts_.map->range_at(offset) : parts_.range;
    }
    bool covers(const piece& offsets) const {
        return parts_.map != nullptr ? parts_.map->covers(offsets) : parts_.range.holds_all(offsets);
    }

    bool has_several_homes() const { return parts_.map != nullptr && parts_.map->has_several_homes(); }
    // If it has, these do its atomics, each part under the stripes of its home. They are as in action.hpp.
    void perform_at_homes(action what, const piece& there, const std::byte* source, std::byte* result) const;
    void perform_at_homes(action what, const piece& there, cursor& source, cursor& result) const;

private:
    parts parts_;
    permissions executable_;
    mutable enrolments enrolled_;
    region_id key_;
    bool is_hidden_ = false;
};

}  // namespace farside

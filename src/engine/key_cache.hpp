#pragma once

#include <map>
#include <unordered_map>

#include "agent/exposure.hpp"

namespace farside {

// The source of an enrol command. The target reads only the wish.
struct key_question {
    enrolment_wish wish;
    permissions allowed;
    bool does_atomics = false;
    bool is_dynamic = false;
    bool is_first = false;  // About the region, whose id may have been another's.
    std::uint32_t unused = 0;

    std::array<std::byte, sizeof(enrolment)> packed() const {
        std::array<std::byte, sizeof(enrolment)> bytes{};
        store(bytes.data(), *this);
        return bytes;
    }
};

// The keys that one link has to its peer's regions.
class key_cache {
public:
    struct keyed_range {
        offset_range range;
        remote_memory memory;  // Without a key if the target could not enrol it.

        remote_memory at(std::uint64_t offset) const { return memory.after(offset - range.start); }
    };

    struct known_region {
        // Null unless the target has told of a range that holds the offset.
        const keyed_range* range_at(std::uint64_t offset) const {
            const auto after = ranges.upper_bound(offset);
            if (after == ranges.begin()) return nullptr;
            const keyed_range& nearest = std::prev(after)->second;
            return nearest.range.holds(offset, 1) ? &nearest : nullptr;
        }

        key_question asked;
        std::uint32_t token = 0;
        std::map<std::uint64_t, keyed_range> ranges;  // By their starts. One, unless it is dynamic.
    };

    const known_region* find(region_id id) const {
        const auto found = regions_.find(id);
        return found == regions_.end() ? nullptr : &found->second;
    }
    const remote_memory& flush_word() const { return flush_word_; }

    void learn(region_id id, std::uint64_t offset, const key_question& asked, const enrolment& answer);
    void forget(memory_key recalled);

private:
    using range_iterator = std::map<std::uint64_t, keyed_range>::iterator;

    void erase(known_region& region, range_iterator first, range_iterator last);

    std::unordered_map<region_id, known_region> regions_;
    std::unordered_map<memory_key, std::pair<region_id, std::uint64_t>> ranges_by_key_;
    remote_memory flush_word_;
};

}  // namespace farside

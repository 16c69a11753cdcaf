#pragma once

#include <deque>
#include <map>

#include "native/opened_region.hpp"

namespace farside::native {

// A chain, as the commands that carry it out.
class chain_plan {
public:
    chain_plan(std::shared_ptr<membership> group, channel& way) : group_{std::move(group)}, way_{way} {}

    // Each throws what is wrong, and has then added nothing.
    void turn_to(const std::shared_ptr<opened_region>& next);
    void add(const detail::operation& asked);
    void add_notification(counter which);
    void add_immediate(immediate value, std::size_t bytes);
    void add_message(const_bytes message);
    // For a put that one of those will follow.
    void check(counter which) const { current().check(which); }
    void check_room_for_event(std::size_t cost) const;

    std::optional<request> post(deadline limit);

private:
    struct direct_step {
        opened_region* on;
        transfer moves;
        std::optional<counter> notifies;
    };
    // What this process does itself, and then what it sends. A further one starts where an adapter must do an
    // atomic.
    struct segment {
        std::vector<direct_step> direct;
        std::vector<chained_command> guards;
        std::vector<chained_command> commands;
    };
    struct message_copy {
        std::byte* to;
        const_bytes from;
    };

    opened_region& current() const;
    // Whether a step for the region can be done by this process, which is so until the first that cannot.
    bool is_direct(const opened_region& on) const {
        return segments_.back().commands.empty() && on.is_mapped();
    }
    void add_command(const region_name& where, action what, piece there, const piece& source = {},
                     const piece& result = {});
    void check_source(const piece& source) const;
    std::byte* keep(byte_view bytes);
    request issue(const segment& part);
    request issue();

    std::shared_ptr<membership> group_;
    channel& way_;
    std::vector<std::shared_ptr<opened_region>> regions_;
    opened_region* current_ = nullptr;

    std::vector<segment> segments_{1};
    std::vector<message_copy> messages_;
    std::deque<std::vector<std::byte>> kept_;         // Operands and events.
    std::map<std::uint64_t, std::uint64_t> results_;  // The ends of the contiguous ones, by their starts.
    std::size_t event_cost_ = 0;
    bool fetches_ = false;
};

}  // namespace farside::native

#pragma once

#include <deque>
#include <vector>

#include "engine/rail.hpp"

namespace farside {

// Spreads large operations over all rails to one peer. Each chunk goes to the rail that would finish it
// first, so the shares follow the speeds. Nothing is ordered between chunks. Any thread may call it. A ticket
// is the number of an operation, and stands for those before it too.
class striper final : public carrier {
public:
    static constexpr std::size_t least_bytes = 32 * kib;

    striper(const rail_list& rails, progress& waiting, std::uint64_t peer)
        : rails_{rails}, progress_{waiting}, peer_{peer} {}

    // Returns once all chunks have left.
    ticket issue(action what, region_id region, cursor& there, std::size_t bytes, cursor& source,
                 cursor& result);

    // Sources may be borrowed, so both milestones are the same.
    bool test(ticket awaited, milestone wanted) override;
    void wait(ticket awaited, milestone wanted) override;
    void check() const override;
    bool has_refusal(ticket answered) override;

private:
    struct chunk {
        ticket operation;
        ticket request;
        std::size_t bytes;
    };
    struct lane {
        rail* on;
        rate_meter meter;
        std::deque<chunk> flying;
        std::size_t backlog = 0;
        bool has_room = true;
        std::int64_t last_used_ns = 0;
    };

    // Returns whether a chunk has landed.
    bool observe();
    void mark_slow_rails();
    // Null if the best is full for now.
    lane* choose(std::size_t bytes);
    bool has_landed(ticket awaited) const;
    template <class Done>
    void observe_until(Done done);

    const rail_list& rails_;
    progress& progress_;
    std::uint64_t peer_;
    caller_lock lock_;
    std::vector<lane> lanes_;
    std::size_t largest_chunk_ = 0;
    std::uint64_t operations_ = 0;
    relaxed<ticket> last_refused_;
    std::int64_t observed_ns_ = 0;
};

}  // namespace farside

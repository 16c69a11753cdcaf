#pragma once

#include "base/fifo.hpp"
#include "base/sparse_array.hpp"
#include "engine/key_cache.hpp"

namespace farside {

// A link on which the adapter does what it can. It turns a request's puts, gets, atomics and notifications
// into RDMA operations, and sends the rest on as a request. It adds only the waits and the reads that the
// declared capabilities leave to it, so that above it a link means the same on every network:
//
// - A reply says that everything in the request is in the target's memory (G1).
// - The last byte of a strong put lands after all earlier puts (G4).
// - Signals, calls, notifications, events and chains follow all earlier operations (G5).
//
// It learns of a region from an enrol command, and of a dynamic one's ranges as they are used. What it has no
// key for goes by request.
class offload final : public link {
public:
    explicit offload(std::unique_ptr<link> raw);

    capabilities declared() const override;
    std::string rail_name() const override { return raw_->rail_name(); }
    void connect() override { raw_->connect(); }
    std::byte* open_request() override;
    void send(std::size_t request_bytes, std::size_t reply_bytes, sequel next, const tails& ends) override;
    const std::byte* take_reply() override;
    void hurry() override;
    bool has_freed_sources(std::uint64_t requests) override;
    bool push() override;
    void wake_peer() override;
    const std::string* failure() override;

private:
    using known_region = key_cache::known_region;
    using keyed_range = key_cache::keyed_range;

    // Writes and immediates are numbered from 1, and these say how far each is known to have taken effect.
    struct frontier {
        std::uint64_t writes = 0;
        std::uint64_t immediates = 0;

        void advance_to(frontier other) {
            *this = {std::max(writes, other.writes), std::max(immediates, other.immediates)};
        }
        bool covers(frontier other) const { return writes >= other.writes && immediates >= other.immediates; }
    };

    struct exchange {
        sparse_array<std::byte> buffer;  // The request, and then the reply.
        std::byte* reply = nullptr;
        std::size_t steps_left = 0;
        frontier needs;

        // What goes to the agent.
        std::vector<byte_view> commands;
        std::vector<std::span<std::byte>> results;
        tails ends;
        bool has_order = false;
    };

    struct step {
        enum class kind : std::uint8_t { operation, request, question, over };

        kind is = kind::operation;
        rdma_operation work{};        // A question has the offset that it is about as the operand.
        exchange* part_of = nullptr;  // Null for a flush.
        region_id region{};
        sequel next = sequel::awaits_reply;
        bool awaits_fetches = false;
        std::uint64_t awaits_writes = 0;
        std::uint64_t awaits_immediates = 0;
        frontier proves;  // By its completion.
        key_question question;
    };

    // A command, with its source and result where they lie.
    struct parsed {
        action what;
        region_id region;
        piece there;
        std::span<std::byte> source;
        std::span<std::byte> result;
    };

    // From commands to steps (offload_planning.cpp).
    void plan(exchange& whole, std::size_t request_bytes, sequel next, const tails& ends);
    bool try_plan(exchange& whole, const parsed& order, const known_region* region);
    const keyed_range* find_or_ask(exchange& whole, const parsed& order, const known_region& region);
    void plan_question(exchange& whole, const parsed& order, const key_question& question);
    void plan_transfer(exchange& whole, const parsed& order, remote_memory there, std::span<std::byte> local);
    void plan_strong_put(exchange& whole, const parsed& order, remote_memory there);
    void plan_atomics(exchange& whole, const parsed& order, const keyed_range& place);
    bool try_plan_immediate(exchange& whole, const parsed& order, const known_region& region);
    void plan_request(exchange* whole, sequel next);
    void plan_flush(bool of_immediates);
    void follow_everything(step& later) const;
    void add(const step& planned);

    // Posting and completing them (offload.cpp).
    exchange& exchange_at(std::uint64_t number) { return exchanges_[number % exchanges_.size()]; }
    bool is_done(const exchange& whole) const {
        return whole.steps_left == 0 && reached_.covers(whole.needs);
    }
    bool try_post(const step& next);
    bool try_send(const step& next);
    void complete(const step& done, verdict said);
    void complete_operation(step& done, bool is_refused);
    void take_completions();
    void take_replies();
    void give_up_recalled_keys();
    void move_on();

    std::unique_ptr<link> raw_;
    const rdma_capabilities can_ = raw_->declared().rdma;
    key_cache keys_;
    bool has_plain_put_ = false;  // Since the last strong one.
    bool is_asking_ = false;      // About a range of a dynamic region.
    alignas(8) std::array<std::byte, 8> flush_word_{};

    std::vector<exchange> exchanges_;
    std::uint64_t sent_ = 0;
    std::uint64_t taken_ = 0;
    std::uint64_t agent_puts_until_ = 0;  // No exchange from this one on has a put for the agent.
    std::uint64_t wanted_until_ = 0;      // The origin is waiting for those before it.

    fifo<step> unposted_;
    fifo<step> posted_;  // Their labels are consecutive.
    fifo<step> requested_;
    std::uint64_t next_label_ = 0;
    std::size_t fetches_in_flight_ = 0;
    std::size_t writes_in_flight_ = 0;
    std::int64_t held_up_since_ns_ = 0;  // Zero unless push() has been in vain since the last completion.

    frontier planned_;
    frontier promised_;  // By the steps that are planned.
    frontier reached_;
};

}  // namespace farside

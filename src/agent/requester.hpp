#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "agent/carrier.hpp"
#include "agent/deliveries.hpp"
#include "agent/progress.hpp"
#include "agent/protocol.hpp"
#include "agent/refusal_log.hpp"
#include "base/error.hpp"
#include "transport/transport.hpp"

namespace farside {

// A command of a chain. Its source and result are addresses.
struct chained_command {
    action what;
    region_id region;
    piece there;
    piece source{};
    piece result{};
};

// The origin's half of the agent protocol, for one link. It packs commands into requests, and takes their
// sources at once, unless they are large and the link borrows them. Any thread may call it.
// A ticket is the number of a request, and requests complete in order.
class requester final : public carrier, unattended_work {
public:
    struct ticket_run {
        ticket first;
        ticket last;
    };

    // `peer` is the process at the other end, as a hold_up names it.
    requester(link& line, progress& waiting, std::uint64_t peer = 0);
    requester(const requester&) = delete;
    requester& operator=(const requester&) = delete;
    ~requester() { progress_.forget(*this); }
    std::uint64_t requests_answered() const { return answered_.get(); }

    // These return the request that holds the end of the operation.
    [[gnu::always_inline]] ticket issue_tiny(action what, region_id region, std::uint64_t offset,
                                             std::size_t bytes, const std::byte* source, std::byte* result) {
        const std::lock_guard guard{lock_};
        const bool is_word_put = what.code == opcode::put && bytes == sizeof(std::uint64_t);
        if (is_word_put && try_extend_put(region, offset, source)) return staged_ticket();
        if (used() >= burst_bytes_) [[unlikely]] {
            send(link::sequel::more_requests);
        }
        std::byte* operands = stage(what, region, {offset, bytes});
        if (what.writes()) copy_tiny(operands, source, bytes);
        if (what.code == opcode::compare_swap) copy_tiny(operands + bytes, source + bytes, bytes);
        if (what.fetches()) expect({address_of(result), bytes}, what.item);
        if (is_word_put) last_put_ = {operands - sizeof(command), staged_, offset + bytes, region};
        return staged_ticket();
    }
    ticket issue(action what, region_id region, std::uint64_t offset, std::size_t bytes,
                 const std::byte* source, std::byte* result);
    ticket issue(action what, region_id region, cursor& there, std::size_t bytes, cursor& source,
                 cursor& result);

    // Issues a notify or an event, after everything issued so far, and sends it at once.
    ticket announce(action what, region_id region, std::uint64_t offset, byte_view payload = {});
    // A hint that the next operation will be followed by that, and so needs no reply of its own.
    void expect_announcement() { announcement_follows_.set(!passes_cache_lines_); }
    // Sends them at once, in one request if they fit, with nothing between them. If one of the guards is
    // refused, none of them is executed. There must be at least one.
    ticket_run issue_chain(std::span<const chained_command> guards,
                           std::span<const chained_command> commands);

    // Sends a guard alone, whose refusal tells that the region is gone. It counts as no operation, and no
    // refusal.
    ticket probe(region_id region, std::uint64_t start);

    // Sets consecutive words of the region, in order and after everything issued so far. Nothing waits for
    // the signal itself. The second returns false, and does nothing, if all of that is known to be complete.
    enum class then : bool { goes_on, completes };
    void signal(region_id region, std::size_t word, std::span<const std::uint64_t> values, then next);
    bool signal_if_busy(region_id region, std::size_t word, std::uint64_t value);
    // Calls the region's procedure, after everything issued so far, and waits for what it returns.
    std::uint64_t call(region_id region, std::uint64_t selector);

    // Notices (requester_notices.cpp). These three follow everything issued so far. The first waits for the
    // answer, which is all zeroes if the peer is lost. The third leaves with whatever leaves next.
    notice ask(const notice& question);
    void tell(const notice& news);
    struct mentioned {
        ticket request{};
        std::byte* place = nullptr;
    };
    mentioned mention(const notice& news);
    // Makes it all zeroes, unless it has left or its request is too large to be sure to arrive in one piece.
    bool try_retract(mentioned news);
    // The rest never wait, so that the executor and the agent may call them. A notice that is posted leaves
    // at the next completing call or tick, or at push_posted(), which returns whether all have left.
    void post(const notice& news);
    bool push_posted();
    // Repeated, it tells of a loss within the time-out. The answer is that to the latest notice posted.
    struct sign_of_life {
        bool is_lost = false;
        notice answer;
    };
    sign_of_life look_after_posts();

    // These send what is staged. After the second the caller waits for something else, and after the third
    // for it.
    void send_staged();
    void dispatch();
    void start_completing();

    // For callers with a deadline. Like dispatch() and test(), these give way to a thread that is waiting
    // here. Sends what is staged, and returns the tickets that bring everything to the milestone.
    struct flush_tickets {
        ticket to_be_answered{};
        ticket to_be_freed{};
    };
    std::optional<flush_tickets> try_start_flush(milestone wanted);
    // Whether an event could be announced without a wait. Repeated, it comes true, also by a loss.
    bool has_room();

    // Waits until everything issued is in the target's memory, and all results have arrived. Returns
    // whether there was anything to wait for.
    [[gnu::noinline, gnu::flatten]] bool complete();
    // Both wait only until the caller's buffers are done with. The second also sends whatever else is staged.
    void await_results();
    [[gnu::noinline]] void complete_locally();
    void expect_wait(ticket awaited, milestone wanted) override;
    bool test(ticket awaited, milestone wanted) override;
    [[gnu::noinline, gnu::flatten]] void wait(ticket awaited, milestone wanted) override;
    // Waits for signals too.
    void drain();

    // Takes the replies that have come. Returns the latest of them, and whether a request could leave now.
    struct status {
        ticket answered;
        bool has_room;
    };
    status poll();
    // Whether every operation is known to be complete.
    bool is_idle();

    // Throws if operations have been lost with the peer.
    void check() const override {
        if (const std::string* cause = loss_.load(std::memory_order_acquire)) [[unlikely]] {
            fail(errc::network, "{}", *cause);
        }
    }
    // For a caller that waits for the peer to act. Repeated, it throws within the time-out if that cannot
    // come.
    void check_peer_is_there();
    // Not null once any request, a signal included, has been lost.
    const std::string* failure() const { return failure_.load(std::memory_order_acquire); }

    refusal_log& refusals() { return refusals_; }
    bool has_refusal(ticket answered) override { return has_refusal({answered, answered}); }
    bool has_refusal(ticket_run answered) const {
        return refusals_.has_any_in(static_cast<std::uint64_t>(answered.first),
                                    static_cast<std::uint64_t>(answered.last));
    }
    // The requests that have had one.
    std::uint64_t refusal_count() const { return refusal_count_.get(); }
    // Whether a source of that size stays in use until its reply.
    bool borrows(std::size_t bytes) const { return bytes >= least_lent_; }
    // A hint that takes no lock.
    bool seems_answered(ticket awaited) const { return ticket{answered_.get()} >= awaited; }

private:
    // A look for the reply that comes too early takes the request's cache line from the target, which then
    // has to fetch it again. So the first look is delayed until about four in five succeed.
    class first_look {
    public:
        int pauses() const { return delay_ / 4; }
        void learn(bool was_answered) {
            delay_ = std::clamp(delay_ + (was_answered ? -1 : 4), 0, 4 * most_pauses);
        }

    private:
        static constexpr int most_pauses = 40;
        int delay_ = 0;
    };

    static constexpr tails no_tails{};

    std::size_t used() const { return staged_ + reply_bytes_; }
    ticket staged_ticket() const { return ticket{sent_ + 1}; }

    // Words that are put one after another go as one command, in a third of the bytes.
    [[gnu::always_inline]] bool try_extend_put(region_id region, std::uint64_t offset,
                                               const std::byte* source) {
        constexpr std::size_t word = sizeof(std::uint64_t);
        if (offset != last_put_.next_offset || last_put_.staged != staged_ || region != last_put_.region ||
            !command::try_lengthen(last_put_.header, word)) {
            return false;
        }
        copy_tiny(open_request_ + staged_, source, word);
        last_put_.staged = staged_ += word;
        last_put_.next_offset += word;
        return true;
    }

    // Appends a command, and returns where its source bytes go.
    template <class Rows = piece>
    [[gnu::always_inline]] std::byte* stage(action what, region_id region, const Rows& there) {
        if (staged_ == 0) open();
        std::byte* at = open_request_ + staged_;
        const std::size_t header_bytes = command::size_for(there);
        staged_ += header_bytes + padded(what.source_bytes(there.bytes()));
        command::write(at, what, region, there);
        return at + header_bytes;
    }

    [[gnu::always_inline]] void expect(const piece& addresses, element item) {
        reply_bytes_ += addresses.bytes();
        deliveries_of(sent_ + 1).add(addresses, item);
        last_fetch_ = sent_ + 1;
    }
    deliveries& deliveries_of(std::uint64_t request) { return deliveries_[request & delivery_mask_]; }

    // These need the lock. Those named try_ never wait, and so the agent may call them.
    [[gnu::noinline]] void open();
    bool try_open();
    [[gnu::noinline]] void send(link::sequel next, const tails& ends = no_tails);
    void make_room() {
        if (used() >= burst_bytes_) send(link::sequel::more_requests);
    }
    template <class Done>
    void wait_for_peer(Done done, std::uint64_t rounds_before_waking);
    void await_departure();
    // Sends what another rank may be waiting for.
    void send_promptly();
    void hurry() {
        is_awaited_ = true;
        link_.hurry();
    }
    void ask_for_replies();
    bool keep_waiting();
    void append(action what, region_id region, cursor& there, std::size_t bytes, cursor& source,
                cursor& result, const chained_command* marker = nullptr);
    void stage_whole(const chained_command& order);
    [[gnu::cold]] void note_refusal(verdict outcome, std::uint64_t request);
    std::size_t append_columns(action what, region_id region, cursor& there, std::size_t bytes,
                               cursor& source, cursor& result, std::size_t room);
    std::size_t append_list(action what, region_id region, cursor& there, std::size_t bytes, cursor& source,
                            cursor& result, std::size_t room);
    byte_view pack(std::byte* to, cursor& source, std::size_t bytes, bool may_lend = true) const;
    std::span<std::byte> expect(cursor& result, std::size_t bytes, element item, bool may_be_tail = true);
    void send_signal(region_id region, std::size_t word, std::span<const std::uint64_t> values, then next);
    std::byte* stage_notice(const notice& news, notice& answer);
    bool collect_one();
    void collect_all() {
        while (collect_one()) {
        }
    }
    bool give_up_if_lost();
    void look_late(first_look& look);
    void await_one();
    void finish_through(std::uint64_t request);
    std::uint64_t last_operation() const { return staged_ > 0 ? sent_ + 1 : last_operation_; }
    // Both are about the sources that it and the requests before it have lent to the link.
    bool are_sources_free(std::uint64_t request);
    void await_sources(std::uint64_t request);
    void await_buffers() {
        finish_through(last_fetch_);
        if (frees_sources_early_) await_sources(sent_);
    }
    // A signal or a notice may let others change the target's memory, which a reply on its way may have
    // borrowed.
    void await_lent_results() {
        if (last_lent_result_ > answered_.get()) [[unlikely]] {
            finish_through(last_lent_result_);
        }
    }
    void send_any_posted() {
        if (has_posted_.get()) [[unlikely]] {
            try_send_posted();
        }
    }
    [[gnu::noinline]] void try_send_posted();
    bool tick() noexcept override;

    link& link_;
    progress& progress_;
    visited_lock lock_;
    std::size_t
        burst_bytes_;  // Small commands leave in requests of this size, and the target starts on them.
    std::size_t capacity_;
    std::size_t least_tail_;
    std::size_t least_lent_;
    bool passes_cache_lines_;
    bool needs_pushing_;
    bool frees_sources_early_;
    std::byte* open_request_ = nullptr;
    std::size_t staged_ = 0;
    std::size_t reply_bytes_ = sizeof(verdict);
    struct {
        std::byte* header = nullptr;
        std::size_t staged = ~std::size_t{0};  // What staged_ is while nothing has followed it.
        std::uint64_t next_offset = 0;
        region_id region{};
    } last_put_;
    std::vector<deliveries> deliveries_;  // For each request staged or in flight.
    std::uint64_t delivery_mask_;
    std::uint64_t peer_;
    std::uint64_t sent_ = 0;
    std::uint64_t last_fetch_ = 0;  // Or the last whose source is in use until its reply.
    std::uint64_t last_lent_source_ = 0;
    std::uint64_t last_lent_result_ = 0;
    std::uint64_t last_operation_ = 0;  // The latest request sent that holds more than a signal.
    notice ignored_answer_;
    notice answer_to_posted_;
    spin_lock posted_lock_;
    std::vector<notice> posted_;  // Those that have yet to leave.
    std::uint32_t failed_tests_ = 0;
    bool is_awaited_ = false;  // Whether a caller has waited for a reply since send_promptly().
    refusal_log refusals_;
    relaxed<std::uint64_t> refusal_count_;
    relaxed<bool> announcement_follows_;
    std::vector<std::uint64_t> probes_;      // Among others, those in flight.
    std::array<first_look, 8> first_looks_;  // By the size of the exchange.
    // The agent thread reads these three without the lock, to see whether a visit is needed.
    relaxed<std::uint64_t> answered_;
    relaxed<bool> settled_{true};
    relaxed<bool> has_posted_;
    std::uint64_t answered_at_last_tick_ = 0;
    // Both are released in give_up_if_lost().
    std::atomic<const std::string*> failure_{nullptr};
    std::atomic<const std::string*> loss_{nullptr};
};

}  // namespace farside

#pragma once

#include <map>

#include "transport/rdma/wire_format.hpp"
#include "transport/rdma/work_queue.hpp"

namespace farside::rdma {

class port;

using message_parts = std::array<byte_view, 3>;

// A request or a reply on its way into messages.
struct long_message {
    header head;
    message_parts unsent{};

    bool is_pending() const { return !unsent[0].empty() || !unsent[1].empty() || !unsent[2].empty(); }
};

// Either end of a wire: messages in order and under credits, RDMA operations, and whether the peer is still
// there. It needs its port's lock.
class channel {
public:
    class user {
    public:
        // Neither may send. The first gets every message, and returns false if no peer could have sent it.
        virtual bool take(const header& head, byte_view body) = 0;
        virtual void take_immediate(std::uint32_t /*value*/, std::size_t /*bytes_written*/) {}
        // Sends what it has been holding, and returns whether any is left.
        virtual bool move_on() = 0;

    protected:
        ~user() = default;
    };

    channel(port& home, std::uint32_t number, std::uint64_t ticket, std::unique_ptr<wire> line);

    std::uint32_t number() const { return number_; }
    std::uint64_t ticket() const { return ticket_; }
    const wire& line() const { return *line_; }
    work_queue& queue() { return queue_; }
    void set_user(user* served) { user_ = served; }
    // Both go with the next message. The second makes sure that there is one.
    void owe_receipt() { ++receipts_owed_; }
    void release_receipts() { is_answer_due_ |= receipts_owed_ > 0; }
    void learn(const greeting& theirs);

    // These return false if they have to be tried again, and then the last two may have done a part. Nothing
    // leaves before move_on().
    bool try_send(header head, const message_parts& body = {});
    bool try_send(long_message& rest);
    bool try_post(rdma_operation& rest);
    // Sends what is due. If some has to wait, the port calls it again.
    void move_on();

    void receive(byte_view message);
    void take_immediate(std::optional<std::uint8_t> number, std::uint32_t value, std::size_t bytes_written);
    void complete(work_queue::job& done, const char* cause);

    void fail(std::string_view cause);
    bool has_failed();
    // Repeated, it fails within the time-out if the peer is not there.
    void check_peer_is_there();
    // Null until it has failed, and the adapter is done with the callers' memory.
    const std::string* settled_failure();
    bool is_over() { return user_ == nullptr && has_failed() && queue_.is_empty(); }

    bool is_listed = false;  // For the port to call move_on().

private:
    struct early_arrival {
        std::vector<std::byte> message;  // Empty for an immediate.
        std::uint32_t value = 0;
        std::size_t bytes_written = 0;
    };

    void handle(byte_view message);
    void handle_immediate(std::uint32_t value, std::size_t bytes_written);
    void note_handled();
    void handle_early_arrivals();
    bool try_probe();

    port& port_;
    const std::uint32_t number_;
    const std::uint64_t ticket_;
    work_queue queue_;
    std::unique_ptr<wire> line_;  // It ends before the queue's buffers are given back.
    user* user_ = nullptr;
    std::uint32_t peers_number_ = 0;
    remote_memory probe_word_;

    std::uint8_t credits_ = credits_per_wire;
    std::uint8_t credits_owed_ = 0;
    std::uint8_t receipts_owed_ = 0;
    std::uint8_t next_to_send_ = 0;
    std::uint8_t next_to_handle_ = 0;
    std::map<std::uint8_t, early_arrival> early_;

    bool is_answer_due_ = false;
    bool is_probe_due_ = false;
    int silent_checks_ = 0;
    std::int64_t next_check_ns_ = 0;
    std::int64_t probed_ns_ = 0;
    std::int64_t failed_ns_ = 0;
    std::string failure_;
};

}  // namespace farside::rdma

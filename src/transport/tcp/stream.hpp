#pragma once

#include <cstddef>
#include <span>

#include "base/descriptor.hpp"
#include "base/sparse_array.hpp"
#include "transport/tcp/wire.hpp"

namespace farside::tcp {

// Opens a socket that never blocks and never delays small writes. On failure errno has the cause.
descriptor open_socket(int family);
void set_option(const descriptor& socket, int level, int option, int value);

// Read and write without waiting. They return the bytes moved, or minus an errno once the connection is gone.
std::ptrdiff_t read_some(const descriptor& socket, std::span<std::byte> into, int flags = 0);
std::ptrdiff_t write_some(const descriptor& socket, byte_view data, byte_view tail = {},
                          std::size_t padding = 0);

// A connection with a buffer of fixed size each way. Small messages keep to the first page of each.
class stream {
public:
    static constexpr std::size_t largest_message = sizeof(frame) + declared.max_exchange_bytes;
    static constexpr std::size_t read_ahead = 36 * kib;

    explicit stream(descriptor socket) : socket_{std::move(socket)} {}

    const descriptor& socket() const { return socket_; }
    // An errno once the connection is gone, and until then zero.
    int failure() const { return failure_; }
    void give_up(int cause);

    // The first unread bytes, or null if fewer have arrived. It stays valid until the next receive().
    const std::byte* peek(std::size_t bytes) const {
        return read_end_ - read_at_ >= bytes ? &in_[read_at_] : nullptr;
    }
    void consume(std::size_t bytes) { read_at_ += bytes; }
    // With no reply to ride on, TCP's acknowledgement is a packet of its own, and a read sends it before it
    // returns. A peek leaves that to the next read, which usually comes when the caller has nothing else to
    // do.
    enum class reading : bool { plainly, by_peeking };
    // Reads once, towards having `wanted` unread bytes. Returns whether any came.
    bool receive(std::size_t wanted, reading how = reading::plainly);
    void drop_peeked();
    // For a message of which `head` bytes have arrived, and not the whole. Reads once, and puts what follows
    // in `tail`. Returns whether that is full and the `end` bytes behind it are there; they then follow the
    // head.
    bool receive_tail(std::size_t head, std::span<std::byte> tail, std::size_t end = 0);
    std::size_t tail_bytes_received() const { return tail_received_; }
    // Gives up a tail that has partly arrived, if there is one. The message goes on arriving in the buffer,
    // with rubbish for that part.
    bool drop_tail() {
        read_end_ += tail_received_;
        return std::exchange(tail_received_, 0) > 0;
    }

    // Writes are collected at space(), and committed. Once a flush has fallen short, space() is smaller.
    std::span<std::byte> space() const { return {&out_[write_end_], largest_message - write_end_}; }
    void commit(std::size_t bytes) { write_end_ += bytes; }
    // Both return whether the kernel has taken everything. What it leaves of a tail is copied to space().
    bool flush();
    bool flush(byte_view tail, std::size_t padding, bool may_lend = true);
    // Between messages. It leaves space() alone, where the next one may be half built.
    void write_zeroes(std::size_t bytes);

private:
    std::size_t moved(std::ptrdiff_t result);
    std::size_t write_with_tail(byte_view head, byte_view tail, std::size_t padding, bool may_lend);
    bool flush_zeroes();
    bool note_written(std::size_t bytes);

    descriptor socket_;
    int failure_ = 0;
    sparse_array<std::byte> in_{largest_message + read_ahead};
    std::size_t read_at_ = 0;
    std::size_t read_end_ = 0;
    std::size_t tail_received_ = 0;
    std::size_t peeked_ = 0;
    sparse_array<std::byte> out_{largest_message + 1};
    std::size_t write_at_ = 0;
    std::size_t write_end_ = 0;
    std::size_t owed_zeroes_ = 0;  // They go before what is committed.
};

}  // namespace farside::tcp

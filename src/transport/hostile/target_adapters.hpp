#pragma once

#include <deque>
#include <unordered_map>

#include "base/locks.hpp"
#include "transport/hostile/wire.hpp"

namespace farside::hostile {

// The adapters of this process, as packets arrive at them.
class target_adapters {
public:
    memory_key enrol(std::uint8_t adapter, std::span<std::byte> memory, rdma_access allowed);
    void withdraw(memory_key key);

    // One thread at a time.
    void receive(byte_view arrived, std::span<std::byte> reply, const request_server& server);

private:
    struct enrolled {
        std::uint8_t adapter;
        std::span<std::byte> memory;
        rdma_access allowed;
    };
    struct held_data {
        memory_key key;
        std::uint64_t offset;
        std::vector<std::byte> bytes;
    };

    // Who is between take_word and return_word.
    struct word_holder {
        std::uint64_t connection = 0;
        std::int64_t until_ns = 0;  // Then it may be displaced, since its process may have stopped or died.
    };

    // These need the lock.
    void land(std::uint64_t connection);
    outcome access(const packet& order, byte_view data, std::span<std::byte> result);
    void write(const packet& order, byte_view data, std::span<std::byte> there);
    outcome update(const packet& order, std::uint64_t& word, std::span<std::byte> result);

    spin_lock lock_;
    std::unordered_map<memory_key, enrolled> enrolled_;
    std::uint64_t keys_given_ = 0;
    std::unordered_map<std::uint64_t, std::deque<held_data>> held_;  // By connection.
    std::array<word_holder, most_adapters> word_holders_{};
};

}  // namespace farside::hostile

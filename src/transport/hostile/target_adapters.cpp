#include "transport/hostile/target_adapters.hpp"

#include <algorithm>
#include <mutex>

#include "base/backoff.hpp"

namespace farside::hostile {
namespace {

using enum packet::kind;

void place_in_order(byte_view data, std::byte* to) {
    if (data.empty()) return;
    std::memcpy(to, data.data(), data.size() - 1);
    fence(std::memory_order_release);  // Pairs with the acquire of whoever polls the last byte.
    to[data.size() - 1] = data.back();
}

}  // namespace

memory_key target_adapters::enrol(std::uint8_t adapter, std::span<std::byte> memory, rdma_access allowed) {
    const std::lock_guard guard{lock_};
    const memory_key key{++keys_given_};
    enrolled_.emplace(key, enrolled{adapter, memory, allowed});
    return key;
}

void target_adapters::withdraw(memory_key key) {
    const std::lock_guard guard{lock_};
    enrolled_.erase(key);
}

void target_adapters::receive(byte_view arrived, std::span<std::byte> reply, const request_server& server) {
    const auto order = load<packet>(arrived.data());
    const byte_view data = arrived.subspan(sizeof order);
    const std::span<std::byte> result = reply.subspan(sizeof(outcome));
    outcome said = outcome::done;
    {
        const std::lock_guard guard{lock_};
        fence(std::memory_order_acquire);  // Both stand for the bus, as those in execute() do.
        if (order.lands_held_data) land(order.connection);
        if (order.what != request) said = access(order, data, result);
        fence(std::memory_order_release);
    }
    store(reply.data(), said);
    if (order.what == write_with_immediate && said == outcome::done) {
        server.take_immediate(order.immediate, order.bytes);
    }
    if (order.what != request) return;
    const byte_view tail = server.answer(data, result).bytes;
    std::copy(tail.begin(), tail.end(), result.last(tail.size()).begin());
}

void target_adapters::land(std::uint64_t connection) {
    const auto waiting = held_.extract(connection);
    if (!waiting) return;
    for (const auto& [key, offset, bytes] : waiting.mapped()) {
        if (const auto found = enrolled_.find(key); found != enrolled_.end()) {
            place_in_order(bytes, &found->second.memory[offset]);
        }
    }
}

outcome target_adapters::access(const packet& order, byte_view data, std::span<std::byte> result) {
    if (order.what == landing) return outcome::done;
    if (order.what == return_word) {
        if (word_holders_.at(order.adapter).connection != order.connection) return outcome::busy;
        word_holders_.at(order.adapter) = {};
    }
    const auto found = enrolled_.find(order.key);
    if (found == enrolled_.end()) return outcome::refused;
    const auto& [adapter, memory, allowed] = found->second;
    const bool is_write = order.what < packet::kind::read;
    const bool is_atomic = order.what > packet::kind::read;
    if (adapter != order.adapter || !fits(order.offset, order.bytes, memory.size()) ||
        !(is_write    ? allowed.write
          : is_atomic ? allowed.atomic
                      : allowed.read) ||
        (is_atomic && (address_of(memory.data()) + order.offset) % sizeof(std::uint64_t) != 0)) {
        return outcome::refused;
    }
    const std::span<std::byte> there = memory.subspan(order.offset, order.bytes);
    if (is_atomic) return update(order, *reinterpret_cast<std::uint64_t*>(there.data()), result);
    if (is_write) {
        write(order, data.first(order.bytes), there);
    } else {
        std::copy(there.begin(), there.end(), result.begin());
    }
    return outcome::done;
}

void target_adapters::write(const packet& order, byte_view data, std::span<std::byte> there) {
    place_in_order(data.subspan(order.held_to), there.data() + order.held_to);
    place_in_order(data.first(order.held_from), there.data());
    if (order.held_from == order.held_to) return;
    held_[order.connection].push_back({order.key,
                                       order.offset + order.held_from,
                                       {data.begin() + order.held_from, data.begin() + order.held_to}});
}

outcome target_adapters::update(const packet& order, std::uint64_t& word, std::span<std::byte> result) {
    const std::atomic_ref shared{word};
    std::uint64_t old = order.expected;
    if (order.what == fetch_add) old = shared.fetch_add(order.operand);
    if (order.what == compare_swap) shared.compare_exchange_strong(old, order.operand);
    if (order.what == return_word && order.operand != order.expected) shared.store(order.operand);
    if (order.what == take_word) {
        constexpr std::int64_t lease_ns = 20'000'000;
        word_holder& holder = word_holders_.at(order.adapter);
        if (now_ns() < holder.until_ns) return outcome::busy;
        holder = {order.connection, now_ns() + lease_ns};
        old = shared.load();
    }
    store(result.data(), old);
    return outcome::done;
}

}  // namespace farside::hostile

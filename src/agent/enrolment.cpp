#include "agent/enrolment.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "agent/executor.hpp"
#include "base/locks.hpp"

namespace farside {
namespace {

struct registry {
    struct meaning {
        const exposure* region;
        std::int32_t origin;
    };

    // Tokens go round, so an immediate that is on its way as its region ends finds no other in its place.
    std::uint32_t new_token(meaning meant) {
        constexpr std::uint32_t count = (1 << wire_immediate::token_bits) - 1;
        const std::lock_guard guard{lock};
        if (tokens.size() > count / 2) return 0;
        do {
            last_token = last_token % count + 1;
        } while (!tokens.try_emplace(last_token, meant).second);
        return last_token;
    }

    network_transport* network = nullptr;
    std::vector<memory_key> flush_keys;  // By adapter.
    std::array<std::byte, 8> flush_word{};

    spin_lock lock;  // Guards the rest.
    std::unordered_map<std::uint32_t, meaning> tokens;
    std::uint32_t last_token = 0;
};

}  // namespace

void enrolments::use(network_transport& network) {
    auto& all = immortal<registry>();
    all.network = &network;
    while (all.flush_keys.size() < network.adapter_latencies().size()) {
        all.flush_keys.push_back(
            network.enrol(static_cast<std::uint8_t>(all.flush_keys.size()), all.flush_word, {.read = true}));
    }
}

enrolments::~enrolments() {
    if (keys_.empty()) return;
    auto& all = immortal<registry>();
    for (const memory_key key : keys_) {
        if (key != memory_key::none) all.network->withdraw(key);
    }
    const std::lock_guard guard{all.lock};
    for (const auto& [origin, token] : tokens_) all.tokens.erase(token);
}

enrolment enrolments::grant(const exposure& region, const enrolment_wish& wish) noexcept try {
    auto& all = immortal<registry>();
    const exposure::parts& shown = region.shown();
    if (wish.adapter >= all.flush_keys.size() || shown.map != nullptr) return {};
    keys_.resize(all.flush_keys.size());
    memory_key& key = keys_[wish.adapter];
    if (key == memory_key::none) {
        const atomic_home& atomics = shown.atomics;
        const auto adapter = static_cast<std::uint8_t>(wish.adapter);
        key =
            all.network->enrol(adapter, {pointer_to(shown.memory.base + shown.range.start), shown.range.size},
                               {shown.allowed.allow(opcode::get), shown.allowed.allow(opcode::put),
                                shown.allowed.allow(opcode::accumulate) && atomics.takes(adapter)});
    }
    auto known = std::lower_bound(tokens_.begin(), tokens_.end(), std::pair{wish.origin, std::uint32_t{0}});
    if (known == tokens_.end() || known->first != wish.origin) {
        known = tokens_.emplace(known, wish.origin, 0);
        known->second = all.new_token({&region, static_cast<std::int32_t>(wish.origin)});
    }
    return {key, all.flush_keys[wish.adapter], known->second};
} catch (const std::exception&) {
    return {};  // Requests still reach it.
}

void execute_immediate(std::uint32_t value, std::size_t bytes_written) noexcept {
    const auto said = std::bit_cast<wire_immediate>(value);
    auto& all = immortal<registry>();
    const std::lock_guard guard{all.lock};
    const auto found = all.tokens.find(said.token);
    if (found == all.tokens.end()) return;
    const exposure::parts& region = found->second.region->shown();
    if (said.is_users == 0 && said.value < region.tallies.size()) region.tallies[said.value].add();
    if (said.is_users != 0 && region.events != nullptr) {
        region.events->deliver_immediate(found->second.origin, said.value, bytes_written);
    }
}

}  // namespace farside

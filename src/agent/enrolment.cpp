#include "agent/enrolment.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "agent/exposure.hpp"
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
    std::vector<remote_memory> flush_keys;  // By adapter.
    std::array<std::byte, 8> flush_word{};

    spin_lock lock;  // Guards the rest.
    std::unordered_map<std::uint32_t, meaning> tokens;
    std::uint32_t last_token = 0;
};

}  // namespace

void enrolments::use(network_transport& network) {
    auto& all = immortal<registry>();
    all.network = &network;
    all.flush_keys.clear();
    while (all.flush_keys.size() < network.adapter_latencies().size()) {
        all.flush_keys.push_back(
            network.enrol(static_cast<std::uint8_t>(all.flush_keys.size()), all.flush_word, {.read = true}));
    }
}

enrolments::~enrolments() {
    if (ranges_.empty()) return;
    for (const auto& [start, each] : ranges_) withdraw(each, is_revocable_);
    auto& all = immortal<registry>();
    const std::lock_guard guard{all.lock};
    for (const auto& [origin, token] : tokens_) all.tokens.erase(token);
}

void enrolments::withdraw(const enrolled_range& ending, bool may_be_in_use) {
    network_transport& network = *immortal<registry>().network;
    for (const remote_memory& each : ending.by_adapter) {
        if (each.key == memory_key::none) continue;
        if (may_be_in_use) network.recall(each.key);
        network.withdraw(each.key);
    }
}

void enrolments::end_range(std::uint64_t start) {
    std::unique_lock guard{lock_};
    const auto ending = ranges_.extract(start);
    guard.unlock();
    if (ending) withdraw(ending.mapped(), true);
}

std::uint32_t enrolments::token_for(const exposure& region, std::int32_t origin) {
    auto known = std::lower_bound(tokens_.begin(), tokens_.end(), std::pair{origin, std::uint32_t{0}});
    if (known == tokens_.end() || known->first != origin) {
        known = tokens_.emplace(known, origin, 0);
        known->second = immortal<registry>().new_token({&region, origin});
    }
    return known->second;
}

enrolment enrolments::grant(const exposure& region, std::uint64_t offset, const enrolment_wish& wish) noexcept
    try {
    auto& all = immortal<registry>();
    const exposure::parts& shown = region.shown();
    if (wish.adapter >= all.flush_keys.size()) return {};
    const std::lock_guard guard{lock_};  // Before the look, or end_range() could miss what is made here.
    const offset_range range = region.range_at(offset);
    if (!range.holds(offset, 1)) return {};

    is_revocable_ = shown.is_revocable;
    enrolled_range& known = ranges_.try_emplace(range.start, enrolled_range{range.size}).first->second;
    known.by_adapter.resize(all.flush_keys.size());
    remote_memory& memory = known.by_adapter[wish.adapter];
    if (memory.key == memory_key::none) {
        memory =
            all.network->enrol(wish.adapter, {pointer_to(shown.memory.base + range.start), known.size},
                               {shown.allowed.allow(opcode::get), shown.allowed.allow(opcode::put),
                                shown.allowed.allow(opcode::accumulate) && shown.atomics.takes(wish.adapter),
                                wish.is_strong != 0});
    }
    const bool is_dynamic = shown.map != nullptr;
    if (memory.key != memory_key::none && (is_revocable_ || is_dynamic)) all.network->note_holder(memory.key);
    return {range.start, known.size, memory, all.flush_keys[wish.adapter],
            is_dynamic ? 0 : token_for(region, wish.origin)};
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

#include "agent/executor.hpp"

#include "base/handle_table.hpp"

namespace farside {
namespace {

constinit handle_table<const exposure, 1 << 18> exposures;

bool set_word(const exposure& region, std::uint64_t index, const std::byte* value) {
    if (index >= region.words().size()) return false;
    // Pairs with the acquire of whoever awaits the word, who then sees the commands before this one.
    region.words()[index].store(load<std::uint64_t>(value), std::memory_order_release);
    return true;
}

bool run(stripe_holder& holder, const command& order, const piece& there, const std::byte* source,
         std::byte* result) {
    const exposure* region = exposure::find(order.region);
    if (region == nullptr) return false;
    if (order.what.code == opcode::signal) {
        holder.release();  // Whoever is told may free the window.
        return set_word(*region, order.offset, source);
    }
    if (!region->covers(there)) return false;
    if (there.count == 1) [[likely]] {
        perform(holder, region->memory(), order.what, there.start, there.block, source, result);
    } else {
        cursor source_bytes{address_of(source), there.bytes()};
        cursor result_bytes{address_of(result), there.bytes()};
        perform(holder, region->memory(), order.what, there, source_bytes, result_bytes);
    }
    return true;
}

}  // namespace

exposure::exposure(const local_region& memory, std::uint64_t size, const region_map* map,
                   std::span<std::atomic<std::uint64_t>> words)
    : memory_{memory}, size_{size}, map_{map}, words_{words}, key_{exposures.insert(this, "windows")} {}

exposure::~exposure() { exposures.erase(static_cast<std::uint32_t>(key_)); }

const exposure* exposure::find(region_key key) { return exposures.find(static_cast<std::uint32_t>(key)); }

bool exposure::covers(const piece& offsets) const {
    if (map_ != nullptr) return map_->covers(offsets);
    if (!fits(offsets.start, offsets.block, size_)) return false;
    std::int64_t reach = 0;
    return offsets.count == 1 || (!__builtin_mul_overflow(offsets.count - 1, offsets.stride, &reach) &&
                                  fits(offsets.row(offsets.count - 1), offsets.block, size_));
}

void execute(std::span<const std::byte> request, std::span<std::byte> reply) noexcept {
    // Pairs with the owner's last synchronization, so that its stores before that are read here (G3).
    fence(std::memory_order_acquire);
    verdict outcome = verdict::done;
    stripe_holder holder;
    const std::byte* in = request.data();
    std::byte* out = reply.data() + sizeof outcome;
    while (in < request.data() + request.size()) {
        const auto order = load<command>(in);
        in += sizeof order;
        piece there{order.offset, order.block, order.count};
        if (order.count > 1) {
            there.stride = load<std::int64_t>(in);
            in += sizeof there.stride;
        }
        if (!run(holder, order, there, in, out)) [[unlikely]] outcome = verdict::refused;
        in += padded(order.what.source_bytes(there.bytes()));
        if (order.what.fetches()) out += there.bytes();
    }
    store(reply.data(), outcome);
    // Pairs with the owner's next synchronization, which then sees what was stored here (G3).
    fence(std::memory_order_release);
}

}  // namespace farside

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

// Runs the commands of one request. Those that follow each other usually name the same range.
class request_runner {
public:
    // For a command on one word in the range of the command before. Otherwise it does nothing.
    [[gnu::always_inline]] bool try_run_word(const command& order, const std::byte*& in, std::byte*& out) {
        constexpr std::size_t bytes = sizeof(std::uint64_t);
        if (order.short_bytes != bytes || order.region != key_ || !range_.holds(order.offset, bytes)) {
            return false;
        }
        const std::byte* source = in + sizeof order;
        const auto run = [&]<class Word>(action what, Word /*kind*/) __attribute__((always_inline)) {
            if (!try_perform_word<Word>(*memory_, what, order.offset, source, source + bytes, out)) {
                return false;
            }
            in = source + what.source_bytes(bytes);
            if (what.fetches()) out += bytes;
            return true;
        };
        if (order.what.code == opcode::put) return run(put_action, std::uint64_t{});
        if (order.what.code == opcode::get) return run(get_action, std::uint64_t{});
        if (order.what.code == opcode::signal || order.what.op > reduction::sum ||
            order.what.item.is_pair()) {
            return false;
        }
        if (order.what.item.value == scalar::float64) return run(order.what, double{});
        return order.what.item.value == scalar::uint64 && run(order.what, std::uint64_t{});
    }

    [[gnu::always_inline]] bool try_find_range(const command& order) {
        const exposure* region = exposure::find(region_key{order.region});
        if (region == nullptr || order.what.code == opcode::signal) return false;
        key_ = order.region;
        memory_ = &region->memory();
        range_ = region->range_at(order.offset);
        return true;
    }

private:
    std::uint32_t key_ = ~0U;
    const local_region* memory_ = nullptr;
    offset_range range_;
};

// Runs any command, and returns false if it names what is not there.
[[gnu::noinline]] bool run(const command& order, const piece& there, const std::byte* source,
                           std::byte* result) {
    const exposure* region = exposure::find(region_key{order.region});
    const action what = order.what;
    if (region == nullptr) return false;
    if (what.code == opcode::signal) return set_word(*region, order.offset, source);
    if (!region->covers(there)) return false;

    const local_region& memory = region->memory();
    stripe_holder holder;
    if (there.count > 1) {
        perform(holder, memory, what, there, source, result);
    } else if (!what.writes() && there.block <= left_in_granule(there.start)) {
        if (what.is_atomic()) holder.hold(memory.domain, there.start);
        copy_to_cold(result, pointer_to(memory.base + there.start), there.block);
    } else {
        perform(holder, memory, what, there.start, there.block, source, result);
    }
    return true;
}

}  // namespace

exposure::exposure(const local_region& memory, std::uint64_t size, const region_map* map,
                   std::span<std::atomic<std::uint64_t>> words)
    : memory_{memory}, size_{size}, map_{map}, words_{words}, key_{exposures.insert(this, "windows")} {}

exposure::~exposure() { exposures.erase(static_cast<std::uint32_t>(key_)); }

const exposure* exposure::find(region_key key) { return exposures.find(static_cast<std::uint32_t>(key)); }

void execute(std::span<const std::byte> request, std::span<std::byte> reply) noexcept {
    // Pairs with the owner's last synchronization, so that its stores before that are read here (G3).
    fence(std::memory_order_acquire);
    verdict outcome = verdict::done;
    request_runner runner;
    const std::byte* in = request.data();
    std::byte* out = reply.data() + sizeof outcome;
    while (in < request.data() + request.size()) {
        const auto& order = *reinterpret_cast<const command*>(in);
        if (runner.try_run_word(order, in, out)) [[likely]] {
            continue;
        }
        if (order.short_bytes == 8 && runner.try_find_range(order) && runner.try_run_word(order, in, out)) {
            continue;
        }

        piece there{order.offset, order.short_bytes};
        const std::byte* source = in + sizeof order;
        if (order.short_bytes == 0) {
            const auto rows = load<command::rows>(source);
            there = {order.offset, rows.block, rows.count, rows.stride};
            source += sizeof rows;
        }
        if (!run(order, there, source, out)) [[unlikely]] {
            outcome = refusal_for(region_key{order.region});
            if (order.what.fetches()) std::memset(out, 0, there.bytes());
        }
        in = source + padded(order.what.source_bytes(there.bytes()));
        if (order.what.fetches()) out += there.bytes();
    }
    store(reply.data(), outcome);
    // Pairs with the owner's next synchronization, which then sees what was stored here (G3).
    fence(std::memory_order_release);
}

}  // namespace farside

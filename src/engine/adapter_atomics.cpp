#include "engine/adapter_atomics.hpp"

namespace farside {
namespace {

std::uint64_t take_word(cursor& from) {
    std::array<std::byte, word_bytes> word{};
    std::byte* to = word.data();
    from.walk(word_bytes, [&](const piece& part) {
        for (std::size_t row = 0; row < part.count; ++row) {
            to = std::copy_n(pointer_to(part.row(row)), part.block, to);
        }
    });
    return load<std::uint64_t>(word.data());
}

void give_word(cursor& to, std::uint64_t word) {
    const auto* from = reinterpret_cast<const std::byte*>(&word);
    to.walk(word_bytes, [&](const piece& part) {
        for (std::size_t row = 0; row < part.count; ++row, from += part.block) {
            std::copy_n(from, part.block, pointer_to(part.row(row)));
        }
    });
}

}  // namespace

atomic_home choose_adapter(const team& members, std::uint64_t turn, const void* memory) {
    using enum atomic_home::kind;
    if (address_of(memory) % word_bytes != 0) {
        fail(errc::argument,
             "an adapter's atomics need memory that is aligned to 8 bytes, and it is at {}. Align it.",
             memory);
    }
    if (!members.has_network()) return {cpu_if_it_fits};
    const network_transport& network = runtime::get().beyond_host().transport();
    if (!network.declared().rdma.has_atomics) return {cpu_if_it_fits};

    const std::vector<std::chrono::nanoseconds> latencies = network.adapter_latencies();
    const auto lowest = *std::min_element(latencies.begin(), latencies.end());
    std::vector<std::uint8_t> best;
    for (std::size_t adapter = 0; adapter < latencies.size(); ++adapter) {
        if (latencies[adapter] <= lowest + lowest / 4) best.push_back(static_cast<std::uint8_t>(adapter));
    }
    return {network.declared().rdma.atomics_are_coherent ? any_adapter : one_adapter,
            best[turn % best.size()]};
}

void check_fits_adapter(action what, cursor there, std::size_t bytes) {
    if (what.item.is_pair() || word_kind_of(what.item.value) != word_kind::integer64 ||
        (what.code != opcode::compare_swap && what.op != reduction::sum && what.op != reduction::no_op)) {
        fail(errc::op,
             "the adapter was chosen for these atomics, and it only adds, reads, and compares and swaps "
             "integers of 8 bytes. Use those, or leave the atomics to the CPU.");
    }
    there.walk(bytes, [](const piece& part) {
        if ((part.start | part.block | (part.count > 1 ? static_cast<std::uint64_t>(part.stride) : 0)) %
                word_bytes !=
            0) {
            fail(errc::op,
                 "the adapter was chosen for these atomics, and it needs them aligned to 8 bytes. Check the "
                 "offset.");
        }
    });
}

adapter_atomics::adapter_atomics(remote_peer& owner, const distant_region& region, const target& view)
    : id_{region.id} {
    if (region.atomics.by == atomic_home::kind::any_adapter && view.mapped_size > 0) {
        mapped_base_ = view.memory.base;
        return;
    }
    owner.connect_all();
    for (const auto& each : owner.rails().all()) {
        const std::uint8_t adapter = each->line->declared().peer_adapter;
        if (!region.atomics.takes(adapter) || (via_ != nullptr && adapter != region.atomics.adapter)) {
            continue;
        }
        if (const enrolment granted = each->introduce(region);
            (granted.size > 0 && granted.memory.key == memory_key::none) ||
            !each->line->declared().rdma.has_atomics) {
            fail(errc::network,
                 "the adapter was chosen for these atomics, and the target cannot register its memory, or "
                 "this end lacks them. Raise `ulimit -l` there, or leave the atomics to the CPU.");
        }
        via_ = &each->requests;
    }
    if (via_ == nullptr) {
        fail(errc::network,
             "no rail leads to the adapter that does the region's atomics. Check FARSIDE_RAILS.");
    }
}

bool adapter_atomics::apply(action what, cursor there, std::size_t bytes, cursor source,
                            cursor result) const {
    if (via_ != nullptr) {
        // Piece by piece, since a list of rows would go to the agent.
        requester::ticket_run sent{};
        there.walk(bytes, [&](const piece& part) {
            cursor rows{part};
            sent.last = via_->issue(what, id_, rows, part.bytes(), source, result);
            if (sent.first == carrier::ticket{}) sent.first = sent.last;
        });
        via_->wait(sent.last, carrier::milestone::answered);
        via_->check();
        return !via_->has_refusal(sent);
    }
    for (; bytes > 0; bytes -= word_bytes) {
        const std::atomic_ref word{
            *reinterpret_cast<std::uint64_t*>(pointer_to(mapped_base_ + there.take(word_bytes).start))};
        const std::uint64_t operand = what.writes() ? take_word(source) : 0;
        std::uint64_t old = what.code == opcode::compare_swap ? take_word(source) : word.fetch_add(operand);
        if (what.code == opcode::compare_swap) word.compare_exchange_strong(old, operand);
        if (what.fetches()) give_word(result, old);
    }
    return true;
}

}  // namespace farside

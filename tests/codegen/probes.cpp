// The product's inline paths, each alone in a function whose instructions check.sh reads.
#include "agent/action.hpp"
#include "agent/tally.hpp"
#include "window/window.hpp"

using namespace farside;

namespace {

using word = std::uint64_t;

constexpr action atomic_read_action{opcode::fetch_accumulate, reduction::no_op};

}  // namespace

// A probe takes the region's address by value, so that all its loads and stores are of data.
extern "C" {

[[gnu::flatten]] void put_word(std::uint64_t base, const std::byte* source) {
    try_perform_word<word>({base}, put_action, 0, source, nullptr, nullptr);
}

[[gnu::flatten]] void get_word(std::uint64_t base, std::byte* result) {
    try_perform_word<word>({base}, get_action, 0, nullptr, nullptr, result);
}

[[gnu::flatten]] bool read_atomically(std::uint64_t base, std::byte* result) {
    return try_perform_word<word>({.base = base, .scalars_are_stored_whole = true}, atomic_read_action, 0,
                                  nullptr, nullptr, result);
}

// Sizes are fixed and small, so that the copies have no branch and the listing's order is that of execution.
[[gnu::flatten]] void put_bytes(stripe_holder& holder, std::uint64_t base, const std::byte* source) {
    perform(holder, {base}, put_action, 0, 12, source, nullptr);
}

[[gnu::flatten]] void get_bytes(stripe_holder& holder, std::uint64_t base, std::byte* result) {
    perform(holder, {base}, get_action, 0, 12, nullptr, result);
}

[[gnu::flatten]] void put_strongly(stripe_holder& holder, std::uint64_t base, const std::byte* source) {
    perform(holder, {base}, strong_put_action, 0, 13, source, nullptr);
}

[[gnu::flatten]] void add_to_counter(tally& counter) { counter.add(); }

[[gnu::flatten]] std::uint64_t read_counter(const tally& counter) { return counter.read(); }

[[gnu::flatten]] std::uint64_t take_counter(tally& counter) { return counter.take(); }

[[gnu::flatten]] bool flush_after_store(window& flushed) {
    flushed.note_inline(put_action);
    return flushed.try_flush_all();
}

}  // extern "C"

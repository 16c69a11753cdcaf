// What an operation does to memory that this process can address. The inline path and the executor of
// remote requests both end here.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "agent/atomic_domain.hpp"
#include "data/cursor.hpp"
#include "data/kernels.hpp"

namespace farside {

enum class opcode : std::uint8_t {
    put,
    get,
    strong_put,  // Its last byte becomes visible last, and after earlier commands (G4).
    accumulate,
    fetch_accumulate,
    compare_swap,
    signal,
    notify,
    deliver,
    guard,
    call,
    enrol,
    list_ranges,
    notice
};

// The source of a compare_swap is two elements: the new value, then the expected one.
struct alignas(4) action {
    opcode code = opcode::put;
    reduction op = reduction::replace;
    element item{};

    constexpr bool is_atomic() const { return code >= opcode::accumulate; }
    constexpr bool writes() const { return op != reduction::no_op; }
    constexpr bool fetches() const {
        return code == opcode::get || code == opcode::fetch_accumulate || code == opcode::compare_swap ||
               code >= opcode::call;
    }
    // Only the last part of a strong put needs to be strong.
    constexpr action for_part(bool is_last) const {
        return {code == opcode::strong_put && !is_last ? opcode::put : code, op, item};
    }
    // How much of a large operation may land in any order. Whole lines copy fastest.
    constexpr std::size_t unordered_bytes(std::size_t bytes) const {
        return code == opcode::strong_put ? round_down(bytes - 1, cache_line) : bytes;
    }
    constexpr std::size_t source_bytes(std::size_t target_bytes) const {
        if (code == opcode::compare_swap) return 2 * target_bytes;
        return writes() ? target_bytes : 0;
    }
};

inline constexpr action put_action{opcode::put, reduction::replace};
inline constexpr action strong_put_action{opcode::strong_put, reduction::replace};
inline constexpr action get_action{opcode::get, reduction::no_op};

// A region as this process addresses it.
struct local_region {
    std::uint64_t base = 0;  // The address of offset 0.
    [[no_unique_address]] atomic_domain domain;
    // False where the kernel's cross-process copy may accumulate: it need not store a scalar whole.
    bool scalars_are_stored_whole = false;
};

// Reads one scalar with no lock, so that polling a flag does not hold up its writer.
// Not checked by the thread sanitizer: it races, as intended, with the plain stores of a kernel.
template <class Word>
__attribute__((no_sanitize("thread"))) inline bool try_read_word(const std::byte* there, std::byte* result) {
    if (address_of(there) % sizeof(Word) != 0) return false;
    // Pairs with the writer's flush, so that what it did before is seen afterwards.
    store(result, __atomic_load_n(reinterpret_cast<const Word*>(there), __ATOMIC_ACQUIRE));
    return true;
}

// A get may follow the caller's plain read of a flag, and must not be done before it (G3). Pairs with the
// flush of the rank that wrote the data and then the flag.
[[gnu::always_inline]] inline void order_get() { fence(std::memory_order_acquire); }

// Comes before the last byte of a strong put. Pairs with the acquire of whoever polls that.
[[gnu::always_inline]] inline void order_last_byte() { fence(std::memory_order_release); }

// Applies an atomic action to contiguous bytes whose stripe is held.
[[gnu::always_inline]] inline void update_held(action what, std::byte* there, std::size_t bytes,
                                               const std::byte* source, std::byte* result) {
    if (what.item.is_pair()) [[unlikely]] {
        if (what.fetches()) {
            kernels.find(reduction::replace, what.item)(result, 0, there, 0, bytes, 1, what.item);
        }
    } else {
        if (what.fetches()) copy_bytes(result, there, bytes);
        if (what.code == opcode::compare_swap && !equal_tiny(there, source + bytes, bytes)) return;
        if (bytes == size_of(what.item.value) && try_combine_one(what.op, what.item.value, there, source)) {
            return;
        }
    }
    if (what.writes()) kernels.find(what.op, what.item)(there, 0, source, 0, bytes, 1, what.item);
}

// Does an action on one scalar if that takes no call, and otherwise nothing. It reads, replaces or sums.
template <class Word>
[[gnu::always_inline]] inline bool try_perform_word(const local_region& region, action what,
                                                    std::uint64_t offset, const std::byte* source,
                                                    const std::byte* expected, std::byte* result) {
    using bits = std::conditional_t<sizeof(Word) == 8, std::uint64_t, std::uint32_t>;
    std::byte* there = pointer_to(region.base + offset);
    if (what.code == opcode::put) return store(there, load<bits>(source)), true;
    if (what.code == opcode::get) return order_get(), store(result, load<bits>(there)), true;
    if (!what.writes() && region.scalars_are_stored_whole) return try_read_word<bits>(there, result);

    auto* held = region.domain.try_enter(region.domain.stripe_of(offset));
    if (held == nullptr) [[unlikely]] {
        return false;
    }
    const auto old = load<bits>(there);
    if (what.op == reduction::sum) {
        store<Word>(there, std::bit_cast<Word>(old) + load<Word>(source));
    } else if (what.writes() && (what.code != opcode::compare_swap || old == load<bits>(expected))) {
        store(there, load<bits>(source));
    }
    atomic_domain::leave(held);
    if (what.fetches()) store(result, old);
    return true;
}

// `there` holds offsets in the region, and the cursors addresses. A cursor that the action does not need
// is left alone.
void perform(stripe_holder& holder, const local_region& region, action what, const piece& there,
             cursor& source, cursor& result);

// The same for any shape on both sides.
void perform(stripe_holder& holder, const local_region& region, action what, cursor& there, std::size_t bytes,
             cursor& source, cursor& result);

// The same for contiguous memory on the caller's side.
void perform(stripe_holder& holder, const local_region& region, action what, const piece& there,
             const std::byte* source, std::byte* result);

// The same for listed rows on the region's side, except for a strong put.
void perform(stripe_holder& holder, const local_region& region, action what, const row_list& there,
             const std::byte* source, std::byte* result);

// The same for any shape on the region's side.
void perform(stripe_holder& holder, const local_region& region, action what, cursor& there, std::size_t bytes,
             const std::byte* source, std::byte* result);

// The same for contiguous bytes on both sides.
[[gnu::always_inline]] inline void perform(stripe_holder& holder, const local_region& region, action what,
                                           std::uint64_t offset, std::size_t bytes, const std::byte* source,
                                           std::byte* result) {
    std::byte* there = pointer_to(region.base + offset);
    if (what.code == opcode::put) return copy_data(there, source, bytes);
    if (what.code == opcode::get) {
        order_get();
        return copy_data(result, there, bytes);
    }
    if (what.code == opcode::strong_put) {
        copy_data(there, source, bytes - 1);
        order_last_byte();
        there[bytes - 1] = source[bytes - 1];
        return;
    }
    if (bytes <= region.domain.left_in_granule(offset) || what.code == opcode::compare_swap) {
        holder.hold(region.domain, offset);
        return update_held(what, there, bytes, source, result);
    }
    perform(holder, region, what, piece{offset, bytes}, source, result);
}

// Between the caller's own addresses and packed bytes.
void gather(std::byte* to, cursor& from, std::size_t bytes);
void scatter(cursor& to, const std::byte* from, std::size_t bytes);

}  // namespace farside

// What an operation does to memory that this process can address. The inline path and the executor of
// remote requests both end here.
#pragma once

#include <cstdint>
#include <cstring>

#include "agent/atomic_domain.hpp"
#include "data/cursor.hpp"
#include "data/kernels.hpp"

namespace farside {

enum class opcode : std::uint8_t { put, get, accumulate, fetch_accumulate, compare_swap, signal };

// The source of a compare_swap is two elements: the new value, then the expected one.
struct action {
    opcode code = opcode::put;
    reduction op = reduction::replace;
    element item{};

    constexpr bool is_atomic() const { return code >= opcode::accumulate; }
    constexpr bool writes() const { return op != reduction::no_op; }
    constexpr bool fetches() const {
        return code == opcode::get || code == opcode::fetch_accumulate || code == opcode::compare_swap;
    }
    constexpr std::size_t source_bytes(std::size_t target_bytes) const {
        if (code == opcode::compare_swap) return 2 * target_bytes;
        return writes() ? target_bytes : 0;
    }
};

inline constexpr action put_action{opcode::put, reduction::replace};
inline constexpr action get_action{opcode::get, reduction::no_op};

// A region as this process addresses it.
struct local_region {
    std::uint64_t base = 0;  // The address of offset 0.
    atomic_domain domain;
    // False where the kernel's cross-process copy may accumulate: it need not store a scalar whole.
    bool scalars_are_stored_whole = false;
};

// Not checked by the thread sanitizer: it races, as intended, with the plain stores of a kernel.
template <class Word>
[[gnu::no_sanitize("thread")]] inline bool try_read_word(const std::byte* there, std::byte* result) {
    if (address_of(there) % sizeof(Word) != 0) return false;
    // Pairs with the writer's flush, so that what it did before is seen afterwards.
    store(result, __atomic_load_n(reinterpret_cast<const Word*>(there), __ATOMIC_ACQUIRE));
    return true;
}

// Reads one scalar with no lock, so that polling a flag does not hold up its writer.
[[gnu::always_inline]] inline bool try_read_scalar(const local_region& region, scalar kind, std::uint64_t offset,
                                                   std::byte* result) {
    if (!region.scalars_are_stored_whole || is_complex(kind)) return false;
    const std::byte* there = pointer_to(region.base + offset);
    if (size_of(kind) == 8) return try_read_word<std::uint64_t>(there, result);
    return size_of(kind) == 4 && try_read_word<std::uint32_t>(there, result);
}

// A get may follow the caller's plain read of a flag, and must not be done before it (G3). Pairs with the
// flush of the rank that wrote the data and then the flag.
[[gnu::always_inline]] inline void order_get() { fence(std::memory_order_acquire); }

// Applies an atomic action to contiguous bytes whose stripe is held.
inline void update_held(action what, std::byte* there, std::size_t bytes, const std::byte* source,
                        std::byte* result) {
    if (what.item.is_pair()) [[unlikely]] {
        if (what.fetches()) kernels.find(reduction::replace, what.item)(result, 0, there, 0, bytes, 1, what.item);
    } else {
        if (what.fetches()) copy_bytes(result, there, bytes);
        if (what.code == opcode::compare_swap && !equal_tiny(there, source + bytes, bytes)) return;
        if (bytes == size_of(what.item.value) && try_combine_one(what.op, what.item.value, there, source)) return;
    }
    if (what.writes()) kernels.find(what.op, what.item)(there, 0, source, 0, bytes, 1, what.item);
}

// `there` holds offsets in the region, and the cursors addresses. A cursor that the action does not need
// is left alone.
void perform(stripe_holder& holder, const local_region& region, action what, const piece& there, cursor& source,
             cursor& result);

// The same for contiguous bytes.
inline void perform(stripe_holder& holder, const local_region& region, action what, std::uint64_t offset,
                    std::size_t bytes, const std::byte* source, std::byte* result) {
    std::byte* there = pointer_to(region.base + offset);
    if (what.code == opcode::put) return copy_bytes(there, source, bytes);
    if (what.code == opcode::get) {
        order_get();
        return copy_bytes(result, there, bytes);
    }
    if (bytes <= left_in_granule(offset) || what.code == opcode::compare_swap) {
        if (!what.writes() && !what.item.is_pair() && bytes == size_of(what.item.value) &&
            try_read_scalar(region, what.item.value, offset, result)) {
            return;
        }
        holder.hold(region.domain, offset);
        return update_held(what, there, bytes, source, result);
    }
    cursor source_bytes{address_of(source), bytes};
    cursor result_bytes{address_of(result), bytes};
    perform(holder, region, what, piece{offset, bytes}, source_bytes, result_bytes);
}

}  // namespace farside

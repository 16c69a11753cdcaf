// A transfer as the program states it, and the two ways of carrying one out.
#pragma once

#include <mpi.h>

#include "mpi/basic_types.hpp"
#include "mpi/served_window.hpp"

namespace farside::mpi {

struct user_buffer {
    const void* address = nullptr;
    MPI_Count count = 0;
    MPI_Datatype type{};
};

struct operation {
    opcode code;
    reduction op;
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    MPI_Datatype type;
    user_buffer source{};  // Both are ignored where the action has no use for them.
    user_buffer result{};
    MPI_Op host_op{};  // Looked up only if it is not one of the common ones.
    const void* compare = nullptr;
    bool needs_predefined_type = false;
};

// Takes any operation, and throws what is wrong with it before it touches a byte.
pending carry_out(window& where, const operation& asked);

// The common case is one predefined type and one count throughout. Null if it is not that.
template <auto Find = find_scalar_type>
[[gnu::always_inline]] inline const scalar_type* plain_type_of(const operation& asked) {
    const action what{asked.code, asked.op};
    const auto matches = [&](const user_buffer& buffer) __attribute__((always_inline)) {
        return buffer.type == asked.type && buffer.count == asked.count && buffer.address != nullptr;
    };
    if (what.writes() && !matches(asked.source)) [[unlikely]] {
        return nullptr;
    }
    if (what.fetches() && !matches(asked.result)) [[unlikely]] {
        return nullptr;
    }
    if (asked.code == opcode::accumulate && !what.writes()) [[unlikely]] {
        return nullptr;
    }
    if (asked.code == opcode::compare_swap && asked.compare == nullptr) [[unlikely]] {
        return nullptr;
    }
    return Find(asked.type);
}

// False if it overflows.
[[gnu::always_inline]] inline bool try_offset(std::uint64_t unit, MPI_Aint displacement,
                                              std::uint64_t& offset) {
    std::int64_t product = 0;
    const bool overflows = __builtin_mul_overflow(displacement, static_cast<std::int64_t>(unit), &product);
    offset = static_cast<std::uint64_t>(product);
    return !overflows;
}

// The source of a compare_swap, as an action wants it.
struct swap_operands {
    [[gnu::always_inline]] const std::byte* pack(const void* fresh, const void* expected, std::size_t size) {
        copy_tiny(bytes.data(), static_cast<const std::byte*>(fresh), size);
        copy_tiny(bytes.data() + size, static_cast<const std::byte*>(expected), size);
        return bytes.data();
    }
    std::array<std::byte, 2 * tiny_copy_limit> bytes;
};

inline const std::byte* source_of(const operation& asked) {
    return static_cast<const std::byte*>(asked.source.address);
}
inline std::byte* result_of(const operation& asked) {
    return static_cast<std::byte*>(const_cast<void*>(asked.result.address));
}

[[gnu::always_inline]] inline bool try_contiguous(window& where, const operation& asked, pending& left) {
    constexpr MPI_Count count_limit = MPI_Count{1} << 56;  // Times any scalar's size, it cannot overflow.
    const scalar_type* type = plain_type_of(asked);
    if (type == nullptr && asked.op >= reduction::max_location && asked.count == 1) [[unlikely]] {
        type = plain_type_of<find_pair_type>(asked);
    }
    if (type == nullptr || asked.count <= 0 || asked.count >= count_limit || asked.displacement < 0) {
        return false;
    }
    action what{asked.code, asked.op};
    if (what.is_atomic()) {
        if (!type->math.allows(asked.op) || where.regions().wants_adapter() ||
            (asked.code == opcode::compare_swap && !type->math.allows_compare_swap())) {
            return false;
        }
        what.item = type->math.item;
    }
    if (!where.is_open_to(asked.rank)) return false;
    const target& to = where.regions()[asked.rank];
    std::uint64_t offset = 0;
    const std::uint64_t unit = to.unit();
    if (unit == 0 || !try_offset(unit, asked.displacement, offset)) return false;

    const std::size_t bytes = static_cast<std::size_t>(asked.count) * type->size;
    swap_operands operands;
    const std::byte* source = asked.code == opcode::compare_swap
                                  ? operands.pack(asked.source.address, asked.compare, bytes)
                                  : source_of(asked);
    if (to.maps(offset, bytes) && bytes < least_bulk_to_mapped) {
        stripe_holder holder;
        perform(holder, to.memory, what, offset, bytes, source, result_of(asked));
        where.note_inline(what);
    } else if (bytes < least_bulk_to_private && to.is_requested(offset, bytes)) {
        requester& via = *to.requests.load(std::memory_order_relaxed);
        left = {&via, via.issue(what, to.key, offset, bytes, source, result_of(asked))};
        where.note_staged();
    } else {
        left = to.transfer(what, offset, bytes, source, result_of(asked));
        where.note(asked.rank, offset, what, left);
    }
    return true;
}

[[gnu::always_inline]] inline pending start_transfer(window& where, operation asked) {
    if (asked.op == unknown_reduction) asked.op = reduction_of(asked.host_op);
    if (asked.code == opcode::put && where.is_strong()) [[unlikely]] {
        asked.code = opcode::strong_put;
    }
    pending left;
    return try_contiguous(where, asked, left) ? left : carry_out(where, operation{asked});
}

}  // namespace farside::mpi

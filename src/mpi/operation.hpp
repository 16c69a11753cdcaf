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

// The common case is one predefined scalar type and one count throughout. Null if it is not that.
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
    return find_scalar_type(asked.type);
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

}  // namespace farside::mpi

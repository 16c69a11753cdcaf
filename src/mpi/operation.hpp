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
    const void* compare = nullptr;
    bool needs_predefined_type = false;
};

// Takes any operation, and throws what is wrong with it before it touches a byte.
pending carry_out(window& where, const operation& asked);

// The common case: one predefined scalar type and one count throughout, and nothing wrong so far.
struct plain_operation {
    const target* to = nullptr;  // Null if the operation is not plain.
    action what;
    std::uint64_t offset = 0;
    std::size_t bytes = 0;
};

[[gnu::always_inline]] inline plain_operation as_plain(const window& where, const operation& asked) {
    constexpr MPI_Count count_limit = MPI_Count{1} << 56;  // Times any scalar's size, it cannot overflow.
    plain_operation plain{.what = {asked.code, asked.op}};
    const auto matches = [&](const user_buffer& buffer) {
        return buffer.type == asked.type && buffer.count == asked.count && buffer.address != nullptr;
    };
    if ((plain.what.writes() && !matches(asked.source)) || (plain.what.fetches() && !matches(asked.result))) return {};
    if (asked.code == opcode::accumulate && !plain.what.writes()) return {};
    const scalar_type* type = find_scalar_type(asked.type);
    if (type == nullptr || asked.count <= 0 || asked.count >= count_limit) return {};
    if (asked.code == opcode::compare_swap) {
        if (!type->math.allows_compare_swap() || asked.compare == nullptr) return {};
    } else if (plain.what.is_atomic() && !type->math.allows(asked.op)) {
        return {};
    }
    if (plain.what.is_atomic()) plain.what.item = {type->math.item.value};
    plain.bytes = static_cast<std::size_t>(asked.count) * type->size;

    plain.to = where.open_target(asked.rank);
    std::int64_t offset = 0;
    if (plain.to == nullptr ||
        __builtin_mul_overflow(asked.displacement, static_cast<std::int64_t>(plain.to->unit), &offset)) {
        return {};
    }
    plain.offset = static_cast<std::uint64_t>(offset);
    return plain;
}

// The source of a compare_swap, as an action wants it.
struct swap_operands {
    swap_operands(const operation& asked, std::size_t size) {
        copy_tiny(bytes.data(), static_cast<const std::byte*>(asked.source.address), size);
        copy_tiny(bytes.data() + size, static_cast<const std::byte*>(asked.compare), size);
    }
    std::array<std::byte, 2 * tiny_copy_limit> bytes;
};

}  // namespace farside::mpi

// The transfer calls. Each is a ladder, whose steps do nothing when they decline: one word, which takes no
// call in mapped memory; contiguous scalars; and everything else.
#include "mpi/entry_points.hpp"
#include "mpi/operation.hpp"
#include "mpi/requests.hpp"

namespace farside::mpi {
namespace {

const std::byte* source_of(const operation& asked) {
    return static_cast<const std::byte*>(asked.source.address);
}
std::byte* result_of(const operation& asked) {
    return static_cast<std::byte*>(const_cast<void*>(asked.result.address));
}

// Out of line, and with few enough arguments to be jumped to. `extra` is the request or the expected value.
template <opcode Code, std::size_t Bytes, class... Extra>
[[gnu::noinline, gnu::flatten]] int request_word(const target& to, action what, std::uint64_t offset,
                                                 const std::byte* source, std::byte* result,
                                                 Extra... extra) noexcept {
    what.code = Code;
    if constexpr (Code == opcode::put) what = put_action;
    if constexpr (Code == opcode::get) what = get_action;
    requester& via = *to.requests.load(std::memory_order_relaxed);
    if constexpr (Code == opcode::compare_swap) {
        swap_operands operands;
        via.issue_tiny(what, to.key, offset, Bytes, operands.pack(source, extra..., Bytes), result);
    } else {
        [[maybe_unused]] const pending left{&via,
                                            via.issue_tiny(what, to.key, offset, Bytes, source, result)};
        ((*extra = new_request(left, what.fetches(), to.label)), ...);
    }
    return MPI_SUCCESS;
}

template <opcode Code, class Word, class Decline, class... Request>
[[gnu::always_inline]] inline int on_word(window& where, const operation& asked, scalar kind, Decline decline,
                                          Request... request) {
    if (!where.is_open_to(asked.rank)) [[unlikely]] {
        return decline();
    }
    const target& to = where.regions()[asked.rank];
    std::uint64_t offset = 0;
    const std::uint64_t unit = to.unit();
    if (!try_offset(unit, asked.displacement, offset)) [[unlikely]] {
        return decline();
    }
    const action what{Code, asked.op, {kind}};
    const auto* expected = static_cast<const std::byte*>(asked.compare);

    if (to.maps(offset, sizeof(Word))) [[likely]] {
        if (!try_perform_word<Word>(to.memory, what, offset, source_of(asked), expected, result_of(asked))) {
            [[unlikely]] { return decline(); }
        }
        where.note_inline(what);
        ((*request = finished_request()), ...);
        return MPI_SUCCESS;
    }
    if (unit == 0 || !to.is_requested(offset, sizeof(Word))) return decline();
    where.note_staged();
    if constexpr (Code == opcode::compare_swap) {
        return request_word<Code, sizeof(Word)>(to, what, offset, source_of(asked), result_of(asked),
                                                expected);
    } else {
        return request_word<Code, sizeof(Word)>(to, what, offset, source_of(asked), result_of(asked),
                                                request...);
    }
}

// Returns what decline() does, unless the operation reads, replaces or sums one word.
template <opcode Code, class Decline, class... Request>
[[gnu::always_inline]] inline int on_one_word(MPI_Win win, const operation& asked, Decline decline,
                                              Request... request) {
    if (asked.count != 1 || asked.op > reduction::sum || ((request == nullptr) || ...)) [[unlikely]] {
        return decline();
    }
    const scalar_type* type = plain_type_of(asked);
    if (type == nullptr) [[unlikely]] {
        return decline();
    }
    served_window* found = find_window(win);
    if (found == nullptr) [[unlikely]] {
        return decline();
    }
    window& where = *found->core;

    const word_kind word = type->word;
    constexpr bool is_atomic = Code != opcode::put && Code != opcode::get;
    if (word == word_kind::integer64 || (!is_atomic && word == word_kind::real64)) [[likely]] {
        return on_word<Code, std::uint64_t>(where, asked, scalar::uint64, decline, request...);
    }
    if (word == word_kind::integer32 || (!is_atomic && word == word_kind::real32)) {
        return on_word<Code, std::uint32_t>(where, asked, scalar::uint32, decline, request...);
    }
    if constexpr (Code == opcode::accumulate || Code == opcode::fetch_accumulate) {
        if (word == word_kind::real64) {
            return on_word<Code, double>(where, asked, scalar::float64, decline, request...);
        }
        if (word == word_kind::real32) {
            return on_word<Code, float>(where, asked, scalar::float32, decline, request...);
        }
    }
    return decline();
}

[[gnu::always_inline]] inline bool try_contiguous(window& where, const operation& asked, pending& left) {
    constexpr MPI_Count count_limit = MPI_Count{1} << 56;  // Times any scalar's size, it cannot overflow.
    const scalar_type* type = plain_type_of(asked);
    if (type == nullptr || asked.count <= 0 || asked.count >= count_limit || asked.displacement < 0) {
        return false;
    }
    action what{asked.code, asked.op};
    if (what.is_atomic()) {
        if (!type->math.allows(asked.op) ||
            (asked.code == opcode::compare_swap && !type->math.allows_compare_swap())) {
            return false;
        }
        what.item.value = type->math.item.value;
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

// `State` turns the arguments before the window into an operation.
template <call_name Name, opcode Code, auto State, class... Request>
struct transfer;

template <call_name Name, opcode Code, class... Args, operation (*State)(Args...), class... Request>
struct transfer<Name, Code, State, Request...> {
    static int call(Args... arguments, MPI_Win win, Request... request) {
        const auto decline = [=]() __attribute__((always_inline)) {
            return call_in_full(arguments..., win, request...);
        };
        return on_one_word<Code>(win, State(arguments...), decline, request...);
    }

    [[gnu::noinline]] static int call_in_full(Args... arguments, MPI_Win win, Request... request) {
        const auto body = [=](served_window & where) __attribute__((always_inline)) {
            (required(request, "request"), ...);
            pending left;
            operation asked = State(arguments...);
            if (asked.op == unknown_reduction) asked.op = reduction_of(asked.host_op);
            if constexpr (sizeof...(Request) > 0) where.core->obtain_access(asked.rank);
            if (!try_contiguous(*where.core, asked, left)) left = carry_out(*where.core, operation{asked});
            ((*request = request_for(left, action{Code}.fetches(), win)), ...);
        };
        return serve<Name>(win, body, arguments..., win, request...);
    }
};

template <class Count>
[[gnu::always_inline]] inline operation put(const void* origin, Count origin_count, MPI_Datatype origin_type,
                                            int rank, MPI_Aint displacement, Count count, MPI_Datatype type) {
    return {opcode::put,
            reduction::replace,
            rank,
            displacement,
            count,
            type,
            {origin, origin_count, origin_type}};
}

template <class Count>
[[gnu::always_inline]] inline operation get(void* origin, Count origin_count, MPI_Datatype origin_type,
                                            int rank, MPI_Aint displacement, Count count, MPI_Datatype type) {
    return {opcode::get, reduction::no_op,
            rank,        displacement,
            count,       type,
            {},          {origin, origin_count, origin_type}};
}

template <class Count>
[[gnu::always_inline]] inline operation accumulate(const void* origin, Count origin_count,
                                                   MPI_Datatype origin_type, int rank, MPI_Aint displacement,
                                                   Count count, MPI_Datatype type, MPI_Op op) {
    return {opcode::accumulate,
            common_reduction_of(op),
            rank,
            displacement,
            count,
            type,
            {origin, origin_count, origin_type},
            {},
            op};
}

template <class Count>
[[gnu::always_inline]] inline operation get_accumulate(const void* origin, Count origin_count,
                                                       MPI_Datatype origin_type, void* result,
                                                       Count result_count, MPI_Datatype result_type, int rank,
                                                       MPI_Aint displacement, Count count, MPI_Datatype type,
                                                       MPI_Op op) {
    return {opcode::fetch_accumulate,
            common_reduction_of(op),
            rank,
            displacement,
            count,
            type,
            {origin, origin_count, origin_type},
            {result, result_count, result_type},
            op};
}

[[gnu::always_inline]] inline operation fetch_and_op(const void* origin, void* result, MPI_Datatype type,
                                                     int rank, MPI_Aint displacement, MPI_Op op) {
    return {opcode::fetch_accumulate, common_reduction_of(op), rank, displacement, 1,   type,
            {origin, 1, type},        {result, 1, type},       op,   nullptr,      true};
}

[[gnu::always_inline]] inline operation compare_and_swap(const void* origin, const void* compare,
                                                         void* result, MPI_Datatype type, int rank,
                                                         MPI_Aint displacement) {
    return {opcode::compare_swap, reduction::replace, rank, displacement, 1,   type,
            {origin, 1, type},    {result, 1, type},  {},   compare,      true};
}

template <call_name Name, opcode Code, auto State, class... Request>
void add(entry_points& calls) {
    calls.add(Name.text.data(), transfer<Name, Code, State, Request...>::call);
}

}  // namespace

void add_transfer_calls(entry_points& calls) {
    add<"MPI_Put", opcode::put, put<int>>(calls);
    add<"MPI_Put_c", opcode::put, put<MPI_Count>>(calls);
    add<"MPI_Rput", opcode::put, put<int>, MPI_Request*>(calls);
    add<"MPI_Rput_c", opcode::put, put<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Get", opcode::get, get<int>>(calls);
    add<"MPI_Get_c", opcode::get, get<MPI_Count>>(calls);
    add<"MPI_Rget", opcode::get, get<int>, MPI_Request*>(calls);
    add<"MPI_Rget_c", opcode::get, get<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Accumulate", opcode::accumulate, accumulate<int>>(calls);
    add<"MPI_Accumulate_c", opcode::accumulate, accumulate<MPI_Count>>(calls);
    add<"MPI_Raccumulate", opcode::accumulate, accumulate<int>, MPI_Request*>(calls);
    add<"MPI_Raccumulate_c", opcode::accumulate, accumulate<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Get_accumulate", opcode::fetch_accumulate, get_accumulate<int>>(calls);
    add<"MPI_Get_accumulate_c", opcode::fetch_accumulate, get_accumulate<MPI_Count>>(calls);
    add<"MPI_Rget_accumulate", opcode::fetch_accumulate, get_accumulate<int>, MPI_Request*>(calls);
    add<"MPI_Rget_accumulate_c", opcode::fetch_accumulate, get_accumulate<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Fetch_and_op", opcode::fetch_accumulate, fetch_and_op>(calls);
    add<"MPI_Compare_and_swap", opcode::compare_swap, compare_and_swap>(calls);
}

}  // namespace farside::mpi
